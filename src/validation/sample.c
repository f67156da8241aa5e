#include "validation/sample.h"

#include <math.h>

#include "base/error.h"
#include "base/memory.h"
#include "families/family.h"

const char *const pirls_field_names[FIELDS] = {"mu",       "grad_eta", "w_fisher", "w_hessian",
                                               "w_solver", "z_f",      "z_h",      "dev"};

bool pirls_outputs_are_usable(const pirls_outputs *outputs) {
    const uint32_t unusable = PIRLS_FLAG_ETA_CLAMPED | PIRLS_FLAG_MU_FLOORED |
                              PIRLS_FLAG_INVALID_RESPONSE | PIRLS_FLAG_OUTSIDE_DOMAIN;
    return isfinite(outputs->value[DEV]) && !(outputs->flags & unusable);
}

pirls_status pirls_sites_evaluate(pirls_subject subject, const pirls_site *sites, int count,
                                  pirls_outputs *outputs, pirls_error *error) {
    enum { ETA = FIELDS, Y, WEIGHT, FLAGS, COLUMNS };
    double *memory = pirls_alloc(count, COLUMNS * sizeof *memory), *at[COLUMNS];
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    for (int64_t k = 0; k < COLUMNS; k++) at[k] = memory + k * count;
    for (int i = 0; i < count; i++)
        at[ETA][i] = sites[i].eta, at[Y][i] = sites[i].y, at[WEIGHT][i] = sites[i].weight;
    pirls_rows rows = {at[MU],  at[GRAD_ETA], at[W_FISHER], at[W_HESSIAN],        at[W_SOLVER],
                       at[Z_F], at[Z_H],      at[DEV],      (uint32_t *)at[FLAGS]};
    pirls_status status =
        pirls_family_rows(subject.context, subject.family, subject.backend, subject.curvature,
                          count, at[ETA], at[Y], at[WEIGHT], &rows, error);
    for (int i = 0; status == PIRLS_OK && i < count; i++) {
        for (int field = 0; field < FIELDS; field++) outputs[i].value[field] = at[field][i];
        outputs[i].flags = rows.flags[i];
    }
    pirls_free(memory);
    return status;
}

static pirls_sample summarise(const pirls_site *site, const pirls_outputs *around) {
    pirls_sample sample = {.at = around[0]};
    sample.usable = site->weight > 0 && pirls_outputs_are_usable(&sample.at);
    if (!sample.usable) return sample;
    /* Once mu has all but reached 0, 1 or infinity, a formula in it may stop moving altogether. */
    double mu = sample.at.value[MU], stencil[PIRLS_STENCIL_SIZE];
    bool saturated = site->in_tail && fmin(fmin(fabs(mu), fabs(1 - mu)), fabs(1 / mu)) < 1e-9;
    bool stuck = false;
    for (int field = 0; field <= DEV; field++) {
        for (int k = 0; k < PIRLS_STENCIL_SIZE; k++)
            stencil[k] = pirls_outputs_are_usable(&around[k]) ? around[k].value[field] : NAN;
        stuck = saturated && pirls_stencil_is_flat(stencil);
        sample.noise[field] = stuck ? INFINITY : 64 * pirls_stencil_roughness(stencil);
    }
    pirls_estimate first = pirls_stencil_derivative(stencil, site->eta, 1, site->weight);
    pirls_estimate second = pirls_stencil_derivative(stencil, site->eta, 2, site->weight);
    sample.grad_eta = (pirls_estimate){-first.value / 2, stuck ? INFINITY : first.doubt / 2};
    sample.w_observed = (pirls_estimate){second.value / 2, stuck ? INFINITY : second.doubt / 2};
    return sample;
}

pirls_status pirls_sites_sample(pirls_subject subject, const pirls_site *sites, int count,
                                pirls_sample *samples, pirls_error *error) {
    int total = count * PIRLS_STENCIL_SIZE;
    pirls_site *points = pirls_alloc(total, sizeof *points);
    pirls_outputs *outputs = pirls_alloc(total, sizeof *outputs);
    pirls_status status = points && outputs ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
    for (int k = 0; status == PIRLS_OK && k < total; k++) {
        points[k] = sites[k / PIRLS_STENCIL_SIZE];
        points[k].eta += pirls_stencil_offset(k % PIRLS_STENCIL_SIZE);
    }
    if (status == PIRLS_OK) status = pirls_sites_evaluate(subject, points, total, outputs, error);
    for (int64_t i = 0; status == PIRLS_OK && i < count; i++)
        samples[i] = summarise(&sites[i], &outputs[i * PIRLS_STENCIL_SIZE]);
    pirls_free(points);
    pirls_free(outputs);
    return status;
}

/* ---- The grid ---- */

/* Distances from the valid eta that is nearest 0. They are not round, so as to miss kinks. */
static const double distances[] = {0.0113, 0.137, 0.413, 0.871, 1.39, 2.11, 2.93,
                                   4.7,    7.9,   14.3,  29.7,  61.3, 203,  611};
static const double responses[] = {0, 1, -3.5, -0.6, 0.02, 0.3, 0.85, 2, 3, 7, 40, 1000};
enum {
    CENTRAL = 7,
    ETAS = 2 * sizeof distances / sizeof *distances,
    RESPONSES = sizeof responses / sizeof *responses
};
_Static_assert(PIRLS_GRID_LIMIT >= ETAS * RESPONSES, "the grid fits");

/* Few bodies flag every y that they were not written for, so other than 0 and 1 a y counts only if
 * the mean can reach it. */
static bool suits(double y, const pirls_outputs outputs[ETAS]) {
    bool below = false, above = false;
    for (int k = 0; k < ETAS; k++) {
        if (!pirls_outputs_are_usable(&outputs[k])) continue;
        below |= outputs[k].value[MU] <= y;
        above |= outputs[k].value[MU] >= y;
    }
    return y == 0 || y == 1 || (below && above);
}

pirls_status pirls_sites_grid(pirls_subject subject, pirls_site sites[PIRLS_GRID_LIMIT], int *count,
                              pirls_error *error) {
    const pirls_family_traits *traits = pirls_family_describe(subject.family);
    double centre = fmin(fmax(0, traits->eta_lower), traits->eta_upper);
    double spread = fmin(1, traits->eta_upper - traits->eta_lower);
    *count = 0;
    for (int j = 0; j < RESPONSES; j++) {
        for (int k = 0; k < ETAS; k++) {
            double eta = centre + (k % 2 ? -spread : spread) * distances[k / 2];
            double weight = (j + k / 2) % 2 ? 2.5 : 1;
            sites[*count + k] =
                (pirls_site){*count + k, eta, responses[j], weight, k / 2 >= CENTRAL};
        }
        pirls_outputs outputs[ETAS];
        PIRLS_TRY(pirls_sites_evaluate(subject, sites + *count, ETAS, outputs, error));
        if (suits(responses[j], outputs)) *count += ETAS;
    }
    return PIRLS_OK;
}
