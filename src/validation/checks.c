/* A difference is an error only beyond what rounding explains. That is a relative tolerance, plus
 * the measured noise of the values concerned, plus a floor for terms that cancel. So a plain
 * formula passes in a tail where it has lost digits, and is held tightly wherever it has not. */
#include "validation/checks.h"

#include <math.h>

#define DERIVATIVE_TOLERANCE 1e-6
#define TOLERANCE 1e-9

static bool is_response(int field) { return field == Z_F || field == Z_H; }
static int weight_of(int response) { return response == Z_F ? W_FISHER : W_SOLVER; }

static double floor_of(const pirls_site *site) {
    return (1e-10 + 1e-13 * fabs(site->y)) * site->weight;
}

/* The error that rounding may have put into a value. */
static double slack(const pirls_site *site, const pirls_sample *sample, int field) {
    const double *value = sample->at.value, *noise = sample->noise;
    if (field == MU) return noise[MU] + 1e-14;
    if (!is_response(field)) return noise[field] + floor_of(site);
    double weight = fabs(value[weight_of(field)]), step = fabs(value[GRAD_ETA]) / weight;
    return noise[field] +
           (noise[GRAD_ETA] + step * noise[weight_of(field)] + (1 + step) * floor_of(site)) /
               weight;
}

/* What a difference in the field is measured against. The observed weight is a sum that cancels. */
static double scale_of(pirls_trial trial, int field) {
    const double *value = trial.sample->at.value;
    double scale = fabs(value[field]);
    if (is_response(field)) return fmax(scale, fmax(fabs(trial.site->eta), 1));
    if (field != W_HESSIAN && field != W_SOLVER) return scale;
    return fmax(scale, fmax(fabs(value[W_FISHER]), fabs(value[GRAD_ETA])));
}

/* The sample's own values that are not finite are left to the check of outputs. */
static void compare(pirls_trial trial, int check, int field, double value, double expected,
                    double more_slack) {
    if (!isfinite(trial.sample->at.value[field])) return;
    if (trial.site->in_tail && !(isfinite(value) && isfinite(expected))) return;
    bool numerical = check == CHECK_GRADIENT || check == CHECK_OBSERVED;
    double scale = fmax(scale_of(trial, field), isfinite(expected) ? fabs(expected) : 0);
    double allowed = (numerical ? DERIVATIVE_TOLERANCE : TOLERANCE) * scale + more_slack +
                     slack(trial.site, trial.sample, field);
    pirls_report_add(trial.report, check, trial.site,
                     (pirls_finding){pirls_field_names[field], value, expected, scale, allowed});
}

static void expect(pirls_trial trial, int check, int field, double expected, double more_slack) {
    if (isfinite(expected))
        compare(trial, check, field, trial.sample->at.value[field], expected, more_slack);
}

static void compare_flags(pirls_trial trial, int check, uint32_t flags, uint32_t expected) {
    pirls_report_add(trial.report, check, trial.site,
                     (pirls_finding){"flags", flags, expected, 1, 0});
}

static void check_outputs(pirls_trial trial, bool strict) {
    const pirls_outputs *at = &trial.sample->at;
    for (int field = 0; field < FIELDS; field++) {
        bool excused = (trial.site->in_tail && !strict) || (at->flags & PIRLS_FLAG_NOT_SMOOTH);
        if (is_response(field))
            excused |= at->value[weight_of(field)] == 0 ||
                       !isfinite(at->value[GRAD_ETA] / at->value[weight_of(field)]);
        bool finite = isfinite(at->value[field]);
        if (finite || !excused)
            pirls_report_add_output(trial.report, trial.site, field, at->value[field], finite);
    }
}

void pirls_check_row(pirls_trial trial, pirls_curvature curvature, bool strict) {
    const pirls_sample *sample = trial.sample;
    const double *value = sample->at.value;
    check_outputs(trial, strict);
    expect(trial, CHECK_GRADIENT, GRAD_ETA, sample->grad_eta.value, sample->grad_eta.doubt);
    if (curvature == PIRLS_OBSERVED)
        expect(trial, CHECK_OBSERVED, W_HESSIAN, sample->w_observed.value,
               sample->w_observed.doubt);
    else
        expect(trial, CHECK_CURVATURE, W_HESSIAN, value[W_FISHER], sample->noise[W_FISHER]);
    expect(trial, CHECK_CURVATURE, W_SOLVER,
           value[W_HESSIAN] > 0 ? value[W_HESSIAN] : fmax(value[W_SOLVER], 0), 0);
    for (int z = Z_F; z <= Z_H; z++)
        expect(trial, CHECK_RESPONSES, z, trial.site->eta + value[GRAD_ETA] / value[weight_of(z)],
               0);
    compare_flags(trial, CHECK_FLAGS, sample->at.flags,
                  sample->at.flags & (PIRLS_FLAG_NOT_SMOOTH | PIRLS_FLAG_NEEDS_VARIANCE));
}

void pirls_check_scaling(pirls_trial trial, const pirls_outputs *scaled, double factor) {
    pirls_site site = *trial.site;
    site.weight *= factor;
    pirls_trial moved = {trial.report, &site, trial.sample};
    for (int field = 0; field < FIELDS; field++) {
        bool scales = field != MU && !is_response(field);
        if (factor == 0 && (!scales || isnan(scaled->value[field]))) continue;
        compare(moved, CHECK_WEIGHTS, field, scaled->value[field],
                (scales ? factor : 1) * trial.sample->at.value[field], floor_of(trial.site));
    }
    compare_flags(moved, CHECK_FLAGS, scaled->flags & PIRLS_FLAG_ZERO_WEIGHT,
                  factor == 0 ? PIRLS_FLAG_ZERO_WEIGHT : 0);
}

void pirls_check_curvatures(pirls_trial trial, const pirls_outputs *observed) {
    static const int shared[] = {MU, GRAD_ETA, W_FISHER, DEV};
    for (int k = 0; k < 4; k++)
        expect(trial, CHECK_CURVATURE, shared[k], observed->value[shared[k]], 0);
}

/* If the gradient is a multiple of y - mu, the observed weight is linear in y, so its expectation
 * is its value at y = mu. */
void pirls_check_fisher(pirls_trial trial, const pirls_outputs *at_mean,
                        const pirls_outputs *halfway) {
    if (trial.site->in_tail) return;
    double gradient = trial.sample->at.value[GRAD_ETA];
    double bend = fabs(at_mean->value[GRAD_ETA]) + fabs(2 * halfway->value[GRAD_ETA] - gradient);
    if (bend > DERIVATIVE_TOLERANCE * fabs(gradient) + floor_of(trial.site))
        pirls_report_skip(trial.report, CHECK_FISHER,
                          "the gradient is no multiple of y - mu, so the deviance implies no "
                          "expected curvature.");
    else if (pirls_outputs_are_usable(at_mean))
        expect(trial, CHECK_FISHER, W_FISHER, at_mean->value[W_HESSIAN],
               DERIVATIVE_TOLERANCE * scale_of(trial, W_HESSIAN));
}

/* Where w_hessian is 0 to within rounding, w_solver and z_h may jump either way. */
static bool follows_sign(int field) { return field == W_SOLVER || field == Z_H; }
static double sign_margin(pirls_trial trial) {
    return TOLERANCE * scale_of(trial, W_HESSIAN) + slack(trial.site, trial.sample, W_HESSIAN);
}

void pirls_check_gpu(pirls_trial trial, const pirls_outputs *gpu) {
    const pirls_outputs *cpu = &trial.sample->at;
    for (int field = 0; field < FIELDS; field++)
        if (!follows_sign(field) || fabs(cpu->value[W_HESSIAN]) > sign_margin(trial))
            compare(trial, CHECK_GPU, field, gpu->value[field], cpu->value[field], 0);
    if (!trial.site->in_tail)
        compare_flags(trial, CHECK_GPU, gpu->flags & ~PIRLS_FLAG_NOT_SMOOTH,
                      cpu->flags & ~PIRLS_FLAG_NOT_SMOOTH);
}

void pirls_check_against(pirls_trial trial, const pirls_sample *other, bool fisher) {
    const pirls_outputs *own = &trial.sample->at;
    if (!trial.sample->usable) {
        if (trial.site->in_tail) return;
        compare_flags(trial, CHECK_AGAINST, own->flags & ~PIRLS_FLAG_NOT_SMOOTH, 0);
        if (!isfinite(own->value[DEV]))
            pirls_report_add(trial.report, CHECK_AGAINST, trial.site,
                             (pirls_finding){"dev", own->value[DEV], other->at.value[DEV], 1, 0});
        return;
    }
    /* Families may differ in the safe weight that they fall back on. */
    for (int field = 0; field < FIELDS; field++) {
        if ((field == W_FISHER || field == Z_F) && !fisher) continue;
        if (!follows_sign(field) || own->value[W_HESSIAN] > sign_margin(trial))
            expect(trial, CHECK_AGAINST, field, other->at.value[field],
                   slack(trial.site, other, field));
    }
}
