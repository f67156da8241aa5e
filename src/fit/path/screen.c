/* The optimum at one lambda. It is found on some of the columns, and a pass checks the others. */
#include <float.h>
#include <stdlib.h>

#include "base/algebra.h"
#include "fit/path/trace.h"
#include "pirls/boundary.h"
#include "rows/inspect.h"

/* The set grows by this many columns at a time, or doubles if that is more. */
enum { LEAST_GROWTH = 64, MOST_ROUNDS = 100 };

/* A working set that is made anew takes the columns past this part of their l1 penalty, so that it
 * serves for a few lambdas. */
static const double FORESIGHT = 0.6;

static const double TIGHT = 1e-9, LOOSE = 1e-3;

typedef struct candidate {
    double score;
    int column;
} candidate;

static int by_score(const void *a, const void *b) {
    const candidate *x = a, *y = b;
    return x->score != y->score ? (x->score < y->score) - (x->score > y->score)
                                : x->column - y->column;
}

double pirls_trace_pull(const pirls_trace *trace, int j) {
    double gradient = trace->gradient[j], beta = trace->beta[j];
    bool open = gradient > 0 ? beta < trace->net.q.upper[j] : beta > trace->net.q.lower[j];
    return open ? fabs(gradient) : 0;
}

pirls_status pirls_trace_evaluate(pirls_trace *trace) {
    const pirls_point point = {.beta = trace->beta, .params = trace->run->params};
    pirls_sums sums = {.gradient = trace->gradient};
    PIRLS_TRY(pirls_run_pass(trace->run, &point, &trace->stage, NULL, &sums));
    if (trace->stage.barrier == 0)
        trace->deviance =
            pirls_model_is_valid(sums.deviance, sums.flags) ? sums.deviance : INFINITY;
    return pirls_inspect_flags(trace->run, sums.flags);
}

/* The set is the columns with a side of zero, which is NaN for the others. A wide net lists them
 * too, and its sweeps do best in the order of their admission. */
static void admit(pirls_trace *trace, double *side, int j, double sign) {
    side[j] = sign;
    if (pirls_net_is_wide(&trace->net)) trace->net.q.set[trace->net.q.count++] = j;
}

/* It starts with the columns that no screening could leave out. */
static double *begin_set(pirls_trace *trace) {
    pirls_quadratic *q = &trace->net.q;
    double *side = trace->net.model.spare;
    if (pirls_net_is_wide(&trace->net)) q->count = 0;
    for (int j = 0; j < trace->p; j++) {
        bool smooth = q->l1[j] == 0 && q->lower[j] < q->upper[j];
        side[j] = NAN;
        if (trace->beta[j] != 0 || smooth) admit(trace, side, j, trace->beta[j]);
    }
    return side;
}

/* Admits the columns that are pulled hardest, of those past `share` of their l1 penalty. If
 * `turns`, one that is at zero in the set changes its side if it is still pulled, either way: a
 * barrier's rounding can hide which. `grown` counts them. */
static pirls_status grow(pirls_trace *trace, double *side, double share, bool turns, int *grown) {
    pirls_quadratic *q = &trace->net.q;
    candidate *list = pirls_buffer_reserve(&q->block, trace->p, sizeof *list);
    if (!list) return PIRLS_FAIL_MEMORY(trace->run->error);
    int count = 0, members = 0;
    for (int j = 0; j < trace->p; j++) {
        bool outside = isnan(side[j]);
        members += !outside;
        if (!outside && !(turns && trace->beta[j] == 0 && side[j] != 0)) continue;
        if (fabs(trace->gradient[j]) > share * q->l1[j] && pirls_trace_pull(trace, j) > 0)
            list[count++] = (candidate){pirls_trace_pull(trace, j) / q->l1[j], j};
    }
    qsort(list, count, sizeof *list, by_score);
    int most = members > LEAST_GROWTH ? members : LEAST_GROWTH;
    *grown = count < most ? count : most;
    for (int k = 0; k < *grown; k++) {
        int j = list[k].column;
        if (isnan(side[j]))
            admit(trace, side, j, trace->gradient[j]);
        else
            side[j] = -side[j];
    }
    return PIRLS_OK;
}

static pirls_newton goal_of(const pirls_trace *trace) {
    pirls_run *run = trace->run;
    double rows = (double)run->survey.positive, tolerance = trace->options->tolerance;
    if (tolerance == 0) tolerance = pirls_clamp(TIGHT * pow(rows / 1000, 3), TIGHT, LOOSE);
    /* The standard error must not vanish as the fit saturates. */
    double unit = 1e-6 * fmax(fabs(trace->null_deviance), 0) / rows;
    if (!run->traits->estimates_dispersion) unit = fmin(unit, 1);
    return (pirls_newton){.tolerance = tolerance,
                          .enough = tolerance * tolerance * unit +
                                    pow(16 * DBL_EPSILON, 2) * fabs(trace->deviance),
                          .taken = &run->progress.iterations,
                          .limit = pirls_newton_limit(run, trace->options->max_iterations)};
}

/* Keeps the net's coefficients, unless it did not get to the end of its iterations inside the
 * domain. Its columns are those listed, or without a list all. */
static pirls_status run_net(pirls_trace *trace, pirls_net *net, const int32_t *columns,
                            pirls_newton *newton, bool *done) {
    pirls_model *model = &net->model;
    if (trace->resumes) {
        pirls_net_resume(net);
    } else {
        for (int k = 0; k < model->p; k++) model->beta[k] = trace->beta[columns ? columns[k] : k];
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    }
    *done = trace->resumes = false;
    if (model->finite) PIRLS_TRY(pirls_boundary_stay_inside(model, newton, done));
    if (!*done) return PIRLS_OK;
    trace->outcome =
        newton->ending == PIRLS_END_CONVERGED ? PIRLS_CONVERGED : PIRLS_ITERATION_LIMIT;
    trace->deviance = model->sums.deviance;
    trace->stage.barrier = 0;
    for (int k = 0; k < model->p; k++) trace->beta[columns ? columns[k] : k] = model->beta[k];
    trace->resumes = !pirls_net_is_wide(net);
    return PIRLS_OK;
}

static pirls_status descend(pirls_trace *trace, pirls_newton *newton, bool *done) {
    PIRLS_TRY(run_net(trace, &trace->net, NULL, newton, done));
    if (*done && pirls_net_is_wide(&trace->net)) return pirls_trace_evaluate(trace);
    if (*done) pirls_copy(trace->p, trace->net.model.sums.gradient, trace->gradient);
    return PIRLS_OK;
}

static pirls_status descend_apart(pirls_trace *trace, pirls_newton *newton, bool *done) {
    pirls_working *working = &trace->working;
    pirls_run *run = trace->run;
    const pirls_data *whole = run->problem.data;
    pirls_status status = pirls_working_enter(working, &trace->net);
    working->net.tolerance = newton->tolerance;
    if (status == PIRLS_OK) status = run_net(trace, &working->net, working->columns, newton, done);
    if (status != PIRLS_OK && run->error && run->error->column >= 0) {
        const pirls_error found = *run->error;
        (void)PIRLS_FAIL_AT(run->error, status, found.row, working->columns[found.column], "%s",
                            found.message + found.cause);
    }
    pirls_status back = run->open ? pirls_run_redesign(run, whole) : status;
    run->problem.data = whole;
    PIRLS_TRY(status == PIRLS_OK ? back : status);
    return *done ? pirls_trace_evaluate(trace) : PIRLS_OK;
}

/* Whether the working set lacks a column that is not zero, or is pulled past `share`. */
static bool lacks_any(const pirls_trace *trace, double share) {
    const int32_t *places = trace->working.places;
    const double *l1 = trace->net.q.l1;
    for (int j = 0; places && j < trace->p; j++) {
        bool pulled = fabs(trace->gradient[j]) > share * l1[j];
        if ((trace->beta[j] != 0 || (pulled && pirls_trace_pull(trace, j) > 0)) && places[j] < 0)
            return true;
    }
    return !places;
}

/* It leaves the work to the whole design's net if the set grows to a large part of that. */
static pirls_status settle_apart(pirls_trace *trace, double share, pirls_newton *newton, bool *done,
                                 bool *served) {
    pirls_working *working = &trace->working;
    bool lacks = lacks_any(trace, share);
    for (int round = 0; round == 0 || lacks; round++) {
        if (lacks) {
            double *side = begin_set(trace);
            for (int k = 0; round > 0 && k < working->data->columns; k++)
                if (isnan(side[working->columns[k]])) admit(trace, side, working->columns[k], 0);
            PIRLS_TRY(grow(trace, side, fmin(share, FORESIGHT), false, &(int){0}));
            trace->resumes = false;
            *served = trace->net.q.count > 0 && trace->net.q.count <= trace->p / 2;
            if (!*served) break;
            PIRLS_TRY(pirls_working_make(working, &trace->net));
        }
        *served = true;
        PIRLS_TRY(descend_apart(trace, newton, done));
        lacks = *done && trace->outcome == PIRLS_CONVERGED && lacks_any(trace, 1);
    }
    if (!*served) pirls_working_free(working);
    return PIRLS_OK;
}

static pirls_status settle_by_net(pirls_trace *trace, double share, bool *done) {
    pirls_quadratic *q = &trace->net.q;
    pirls_newton newton = goal_of(trace);
    if (!pirls_net_is_wide(&trace->net)) return descend(trace, &newton, done);
    bool served = false;
    if (pirls_working_suits(&trace->net))
        PIRLS_TRY(settle_apart(trace, share, &newton, done, &served));
    if (served) return PIRLS_OK;
    double *side = begin_set(trace);
    int grown = 0;
    PIRLS_TRY(grow(trace, side, share, false, &grown));
    do {
        for (int k = 0; k < q->count; k++)
            PIRLS_TRY(pirls_columns_fetch(&trace->net.columns, q->set[k]));
        PIRLS_TRY(descend(trace, &newton, done));
        if (!*done || trace->outcome != PIRLS_CONVERGED) return PIRLS_OK;
        PIRLS_TRY(grow(trace, side, 1, false, &grown));
    } while (grown > 0);
    return PIRLS_OK;
}

/* Coefficients turn to their other side only while that lowers the objective. */
static pirls_status settle_by_fits(pirls_trace *trace, double share) {
    double *side = begin_set(trace), least = INFINITY;
    int grown = 0;
    PIRLS_TRY(grow(trace, side, share, true, &grown));
    for (int round = 0; round < MOST_ROUNDS; round++) {
        pirls_fit *fit = NULL;
        pirls_status status = pirls_trace_fit(trace, trace->run->problem.data, side, true, &fit);
        double objective = fit ? fit->objective : NAN;
        pirls_fit_destroy(fit);
        PIRLS_TRY(status);
        PIRLS_TRY(pirls_trace_evaluate(trace));
        PIRLS_TRY(grow(trace, side, 1, objective < least - 1e-13 * fabs(objective), &grown));
        if (grown == 0 || trace->outcome >= PIRLS_ITERATION_LIMIT) return PIRLS_OK;
        least = objective;
    }
    trace->outcome = PIRLS_ITERATION_LIMIT;
    return PIRLS_OK;
}

pirls_status pirls_trace_settle(pirls_trace *trace, double share) {
    bool done = false;
    if (!trace->is_hard && trace->stage.barrier == 0) PIRLS_TRY(settle_by_net(trace, share, &done));
    return done ? PIRLS_OK : settle_by_fits(trace, share);
}
