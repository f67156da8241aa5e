/* Work on the cells of a reply, which are many enough to share among threads. */
#ifndef PIRLS_CELLS_H
#define PIRLS_CELLS_H

#include "pass/backend.h"

/* Copies the gradients of the first `width` cells, whose sums are `pitch` apart. */
void pirls_cells_gradient(pirls_context *context, const double *cells, int64_t width, int64_t pitch,
                          double *gradient);

void pirls_cells_clear(pirls_context *context, int64_t length, double *values);

#endif
