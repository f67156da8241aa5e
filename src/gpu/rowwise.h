/* The sums that need no more of the design than X beta. Each queues its work, and `result` is laid
 * out as kernels/arguments.h says. */
#ifndef PIRLS_GPU_ROWWISE_H
#define PIRLS_GPU_ROWWISE_H

#include "gpu/design.h"
#include "gpu/driver/module.h"

/* Rows that have an array each of eta and its like. A multiple of the run. */
enum { PIRLS_GPU_CHUNK_ROWS = 1 << 24 };

/* The part of `whole` from its row `done` on, of at most `rows` rows. */
static inline pirls_gpu_span pirls_gpu_chunk(pirls_gpu_span whole, int64_t done, int64_t rows) {
    int64_t left = whole.count - done;
    return (pirls_gpu_span){whole.first + done, left < rows ? left : rows, whole.stride};
}

/* `count` arrays in PIRLS_GPU_PER_ROW, each long enough for `span`. */
pirls_status pirls_gpu_row_arrays(pirls_gpu *gpu, pirls_gpu_span span, int count, double **arrays,
                                  pirls_error *error);

/* The first three are the parts of the likelihood, in their own order. */
typedef enum pirls_gpu_sum {
    PIRLS_GPU_SATURATED,
    PIRLS_GPU_WHOLE,
    PIRLS_GPU_THETA,
    PIRLS_GPU_TERMS,
    PIRLS_GPU_LADDER,
    PIRLS_GPU_SURVEY
} pirls_gpu_sum;

pirls_gpu_source pirls_gpu_sum_source(pirls_gpu_sum sum, const char *family);

/* For a design that is one column of ones, and so needs no eta. Under PIRLS_GPU_TERMS the result is
 * that of a whole pass. */
pirls_status pirls_gpu_sum_constant(const pirls_gpu_problem *problem, pirls_gpu_sum sum,
                                    pirls_gpu_rowwise_args arguments, double *result,
                                    pirls_error *error);

/* The same for all the rows of a problem that has `ones`, from one row of each response. It runs
 * its work, and takes twice the room in the outbox. Not for the ladder. */
pirls_status pirls_gpu_sum_binary(const pirls_gpu_problem *problem, pirls_gpu_sum sum,
                                  pirls_gpu_rowwise_args arguments, double *result,
                                  pirls_error *error);

/* For the problem's design, at `beta` and, for the ladder, along `direction`. */
pirls_status pirls_gpu_sum_design(const pirls_gpu_problem *problem, pirls_gpu_sum sum,
                                  pirls_gpu_rowwise_args arguments, const double *beta,
                                  const double *direction, double *result, pirls_error *error);

/* These two run their work: the backend's `scan` and `rows`. */
pirls_status pirls_gpu_scan(const pirls_gpu_problem *problem, pirls_scan *scan, pirls_error *error);
pirls_status pirls_gpu_family_rows(pirls_gpu *gpu, const pirls_family *family,
                                   pirls_curvature curvature, const double *params, int64_t count,
                                   const double *const inputs[3], const pirls_rows *out,
                                   pirls_error *error);

#endif
