/* pirls_family_validate: runs the row kernel for each check, a block of rows at a time. */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/sized.h"
#include "families/family.h"
#include "validation/checks.h"
#include "validation/likelihood.h"

enum { BLOCK = PIRLS_GRID_LIMIT };

typedef struct run {
    pirls_validation options;
    pirls_subject subject;
    bool with_gpu, any_usable;
    pirls_report *report;
    pirls_error *error;
    int count;
    pirls_site sites[BLOCK], moved[BLOCK];
    pirls_sample samples[BLOCK], others[BLOCK];
    pirls_outputs outputs[BLOCK], more_outputs[BLOCK];
} run;

static pirls_trial trial_at(const run *r, int i) {
    return (pirls_trial){r->report, &r->sites[i], &r->samples[i]};
}

static bool has_fisher(const pirls_family *family) {
    return pirls_family_describe(family)->has_fisher;
}

static pirls_status run_scaling(run *r, double factor) {
    for (int i = 0; i < r->count; i++) {
        r->moved[i] = r->sites[i];
        r->moved[i].weight *= factor;
    }
    PIRLS_TRY(pirls_sites_evaluate(r->subject, r->moved, r->count, r->outputs, r->error));
    for (int i = 0; i < r->count; i++)
        if (r->samples[i].usable) pirls_check_scaling(trial_at(r, i), &r->outputs[i], factor);
    return PIRLS_OK;
}

/* Evaluates at mu + share (y - mu) in place of y. */
static pirls_status move_response(run *r, double share, pirls_outputs *outputs) {
    for (int i = 0; i < r->count; i++) {
        double mu = r->samples[i].at.value[MU];
        r->moved[i] = r->sites[i];
        r->moved[i].y = mu + share * (r->sites[i].y - mu);
    }
    return pirls_sites_evaluate(r->subject, r->moved, r->count, outputs, r->error);
}

static pirls_status run_fisher(run *r) {
    PIRLS_TRY(move_response(r, 0, r->outputs));
    PIRLS_TRY(move_response(r, 0.5, r->more_outputs));
    for (int i = 0; i < r->count; i++)
        if (r->samples[i].usable)
            pirls_check_fisher(trial_at(r, i), &r->outputs[i], &r->more_outputs[i]);
    return PIRLS_OK;
}

/* Compares with the same rows on another backend or under another curvature. */
static pirls_status run_beside(run *r, pirls_backend backend, pirls_curvature curvature,
                               void (*check)(pirls_trial, const pirls_outputs *)) {
    pirls_subject other = {r->subject.context, r->subject.family, backend, curvature};
    PIRLS_TRY(pirls_sites_evaluate(other, r->sites, r->count, r->outputs, r->error));
    for (int i = 0; i < r->count; i++)
        if (r->samples[i].usable) check(trial_at(r, i), &r->outputs[i]);
    return PIRLS_OK;
}

static pirls_status run_against(run *r) {
    pirls_subject other = r->subject;
    other.family = r->options.against;
    bool fisher = has_fisher(r->subject.family) && has_fisher(other.family);
    if (!fisher && other.curvature == PIRLS_FISHER) return PIRLS_OK;
    PIRLS_TRY(pirls_sites_sample(other, r->sites, r->count, r->others, r->error));
    for (int i = 0; i < r->count; i++)
        if (r->others[i].usable) pirls_check_against(trial_at(r, i), &r->others[i], fisher);
    return PIRLS_OK;
}

static pirls_status run_curvature(run *r, pirls_curvature curvature) {
    r->subject.curvature = curvature;
    PIRLS_TRY(pirls_sites_sample(r->subject, r->sites, r->count, r->samples, r->error));
    for (int i = 0; i < r->count; i++) {
        r->any_usable |= r->samples[i].usable;
        if (r->samples[i].usable) pirls_check_row(trial_at(r, i), curvature, r->options.count > 0);
    }
    /* A power of two scales every value exactly. */
    PIRLS_TRY(run_scaling(r, 4));
    PIRLS_TRY(run_scaling(r, 0));
    PIRLS_TRY(curvature == PIRLS_OBSERVED
                  ? run_fisher(r)
                  : run_beside(r, r->subject.backend, PIRLS_OBSERVED, pirls_check_curvatures));
    if (r->with_gpu) PIRLS_TRY(run_beside(r, PIRLS_BACKEND_GPU, curvature, pirls_check_gpu));
    return r->options.against ? run_against(r) : PIRLS_OK;
}

static pirls_status run_block(run *r) {
    PIRLS_TRY(run_curvature(r, PIRLS_OBSERVED));
    return run_curvature(r, PIRLS_FISHER);
}

static pirls_status run_own_rows(run *r) {
    const pirls_validation *options = &r->options;
    for (int64_t first = 0; first < options->count; first += BLOCK) {
        r->count = options->count - first < BLOCK ? (int)(options->count - first) : BLOCK;
        for (int64_t row = first; row < first + r->count; row++) {
            pirls_site site = {row, options->eta[row], options->y[row],
                               options->weights ? options->weights[row] : 1,
                               fabs(options->eta[row]) > 3};
            if (!isfinite(site.eta) || !isfinite(site.y) || !isfinite(4 * site.weight) ||
                site.weight < 0)
                return PIRLS_FAIL_AT(r->error, PIRLS_ERROR_DATA, row, -1,
                                     "eta is %g, y is %g and the weight is %g. Fix: give finite "
                                     "values, and weights of 0 or more.",
                                     site.eta, site.y, site.weight);
            r->sites[row - first] = site;
        }
        PIRLS_TRY(run_block(r));
    }
    return PIRLS_OK;
}

static pirls_status find_gpu(run *r) {
    pirls_backend backend = r->options.backend;
    if (backend != PIRLS_BACKEND_AUTO && backend != PIRLS_BACKEND_GPU) {
        pirls_report_skip(r->report, CHECK_GPU, "only the host was asked for.");
        return PIRLS_OK;
    }
    pirls_error why;
    pirls_status status = pirls_context_probe(r->subject.context, PIRLS_BACKEND_GPU,
                                              backend == PIRLS_BACKEND_GPU ? r->error : &why);
    r->with_gpu = status == PIRLS_OK;
    if (!r->with_gpu) pirls_report_skip(r->report, CHECK_GPU, "there is no usable GPU.");
    return backend == PIRLS_BACKEND_GPU ? status : PIRLS_OK;
}

static pirls_status run_rows(run *r) {
    if (r->options.count > 0) {
        PIRLS_TRY(run_own_rows(r));
    } else {
        PIRLS_TRY(pirls_sites_grid(r->subject, r->sites, &r->count, r->error));
        PIRLS_TRY(run_block(r));
    }
    if (!r->any_usable)
        pirls_report_add_output(r->report, &r->sites[0], DEV, r->samples[0].at.value[DEV], false);
    if (!has_fisher(r->subject.family))
        pirls_report_skip(r->report, CHECK_FISHER, "the family has no expected curvature.");
    return PIRLS_OK;
}

static pirls_status run_all(run *r) {
    PIRLS_TRY(find_gpu(r));
    PIRLS_TRY(
        pirls_family_eta_count(r->subject.family)
            ? pirls_validate_likelihood(r->subject, &r->options, r->with_gpu, r->report, r->error)
            : run_rows(r));
    if (!r->options.against)
        pirls_report_skip(r->report, CHECK_AGAINST, "no other family was given.");
    return pirls_report_finish(r->report, r->error);
}

static pirls_status check_options(const pirls_validation *validation, pirls_error *error) {
    if (!pirls_backend_name(validation->backend))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "there is no backend %d. Fix: use auto, cpu, gpu or reference.",
                          (int)validation->backend);
    if (validation->count < 0 || validation->count > PIRLS_MAX_ROWS)
        return PIRLS_FAIL(error, validation->count < 0 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
                          "%" PRId64 " rows are to be validated. Fix: give up to 2^40, or 0 for "
                          "the grid.",
                          validation->count);
    if (validation->count == 0) return PIRLS_OK;
    PIRLS_REQUIRE(validation->eta, error);
    PIRLS_REQUIRE(validation->y, error);
    return PIRLS_OK;
}

pirls_status pirls_family_validate(pirls_context *context, const pirls_family *family,
                                   const pirls_validation *validation, pirls_report **report,
                                   pirls_error *error) {
    PIRLS_REQUIRE(report, error);
    *report = NULL;
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(family, error);
    pirls_validation own = PIRLS_VALIDATION_INIT;
    PIRLS_TRY(pirls_sized_read(validation, &own, sizeof own,
                               offsetof(pirls_validation, weights) + sizeof own.weights,
                               "PIRLS_VALIDATION_INIT", error));
    PIRLS_TRY(check_options(&own, error));

    run *r = pirls_alloc_zeros(1, sizeof *r);
    pirls_report *made = pirls_report_create(pirls_family_eta_count(family) > 0);
    pirls_status status = r && made ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
    if (status == PIRLS_OK) {
        bool plain = own.backend == PIRLS_BACKEND_REFERENCE;
        r->options = own;
        r->subject = (pirls_subject){
            context, family, plain ? PIRLS_BACKEND_REFERENCE : PIRLS_BACKEND_CPU, PIRLS_OBSERVED};
        r->report = made;
        r->error = error;
        status = run_all(r);
    }
    pirls_free(r);
    if (status == PIRLS_OK)
        *report = made;
    else
        pirls_report_destroy(made);
    return status;
}
