/* What follows a fit on the device: products and squares by row, and sums by cluster. */
#ifndef PIRLS_GPU_ENTRIES_H
#define PIRLS_GPU_ENTRIES_H

#include "gpu/design.h"
#include "gpu/driver/module.h"

/* `generated` is that of a design's `entries`. */
pirls_gpu_source pirls_gpu_entries_source(const char *generated);

/* The backend's `predict`. */
pirls_status pirls_gpu_predict(const pirls_gpu_problem *problem, const double *beta,
                               const pirls_root *root, pirls_gpu_span span, double *eta,
                               double *square, pirls_error *error);

/* The backend's `clusters`, for all the rows. */
pirls_status pirls_gpu_add_clusters(const pirls_gpu_problem *problem, pirls_gpu_rows rows,
                                    const pirls_request *request, pirls_array labels, double *lines,
                                    bool *done, pirls_error *error);

#endif
