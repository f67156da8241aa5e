/* Masks and queries, a tile at a time. */
#ifndef PIRLS_CPU_QUERY_H
#define PIRLS_CPU_QUERY_H

#include "pass/backend.h"

/* Marks the rows, for every later sweep of the open problem. */
pirls_status pirls_cpu_mask(pirls_problem *problem, const pirls_request *request,
                            pirls_reply *reply, pirls_error *error);
pirls_status pirls_cpu_query(pirls_problem *problem, const pirls_request *request,
                             pirls_reply *reply, pirls_error *error);

#endif
