#include "pirls/separation.h"

#include "base/algebra.h"
#include "pirls/suspects.h"

/* The most that the sway changes x d by in a separated row, as a part of it. */
static const double SWAY = 1e-3;
/* The part of a direction's longest term under which another is not its own. */
static const double ROUNDING = 1e-7;

void pirls_separation_free(pirls_separation *separation) {
    pirls_free(separation->direction);
    pirls_buffer_free(&separation->census.storage);
    pirls_buffer_free(&separation->cuts);
    pirls_buffer_free(&separation->rows.storage);
}

/* The proposal as the first direction, which moves no aliased column. */
static pirls_status spare_aliased(pirls_model *model, pirls_separation *s, bool factored) {
    bool any = false;
    for (int j = 0; j < model->p; j++)
        any |= (s->direction[j] = model->dropped[j] * s->proposal[j]) != 0;
    if (any) PIRLS_TRY(pirls_aside_cancel(model, factored, s->direction));
    pirls_model_add(model, s->proposal, -1, s->direction, s->direction);
    return PIRLS_OK;
}

/* Sets aside the rows of any pure levels. It leaves the model evaluated. */
static pirls_status try_levels(pirls_model *model, const pirls_newton *newton,
                               const pirls_baseline *baseline, pirls_separation *s, bool *found) {
    pirls_pure_levels pure = {.direction = s->proposal, .own = s->own};
    pirls_proof proof = {.cut = 0.5};
    double objective = model->objective;
    PIRLS_TRY(pirls_census_find(&s->census, model, baseline, &pure));
    if (pure.longest > 0) PIRLS_TRY(pirls_aside_prove(model, s, &proof));
    if (!proof.holds) return PIRLS_OK;
    PIRLS_TRY(spare_aliased(model, s, newton->factored));
    PIRLS_TRY(pirls_aside_measure(model, s));
    PIRLS_TRY(pirls_aside_set(model, s, true, &proof));
    *found = proof.holds;
    if (!*found) {
        pirls_model_clear(model, s->direction);
        return pirls_model_evaluate(model, model->beta, true);
    }
    for (int j = 0; j < model->p; j++) model->dropped[j] |= pure.own[j] != 0;
    /* Without a reference level the intercept is the one to go. In place of a level's column it
     * would have to carry that level, whose curvature may be lost in the others' rounding. */
    int64_t constant = baseline->column;
    if (constant >= 0 && fabs(s->direction[constant] * baseline->value) > 0.5)
        model->dropped[constant] = true;
    model->rank_known = false;
    return pirls_aside_resume(model, s, s->direction, pure.longest, objective - proof.lost);
}

typedef struct descent {
    pirls_model *model;
    pirls_newton *newton;
    const pirls_baseline *baseline;
    pirls_separation *separation;
} descent;

/* Levels are counted once, before anything else is tried. */
static pirls_status examine(void *state, bool *found) {
    const descent *d = state;
    pirls_model *model = d->model;
    pirls_newton *newton = d->newton;
    pirls_separation *s = d->separation;
    if (newton->ending == PIRLS_END_CONVERGED) return PIRLS_OK;
    bool early = newton->ending == PIRLS_END_DRIFTING, has_levels = newton->census;
    newton->census = NULL;
    PIRLS_TRY(pirls_aside_begin(model, s, early));
    if (has_levels) PIRLS_TRY(try_levels(model, newton, d->baseline, s, found));
    bool goes_on = !*found && !(early && newton->sign == PIRLS_SIGN_LEVEL);
    if (goes_on) PIRLS_TRY(pirls_suspects_try(model, newton, s, found));
    if (goes_on && early && newton->sign == PIRLS_SIGN_ONWARD) newton->looks_onward = *found;
    *newton->taken += early && (*found || goes_on) && *newton->taken < newton->limit;
    return PIRLS_OK;
}

pirls_status pirls_separation_watch(pirls_model *model, pirls_newton *newton,
                                    pirls_boundary *boundary, pirls_examiner examine_rows,
                                    void *state) {
    /* Early enough that the Gram matrix is still sound, late enough that other rows are at rest. */
    double first_watch = fmax(1e-5 * pirls_model_mean_weight(model), 1e-8 * fabs(model->objective));
    double bend = model->bend;
    newton->look = examine_rows && !model->bounds;
    newton->watch = boundary->watch = examine_rows ? first_watch : 0;
    for (;;) {
        newton->drift = newton->watch > 0 ? PIRLS_DRIFT_REPORT : PIRLS_DRIFT_FOLLOW;
        PIRLS_TRY(pirls_boundary_descend(model, newton, boundary));
        bool converged = newton->ending == PIRLS_END_CONVERGED, found = false;
        if (!converged && newton->ending != PIRLS_END_DIVERGING &&
            newton->ending != PIRLS_END_DRIFTING)
            break;
        if (examine_rows) PIRLS_TRY(examine_rows(state, &found));
        if (found) {
            model->bend = bend;
            newton->look = !model->bounds;
            newton->watch = first_watch;
        } else if (converged) {
            break;
        } else if (newton->ending == PIRLS_END_DIVERGING) {
            double lower = 1e-3 * fmin(newton->watch, newton->decrement);
            bool lowers = newton->drift == PIRLS_DRIFT_REPORT && lower > 1e-25 * first_watch;
            newton->watch = lowers ? lower : 0;
            newton->look = 0;
        } else {
            newton->look = (newton->look + 1) / 2; /* the crawl is counted afresh */
        }
    }
    newton->look = 0;
    return PIRLS_OK;
}

pirls_status pirls_separation_descend(pirls_model *model, pirls_newton *newton,
                                      pirls_boundary *boundary, pirls_separation *separation) {
    /* A bounded column cannot be dropped before it has come to rest. */
    bool counts = !model->bounds && !separation->direction;
    if (counts) PIRLS_TRY(pirls_census_list(model, &separation->census));
    newton->census = counts && separation->census.count > 0 ? &separation->census : NULL;
    newton->looks_onward = model->run->survey.zeros + model->run->survey.ones > 0;
    PIRLS_TRY(pirls_separation_watch(model, newton, boundary, examine,
                                     &(descent){model, newton, boundary->baseline, separation}));
    newton->census = NULL;
    return PIRLS_OK;
}

/* Marks the columns whose term in `v` is longer than `least`, and leaves the rest of it in `rest`.
 * Returns whether there is any. */
static bool mark_runaways(const pirls_model *model, pirls_separation *s, const double *v,
                          double least, double *rest) {
    bool any = false;
    for (int j = 0; j < model->p; j++) {
        s->runaway[j] = model->dropped[j] ? v[j] != 0 : fabs(v[j]) * s->lengths[j] > least;
        any |= (rest[j] = s->runaway[j] ? 0 : v[j]) != 0;
    }
    return any;
}

/* A generic direction among the free ones is non-zero in every coefficient that any of them is.
 * Its terms are of a size in any row, even that of a small level beside a large one. */
static pirls_status find_runaways(pirls_model *model, pirls_separation *s) {
    double *v = s->proposal, row = sqrt(pirls_model_mean_weight(model)), largest = 0;
    for (int j = 0; j < model->p; j++) v[j] = row / s->lengths[j];
    pirls_census_fill(&s->census, model->p, 1, v);
    for (int j = 0; j < model->p; j++) {
        v[j] = model->dropped[j] && !s->aliased[j] ? pirls_generic(j) * v[j] : 0;
        largest = pirls_greater(largest, fabs(v[j]) * s->lengths[j]);
    }
    PIRLS_TRY(pirls_aside_cancel(model, true, v));
    if (!mark_runaways(model, s, v, ROUNDING * largest, s->step)) return PIRLS_OK;

    /* Under working weights, a column looks short if its rows were already far out. */
    const pirls_query query = {.kind = PIRLS_QUERY_SLOPES, .beta = model->beta, .v = s->step};
    pirls_answer rest;
    PIRLS_TRY(pirls_query_ask(model->run, &query, &rest));
    if (rest.largest * sqrt(model->run->survey.weight) <= ROUNDING * largest) return PIRLS_OK;
    PIRLS_TRY(pirls_model_measure(model));
    for (int j = 0; j < model->p; j++) s->lengths[j] = fmax(s->lengths[j], sqrt(model->metric[j]));
    (void)mark_runaways(model, s, v, ROUNDING * largest, s->step);
    return PIRLS_OK;
}

pirls_status pirls_separation_finish(pirls_model *model, pirls_separation *separation) {
    if (separation->count == 0) return PIRLS_OK;
    PIRLS_TRY(find_runaways(model, separation));
    memcpy(model->dropped, separation->aliased, model->p * sizeof(bool));
    pirls_model_copy(model, separation->lengths, model->lengths);
    bool needs_gain = model->run->traits->loglik_part != PIRLS_LIKELIHOOD_SATURATED;
    const pirls_query query = {.kind = PIRLS_QUERY_SEPARATED,
                               .beta = needs_gain ? model->beta : NULL,
                               .v = separation->direction,
                               .w = separation->sway = separation->proposal};
    pirls_answer rows;
    PIRLS_TRY(pirls_query_list(model->run, &query, &separation->rows, &rows));
    if (separation->rows.count != separation->count)
        return PIRLS_FAIL(model->run->error, PIRLS_ERROR_SOURCE,
                          "the rows changed during the fit. Fix: leave them alone until it ends.");
    /* That takes the generic direction down to a small part of d in every separated row. */
    double part = rows.relative > 0 ? SWAY / rows.relative : 0;
    for (int j = 0; j < model->p; j++) separation->sway[j] *= part;
    separation->gain = needs_gain ? rows.now - separation->limit : 0;
    separation->cut = sqrt(rows.least) * sqrt(fmax(rows.largest, 1e-12 * rows.least));
    return pirls_aside_use(model, (pirls_mask){0});
}
