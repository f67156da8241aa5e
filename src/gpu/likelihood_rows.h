/* A likelihood's row kernel, on rows from the host. */
#ifndef PIRLS_GPU_LIKELIHOOD_ROWS_H
#define PIRLS_GPU_LIKELIHOOD_ROWS_H

#include "families/likelihood.h"

/* `out` gets the values, slopes, curvatures and locations, one after another. The rows' stride is
 * their count. The caller holds the context. */
pirls_status pirls_gpu_likelihood_rows(pirls_context *context, const pirls_family *family,
                                       const pirls_likelihood_rows *rows, double *out,
                                       pirls_error *error);

#endif
