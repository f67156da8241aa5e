/* Penalties on the regressors beside absorbed effects. */
#ifndef PIRLS_ABSORBED_SMOOTHS_H
#define PIRLS_ABSORBED_SMOOTHS_H

#include "fit/solver.h"
#include "systems/iterative/iterative.h"

/* Gives the solver and the system the options' penalties, which the solver's owner frees. */
pirls_status pirls_absorbed_penalize(pirls_solver *solver, pirls_iterative *system,
                                     const pirls_options *options);

#endif
