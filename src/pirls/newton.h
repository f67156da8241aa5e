/* The one Newton loop. */
#ifndef PIRLS_NEWTON_H
#define PIRLS_NEWTON_H

#include "pirls/judge.h"

/* The limit that allows a run `most` further iterations, or the default number if that is 0. */
int64_t pirls_newton_limit(const pirls_run *run, int64_t most);

/* The model must be evaluated, and finite, at its coefficients: with its curvature, or else with a
 * factor to go on from. On convergence the last, tiny step is taken without a pass, so the deviance
 * is updated and the other sums are not. */
pirls_status pirls_newton_run(pirls_model *model, pirls_newton *newton);

/* Moves the kept entries of `v` to put X v as near as can be to [lower, upper]; the offset and the
 * bounds count only `as_start`. The model's coefficients are kept; evaluate again after it. */
pirls_status pirls_newton_project(pirls_model *model, double lower, double upper, bool as_start,
                                  double *v);

#endif
