/* The threads and sessions with which a context works through a division's segments. */
#ifndef PIRLS_GPU_CREW_H
#define PIRLS_GPU_CREW_H

#include "base/pool.h"
#include "gpu/stream/division.h"

typedef struct pirls_gpu_task {
    const pirls_point *point;
    int64_t sums; /* the length of a partial's `sum` */
    /* `part` is the segment as a problem that is open on the GPU backend, and `point` is its own.
     */
    pirls_status (*work)(const void *argument, pirls_problem *part, const pirls_point *point,
                         pirls_partial *partial, pirls_error *error);
    const void *argument;
} pirls_gpu_task;

/* Prepares the division of a problem, whose `state` is set, and uploads the resident responses. */
pirls_status pirls_gpu_crew_open(pirls_problem *problem, pirls_error *error);

/* Works on all the segments, several at once. `total` lasts until the next call. */
pirls_status pirls_gpu_crew_run(pirls_problem *problem, const pirls_gpu_task *task,
                                const pirls_partial **total, pirls_error *error);
/* Works on one, with no partial. */
pirls_status pirls_gpu_crew_visit(pirls_problem *problem, const pirls_gpu_task *task,
                                  const pirls_gpu_segment *segment, pirls_error *error);

#endif
