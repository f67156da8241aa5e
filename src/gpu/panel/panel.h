/* A panel on the device. Its functions need the session entered, and queue their work. */
#ifndef PIRLS_GPU_PANEL_H
#define PIRLS_GPU_PANEL_H

#include "base/error.h"
#include "gpu/design.h"
#include "gpu/driver/module.h"
#include "gpu/kernels/panel.h"
#include "pass/scans.h"

/* The panel's state. */
typedef struct pirls_gpu_panel {
    pirls_gpu *gpu;
    pirls_panel_view view;
    void *memory;
    double *beta, *direction; /* a vector of coefficients each */
    double *vectors;          /* four of quads by level of the rest */
    int8_t sides[2];
    unsigned shown; /* the parts that the host has as they are now */
    bool reweighed; /* the host's wp is the newer */
    bool revalued;  /* so are its values */
    void *copies[PIRLS_PANEL_PARTS];
} pirls_gpu_panel;

/* Returns from the enclosing function what `work` gives, with the panel's `state` entered. */
#define PIRLS_RETURN_FROM_PANEL(panel, work)                                                       \
    do {                                                                                           \
        pirls_gpu_panel *state = (panel)->state;                                                   \
        PIRLS_TRY(                                                                                 \
            pirls_gpu_enter((panel)->problem->context, (panel)->problem, &state->gpu, error));     \
        pirls_status status = (work);                                                              \
        pirls_gpu_leave(state->gpu);                                                               \
        return status;                                                                             \
    } while (0)

pirls_gpu_source pirls_gpu_panel_source(void);

pirls_status pirls_gpu_panel_launch(pirls_gpu *gpu, const char *name, pirls_gpu_shape shape,
                                    const void *arguments, size_t bytes, pirls_error *error);

/* A kernel that shares `count` items among its threads. */
#define PIRLS_PANEL_EACH(gpu, name, count, arguments)                                              \
    pirls_gpu_panel_launch(gpu, name, pirls_gpu_spread(gpu, count), &(arguments),                  \
                           sizeof(arguments), error)

/* The same for one whose blocks each write some totals to `parts`, which is among its arguments.
 * They are added up in `result`. */
typedef struct pirls_gpu_panel_totals {
    double **parts, *result;
    int count;
} pirls_gpu_panel_totals;

pirls_status pirls_gpu_panel_total(pirls_gpu *gpu, const char *name, int64_t count,
                                   const void *arguments, size_t bytes,
                                   pirls_gpu_panel_totals totals, pirls_error *error);

/* A kernel that adds up a list by level, and then pirls_panel_finish. */
pirls_status pirls_gpu_panel_add(pirls_gpu *gpu, const char *name, const void *arguments,
                                 size_t bytes, pirls_panel_finish_args finish, pirls_error *error);

/* Takes room for `count` items from `base`, which is NULL while it is only being measured. */
static inline void *pirls_gpu_panel_take(char *base, size_t *used, int64_t count, size_t size) {
    size_t at = *used;
    *used += (count * size + 255) / 256 * 256;
    return base ? base + at : NULL;
}

/* The layout of a design's absorbed factors. It is made once, and stays with the handle. */
pirls_status pirls_gpu_panel_lay_out(pirls_gpu *gpu, const pirls_panel *panel,
                                     pirls_panel_layout *layout, pirls_error *error);
size_t pirls_gpu_panel_layout_bytes(const pirls_panel *panel);
/* Fills the view's x, y, wp, offset and values. */
pirls_status pirls_gpu_panel_fill(const pirls_panel *panel, pirls_gpu_panel *state, bool *finite,
                                  pirls_error *error);

/* Sets the panel's marks. */
pirls_status pirls_gpu_panel_mark(pirls_panel *panel, const pirls_gpu_panel *state,
                                  pirls_error *error);

/* Brings the device's wp and values up to date. */
pirls_status pirls_gpu_panel_weigh(const pirls_panel *panel, pirls_gpu_panel *state,
                                   pirls_error *error);
/* Eta for the span's rows, from a `beta` on the device. */
pirls_status pirls_gpu_panel_eta(const pirls_gpu_panel *state, pirls_gpu_span span,
                                 const double *beta, bool offset, double *eta, pirls_error *error);
/* The product for vectors on the device. */
pirls_status pirls_gpu_panel_multiply(const pirls_gpu_panel *state, const double *v, double *out,
                                      pirls_error *error);

/* Entries of the table. */
extern const pirls_panel_scans pirls_gpu_panel_scans;
extern const pirls_panel_solver pirls_gpu_panel_solver;
pirls_status pirls_gpu_panel_answer(pirls_panel *panel, const pirls_request *request,
                                    pirls_reply *reply, pirls_error *error);
pirls_status pirls_gpu_panel_product(const pirls_panel *panel, const pirls_quad *v, pirls_quad *out,
                                     pirls_error *error);
pirls_status pirls_gpu_panel_substitute(const pirls_panel *panel, const double *v, int stride,
                                        double *out, pirls_error *error);
pirls_status pirls_gpu_panel_complete(const pirls_panel *panel, pirls_panel_step *step,
                                      pirls_error *error);
pirls_status pirls_gpu_panel_predict(const pirls_panel *panel, const double *beta, bool offset,
                                     double *eta, pirls_error *error);

#endif
