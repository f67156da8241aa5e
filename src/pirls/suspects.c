#include "pirls/suspects.h"

#include "base/algebra.h"
#include "systems/bounds.h"

/* The part of the largest |x d| under which a row counts as unmoved. */
static const double UNMOVED = 1e-9;

static pirls_status find_slopes(pirls_model *model, const double *v, pirls_answer *slopes) {
    return pirls_query_ask(model->run,
                           &(pirls_query){.kind = PIRLS_QUERY_SLOPES, .beta = model->beta, .v = v},
                           slopes);
}

/* A direction to try: `sign` times `v`. Only if it `may_stop` does it head for any bound. */
typedef struct guess {
    const double *v;
    double sign;
    bool may_stop;
} guess;

/* What the rows say of a proposal. */
typedef struct verdict {
    pirls_proof proof;
    int stop;    /* the first coefficient to meet a bound, or -1 */
    double room; /* the multiple of the proposal that takes it there */
} verdict;

/* Projects a guess on the directions that the unsuspected rows leave free, and tests it. */
static pirls_status propose(pirls_model *model, pirls_separation *s, guess g, verdict *out) {
    pirls_answer slopes;
    *out = (verdict){.stop = -1, .room = INFINITY};
    for (int j = 0; j < model->p; j++) {
        /* Columns that were dropped earlier keep their part in the coefficients' eta. */
        bool freed = model->dropped[j] && !(model->bounds ? s->was_dropped : s->aliased)[j];
        double v = g.sign * g.v[j];
        s->proposal[j] =
            freed && (g.may_stop || isinf(pirls_bounds_ahead(model->bounds, j, v))) ? v : 0;
    }
    PIRLS_TRY(pirls_aside_cancel(model, !model->bounds, s->proposal));
    PIRLS_TRY(find_slopes(model, s->proposal, &slopes));
    for (int j = 0; j < model->p && model->bounds; j++) {
        if (!(fabs(s->proposal[j]) * s->lengths[j] > 1e-7 * slopes.largest)) continue;
        double gap = pirls_bounds_ahead(model->bounds, j, s->proposal[j]) - model->beta[j];
        if (fabs(gap / s->proposal[j]) < out->room)
            out->room = fabs(gap / s->proposal[j]), out->stop = j;
    }
    if (out->stop >= 0 && !g.may_stop) return PIRLS_OK;
    out->proof.cut = UNMOVED * slopes.largest;
    return pirls_aside_prove(model, s, &out->proof);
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

/* The rows that the step moves. An early one is known to go far, and no row is spent yet. */
static pirls_status find_moving(pirls_model *model, const pirls_newton *newton,
                                const pirls_separation *s, bool early, pirls_mask *suspects) {
    pirls_answer slopes = {.largest = 1, .relative = newton->movement};
    if (!early) PIRLS_TRY(find_slopes(model, s->step, &slopes));
    suspects->step = s->step;
    suspects->beta = s->beta;
    suspects->largest = slopes.largest;
    suspects->relative = slopes.relative;
    suspects->decrement = early ? 0 : newton->decrement;
    return PIRLS_OK;
}

static int count_freed(const pirls_model *model, const pirls_separation *s) {
    int count = 0;
    for (int j = 0; j < model->p; j++) count += model->dropped[j] && !s->was_dropped[j];
    return count;
}

/* The step shows where the nearest rows are going, and the coefficients where all have gone. If a
 * bound took them so far that the step is only rounding, the way back is worth a try too. */
static pirls_status find_way(pirls_model *model, pirls_separation *s, pirls_mask suspects,
                             verdict *way) {
    memcpy(model->dropped, s->was_dropped, model->p * sizeof(bool));
    PIRLS_TRY(pirls_aside_use(model, suspects));
    PIRLS_TRY(model->system->settle_rank(model));
    const guess guesses[] = {{s->step, 1, false},
                             {model->beta, 1, false},
                             {s->step, 1, true},
                             {model->beta, 1, true},
                             {model->beta, -1, true}};
    for (size_t k = 0;
         count_freed(model, s) > 0 && !way->proof.holds && k < sizeof guesses / sizeof *guesses;
         k++)
        if (model->bounds || !guesses[k].may_stop) PIRLS_TRY(propose(model, s, guesses[k], way));
    return PIRLS_OK;
}

/* Most separation is of responses that are all at one end. Those are suspects long before the step
 * can tell which of them move. */
static pirls_status find_one_sided(pirls_model *model, pirls_separation *s, verdict *way) {
    const pirls_survey *survey = &model->run->survey;
    pirls_mask suspects = pirls_aside_mask(s);
    int sides[2];
    PIRLS_TRY(pirls_census_sides(model->run, sides));
    for (int k = 0, end = survey->ones > survey->zeros; k < 2 && !way->proof.holds;
         k++, end = !end) {
        suspects.census = end + 1;
        if (sides[end]) PIRLS_TRY(find_way(model, s, suspects, way));
    }
    return PIRLS_OK;
}

/* Joins the proposal to the direction, so that rows separated earlier still go the same way. */
static pirls_status accept(pirls_model *model, pirls_separation *s, bool early, bool one_sided,
                           pirls_proof *proof) {
    pirls_query query = {.kind = PIRLS_QUERY_SEPARATED, .v = s->direction, .w = s->proposal};
    pirls_answer lead = {0};
    if (s->count > 0) PIRLS_TRY(pirls_query_ask(model->run, &query, &lead));
    PIRLS_TRY(pirls_aside_set(model, s, early, proof));
    if (!proof->holds) return PIRLS_OK;
    double times = fmax(1, 2 * lead.relative);
    for (int j = 0; j < model->p; j++) s->direction[j] = times * s->direction[j] + s->proposal[j];
    if (proof->moved.surprises == 0 || (one_sided && count_freed(model, s) == 1)) return PIRLS_OK;
    memcpy(model->dropped, s->was_dropped, model->p * sizeof(bool));
    model->rank_known = false;
    return early ? PIRLS_OK : model->system->settle_rank(model);
}

pirls_status pirls_suspects_try(pirls_model *model, const pirls_newton *newton, pirls_separation *s,
                                bool *found) {
    bool early = newton->ending == PIRLS_END_DRIFTING;
    double objective = model->objective;
    bool one_sided = early && newton->sign == PIRLS_SIGN_ONWARD;
    pirls_mask moving = pirls_aside_mask(s);
    verdict way = {0};
    PIRLS_TRY(pirls_aside_measure(model, s));
    if (!one_sided) {
        PIRLS_TRY(find_moving(model, newton, s, early, &moving));
        PIRLS_TRY(find_way(model, s, moving, &way));
    }
    /* It is also the last resort, where rows are too far out for the step to tell. */
    one_sided |= !way.proof.holds && newton->drift == PIRLS_DRIFT_FOLLOW && !model->bounds;
    if (one_sided) PIRLS_TRY(find_one_sided(model, s, &way));
    if (way.proof.holds && way.stop < 0) PIRLS_TRY(accept(model, s, early, one_sided, &way.proof));
    *found = way.proof.holds;
    if (*found && early)
        return pirls_aside_resume(model, s, s->proposal, way.proof.cut / UNMOVED,
                                  objective - way.proof.lost);
    if (!*found || way.stop >= 0) {
        memcpy(model->dropped, s->was_dropped, model->p * sizeof(bool));
        PIRLS_TRY(pirls_aside_use(model, pirls_aside_mask(s)));
    }
    if (*found && way.stop >= 0) PIRLS_TRY(go_to_bound(model, s, &way, objective, found));
    return early ? pirls_aside_resume(model, s, NULL, 0, objective)
                 : pirls_model_evaluate(model, model->beta, true);
}
