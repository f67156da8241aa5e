/* From one lambda to the next, and the fits at the two ends of a path. */
#include "fit/path/trace.h"

#include <float.h>

#include "base/algebra.h"
#include "pass/joint.h"
#include "pirls/null.h"
#include "rows/inspect.h"

enum { STEPPING_STONES = 20 };

/* A wide design comes down to a distant lambda by steps of this ratio, so few columns enter at
 * once. */
static const double STRIDE = 0.6;
/* How much further out a separated row's eta is put, at least. */
static const double FAR = 40;

pirls_status pirls_trace_init(pirls_trace *trace, pirls_run *run, const pirls_path_options *options,
                              const pirls_centring *centring) {
    int p = (int)run->problem.data->columns;
    *trace = (pirls_trace){.run = run, .options = options, .centring = centring, .p = p};
    PIRLS_TRY(pirls_net_init(&trace->net, run));
    trace->factor = pirls_alloc_zeros(7 * (int64_t)p, sizeof(double));
    if (!trace->factor) return PIRLS_FAIL_MEMORY(run->error);
    trace->scale = trace->factor + p;
    trace->beta = trace->scale + p;
    trace->gradient = trace->beta + p;
    trace->push = trace->gradient + p;
    trace->alias = trace->push + p;
    trace->pinned = (bool *)(trace->alias + p);
    int64_t constant = -1;
    double value = 0;
    PIRLS_TRY(pirls_inspect_constant(run, &constant, &value));
    for (int j = 0; j < p; j++)
        trace->factor[j] = pirls_array_value_or(&options->penalty_factor, j, j != constant);
    return PIRLS_OK;
}

void pirls_trace_free(pirls_trace *trace) {
    pirls_working_free(&trace->working);
    pirls_net_free(&trace->net);
    pirls_buffer_free(&trace->weights);
    pirls_free(trace->factor);
}

/* An infinite lambda holds each penalized coefficient as near to where it is as its bounds allow.
 */
static void set_lambda(pirls_trace *trace, double lambda) {
    pirls_quadratic *q = &trace->net.q;
    double ratio = trace->options->l1_ratio, weight = trace->run->survey.weight;
    for (int j = 0; j < trace->p; j++) {
        double size = isinf(lambda) ? 0 : lambda * trace->factor[j] * trace->scale[j];
        q->l1[j] = pirls_lesser(DBL_MAX, ratio * size * weight);
        q->l2[j] = pirls_lesser(DBL_MAX, (1 - ratio) * size * weight * trace->scale[j]);
        q->lower[j] = pirls_array_value_or(&trace->options->lower, j, -INFINITY);
        q->upper[j] = pirls_array_value_or(&trace->options->upper, j, INFINITY);
        if (isinf(lambda) && trace->factor[j] > 0)
            q->lower[j] = q->upper[j] = pirls_clamp(trace->beta[j], q->lower[j], q->upper[j]);
        if (trace->pinned[j]) q->lower[j] = q->upper[j] = trace->beta[j];
    }
}

typedef struct parting {
    const double *direction;
    double cut, least;
    double *weights;
} parting;

static pirls_status part_rows(pirls_run *run, pirls_chunk *chunk, void *state) {
    parting *rows = state;
    PIRLS_TRY(pirls_chunk_product(run, chunk, rows->direction, chunk->eta));
    for (int64_t i = 0; i < chunk->count; i++) {
        bool separated = chunk->wp[i] > 0 && fabs(chunk->eta[i]) > rows->cut;
        if (separated) rows->least = fmin(rows->least, fabs(chunk->eta[i]));
        rows->weights[chunk->first + i] = separated ? 0 : chunk->wp[i];
    }
    return PIRLS_OK;
}

/* Sets `alias` and `push` from a fit to the run's design or to some of its columns, and `weights`
 * to those of the rows that it does not separate. */
static pirls_status note_limits(pirls_trace *trace, const pirls_fit *fit, const double *side,
                                bool uncentred) {
    pirls_run *run = trace->run;
    if (!fit->joint) pirls_trace_spread(trace->p, side, fit->direction, trace->push);
    pirls_trace_spread(trace->p, side, fit->alias, trace->alias);
    trace->alias_cut = fit->alias_cut;
    if (uncentred) pirls_centring_enter(trace->centring, trace->push);
    if (uncentred) pirls_centring_enter(trace->centring, trace->alias);
    if (fit->cut == 0) return PIRLS_OK;
    parting rows = {trace->push, fit->cut, INFINITY,
                    pirls_buffer_reserve(&trace->weights, run->problem.data->rows, sizeof(double))};
    if (!rows.weights) return PIRLS_FAIL_MEMORY(run->error);
    PIRLS_TRY(pirls_run_walk(run, part_rows, &rows));
    double length = FAR / rows.least;
    for (int j = 0; j < trace->p; j++) trace->push[j] *= length;
    return PIRLS_OK;
}

pirls_status pirls_trace_end(pirls_trace *trace) {
    bool separated = trace->separated;
    memset(trace->pinned, 0, trace->p * sizeof *trace->pinned);
    pirls_clear(trace->p, trace->push);
    trace->separated = trace->diverges = trace->resumes = false;
    trace->limit = trace->alias_cut = 0;
    pirls_working_free(&trace->working);
    return separated ? pirls_run_reweight(trace->run, trace->all_weights) : PIRLS_OK;
}

/* The very fit that pirls_fit_create gives: on all the rows of the caller's own design. */
static pirls_status fit_unpenalized(pirls_trace *trace) {
    const pirls_data *given = trace->centring->given;
    double *side = trace->net.model.spare;
    pirls_fit *fit = NULL;
    PIRLS_TRY(pirls_trace_end(trace));
    set_lambda(trace, 0);
    pirls_clear(trace->p, side);
    for (int j = 0; given->joint && j < given->joint->first[1]; j++) side[j] = NAN; /* class 0 */
    pirls_status status = pirls_trace_fit(trace, given, side, false, &fit);
    if (status == PIRLS_OK) pirls_centring_enter(trace->centring, trace->beta);
    if (status == PIRLS_OK) status = note_limits(trace, fit, side, true);
    pirls_fit_destroy(fit);
    trace->lambda = 0;
    return status;
}

static pirls_status leave_top(pirls_trace *trace, const pirls_fit *fit, const double *side) {
    PIRLS_TRY(note_limits(trace, fit, side, false));
    for (int64_t j = 0, k = 0; j < trace->p; j++) {
        if (isnan(side[j])) continue;
        trace->pinned[j] = !isfinite(fit->coef[k]) && pirls_fit_leaves_out(fit, k);
        k++;
    }
    trace->is_hard = trace->whitened && pirls_net_is_wide(&trace->net);
    trace->separated = fit->cut > 0;
    trace->diverges = fit->joint && fit->outcome == PIRLS_SEPARATION;
    if (fit->joint) trace->null_deviance = fit->null_deviance;
    if (!trace->separated) return PIRLS_OK;
    trace->all_weights = trace->run->response.weights;
    PIRLS_TRY(
        pirls_run_reweight(trace->run, (pirls_array){.values = trace->weights.memory,
                                                     .length = trace->run->problem.data->rows}));
    return pirls_net_is_wide(&trace->net) ? pirls_columns_read_response(&trace->net.columns)
                                          : PIRLS_OK;
}

/* The fit that holds every penalized coefficient. Its deviance is infinite if it has no valid
 * means. */
static pirls_status fit_top(pirls_trace *trace) {
    const pirls_quadratic *q = &trace->net.q;
    double *side = trace->net.model.spare;
    bool any = false;
    set_lambda(trace, INFINITY);
    for (int j = 0; j < trace->p; j++) {
        side[j] = q->lower[j] == 0 && q->upper[j] == 0 ? NAN : 0;
        any |= side[j] == 0;
    }
    pirls_fit *fit = NULL;
    pirls_status status =
        any ? pirls_trace_fit(trace, trace->run->problem.data, side, false, &fit) : PIRLS_OK;
    if (fit && status == PIRLS_OK) status = leave_top(trace, fit, side);
    pirls_fit_destroy(fit);
    double whole = trace->deviance;
    if (status == PIRLS_ERROR_START) trace->deviance = INFINITY;
    if (status != PIRLS_OK) return status == PIRLS_ERROR_START ? PIRLS_OK : status;
    if (trace->separated) {
        pirls_sums sums = {.gradient = trace->gradient};
        PIRLS_TRY(pirls_run_pass(trace->run,
                                 &(pirls_point){.beta = trace->beta, .params = trace->run->params},
                                 &trace->net.model.stage, NULL, &sums));
        trace->deviance = sums.deviance;
        trace->limit = whole - sums.deviance;
    }
    return pirls_trace_evaluate(trace);
}

static double top_lambda(pirls_trace *trace) {
    double top = 0;
    set_lambda(trace, 0);
    for (int j = 0; j < trace->p; j++)
        if (trace->factor[j] > 0)
            top = fmax(top, pirls_trace_pull(trace, j) / (trace->factor[j] * trace->scale[j]));
    return top / (trace->run->survey.weight * fmax(trace->options->l1_ratio, PIRLS_LEAST_L1_RATIO));
}

static pirls_status fit_null(pirls_trace *trace) {
    pirls_run *run = trace->run;
    pirls_model *model = &trace->net.model;
    pirls_baseline baseline = {0};
    PIRLS_TRY(pirls_inspect_constant(run, &baseline.column, &baseline.value));
    PIRLS_TRY(pirls_null_fit(run, &baseline));
    trace->null_deviance = baseline.deviance;
    if (baseline.column < 0) PIRLS_TRY(pirls_null_at_offset(run, &trace->null_deviance));
    model->stage.weight = PIRLS_WEIGHT_SOLVER;
    model->stage.reach = pirls_guess_reach(model, &baseline);
    return PIRLS_OK;
}

/* With classes, the null model is that of the fit at the top, or without one has them all alike. */
static pirls_status check_classes(pirls_trace *trace) {
    pirls_run *run = trace->run;
    trace->null_deviance = 2 * run->survey.weight * log(run->problem.data->joint->count);
    trace->net.model.stage.weight = PIRLS_WEIGHT_HESSIAN;
    return pirls_inspect_locations(run, &(pirls_sums){.gradient = trace->gradient});
}

/* Resets all that depends on the weights. */
static pirls_status prepare(pirls_trace *trace) {
    pirls_run *run = trace->run;
    pirls_model *model = &trace->net.model;
    PIRLS_TRY(run->problem.data->joint ? check_classes(trace) : fit_null(trace));
    trace->stage = model->stage;
    trace->outcome = PIRLS_CONVERGED;
    trace->is_hard = false;
    pirls_clear(trace->p, trace->beta);
    if (pirls_net_is_wide(&trace->net)) PIRLS_TRY(pirls_inspect_design(run));
    return pirls_trace_measure(trace);
}

pirls_status pirls_trace_begin(pirls_trace *trace) {
    PIRLS_TRY(prepare(trace));
    PIRLS_TRY(fit_top(trace));
    trace->lambda = trace->top = isfinite(trace->deviance) ? top_lambda(trace) : NAN;
    if (!isnan(trace->top)) return PIRLS_OK;

    pirls_status status = fit_unpenalized(trace);
    trace->lambda = INFINITY;
    trace->alias_cut = 0;
    pirls_clear(trace->p, trace->push);
    /* Whether the unpenalized columns separate does not depend on where the others are held. */
    if (status == PIRLS_OK && trace->outcome == PIRLS_SEPARATION) status = fit_top(trace);
    if (status != PIRLS_ERROR_START)
        return status == PIRLS_OK ? pirls_trace_evaluate(trace) : status;
    return PIRLS_FAIL(trace->run->error, PIRLS_ERROR_START,
                      "no coefficients within the bounds were found that give every row a valid "
                      "mean and a finite deviance. Fix: add an intercept, widen the bounds, or "
                      "choose a link without a restricted domain.");
}

static pirls_status solve(pirls_trace *trace, double lambda) {
    /* The strong rule: a gradient seldom changes faster than its penalty does. */
    double share = lambda < trace->lambda ? fmax(2 - trace->lambda / lambda, 0.5) : 1;
    set_lambda(trace, lambda);
    trace->lambda = lambda;
    return pirls_trace_settle(trace, share);
}

static pirls_status reach(pirls_trace *trace, double lambda) {
    if (lambda == 0 && trace->options->lambdas.values) return fit_unpenalized(trace);
    if (lambda >= trace->top &&
        (trace->options->l1_ratio >= PIRLS_LEAST_L1_RATIO || trace->top == 0)) {
        set_lambda(trace, lambda);
        return PIRLS_OK;
    }
    if (lambda == 0) return fit_unpenalized(trace);
    bool by_steps =
        pirls_net_is_wide(&trace->net) && trace->options->l1_ratio > 0 && isfinite(trace->lambda);
    for (int k = 0; by_steps && k < STEPPING_STONES && lambda < STRIDE * trace->lambda; k++)
        PIRLS_TRY(solve(trace, STRIDE * trace->lambda));
    return solve(trace, lambda);
}

pirls_status pirls_trace_advance(pirls_trace *trace, double lambda, double *coef) {
    PIRLS_TRY(reach(trace, lambda));
    for (int j = 0; j < trace->p; j++) coef[j] = trace->beta[j] + trace->push[j];
    return PIRLS_OK;
}
