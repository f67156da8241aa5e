#include "pass/cells.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "base/team.h"

enum { STRETCH = 1 << 16 };

/* `count` values, from some that are `pitch` apart or else of zero. */
typedef struct copying {
    const double *from;
    int64_t count, pitch;
    double *to;
} copying;

static void copy_stretch(void *argument, int task) {
    const copying c = *(const copying *)argument;
    int64_t first = (int64_t)task * STRETCH, end = MIN(first + STRETCH, c.count);
    if (!c.from) pirls_clear(end - first, c.to + first);
    for (int64_t k = first; c.from && k < end; k++) c.to[k] = c.from[k * c.pitch];
}

static void copy(pirls_context *context, double seconds_each, copying c) {
    pirls_team_run(context, seconds_each * (double)c.count,
                   (int)((c.count + STRETCH - 1) / STRETCH), copy_stretch, &c);
}

void pirls_cells_gradient(pirls_context *context, const double *cells, int64_t width, int64_t pitch,
                          double *gradient) {
    copy(context, 5e-9, (copying){cells + PIRLS_CELL_GRADIENT, width, pitch, gradient});
}

void pirls_cells_clear(pirls_context *context, int64_t length, double *values) {
    copy(context, 1e-9, (copying){NULL, length, 0, values});
}
