#include "jobs.h"

#include <string.h>

#include "pirls/error.h"
#include "specs.h"

enum { ROWS = 60, COLUMNS = 4, LEVELS = 3, WIDEST = 64 };

struct job {
    const char *name;
    sample s;
    pirls_spec spec;  /* the family, if it has a size */
    int32_t *numbers; /* 0, 1, 2 and so on */
    int32_t *codes;   /* those modulo LEVELS */
    bool table;       /* the design has blocks of every kind */
    pirls_options options;
    pirls_status (*work)(const job *job, attempt *a);
};

static void note(attempt *a, const double *values, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        a->answer = a->answer / 2 + (isfinite(values[k]) ? values[k] : 1);
}

/* ---- Handles ---- */

static pirls_status add_blocks(const job *job, pirls_data *data, pirls_error *failure) {
    const sample *s = &job->s;
    pirls_array codes = {job->codes, s->n, PIRLS_INT32, PIRLS_HOST};
    pirls_array starts = {job->numbers, s->n + 1, PIRLS_INT32, PIRLS_HOST};
    pirls_factor factor = {codes, LEVELS, 0, 0};
    PIRLS_TRY(pirls_data_add_intercept(data, failure));
    PIRLS_TRY(pirls_data_add_column(data, doubles(s->x + s->n, s->n), 2, failure));
    PIRLS_TRY(pirls_data_add_factor(data, &factor, failure));
    PIRLS_TRY(
        pirls_data_add_interaction(data, &factor, 1, doubles(s->x + 2 * s->n, s->n), 1, failure));
    return pirls_data_add_sparse(data, starts, codes, doubles(s->x + 3 * s->n, s->n), LEVELS,
                                 PIRLS_ROW_MAJOR, failure);
}

static pirls_status make_design(const job *job, attempt *a) {
    const sample *s = &job->s;
    pirls_data *data = NULL;
    PIRLS_TRY(pirls_data_create(s->n, &data, &a->error));
    pirls_status status = job->table ? add_blocks(job, data, &a->error)
                                     : pirls_data_add_matrix(data, doubles(s->x, s->n * s->p), s->p,
                                                             PIRLS_COLUMN_MAJOR, 0, &a->error);
    if (status == PIRLS_OK)
        a->data = data;
    else
        pirls_data_destroy(data);
    return status;
}

/* Any theta is left to be estimated. */
static pirls_status make_handles(const job *job, attempt *a) {
    if (!a->context) {
        PIRLS_TRY(pirls_context_create(&a->context, &a->error));
        PIRLS_TRY(pirls_context_set_threads(a->context, 3, &a->error));
    }
    if (!a->data) PIRLS_TRY(make_design(job, a));
    if (a->family) return PIRLS_OK;
    if (job->spec.size) return pirls_family_create_custom(&job->spec, &a->family, &a->error);
    return pirls_family_create(pirls_family_name(job->s.family), pirls_family_link(job->s.family),
                               &a->family, &a->error);
}

void attempt_close(attempt *a) {
    pirls_family_destroy(a->family);
    pirls_data_destroy(a->data);
    pirls_context_destroy(a->context);
    *a = (attempt){0};
}

/* ---- Work ---- */

static pirls_status fit_and(const job *job, attempt *a,
                            pirls_status (*use)(const struct job *, attempt *, const pirls_fit *)) {
    pirls_options options = job->options;
    options.progress = a->progress;
    options.user = a->user;
    pirls_response response = sample_response(&job->s);
    pirls_fit *fit = NULL;
    PIRLS_TRY(
        pirls_fit_create(a->context, a->data, a->family, &response, &options, &fit, &a->error));
    note(a, pirls_fit_coef(fit), pirls_fit_columns(fit));
    note(a, pirls_fit_se(fit), pirls_fit_columns(fit));
    note(a, (double[]){pirls_fit_null_deviance(fit), pirls_fit_aic(fit), pirls_fit_outcome(fit)},
         3);
    pirls_status status = use ? use(job, a, fit) : PIRLS_OK;
    pirls_fit_destroy(fit);
    return status;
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

static pirls_status just_fit(const job *job, attempt *a) { return fit_and(job, a, NULL); }
static pirls_status fit_and_examine(const job *job, attempt *a) { return fit_and(job, a, examine); }

static pirls_status predict(const job *job, attempt *a) {
    double values[ROWS];
    PIRLS_TRY(pirls_data_predict(a->context, a->data, a->family, job->options.backend,
                                 doubles(job->s.x + ROWS, pirls_data_columns(a->data)),
                                 (pirls_array){0}, PIRLS_SCALE_RESPONSE, values, &a->error));
    note(a, values, ROWS);
    return PIRLS_OK;
}

static pirls_status trace_path(const job *job, attempt *a) {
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

static pirls_status validate(const job *job, attempt *a) {
    pirls_validation validation = PIRLS_VALIDATION_INIT;
    validation.against = job->s.family;
    validation.backend = job->options.backend;
    pirls_report *report = NULL;
    PIRLS_TRY(pirls_family_validate(a->context, a->family, &validation, &report, &a->error));
    note(a, (double[]){pirls_report_ok(report), (double)strlen(pirls_report_text(report))}, 2);
    pirls_report_destroy(report);
    return PIRLS_OK;
}

/* ---- What makes each job differ from a plain fit ---- */

static void separate(job *j) {
    for (int i = 0; i < ROWS; i++) j->s.y[i] *= 1 - (j->s.x[3 * ROWS + i] = i < 9);
}

static void make_collinear(job *j) {
    double *x = j->s.x;
    for (int i = 0; i < ROWS; i++) x[3 * ROWS + i] = x[2 * ROWS + i] + 1e-6 * x[3 * ROWS + i];
    for (int i = 0; i < ROWS; i++) x[ROWS + i] = 2;
}

static void use_table(job *j) { j->table = true; }
static void use_firth(job *j) { j->options.firth = 1; }
static void use_body(job *j) { j->spec = restate(0).spec; }
static void use_expressions(job *j) { j->spec = restate(3).spec; }

static void use_builtin(job *j) {
    j->spec = body_spec(NULL);
    j->spec.builtin = j->s.family;
}

static void add_bounds(job *j) {
    static const double lower[COLUMNS] = {-INFINITY}, ridge[COLUMNS * COLUMNS] = {[5] = 1};
    j->options.lower = doubles(lower, COLUMNS);
    j->options.penalty = doubles(ridge, (int64_t)COLUMNS * COLUMNS);
}

static void add_smooths(job *j) {
    static const double identity[] = {1, 0, 0, 1}, difference[] = {1, -1, -1, 1};
    static const pirls_smooth smooths[] = {{{.values = identity, .length = 4}, 1, 2},
                                           {{.values = difference, .length = 4}, 2, 2}};
    j->options.smooths = smooths;
    j->options.smooth_count = 2;
}

static void add_smooths_by_gcv(job *j) {
    add_smooths(j);
    j->options.select = PIRLS_GCV;
}

static const struct {
    const char *name, *family, *link;
    int64_t rows, columns;
    pirls_status (*work)(const job *job, attempt *a);
    void (*adjust)(job *j);
} jobs[JOBS] = {{"prediction", "poisson", "log", ROWS, COLUMNS, predict, NULL},
                {"prediction from a table", "poisson", "log", ROWS, COLUMNS, predict, use_table},
                {"results by row", "poisson", "log", ROWS, COLUMNS, fit_and_examine, NULL},
                {"separation", "poisson", "log", ROWS, COLUMNS, just_fit, separate},
                {"collinear", "poisson", "log", ROWS, COLUMNS, just_fit, make_collinear},
                {"table", "poisson", "log", ROWS, COLUMNS, fit_and_examine, use_table},
                {"REML", "poisson", "log", ROWS, COLUMNS, just_fit, add_smooths},
                {"path", "poisson", "log", ROWS, COLUMNS, trace_path, NULL},
                {"subsample", "poisson", "log", 50000, COLUMNS, just_fit, NULL},
                {"boundary", "poisson", "identity", ROWS, COLUMNS, just_fit, separate},
                {"theta", "negative_binomial", "log", ROWS, COLUMNS, just_fit, NULL},
                {"bounds", "gamma", "inverse", ROWS, COLUMNS, fit_and_examine, add_bounds},
                {"GCV", "gamma", "log", ROWS, COLUMNS, just_fit, add_smooths_by_gcv},
                {"Firth", "binomial", "probit", ROWS, COLUMNS, just_fit, use_firth},
                {"wide path", "binomial", "logit", ROWS, 150, trace_path, NULL},
                {"path of a table", "gaussian", "identity", ROWS, COLUMNS, trace_path, use_table},
                {"more columns than rows", "gaussian", "identity", 20, 40, just_fit, NULL},
                {"large table", "binomial", "logit", 50000, COLUMNS, just_fit, use_table},
                {"level A", "poisson", "log", ROWS, COLUMNS, just_fit, use_builtin},
                {"level B", "poisson", "log", ROWS, COLUMNS, just_fit, use_body},
                {"level C", "poisson", "log", ROWS, COLUMNS, just_fit, use_expressions},
                {"validation", "poisson", "log", ROWS, COLUMNS, validate, use_expressions}};

const job *job_make(int index) {
    job *j = scratch(1, sizeof *j);
    int64_t n = jobs[index].rows;
    *j = (job){
        .name = jobs[index].name,
        .s = sample_draw(sample_pair(jobs[index].family, jobs[index].link), n, jobs[index].columns),
        .numbers = scratch(n + 1, sizeof(int32_t)),
        .codes = scratch(n + 1, sizeof(int32_t)),
        .options = make_options(),
        .work = jobs[index].work};
    for (int32_t i = 0; i <= n; i++) j->codes[i] = (j->numbers[i] = i) % LEVELS;
    if (jobs[index].adjust) jobs[index].adjust(j);
    return j;
}

const char *job_name(const job *job) { return job->name; }

pirls_status job_run(const job *job, attempt *a) {
    a->answer = 0;
    PIRLS_TRY(make_handles(job, a));
    return job->work(job, a);
}

double job_answer(const job *job) {
    attempt a = {0};
    ck_assert_msg(job_run(job, &a) == PIRLS_OK, "%s: %s", job->name, a.error.message);
    double answer = a.answer;
    attempt_close(&a);
    return answer;
}
