/* Failures on demand. The suite is linked with --wrap for aligned_alloc and free, so the library
 * needs no hooks of its own. */
#ifndef PIRLS_TEST_FAULTS_H
#define PIRLS_TEST_FAULTS_H

#include <stdatomic.h>

#include "support/jobs.h"

/* Counts the requests for one kind of thing, and refuses some. */
typedef struct meter {
    _Atomic int64_t requests;
    _Atomic int64_t held;        /* granted and not yet given back */
    _Atomic int64_t first, last; /* the requests to refuse, counting from 1 */
} meter;

/* The library's host allocations. Only those made during a watch count. */
extern meter host_memory;
/* A watch refuses larger blocks than this. It starts without a limit. */
extern size_t largest_block;
/* Until the test ends. */
void watch_host_memory(void);

bool meter_refuses(meter *meter);
/* Starts the count of requests again. */
void meter_arm(meter *meter, int64_t first, int64_t last);

/* Runs the job on new handles once for each request that it makes, refusing that one and, if
 * `for_good`, all later ones. Each run must give the answer or fail with `expected`, give the
 * answer next time on the same handles, and hold nothing once they are destroyed. */
void refuse_each_in_turn(const job *job, meter *meter, bool for_good, pirls_status expected);

#endif
