/* Work on vectors that may have a value for each of millions of levels. It is spread over the
 * context's threads in stretches that depend on the length alone, and a short vector is one. */
#ifndef PIRLS_SPREAD_H
#define PIRLS_SPREAD_H

#include "base/algebra.h"
#include "base/context.h"

enum { PIRLS_LEAST_STRETCH = 1 << 15 };

typedef double pirls_stretch_work(const void *argument, int64_t first, int64_t end);

double pirls_spread_long(pirls_context *context, int64_t count, double seconds_each,
                         pirls_stretch_work *work, const void *argument);

/* Returns the sum of what `work` returns. The context may be NULL. */
static inline double pirls_spread(pirls_context *context, int64_t count, double seconds_each,
                                  pirls_stretch_work *work, const void *argument) {
    return count / 2 < PIRLS_LEAST_STRETCH
               ? work(argument, 0, count)
               : pirls_spread_long(context, count, seconds_each, work, argument);
}

void pirls_spread_clear(pirls_context *context, int64_t count, double *x);
void pirls_spread_copy(pirls_context *context, int64_t count, const double *from, double *to);
/* The same for values that are `pitch` apart in `from`. */
void pirls_spread_pick(pirls_context *context, int64_t count, const double *from, int64_t pitch,
                       double *to);
/* out = y + alpha x, where `out` may be either. */
void pirls_spread_add(pirls_context *context, int64_t count, const double *y, double alpha,
                      const double *x, double *out);
double pirls_spread_dot(pirls_context *context, int64_t count, const double *x, const double *y);

#endif
