/* From the optimum of a fit with absorbed effects to its result. */
#ifndef PIRLS_ABSORBED_SUMMARY_H
#define PIRLS_ABSORBED_SUMMARY_H

#include "fit/absorbed/limits.h"
#include "fit/solver.h"

pirls_status pirls_absorbed_summarize(pirls_solver *solver, const pirls_limits *limits,
                                      const pirls_data *data, const pirls_options *options,
                                      pirls_fit **fit);

#endif
