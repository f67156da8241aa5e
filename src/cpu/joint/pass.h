/* Requests for the sums or a ladder of a joint design, on the CPU and the reference backend. */
#ifndef PIRLS_CPU_JOINT_PASS_H
#define PIRLS_CPU_JOINT_PASS_H

#include "cpu/lineup.h"
#include "pass/backend.h"

/* `lineup` is that of the base. */
pirls_status pirls_joint_cpu_answer(const pirls_problem *problem, const pirls_lineup *lineup,
                                    const pirls_request *request, pirls_reply *reply,
                                    pirls_error *error);
pirls_cost pirls_joint_cpu_cost(const pirls_problem *problem);

pirls_status pirls_joint_reference_answer(const pirls_problem *problem,
                                          const pirls_request *request, pirls_reply *reply,
                                          pirls_error *error);

#endif
