/* All that a fit estimates: the coefficients, the multipliers of any smooths, and any theta. */
#ifndef PIRLS_ESTIMATE_H
#define PIRLS_ESTIMATE_H

#include "fit/solver.h"

/* Sets up the solver's baseline, and then is pirls_solver_descend over all of them. */
pirls_status pirls_estimate_all(pirls_solver *solver, const double *given);

#endif
