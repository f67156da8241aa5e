/* Wraps a meat in the fit's covariance, for the columns that are asked for. */
#include "results/sandwich.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "base/sized.h"
#include "base/widest.h"
#include "linalg/blas.h"
#include "results/absorbed/rows.h"
#include "results/joint/joint.h"
#include "results/wide.h"
#include "rows/inspect.h"
#include "rows/scorer.h"

typedef struct sandwich {
    const pirls_sandwich_options *options;
    pirls_meat meat;
    int64_t q;
    int64_t *picks;        /* by level: its place among those that are asked for, or -1 */
    double *inner, *outer; /* q by q: the meat of F'x, and the sandwich of the others */
    double *pulls, *cross; /* q for each pick: its products with F'x, and with the others */
} sandwich;

static int64_t column_at(const sandwich *s, int64_t k) {
    return s->options->columns ? s->options->columns[k] : k;
}

/* L M L', by way of the order reversed, in which L' is upper triangular. `outer` is the result, and
 * `inner` is spoilt. */
static void wrap_others(const sandwich *s) {
    size_t q = s->q, size = q * q;
    for (size_t k = 0; k < size; k++)
        s->outer[k] = s->meat.fit->root[size - 1 - (k % q * q + k / q)];
    for (size_t k = 0; k < size / 2; k++) {
        double last = s->inner[size - 1 - k];
        s->inner[size - 1 - k] = s->inner[k];
        s->inner[k] = last;
    }
    pirls_congruence((int)q, s->outer, s->inner);
    for (size_t k = 0; k < size; k++) s->outer[k] = s->inner[size - 1 - k];
}

static const double *meat_of(const sandwich *s, int64_t level) {
    return s->meat.matrix + (s->q + s->picks[level]) * s->meat.side;
}

static void wrap(const sandwich *s) {
    const pirls_fit *fit = s->meat.fit;
    int64_t q = s->q;
    for (int64_t j = 0; j < q; j++)
        for (int64_t i = 0; i <= j; i++)
            s->inner[j * q + i] = s->inner[i * q + j] = s->meat.matrix[j * s->meat.side + i];
    for (int64_t l = 0; q && l < fit->levels; l++) {
        if (s->picks[l] < 0) continue;
        double *pull = s->pulls + s->picks[l] * q, *cross = s->cross + s->picks[l] * q;
        pirls_copy(q, meat_of(s, l), pull);
        pirls_dgemv(false, (int)q, (int)q, 1, s->inner, (int)q, fit->level_root + l * q,
                    fit->level_variance[l], pull);
        pirls_copy(q, pull, cross);
        pirls_upper_times((int)q, fit->root, cross);
    }
    wrap_others(s);
}

/* Of the upper triangle. */
static double entry(const sandwich *s, int64_t row, int64_t column) {
    const pirls_fit *fit = s->meat.fit;
    const pirls_root *root = &s->meat.request.scoring.root;
    int64_t q = s->q, a = pirls_root_level(root, row), b = pirls_root_level(root, column);
    if (a < 0 && b < 0)
        return s->outer[pirls_fit_other(fit, column) * q + pirls_fit_other(fit, row)];
    if (a < 0) return s->cross[s->picks[b] * q + pirls_fit_other(fit, row)];
    if (b < 0) return s->cross[s->picks[a] * q + pirls_fit_other(fit, column)];
    double own = s->picks[a] <= s->picks[b] ? meat_of(s, b)[q + s->picks[a]]
                                            : meat_of(s, a)[q + s->picks[b]];
    return pirls_dot((int)q, s->pulls + s->picks[a] * q, fit->level_root + b * q) +
           fit->level_variance[b] * (pirls_dot((int)q, meat_of(s, b), fit->level_root + a * q) +
                                     fit->level_variance[a] * own);
}

static void write_entries(const sandwich *s, double *covariance) {
    const pirls_fit *fit = s->meat.fit;
    double df = pirls_fit_df_residual(fit), factor = 1;
    if (s->options->kind == PIRLS_HC1) factor = df > 0 ? (double)fit->observations / df : NAN;
    if (s->meat.clusters) factor = (double)s->meat.clusters / (double)(s->meat.clusters - 1);
    if (s->options->clustering) {
        *s->options->clustering = (pirls_clustering){.clusters = s->meat.clusters};
        factor = 1;
    }
    for (int64_t j = 0, count = s->options->column_count; j < count; j++)
        for (int64_t i = 0; i <= j; i++) {
            int64_t row = MIN(column_at(s, i), column_at(s, j));
            int64_t column = MAX(column_at(s, i), column_at(s, j));
            bool defined = s->options->finite || (pirls_fit_has_variance(fit, row) &&
                                                  pirls_fit_has_variance(fit, column));
            covariance[j * count + i] = covariance[i * count + j] =
                defined ? factor * entry(s, row, column) : NAN;
        }
}

/* `cut` has room for the fit's direction and one more value. */
static void prepare_request(sandwich *s, double *cut) {
    const pirls_fit *fit = s->meat.fit;
    const pirls_run *run = s->meat.asker.run;
    pirls_request *request = &s->meat.request;
    *request = (pirls_request){.point = {.beta = fit->finite, .params = run->params},
                               .scoring.root = {fit->first_level, fit->levels, NULL,
                                                fit->levels ? fit->level_root : NULL, NULL}};
    pirls_copy(fit->columns, fit->direction, cut);
    cut[fit->columns] = fit->cut;
    if (fit->cut > 0) request->mask = (pirls_mask){.cuts = cut, .cut_count = 1};
    for (int64_t l = 0; l < fit->levels; l++) s->picks[l] = -1;
    for (int64_t k = 0; k < s->options->column_count; k++) {
        int64_t level = pirls_root_level(&request->scoring.root, column_at(s, k));
        if (level >= 0 && s->picks[level] < 0) s->picks[level] = request->scoring.picked++;
    }
    if (request->scoring.picked) request->scoring.picks = s->picks;
    s->meat.side = s->q + request->scoring.picked;
}

static pirls_status assemble(sandwich *s, int64_t labels, double *covariance) {
    int64_t q = s->q, side = s->meat.side;
    pirls_sandwich kind = s->options->kind;
    s->meat.matrix = pirls_alloc(side * side + 2 * side * q, sizeof(double));
    if (!s->meat.matrix) return PIRLS_FAIL_MEMORY(s->meat.asker.run->error);
    pirls_clear(side * side, s->meat.matrix);
    s->inner = s->meat.matrix + side * side;
    s->outer = s->inner + q * q;
    s->pulls = s->outer + q * q;
    s->cross = s->pulls + (side - q) * q;
    PIRLS_TRY(kind == PIRLS_CLUSTERED
                  ? pirls_meat_by_clusters(&s->meat, labels)
                  : pirls_meat_by_rows(&s->meat, kind == PIRLS_HC3 ? 2 : kind == PIRLS_HC2));
    wrap(s);
    write_entries(s, covariance);
    return PIRLS_OK;
}

pirls_status pirls_sandwich_write(const pirls_fit *fit, const pirls_sandwich_options *options,
                                  pirls_asker asker, int64_t labels, double *covariance) {
    if (fit->ridge) return pirls_wide_refuse("sandwich from rows in batches", asker.run->error);
    double *cut = pirls_alloc(fit->columns + 1 + fit->levels, sizeof *cut);
    if (!cut) return PIRLS_FAIL_MEMORY(asker.run->error);
    sandwich s = {.options = options,
                  .meat = {.fit = fit, .asker = asker},
                  .q = pirls_fit_others(fit),
                  .picks = (int64_t *)(cut + fit->columns + 1)};
    prepare_request(&s, cut);
    pirls_status status = assemble(&s, labels, covariance);
    pirls_free(s.meat.matrix);
    pirls_free(cut);
    return status;
}

pirls_status pirls_sandwich_read(const pirls_sandwich_options *given, const pirls_fit *fit,
                                 pirls_sandwich_options *options, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    *options = (pirls_sandwich_options)PIRLS_SANDWICH_OPTIONS_INIT;
    PIRLS_TRY(pirls_sized_read(given, options, sizeof *options,
                               offsetof(pirls_sandwich_options, clustering),
                               "PIRLS_SANDWICH_OPTIONS_INIT", error));
    if ((unsigned)options->kind > PIRLS_CLUSTERED)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown sandwich. Fix: use a pirls_sandwich.");
    if (options->kind != PIRLS_CLUSTERED && pirls_array_given(options->clusters))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "clusters are given for a sandwich that is not clustered. Fix: ask for "
                          "the clustered one, or leave them out.");
    if (!options->columns && options->column_count == 0) options->column_count = fit->columns;
    return pirls_fit_check_columns(fit, options->columns, options->column_count, error);
}

/* ---- Rows that are here ---- */

static pirls_status ask_scorer(void *scorer, const pirls_request *request, pirls_reply *reply) {
    return pirls_scorer_answer(scorer, request, reply);
}

typedef struct joint_rows {
    pirls_scorer scorer;
    pirls_backend backend;
} joint_rows;

static pirls_status ask_joint(void *state, const pirls_request *request, pirls_reply *reply) {
    const joint_rows *rows = state;
    return pirls_joint_score(&rows->scorer, rows->backend, request, reply);
}

static pirls_status write_joint(const pirls_joint_call *call, const pirls_sandwich_options *options,
                                double *covariance) {
    pirls_run run;
    joint_rows rows = {{.run = &run}, call->backend};
    PIRLS_TRY(pirls_joint_call_check(call, &run));
    if (options->kind == PIRLS_CLUSTERED)
        PIRLS_TRY(pirls_joint_label(&rows.scorer, options->clusters, call->data->rows));
    return pirls_sandwich_write(call->fit, options, (pirls_asker){ask_joint, &rows, &run},
                                rows.scorer.clusters, covariance);
}

/* Gaps among many labels would cost passes, so they are closed. `numbers` is for pirls_free. */
static pirls_status close_gaps(pirls_scorer *scorer, int64_t **numbers) {
    const pirls_array *labels = &scorer->labels;
    int64_t rows = labels->length, count = 0;
    if (!(*numbers = pirls_alloc(rows + scorer->clusters, sizeof **numbers)))
        return PIRLS_FAIL_MEMORY(scorer->run->error);
    int64_t *places = memset(*numbers + rows, 0, scorer->clusters * sizeof *places);
    for (int64_t i = 0; i < rows; i++) places[pirls_array_integer(labels, i)] = 1;
    for (int64_t c = 0; c < scorer->clusters; c++) places[c] = places[c] ? count++ : 0;
    if (count == scorer->clusters) return PIRLS_OK;
    for (int64_t i = 0; i < rows; i++) (*numbers)[i] = places[pirls_array_integer(labels, i)];
    scorer->labels = (pirls_array){*numbers, rows, PIRLS_INT64, PIRLS_HOST};
    scorer->clusters = count;
    return PIRLS_OK;
}

static pirls_status write_here(pirls_scorer *scorer, const pirls_fit *fit,
                               const pirls_sandwich_options *options, double *covariance) {
    int64_t rows = scorer->run->problem.data->rows, *numbers = NULL;
    if (options->kind == PIRLS_CLUSTERED)
        PIRLS_TRY(pirls_scorer_label(scorer, options->clusters, rows));
    pirls_status status = PIRLS_OK;
    if (scorer->clusters * pirls_fit_others(fit) > 2 * rows) status = close_gaps(scorer, &numbers);
    if (status == PIRLS_OK)
        status = pirls_sandwich_write(fit, options, (pirls_asker){ask_scorer, scorer, scorer->run},
                                      scorer->clusters, covariance);
    pirls_free(numbers);
    return status;
}

static pirls_status check_factor(const pirls_data *data, const pirls_fit *fit, pirls_error *error) {
    const pirls_block *widest = pirls_data_widest(data);
    if (!fit->levels ||
        (widest && widest->first == fit->first_level && widest->width == fit->levels))
        return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the design lacks the factor that the fit eliminated. Fix: give the blocks "
                      "that were fitted.");
}

pirls_status pirls_fit_sandwich_with(pirls_context *context, const pirls_fit *fit,
                                     const pirls_data *data, const pirls_family *family,
                                     pirls_backend backend, const pirls_response *response,
                                     const pirls_sandwich_options *options, double *covariance,
                                     pirls_error *error) {
    pirls_run run;
    pirls_sandwich_options settings;
    PIRLS_REQUIRE(covariance, error);
    if (response && pirls_absorbed_takes(fit, data)) {
        PIRLS_TRY(pirls_sandwich_read(options, fit, &settings, error));
        const pirls_array clusters = settings.clusters;
        settings.clusters = (pirls_array){0};
        return pirls_fit_sandwich_ways(
            context, &(pirls_fitted){fit, data, *response}, family, backend, &settings, &clusters,
            settings.kind == PIRLS_CLUSTERED, PIRLS_ADJUST_AUTO, covariance, NULL, error);
    }
    PIRLS_TRY(pirls_run_make(&run, context, data, family, response, error));
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    PIRLS_TRY(pirls_byrow_check(&run, fit));
    PIRLS_TRY(pirls_sandwich_read(options, fit, &settings, error));
    if (fit->ridge)
        return pirls_wide_sandwich(context, &(pirls_fitted){fit, data, run.response}, family,
                                   backend, &settings, covariance, error);
    PIRLS_TRY(check_factor(data, fit, error));
    pirls_joint_call call = {context, fit, data, family, backend, response, error};
    if (pirls_joint_takes(&call)) return write_joint(&call, &settings, covariance);
    pirls_scorer scorer = {.run = &run};
    pirls_status status = pirls_run_open(&run, backend, 2);
    if (status == PIRLS_OK) status = write_here(&scorer, fit, &settings, covariance);
    pirls_run_close(&run);
    pirls_free(scorer.scores);
    return status;
}

pirls_status pirls_fit_finite_sandwich(pirls_context *context, const pirls_fit *fit,
                                       const pirls_data *data, const pirls_family *family,
                                       pirls_backend backend, const pirls_response *response,
                                       pirls_sandwich kind, pirls_array clusters,
                                       double *covariance, pirls_error *error) {
    const pirls_sandwich_options options = {sizeof options, kind, true, clusters, NULL, 0, NULL};
    return pirls_fit_sandwich_with(context, fit, data, family, backend, response, &options,
                                   covariance, error);
}

pirls_status pirls_fit_sandwich(pirls_context *context, const pirls_fit *fit,
                                const pirls_data *data, const pirls_family *family,
                                pirls_backend backend, const pirls_response *response,
                                pirls_sandwich kind, pirls_array clusters, double *covariance,
                                pirls_error *error) {
    const pirls_sandwich_options options = {sizeof options, kind, false, clusters, NULL, 0, NULL};
    return pirls_fit_sandwich_with(context, fit, data, family, backend, response, &options,
                                   covariance, error);
}
