#include "pirls/separation.h"

#include "base/algebra.h"
#include "systems/bounds.h"

/* The part of the largest |x d| under which a row counts as unmoved. */
static const double UNMOVED = 1e-9;
/* The most that the sway changes x d by in a separated row, as a part of it. */
static const double SWAY = 1e-3;

static pirls_status allocate(pirls_model *model, pirls_separation *s) {
    int64_t p = model->p;
    s->direction = pirls_alloc_zeros(6 * p, sizeof(double));
    if (!s->direction) return PIRLS_FAIL_MEMORY(model->run->error);
    s->lengths = s->direction + p;
    s->proposal = s->lengths + p;
    s->step = s->proposal + p;
    s->beta = s->step + p;
    s->aliased = (bool *)(s->beta + p);
    s->was_dropped = s->aliased + p;
    s->runaway = s->was_dropped + p;
    memcpy(s->aliased, model->dropped, p * sizeof(bool));
    PIRLS_TRY(pirls_model_measure(model));
    for (int j = 0; j < p; j++) s->lengths[j] = sqrt(model->metric[j]);
    return PIRLS_OK;
}

void pirls_separation_free(pirls_separation *separation) {
    pirls_free(separation->direction);
    pirls_buffer_free(&separation->cuts);
    pirls_buffer_free(&separation->rows.storage);
}

static pirls_status use_mask(pirls_model *model, pirls_mask mask) {
    model->has_metric = false;
    return pirls_mask_apply(model->run, mask);
}

static pirls_mask separated_rows(const pirls_separation *s) {
    return (pirls_mask){.cuts = s->cuts.memory, .cut_count = s->cut_count};
}

static pirls_status find_slopes(pirls_model *model, const double *v, pirls_answer *slopes) {
    return pirls_query_ask(model->run,
                           &(pirls_query){.kind = PIRLS_QUERY_SLOPES, .beta = model->beta, .v = v},
                           slopes);
}

/* Joins the proposal to the direction, so that rows separated earlier still go the same way. */
static pirls_status accept(pirls_model *model, pirls_separation *s, double cut,
                           const pirls_answer *moved) {
    int64_t p = model->p;
    pirls_query query = {.kind = PIRLS_QUERY_SEPARATED, .v = s->direction, .w = s->proposal};
    pirls_answer lead = {0};
    if (s->count > 0) PIRLS_TRY(pirls_query_ask(model->run, &query, &lead));
    for (int j = 0; j < p; j++)
        s->direction[j] = fmax(1, 2 * lead.relative) * s->direction[j] + s->proposal[j];
    double *cuts = pirls_buffer_reserve(&s->cuts, (s->cut_count + 1) * (p + 1), sizeof *cuts);
    if (!cuts) return PIRLS_FAIL_MEMORY(model->run->error);
    cuts += s->cut_count++ * (p + 1);
    pirls_copy(p, s->proposal, cuts);
    cuts[p] = cut;
    s->count += moved->count;
    double least = model->run->least.total;
    s->gain += moved->now - moved->limit;
    PIRLS_TRY(use_mask(model, separated_rows(s)));
    PIRLS_TRY(pirls_run_find_least(model->run));
    s->deviance += moved->limit - (least - model->run->least.total);
    if (moved->surprises == 0) return PIRLS_OK;
    memcpy(model->dropped, s->was_dropped, p * sizeof(bool));
    return model->system->settle_rank(model);
}

/* A direction to try: `sign` times `v`. Only if it `may_stop` does it head for any bound. */
typedef struct guess {
    const double *v;
    double sign;
    bool may_stop;
} guess;

/* What the rows say of a proposal. */
typedef struct verdict {
    bool falls; /* all the way to infinity */
    double cut;
    pirls_answer moved;
    int stop;    /* the first coefficient to meet a bound, or -1 */
    double room; /* the multiple of the proposal that takes it there */
} verdict;

/* Projects a guess on the directions that the unsuspected rows leave free, and tests it. */
static pirls_status propose(pirls_model *model, pirls_separation *s, guess g, verdict *out) {
    pirls_answer slopes, *moved = &out->moved;
    *out = (verdict){.stop = -1, .room = INFINITY};
    for (int j = 0; j < model->p; j++) {
        bool freed = model->dropped[j] && !s->was_dropped[j];
        double v = g.sign * g.v[j];
        s->proposal[j] =
            freed && (g.may_stop || isinf(pirls_bounds_ahead(model->bounds, j, v))) ? v : 0;
    }
    PIRLS_TRY(pirls_newton_project(model, 0, 0, false, s->proposal));
    PIRLS_TRY(find_slopes(model, s->proposal, &slopes));
    for (int j = 0; j < model->p; j++) {
        if (!(fabs(s->proposal[j]) * s->lengths[j] > 1e-7 * slopes.largest)) continue;
        double gap = pirls_bounds_ahead(model->bounds, j, s->proposal[j]) - model->beta[j];
        if (fabs(gap / s->proposal[j]) < out->room)
            out->room = fabs(gap / s->proposal[j]), out->stop = j;
    }
    if (out->stop >= 0 && !g.may_stop) return PIRLS_OK;
    out->cut = UNMOVED * slopes.largest;
    pirls_query query = {
        .kind = PIRLS_QUERY_LIMITS, .beta = model->beta, .v = s->proposal, .cut = out->cut};
    PIRLS_TRY(pirls_query_ask(model->run, &query, moved));
    out->falls = moved->count > 0 && moved->limit <= moved->now + 1e-12 * fabs(moved->now) + 1e-200;
    return PIRLS_OK;
}

/* Newton's steps would creep to a far bound, and lose the gradient on the way. This goes there at
 * once, unless it is so far that the rounding of the other rows' eta raises the `objective`. */
static pirls_status go_to_bound(pirls_model *model, pirls_separation *s, const verdict *way,
                                double objective, bool *found) {
    pirls_axpy(model->p, way->room, s->proposal, s->beta);
    s->beta[way->stop] = pirls_bounds_ahead(model->bounds, way->stop, s->proposal[way->stop]);
    pirls_bounds_clip(model->bounds, model->p, s->beta);
    PIRLS_TRY(pirls_model_evaluate(model, s->beta, false));
    *found = model->finite && model->objective <= objective + 1e-9 * fabs(objective);
    if (!*found) return PIRLS_OK;
    pirls_copy(model->p, s->beta, model->beta);
    model->bounds->pinned[way->stop] = true;
    return PIRLS_OK;
}

static pirls_status attempt(pirls_model *model, double decrement, pirls_separation *s,
                            bool *found) {
    size_t mask_bytes = model->p * sizeof(bool);
    double objective = model->objective;
    if (!s->direction) PIRLS_TRY(allocate(model, s));
    pirls_copy(model->p, model->step, s->step);
    pirls_copy(model->p, model->beta, s->beta);
    memcpy(s->was_dropped, model->dropped, mask_bytes);
    pirls_answer slopes;
    PIRLS_TRY(find_slopes(model, s->step, &slopes));
    pirls_mask suspects = separated_rows(s);
    suspects.step = s->step;
    suspects.beta = s->beta;
    suspects.largest = slopes.largest;
    suspects.relative = slopes.relative;
    suspects.decrement = decrement;
    PIRLS_TRY(use_mask(model, suspects));
    PIRLS_TRY(model->system->settle_rank(model));

    /* The step shows where the nearest rows are going, and the coefficients where all have gone. If
     * a bound took them so far that the step is only rounding, the way back is worth a try too. */
    const guess guesses[] = {{s->step, 1, false},
                             {model->beta, 1, false},
                             {s->step, 1, true},
                             {model->beta, 1, true},
                             {model->beta, -1, true}};
    bool freed = memcmp(s->was_dropped, model->dropped, mask_bytes) != 0;
    verdict way = {0};
    for (size_t k = 0; freed && !way.falls && k < sizeof guesses / sizeof *guesses; k++)
        if (model->bounds || !guesses[k].may_stop) PIRLS_TRY(propose(model, s, guesses[k], &way));
    *found = way.falls;
    if (way.falls && way.stop < 0) return accept(model, s, way.cut, &way.moved);
    memcpy(model->dropped, s->was_dropped, mask_bytes);
    PIRLS_TRY(use_mask(model, separated_rows(s)));
    return way.falls ? go_to_bound(model, s, &way, objective, found) : PIRLS_OK;
}

pirls_status pirls_separation_descend(pirls_model *model, pirls_newton *newton,
                                      pirls_boundary *boundary, pirls_separation *separation) {
    /* Early enough that the Gram matrix is still sound, late enough that other rows are at rest. */
    double first_watch = fmax(1e-5 * pirls_model_mean_weight(model), 1e-8 * fabs(model->objective));
    newton->watch = boundary->watch = first_watch;
    for (;;) {
        newton->drift = newton->watch > 0 ? PIRLS_DRIFT_REPORT : PIRLS_DRIFT_FOLLOW;
        PIRLS_TRY(pirls_boundary_descend(model, newton, boundary));
        if (newton->ending != PIRLS_END_DIVERGING) return PIRLS_OK;
        bool found = false;
        PIRLS_TRY(attempt(model, newton->decrement, separation, &found));
        double lower =
            newton->drift == PIRLS_DRIFT_REPORT ? 1e-3 * fmin(newton->watch, newton->decrement) : 0;
        newton->watch = found ? first_watch : lower > 1e-25 * first_watch ? lower : 0;
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    }
}

/* A generic direction among the free ones is non-zero in every coefficient that any of them is. */
static pirls_status find_runaways(pirls_model *model, pirls_separation *s) {
    for (int j = 0; j < model->p; j++)
        s->proposal[j] = model->dropped[j] && !s->aliased[j] ? pirls_generic(j) / s->lengths[j] : 0;
    PIRLS_TRY(pirls_newton_project(model, 0, 0, false, s->proposal));
    for (int j = 0; j < model->p; j++) s->runaway[j] = fabs(s->proposal[j]) * s->lengths[j] > 1e-7;
    return PIRLS_OK;
}

/* Takes that generic direction down to a small part of d in every separated row. */
static pirls_status find_sway(pirls_model *model, pirls_separation *s) {
    pirls_query query = {.kind = PIRLS_QUERY_SEPARATED, .v = s->direction, .w = s->proposal};
    pirls_answer lead;
    PIRLS_TRY(pirls_query_ask(model->run, &query, &lead));
    s->sway = s->proposal;
    for (int j = 0; j < model->p; j++) s->sway[j] *= lead.relative > 0 ? SWAY / lead.relative : 0;
    return PIRLS_OK;
}

pirls_status pirls_separation_finish(pirls_model *model, pirls_separation *separation) {
    if (separation->count == 0) return PIRLS_OK;
    PIRLS_TRY(find_runaways(model, separation));
    PIRLS_TRY(find_sway(model, separation));
    memcpy(model->dropped, separation->aliased, model->p * sizeof(bool));
    pirls_query query = {
        .kind = PIRLS_QUERY_SEPARATED, .v = separation->direction, .w = separation->sway};
    pirls_answer slopes;
    PIRLS_TRY(pirls_query_list(model->run, &query, &separation->rows, &slopes));
    if (separation->rows.count != separation->count)
        return PIRLS_FAIL(model->run->error, PIRLS_ERROR_SOURCE,
                          "the rows changed during the fit. Fix: leave them alone until it ends.");
    separation->cut = sqrt(slopes.least) * sqrt(fmax(slopes.largest, 1e-12 * slopes.least));
    return use_mask(model, (pirls_mask){0});
}
