/* Whitening against the levels. The complement loses the digits of a column that the levels nearly
 * explain, such as a time within its day. So a pass first takes from each row its level's centre.
 *
 * That is a change of coordinates: a level's own coefficient is its centred one, less its centres
 * times the others'. */
#ifndef PIRLS_SYSTEMS_ELIMINATED_CENTRES_H
#define PIRLS_SYSTEMS_ELIMINATED_CENTRES_H

#include "systems/eliminated/levels.h"

/* Centres by their means in the factor the columns that have centres, are `chosen`, or take a
 * further `change`, which may be NULL. It adds those to the chosen. False if there is no memory. */
bool pirls_centres_add(pirls_levels *levels, bool *chosen, const pirls_transform *change);

/* From centred coefficients to the design's, and from the design's gradient to the centred one. */
void pirls_centres_times(const pirls_levels *levels, double *own, const double *others);
void pirls_centres_transposed_times(const pirls_levels *levels, const double *own, double *others);

/* Adds a diagonal penalty on the levels' own coefficients to the cells and to G. */
void pirls_centres_penalize(pirls_levels *levels, const double *own, double *gram);
/* Whether any of these levels has a centre. */
bool pirls_centres_use(const pirls_levels *levels, const bool *own);

#endif
