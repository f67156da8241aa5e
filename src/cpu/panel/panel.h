/* A panel in host memory, and the passes over it. */
#ifndef PIRLS_CPU_PANEL_H
#define PIRLS_CPU_PANEL_H

#include "pass/panel.h"

/* Some whole groups, which have `count` rows from `first` on. */
typedef struct pirls_slab {
    int64_t group, end;
    int64_t first, count;
} pirls_slab;

/* A pass: `visit` adds each slab to a partial with so many `sums`, and has `scratch` doubles for
 * each of its rows. The order of the additions does not depend on the threads. */
typedef struct pirls_panel_pass {
    void (*visit)(const pirls_panel *panel, const void *task, const pirls_slab *slab, void *scratch,
                  pirls_partial *partial);
    const void *task;
    int64_t sums, scratch;
} pirls_panel_pass;

pirls_status pirls_panel_run(const pirls_panel *panel, pirls_panel_pass pass,
                             const pirls_partial **total, pirls_error *error);

/* Writes the slab's eta, with the offset if that is wanted. */
void pirls_panel_eta(const pirls_panel *panel, const pirls_slab *slab, const double *beta,
                     bool offset, double *eta);

pirls_status pirls_panel_add_up(pirls_panel *panel, const pirls_request *request, pirls_sums *sums,
                                pirls_error *error);

/* Entries of the table. */
pirls_status pirls_cpu_panel_answer(pirls_panel *panel, const pirls_request *request,
                                    pirls_reply *reply, pirls_error *error);
pirls_status pirls_cpu_panel_product(const pirls_panel *panel, const pirls_quad *v, pirls_quad *out,
                                     pirls_error *error);
pirls_status pirls_cpu_panel_substitute(const pirls_panel *panel, const double *v, int stride,
                                        double *out, pirls_error *error);
pirls_status pirls_cpu_panel_complete(const pirls_panel *panel, pirls_panel_step *step,
                                      pirls_error *error);

#endif
