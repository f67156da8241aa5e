/* Selecting the multipliers of smooths. Each round fits the coefficients, then minimizes a p-sized
 * model of the criterion around that fit within a trust region. */
#ifndef PIRLS_SELECT_H
#define PIRLS_SELECT_H

#include "fit/solver.h"

/* Sets first multipliers that weigh each penalty against the data on its columns. */
pirls_status pirls_select_begin(pirls_solver *solver);

/* As pirls_solver_descend, at the multipliers that minimize the criterion. Sets `criterion`. */
pirls_status pirls_select_descend(pirls_solver *solver, const double *given);

#endif
