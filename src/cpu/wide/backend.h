/* The host's backends for a problem that pass/wide.h calls wide. These are as in their tables. */
#ifndef PIRLS_CPU_WIDE_BACKEND_H
#define PIRLS_CPU_WIDE_BACKEND_H

#include "pass/wide.h"

pirls_cost pirls_cpu_wide_cost(const pirls_problem *problem);
/* If it is `plain`, one thread runs scalar code. */
pirls_status pirls_cpu_wide_open(pirls_problem *problem, bool plain, pirls_error *error);
void pirls_cpu_wide_close(pirls_problem *problem);
pirls_status pirls_cpu_wide_answer(pirls_problem *problem, const pirls_request *request,
                                   pirls_reply *reply, pirls_error *error);
pirls_status pirls_cpu_wide_predict(pirls_problem *problem, const double *beta,
                                    const pirls_root *root, int64_t first, int64_t count,
                                    double *eta, pirls_error *error);

#endif
