/* Work on any design that goes through its `product` and `expand`, a chunk of rows at a time, so
 * that scratch memory stays bounded. */
#ifndef PIRLS_GPU_CHUNKS_H
#define PIRLS_GPU_CHUNKS_H

#include "gpu/design.h"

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

/* The backend's `predict`. */
pirls_status pirls_gpu_predict(const pirls_gpu_problem *problem, const double *beta,
                               const double *root, pirls_gpu_span span, double *eta, double *square,
                               pirls_error *error);

#endif
