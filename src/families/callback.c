#include "families/callback.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/sized.h"
#include "families/handle.h"

pirls_status pirls_family_create_callback(const pirls_callback *callback, pirls_family **family,
                                          pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    *family = NULL;
    PIRLS_REQUIRE(callback, error);
    pirls_callback own = PIRLS_CALLBACK_INIT;
    PIRLS_TRY(pirls_sized_read(callback, &own, sizeof own,
                               offsetof(pirls_callback, eta_upper) + sizeof own.eta_upper,
                               "PIRLS_CALLBACK_INIT", error));
    PIRLS_REQUIRE(own.evaluate, error);
    pirls_family_traits traits;
    PIRLS_TRY(pirls_family_custom_traits(own.estimate_dispersion, own.eta_lower, own.eta_upper,
                                         &traits, error));
    pirls_family *made = *family = pirls_alloc_zeros(1, sizeof *made);
    if (!made) return PIRLS_FAIL_MEMORY(error);
    made->callback = own;
    made->traits = traits;
    made->traits.by_callback = true;
    (void)snprintf(made->spec_id, sizeof made->spec_id, "callback");
    return PIRLS_OK;
}

/* The rows of one call. */
typedef struct call {
    const pirls_family *family;
    int64_t count;
    const double *y, *wp;
    pirls_error *error;
} call;

static pirls_status ask(const call *c, const double *eta, pirls_family_values values) {
    const pirls_callback *callback = &c->family->callback;
    pirls_error own = {.row = -1, .column = -1};
    pirls_status status =
        callback->evaluate(c->count, eta, c->y, c->wp, &values, callback->user, &own);
    if (status == PIRLS_OK) return status;
    own.message[sizeof own.message - 1] = '\0';
    return PIRLS_FAIL(c->error, status, "%s",
                      *own.message ? own.message
                                   : "the family's callback failed. Fix: see why it did.");
}

pirls_status pirls_callback_start(const pirls_family *family, int64_t count, const double *y,
                                  const double *wp, double *eta, pirls_error *error) {
    return ask(&(call){family, count, y, wp, error}, NULL, (pirls_family_values){.start = eta});
}

/* A mean that has stopped moving has no pull, even if its variance has gone too. Nor has one that
 * rounding has put on its response. */
static double over_variance(double slope, double variance) {
    return slope == 0 ? 0 : slope / variance;
}

/* The derivative of slope / variance by eta, from a central difference. `work` has three arrays. */
static pirls_status find_bend(const call *c, const double *eta, double *work, double *bend) {
    int64_t n = c->count;
    double *at = work, *slope = work + n, *variance = work + 2 * n, typical = 0;
    for (int64_t i = 0; i < n; i++) typical += pirls_at_most(fabs(eta[i]), 1) / (double)n;
    memset(bend, 0, n * sizeof *bend);
    for (int side = -1; side <= 1; side += 2) {
        const pirls_family_traits *traits = &c->family->traits;
        for (int64_t i = 0; i < n; i++) {
            double room = pirls_at_most(eta[i] - traits->eta_lower, traits->eta_upper - eta[i]);
            at[i] = eta[i] + side * 3e-5 * pirls_at_most(fabs(eta[i]) + 0.1 * typical, room);
        }
        PIRLS_TRY(ask(c, at, (pirls_family_values){.slope = slope, .variance = variance}));
        for (int64_t i = 0; i < n; i++)
            bend[i] += over_variance(slope[i], variance[i]) / (2 * (at[i] - eta[i]));
    }
    return PIRLS_OK;
}

enum { ARRAYS = 5 };

static pirls_status evaluate(const call *c, bool observed, const double *eta, double *memory,
                             const pirls_rows *out) {
    int64_t n = c->count;
    int valid = 1;
    pirls_family_values v = {.mu = memory};
    double *bend = memory + 4 * n;
    bool curved = observed && (out->w_hessian || out->w_solver || out->z_h);
    if (out->grad_eta || out->w_fisher || out->w_hessian || out->w_solver || out->z_f || out->z_h)
        v.slope = memory + n, v.variance = memory + 2 * n;
    if (out->dev || out->flags) v.dev = memory + 3 * n;
    if (out->grad_eta && out->flags) v.valid = &valid;
    if (curved) PIRLS_TRY(find_bend(c, eta, memory, bend));
    PIRLS_TRY(ask(c, eta, v));
    pirls_interval domain = {c->family->traits.eta_lower, c->family->traits.eta_upper};
    for (int64_t i = 0; i < n; i++) {
        double gap = c->y[i] - v.mu[i], slope = v.slope ? v.slope[i] : 0;
        if (v.slope && gap == 0 && v.variance[i] == 0) slope = 0;
        double ratio = v.slope ? over_variance(slope, v.variance[i]) : 0;
        double correction = curved && isfinite(bend[i]) ? gap * bend[i] : 0;
        pirls_unit unit = {0, gap * ratio, slope * ratio, slope * ratio - correction, true};
        pirls_row row =
            pirls_pair_row(eta[i], c->wp[i], (pirls_mean){.mu = v.mu[i]}, unit, domain, observed);
        row.dev = v.dev ? v.dev[i] : 0;
        if (!valid || isnan(row.mu + row.dev) || unit.fisher < 0)
            row.flags |= PIRLS_FLAG_OUTSIDE_DOMAIN;
        pirls_rows_put(out, i, &row);
    }
    return PIRLS_OK;
}

pirls_status pirls_callback_rows(const pirls_family *family, pirls_curvature curvature,
                                 int64_t count, const double *eta, const double *y,
                                 const double *wp, const pirls_rows *out, pirls_error *error) {
    double *memory = pirls_alloc(count, ARRAYS * sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    pirls_status status =
        evaluate(&(call){family, count, y, wp, error}, curvature != PIRLS_FISHER, eta, memory, out);
    pirls_free(memory);
    return status;
}

static pirls_row given_row(const pirls_host_code *code, double eta, double y, double wp,
                           const double *params) {
    (void)code, (void)wp, (void)params;
    return (pirls_row){.grad_eta = y, .w_fisher = eta, .w_hessian = eta, .w_solver = eta};
}

static unsigned given_terms(const pirls_host_code *code, const pirls_inputs *in, int weight_kind,
                            double *restrict gradient, double *restrict weight,
                            pirls_lanes *restrict lanes) {
    (void)code, (void)weight_kind, (void)lanes;
    memcpy(gradient, in->y, PIRLS_BLOCK * sizeof *gradient);
    memcpy(weight, in->eta, PIRLS_BLOCK * sizeof *weight);
    return 0;
}

const pirls_host_code pirls_given_terms = {.row = given_row, .terms = given_terms};
