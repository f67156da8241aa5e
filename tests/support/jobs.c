#include "support/job_work.h"

#include "base/error.h"
#include "support/specs.h"

enum { COLUMNS = 4, LEVELS = 3 };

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
    if (job->divided) {
        PIRLS_TRY(pirls_context_set_devices(a->context, (int64_t[]){0, 0}, 2, &a->error));
        PIRLS_TRY(pirls_context_set_device_memory(a->context, 560000, &a->error));
    }
    if (!a->data) PIRLS_TRY(make_design(job, a));
    if (a->family) return PIRLS_OK;
    if (job->spec.size) return pirls_family_create_custom(&job->spec, &a->family, &a->error);
    return pirls_family_create(pirls_family_name(job->s.family), pirls_family_link(job->s.family),
                               &a->family, &a->error);
}

void attempt_close(attempt *a) {
    pirls_fit_destroy(a->fit);
    pirls_family_destroy(a->family);
    pirls_data_destroy(a->data);
    pirls_context_destroy(a->context);
    *a = (attempt){0};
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

static void move_far(job *j) {
    for (int i = 0; i < ROWS; i++) j->s.x[2 * ROWS + i] += 1e9;
}

static void use_table(job *j) { j->table = true; }
static void use_firth(job *j) { j->options.firth = 1; }
static void use_body(job *j) { j->spec = restate(0).spec; }
static void use_expressions(job *j) { j->spec = restate(3).spec; }

static void divide(job *j) { j->table = j->divided = true; }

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
} jobs[JOBS] = {
    {"prediction", "poisson", "log", ROWS, COLUMNS, predict, NULL},
    {"prediction from a table", "poisson", "log", ROWS, COLUMNS, predict, use_table},
    {"prediction in shards", "poisson", "log", DIVIDED_ROWS, COLUMNS, predict, divide},
    {"results by row", "poisson", "log", ROWS, COLUMNS, fit_and_examine, NULL},
    {"separation", "poisson", "log", ROWS, COLUMNS, just_fit, separate},
    {"collinear", "poisson", "log", ROWS, COLUMNS, just_fit, make_collinear},
    {"table", "poisson", "log", ROWS, COLUMNS, fit_and_examine, use_table},
    {"REML", "poisson", "log", ROWS, COLUMNS, just_fit, add_smooths},
    {"path", "poisson", "log", ROWS, COLUMNS, trace_path, move_far},
    {"subsample", "poisson", "log", 50000, COLUMNS, just_fit, NULL},
    {"many", "poisson", "log", ROWS, COLUMNS, fit_many, NULL},
    {"source", "poisson", "log", ROWS, COLUMNS, fit_as_source, NULL},
    {"separated parts", "poisson", "log", ROWS, COLUMNS, fit_as_parts, separate},
    {"many on a table", "negative_binomial", "log", ROWS, COLUMNS, fit_many, use_table},
    {"source with smooths", "poisson", "log", ROWS, COLUMNS, fit_as_source, add_smooths},
    {"boundary", "poisson", "identity", ROWS, COLUMNS, just_fit, separate},
    {"theta", "negative_binomial", "log", ROWS, COLUMNS, just_fit, NULL},
    {"bounds", "gamma", "inverse", ROWS, COLUMNS, fit_and_examine, add_bounds},
    {"GCV", "gamma", "log", ROWS, COLUMNS, just_fit, add_smooths_by_gcv},
    {"Firth", "binomial", "probit", ROWS, COLUMNS, just_fit, use_firth},
    {"wide path", "binomial", "logit", ROWS, 150, trace_path, NULL},
    {"path of a table", "gaussian", "identity", ROWS, COLUMNS, trace_path, use_table},
    {"more columns than rows", "gaussian", "identity", 20, 40, just_fit, NULL},
    {"large table", "binomial", "logit", 50000, COLUMNS, just_fit, use_table},
    {"generated built-in", "poisson", "log", ROWS, COLUMNS, just_fit, use_builtin},
    {"body", "poisson", "log", ROWS, COLUMNS, just_fit, use_body},
    {"expressions", "poisson", "log", ROWS, COLUMNS, just_fit, use_expressions},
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

bool job_reports_progress(const job *job) { return job->work != predict && job->work != validate; }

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
