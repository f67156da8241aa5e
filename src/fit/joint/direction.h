/* The direction in which a fit with several predictors has gone to infinity. */
#ifndef PIRLS_FIT_JOINT_DIRECTION_H
#define PIRLS_FIT_JOINT_DIRECTION_H

#include "fit/joint/joint.h"

/* Leaves of a move only its part along the flat columns. It needs the factor. The rest is finite,
 * but a column far from zero passes so much of it to the intercept as to hide that part. */
void pirls_direction_keep_flat(pirls_joint_system *system, double *direction);

/* Without the rows' products at hand, whether coefficient j is on its way. */
bool pirls_direction_moves(const pirls_fit *fit, int j);

/* Takes the moves of numeric columns out of the fit's direction, in each predictor whose intercept
 * and levels reach the limit without them. It spoils the factor. */
pirls_status pirls_direction_drop_slopes(pirls_joint_solver *own, pirls_fit *fit);

/* Rows go down a tail at slightly different rates. A level that has moved only by that difference
 * is left open by the limit, and not sent anywhere. */
void pirls_direction_drop_slight(const pirls_data *data, double *direction);

#endif
