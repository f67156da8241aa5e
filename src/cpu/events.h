/* The pass over events alone: see pirls_point. */
#ifndef PIRLS_CPU_EVENTS_H
#define PIRLS_CPU_EVENTS_H

#include "cpu/backend.h"

pirls_status pirls_cpu_events(const pirls_problem *problem, const pirls_point *point,
                              const pirls_stage *stage, pirls_sums *sums, pirls_error *error);

#endif
