#include "pirls/separation.h"

#include "pirls/algebra.h"
#include "pirls/bounds.h"
#include "pirls/rank.h"

/* The part of the largest |x d| under which a row counts as unmoved. */
static const double UNMOVED = 1e-9;

/* What the walks over the rows share. */
typedef struct trial {
    pirls_model *model;
    pirls_separation *separation;
    double decrement;
    double largest, relative; /* of |x v| and of |x v| / (1 + |eta|) */
    int64_t count;
    double now, limit; /* deviances of the rows that move */
    double lead;       /* how far the earlier direction must outweigh the proposal */
    double least_moved, most_unmoved;
} trial;

static pirls_status allocate(pirls_model *model, pirls_separation *s) {
    int64_t p = model->p, n = model->run->problem.data->rows;
    s->direction = pirls_alloc_zeros(5 * p, sizeof(double));
    s->weights = pirls_alloc(3 * n, sizeof(double));
    if (!s->direction || !s->weights) return PIRLS_FAIL_MEMORY(model->run->error);
    s->lengths = s->direction + p;
    s->proposal = s->lengths + p;
    s->step = s->proposal + p;
    s->aliased = (bool *)(s->step + p);
    s->was_dropped = s->aliased + p;
    s->runaway = s->was_dropped + p;
    s->trial_weights = s->weights + n;
    s->slope = s->trial_weights + n;
    s->own_weights = model->run->problem.response.weights;
    memcpy(s->aliased, model->dropped, p * sizeof(bool));
    model->transform = NULL;
    PIRLS_TRY(pirls_model_measure(model));
    for (int j = 0; j < p; j++) s->lengths[j] = sqrt(model->metric[j]);
    return PIRLS_OK;
}

void pirls_separation_free(pirls_separation *separation) {
    pirls_free(separation->direction);
    pirls_free(separation->weights);
    pirls_buffer_free(&separation->rows.storage);
}

static pirls_status use_weights(pirls_model *model, const double *weights) {
    model->has_metric = false;
    return pirls_run_reweight(
        model->run, (pirls_array){.values = weights, .length = model->run->problem.data->rows});
}

/* A custom body may give NaN too far out, so nearer points are tried in turn. */
pirls_status pirls_separation_limits(pirls_run *run, pirls_chunk *chunk, pirls_rows out) {
    static const double far[] = {1e300, 700, 30, 8, 3};
    double *eta = chunk->eta;
    for (int64_t i = 0; i < chunk->count; i++)
        if (isinf(eta[i])) eta[i] = copysign(far[0], eta[i]);
    for (int k = 0;; k++) {
        bool again = false;
        PIRLS_TRY(pirls_chunk_rows(run, chunk, eta, out));
        for (int64_t i = 0; k + 1 < 5 && i < chunk->count; i++)
            if (fabs(eta[i]) == far[k] && (isnan(out.mu[i]) || (out.dev && isnan(out.dev[i])))) {
                eta[i] = copysign(far[k + 1], eta[i]);
                again = true;
            }
        if (!again) return PIRLS_OK;
    }
}

/* Fills `slope` with x proposal, and finds its extremes over the rows still in the fit. */
static pirls_status measure_slopes(pirls_run *run, pirls_chunk *chunk, void *state) {
    trial *t = state;
    double *slope = t->separation->slope + chunk->first;
    const double *weights = t->separation->weights + chunk->first;
    PIRLS_TRY(pirls_chunk_product(run, chunk, t->separation->proposal, slope));
    PIRLS_TRY(pirls_chunk_eta(run, chunk, t->model->beta, NULL, NULL));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (weights[i] == 0) continue;
        t->largest = fmax(t->largest, fabs(slope[i]));
        t->relative = fmax(t->relative, fabs(slope[i]) / (1 + fabs(chunk->eta[i])));
    }
    return PIRLS_OK;
}

static pirls_status find_slopes(trial *t) {
    t->largest = t->relative = 0;
    return pirls_run_walk(t->model->run, measure_slopes, t);
}

static pirls_status copy_weights(pirls_run *run, pirls_chunk *chunk, void *state) {
    (void)run;
    pirls_separation *separation = state;
    pirls_copy(chunk->count, chunk->wp, separation->weights + chunk->first);
    return PIRLS_OK;
}

/* Suspects are the rows that the step still moves, and those with next to no curvature left. */
static pirls_status mask_suspects(pirls_run *run, pirls_chunk *chunk, void *state) {
    trial *t = state;
    const double *slope = t->separation->slope + chunk->first;
    double *masked = t->separation->trial_weights + chunk->first, *curvature = chunk->spare[0];
    PIRLS_TRY(pirls_chunk_eta(run, chunk, t->model->beta, NULL, NULL));
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.w_fisher = curvature}));
    for (int64_t i = 0; i < chunk->count; i++) {
        double size = 1 + fabs(chunk->eta[i]);
        bool moves = fabs(slope[i]) > 0.01 * fmin(fmin(1, t->largest), t->relative * size);
        bool spent = fabs(curvature[i]) * size * size <= t->decrement + 1e-12 * chunk->wp[i];
        masked[i] = (moves && t->relative > 1e-4) || spent ? 0 : chunk->wp[i];
    }
    return PIRLS_OK;
}

static bool is_moved(const trial *t, int64_t row) {
    return t->separation->weights[row] > 0 &&
           fabs(t->separation->slope[row]) > UNMOVED * t->largest;
}

/* Adds up the deviance of the moved rows where they are, and where the proposal sends them. */
static pirls_status weigh_limits(pirls_run *run, pirls_chunk *chunk, void *state) {
    trial *t = state;
    const double *slope = t->separation->slope + chunk->first;
    double *now = chunk->spare[0], *limit = chunk->spare[1], *pull = chunk->spare[2];
    pirls_copy(chunk->count, t->separation->weights + chunk->first, chunk->wp);
    PIRLS_TRY(pirls_chunk_eta(run, chunk, t->model->beta, NULL, NULL));
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.dev = now, .grad_eta = pull}));
    for (int64_t i = 0; i < chunk->count; i++)
        if (is_moved(t, chunk->first + i)) chunk->eta[i] = copysign(INFINITY, slope[i]);
    PIRLS_TRY(pirls_separation_limits(
        run, chunk, (pirls_rows){.mu = chunk->spare[3], .dev = limit, .flags = chunk->flags}));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (!is_moved(t, chunk->first + i)) continue;
        /* Where the body could not be taken all the way, its slope must vouch for the row. */
        if (fabs(chunk->eta[i]) < 1e300)
            limit[i] = pull[i] * slope[i] >= 0 && isfinite(limit[i]) ? fmin(limit[i], now[i]) : NAN;
        t->count++;
        t->now += now[i];
        t->limit += chunk->flags[i] & PIRLS_FLAG_OUTSIDE_DOMAIN ? INFINITY : limit[i];
    }
    return PIRLS_OK;
}

static pirls_status find_lead(pirls_run *run, pirls_chunk *chunk, void *state) {
    trial *t = state;
    const pirls_separation *s = t->separation;
    PIRLS_TRY(pirls_chunk_product(run, chunk, s->direction, chunk->eta));
    for (int64_t i = 0; i < chunk->count; i++)
        if (s->weights[chunk->first + i] == 0 && chunk->wp[i] > 0)
            t->lead = fmax(t->lead, 2 * fabs(s->slope[chunk->first + i] / chunk->eta[i]));
    return PIRLS_OK;
}

/* Joins the proposal to the direction, so that rows separated earlier still go the same way. */
static pirls_status accept(trial *t) {
    pirls_model *model = t->model;
    pirls_separation *s = t->separation;
    if (s->count > 0) {
        t->lead = 1;
        PIRLS_TRY(pirls_run_reweight(model->run, s->own_weights));
        PIRLS_TRY(pirls_run_walk(model->run, find_lead, t));
    }
    for (int j = 0; j < model->p; j++) s->direction[j] = t->lead * s->direction[j] + s->proposal[j];
    bool same_rows = true;
    for (int64_t i = 0; i < model->run->problem.data->rows; i++) {
        if (is_moved(t, i)) s->weights[i] = 0;
        same_rows &= s->weights[i] == s->trial_weights[i];
    }
    s->count += t->count;
    s->deviance += t->limit;
    s->gain += t->now - t->limit;
    PIRLS_TRY(use_weights(model, s->weights));
    if (same_rows) return PIRLS_OK;
    memcpy(model->dropped, s->was_dropped, model->p * sizeof(bool));
    return pirls_rank_settle(model);
}

/* Projects `v` on the directions that the unsuspected rows leave free, and tests it. */
static pirls_status propose(trial *t, const double *v, bool *found) {
    pirls_model *model = t->model;
    pirls_separation *s = t->separation;
    for (int j = 0; j < model->p; j++)
        s->proposal[j] = model->dropped[j] && !s->was_dropped[j] ? v[j] : 0;
    PIRLS_TRY(pirls_newton_project(model, 0, 0, false, s->proposal));
    PIRLS_TRY(find_slopes(t));
    for (int j = 0; model->bounds && j < model->p; j++) {
        double bound = s->proposal[j] > 0 ? model->bounds->upper[j] : model->bounds->lower[j];
        if (isfinite(bound) && fabs(s->proposal[j]) * s->lengths[j] > 1e-7 * t->largest)
            return PIRLS_OK;
    }
    t->count = 0;
    t->now = t->limit = 0;
    PIRLS_TRY(pirls_run_walk(model->run, weigh_limits, t));
    *found = t->count > 0 && t->limit <= t->now + 1e-12 * fabs(t->now) + 1e-200;
    return *found ? accept(t) : PIRLS_OK;
}

static pirls_status attempt(pirls_model *model, double decrement, pirls_separation *s,
                            bool *found) {
    size_t mask_bytes = model->p * sizeof(bool);
    trial t = {.model = model, .separation = s, .decrement = decrement};
    if (!s->direction) {
        PIRLS_TRY(allocate(model, s));
        PIRLS_TRY(pirls_run_walk(model->run, copy_weights, s));
    }
    pirls_copy(model->p, model->step, s->step);
    pirls_copy(model->p, model->step, s->proposal);
    memcpy(s->was_dropped, model->dropped, mask_bytes);
    PIRLS_TRY(find_slopes(&t));
    PIRLS_TRY(pirls_run_walk(model->run, mask_suspects, &t));
    PIRLS_TRY(use_weights(model, s->trial_weights));
    PIRLS_TRY(pirls_rank_settle(model));

    /* The step shows where the nearest rows are going, and the coefficients where all have gone. */
    *found = false;
    bool freed = memcmp(s->was_dropped, model->dropped, mask_bytes) != 0;
    if (freed) PIRLS_TRY(propose(&t, s->step, found));
    if (freed && !*found) PIRLS_TRY(propose(&t, model->beta, found));
    if (*found) return PIRLS_OK;
    memcpy(model->dropped, s->was_dropped, mask_bytes);
    model->has_metric = false;
    return s->count > 0 ? use_weights(model, s->weights)
                        : pirls_run_reweight(model->run, s->own_weights);
}

pirls_status pirls_separation_descend(pirls_model *model, pirls_newton *newton,
                                      pirls_boundary *boundary, pirls_separation *separation) {
    /* Early enough that the Gram matrix is still sound, late enough that other rows are at rest. */
    double first_watch = fmax(1e-5 * pirls_model_mean_weight(model), 1e-8 * fabs(model->objective));
    newton->watch = first_watch;
    for (;;) {
        PIRLS_TRY(pirls_boundary_descend(model, newton, boundary));
        if (newton->ending != PIRLS_END_DIVERGING) return PIRLS_OK;
        bool found = false;
        PIRLS_TRY(attempt(model, newton->decrement, separation, &found));
        double lower = 1e-3 * fmin(newton->watch, newton->decrement);
        newton->watch = found ? first_watch : lower > 1e-25 * first_watch ? lower : 0;
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    }
}

static pirls_status list_rows(pirls_run *run, pirls_chunk *chunk, void *state) {
    trial *t = state;
    pirls_separation *s = t->separation;
    PIRLS_TRY(pirls_chunk_product(run, chunk, s->direction, chunk->eta));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (s->weights[chunk->first + i] > 0) {
            t->most_unmoved = fmax(t->most_unmoved, fabs(chunk->eta[i]));
        } else if (chunk->wp[i] > 0) {
            t->least_moved = fmin(t->least_moved, fabs(chunk->eta[i]));
            PIRLS_TRY(pirls_row_list_add(&s->rows, chunk->first + i, run->error));
        }
    }
    return PIRLS_OK;
}

/* A generic direction among the free ones is non-zero in every coefficient that any of them is. */
static pirls_status find_runaways(pirls_model *model, pirls_separation *s) {
    for (int j = 0; j < model->p; j++)
        s->proposal[j] = model->dropped[j] && !s->aliased[j] ? pirls_generic(j) / s->lengths[j] : 0;
    PIRLS_TRY(pirls_newton_project(model, 0, 0, false, s->proposal));
    for (int j = 0; j < model->p; j++) s->runaway[j] = fabs(s->proposal[j]) * s->lengths[j] > 1e-7;
    return PIRLS_OK;
}

pirls_status pirls_separation_finish(pirls_model *model, pirls_separation *separation) {
    if (separation->count == 0) return PIRLS_OK;
    trial t = {.model = model, .separation = separation, .least_moved = INFINITY};
    PIRLS_TRY(find_runaways(model, separation));
    memcpy(model->dropped, separation->aliased, model->p * sizeof(bool));
    model->has_metric = false;
    PIRLS_TRY(pirls_run_reweight(model->run, separation->own_weights));
    PIRLS_TRY(pirls_run_walk(model->run, list_rows, &t));
    separation->cut = sqrt(t.least_moved) * sqrt(fmax(t.most_unmoved, 1e-12 * t.least_moved));
    return PIRLS_OK;
}
