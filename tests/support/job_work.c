#include "support/job_work.h"

#include <string.h>

#include "base/error.h"

enum { WIDEST = 64 };

static void note(attempt *a, const double *values, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        a->answer = a->answer / 2 + (isfinite(values[k]) ? values[k] : 1);
}

static pirls_options options_of(const job *job, const attempt *a) {
    pirls_options options = job->options;
    options.progress = a->progress;
    options.user = a->user;
    return options;
}

static void note_fit(attempt *a, const pirls_fit *fit) {
    note(a, pirls_fit_coef(fit), pirls_fit_columns(fit));
    note(a, pirls_fit_se(fit), pirls_fit_columns(fit));
    note(a, (double[]){pirls_fit_null_deviance(fit), pirls_fit_aic(fit), pirls_fit_outcome(fit)},
         3);
}

/* Notes and destroys the fit, if there is one. */
static pirls_status finish(attempt *a, pirls_fit *fit, pirls_status status) {
    if (fit) note_fit(a, fit);
    pirls_fit_destroy(fit);
    return status;
}

static pirls_status create_fit(const job *job, attempt *a, pirls_fit **fit) {
    pirls_options options = options_of(job, a);
    pirls_response response = sample_response(&job->s);
    return pirls_fit_create(a->context, a->data, a->family, &response, &options, fit, &a->error);
}

static pirls_status examine(const job *job, attempt *a, const pirls_fit *fit) {
    pirls_response response = sample_response(&job->s);
    pirls_array codes = {job->codes, ROWS, PIRLS_INT32, PIRLS_HOST}, none = {0};
    pirls_backend on = job->options.backend;
    double values[WIDEST * WIDEST], se[ROWS];
    int64_t p = pirls_fit_columns(fit);
    PIRLS_TRY(pirls_fit_predict(a->context, fit, a->data, a->family, on, none, PIRLS_SCALE_RESPONSE,
                                values, se, &a->error));
    note(a, se, ROWS);
    PIRLS_TRY(pirls_fit_diagnose(a->context, fit, a->data, a->family, on, &response, PIRLS_LEVERAGE,
                                 values, &a->error));
    note(a, values, ROWS);
    for (pirls_sandwich kind = PIRLS_HC3; kind <= PIRLS_CLUSTERED; kind++) {
        PIRLS_TRY(pirls_fit_sandwich(a->context, fit, a->data, a->family, on, &response, kind,
                                     kind == PIRLS_HC3 ? none : codes, values, &a->error));
        note(a, values, p * p);
    }
    pirls_fit *loaded = NULL;
    PIRLS_TRY(
        pirls_fit_load(values, pirls_fit_save(fit, values, sizeof values), &loaded, &a->error));
    note(a, pirls_fit_se(loaded), p);
    pirls_fit_destroy(loaded);
    return PIRLS_OK;
}

pirls_status just_fit(const job *job, attempt *a) {
    pirls_fit *fit = NULL;
    PIRLS_TRY(create_fit(job, a, &fit));
    return finish(a, fit, PIRLS_OK);
}

pirls_status fit_and_examine(const job *job, attempt *a) {
    if (!a->fit) PIRLS_TRY(create_fit(job, a, &a->fit));
    note_fit(a, a->fit);
    return examine(job, a, a->fit);
}

static pirls_status read_twice(int64_t index, pirls_batch *batch, void *rows,
                               pirls_error *failure) {
    (void)failure;
    if (index < 2) *batch = *(const pirls_batch *)rows;
    return PIRLS_OK;
}

pirls_status fit_as_source(const job *job, attempt *a) {
    pirls_options options = options_of(job, a);
    pirls_batch rows = {.data = a->data, .response = sample_response(&job->s)};
    pirls_fit *fit = NULL;
    PIRLS_TRY(
        pirls_fit_from_source(a->context, read_twice, &rows, a->family, &options, &fit, &a->error));
    return finish(a, fit, PIRLS_OK);
}

static pirls_status serve(int64_t index, pirls_message request, pirls_message *reply, void *part,
                          pirls_error *failure) {
    (void)index;
    return pirls_part_serve(part, request, reply, failure);
}

pirls_status fit_as_parts(const job *job, attempt *a) {
    pirls_options options = options_of(job, a);
    pirls_response response = sample_response(&job->s);
    pirls_part *part = NULL;
    pirls_fit *fit = NULL;
    PIRLS_TRY(pirls_part_create(a->context, a->data, a->family, &response, options.backend, &part,
                                &a->error));
    pirls_status status =
        pirls_fit_from_parts(a->context, 2, serve, part, a->family, &options, &fit, &a->error);
    pirls_part_destroy(part);
    return finish(a, fit, status);
}

/* The second model has only zeros, so it needs the whole solver. */
pirls_status fit_many(const job *job, attempt *a) {
    enum { MODELS = 3 };
    double y[MODELS][ROWS] = {0};
    for (int i = 0; i < ROWS; i++) y[0][i] = y[2][ROWS - 1 - i] = job->s.y[i];
    pirls_many_options options = PIRLS_MANY_OPTIONS_INIT;
    options.backend = job->options.backend;
    options.progress = a->progress;
    options.user = a->user;
    pirls_response response = {.y = doubles(*y, (int64_t)MODELS * ROWS)};
    pirls_many *many = NULL;
    PIRLS_TRY(pirls_fit_many(a->context, a->data, a->family, &response, MODELS, &options, &many,
                             &a->error));
    note(a, pirls_many_coef(many), MODELS * pirls_data_columns(a->data));
    note(a, pirls_many_deviance(many), MODELS);
    pirls_many_destroy(many);
    return PIRLS_OK;
}

pirls_status predict(const job *job, attempt *a) {
    double values[DIVIDED_ROWS];
    PIRLS_TRY(pirls_data_predict(a->context, a->data, a->family, job->options.backend,
                                 doubles(job->s.x + ROWS, pirls_data_columns(a->data)),
                                 (pirls_array){0}, PIRLS_SCALE_RESPONSE, values, &a->error));
    note(a, values, job->s.n);
    return PIRLS_OK;
}

pirls_status trace_path(const job *job, attempt *a) {
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.backend = job->options.backend;
    options.standardize = 1;
    options.lambda_count = 3;
    options.lambda_min_ratio = 0.1;
    options.fold_count = 2;
    options.progress = a->progress;
    options.user = a->user;
    pirls_response response = sample_response(&job->s);
    pirls_path *path = NULL;
    PIRLS_TRY(
        pirls_path_create(a->context, a->data, a->family, &response, &options, &path, &a->error));
    note(a, pirls_path_objective(path), pirls_path_count(path));
    note(a, pirls_path_cv_deviance(path), pirls_path_count(path));
    pirls_path_destroy(path);
    return PIRLS_OK;
}

pirls_status validate(const job *job, attempt *a) {
    pirls_validation validation = PIRLS_VALIDATION_INIT;
    validation.against = job->s.family;
    validation.backend = job->options.backend;
    pirls_report *report = NULL;
    PIRLS_TRY(pirls_family_validate(a->context, a->family, &validation, &report, &a->error));
    note(a, (double[]){pirls_report_ok(report), (double)strlen(pirls_report_text(report))}, 2);
    pirls_report_destroy(report);
    return PIRLS_OK;
}
