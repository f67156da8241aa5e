/* Selecting the multipliers of smooths. Each round fits the coefficients, then minimizes a p-sized
 * model of the criterion around that fit within a trust region. */
#ifndef PIRLS_SELECT_H
#define PIRLS_SELECT_H

#include "fit/solver.h"

/* Sets first multipliers that weigh each penalty against the data on its columns. */
pirls_status pirls_select_begin(pirls_solver *solver);

/* As pirls_solver_descend, at the multipliers that minimize the criterion. Sets `criterion`. */
pirls_status pirls_select_descend(pirls_solver *solver, const double *given);

/* After that, for REML: the derivative by log theta of half the criterion's log determinant, as the
 * coefficients follow. The model is to be evaluated anew. */
pirls_status pirls_select_theta_slope(pirls_solver *solver, double *slope);

#endif
