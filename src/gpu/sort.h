/* A stable sort of rows by a whole number. */
#ifndef PIRLS_GPU_SORT_H
#define PIRLS_GPU_SORT_H

#include "gpu/driver/module.h"

/* Queues the writing of `order`: the numbers of the rows, by their `cells`, of which none is above
 * `largest`. It uses PIRLS_GPU_PARTIALS. */
pirls_status pirls_gpu_sort(pirls_gpu *gpu, const unsigned *cells, int64_t rows, int64_t largest,
                            unsigned *order, pirls_error *error);

pirls_gpu_source pirls_gpu_sort_source(void);

#endif
