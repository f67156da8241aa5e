/* The product with X'WX of a design that is held by rows, in one reading and on all the threads. */
#ifndef PIRLS_SYSTEMS_NET_ROWS_H
#define PIRLS_SYSTEMS_NET_ROWS_H

#include "base/compress.h"

/* Returns X'WX v, which lasts until the context's next job, or NULL if there is no memory. */
const double *pirls_rows_multiply(pirls_context *context, const pirls_compressed *x,
                                  int64_t columns, const double *w, const double *v);

#endif
