/* A fit by the wide system. */
#ifndef PIRLS_FIT_WIDE_FIT_H
#define PIRLS_FIT_WIDE_FIT_H

#include "fit/solver.h"
#include "results/results.h"

/* pirls_fit_inner for a wide problem, whose design has no contrasts. Of the penalties it reads only
 * the diagonal one. */
pirls_status pirls_wide_fit(pirls_run *run, const pirls_options *options, bool ignores_dispersion,
                            pirls_stage *stage, pirls_fit **fit);

#endif
