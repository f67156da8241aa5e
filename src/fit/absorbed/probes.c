#include "fit/absorbed/probes.h"

#include <sys/param.h>

#include "base/mix.h"

/* Of a solve, however few the fit itself may take. */
enum { LEAST_ITERATIONS = 2000 };

pirls_status pirls_probes_begin(pirls_probes *probes, pirls_iterative *system) {
    *probes = (pirls_probes){.system = system, .reached = true};
    probes->values = pirls_alloc(3 * system->panel->rest, sizeof *probes->values);
    if (!probes->values) return PIRLS_FAIL_MEMORY(system->model.run->error);
    system->conjugate.limit = MAX(system->conjugate.limit, LEAST_ITERATIONS);
    PIRLS_TRY(pirls_model_measure(&system->model));
    return pirls_probes_draw(probes);
}

/* The second solve starts from what the first has left, and so has little rounding. */
pirls_status pirls_probes_draw(pirls_probes *probes) {
    pirls_iterative *system = probes->system;
    const pirls_panel *panel = system->panel;
    const double *diagonal = panel->sums.diagonal + panel->q + panel->groups;
    pirls_quad *v = probes->values, *r = v + panel->rest, *x = r + panel->rest;
    for (int64_t l = 0; l < panel->rest; l++)
        for (int k = 0; k < PIRLS_QUAD; k++)
            v[l][k] = 0x1p-62 * (double)(int64_t)pirls_mix(pirls_mix(probes->drawn++));
    /* The rounding of a sum grows with its rows, and fastest in a group's mean of equal values. */
    double row = pirls_model_mean_weight(&system->model), heaviest = 0;
    for (int64_t g = 0; g < panel->groups; g++)
        heaviest = pirls_greater(heaviest, panel->sums.diagonal[panel->q + g]);
    double group = heaviest / row;
    for (int round = 0; round < 2; round++) {
        pirls_accuracy accuracy = {.part = 1e-15};
        for (int64_t l = 0; l < panel->rest; l++)
            for (int k = 0; k < PIRLS_QUAD; k++)
                accuracy.noise[k] +=
                    PIRLS_ROUNDING * diagonal[l] *
                    (v[l][k] * v[l][k] * (16 + group * group / 64 + diagonal[l] / row) + 1e-2);
        PIRLS_TRY(pirls_panel_product(panel, v, r, system->model.run->error));
        PIRLS_TRY(pirls_conjugate_solve(&system->conjugate, r, x, &accuracy));
        for (int64_t l = 0; l < panel->rest; l++) v[l] -= x[l];
        probes->reached &= accuracy.reached;
    }
    return PIRLS_OK;
}
