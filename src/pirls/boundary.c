#include "pirls/boundary.h"

#include "base/algebra.h"

enum { PATIENCE = 3, LEVELS = 12 };

/* From one level to the next, a row on the edge comes nearer by this factor, or by its root if it
 * would lie there without being pushed. Other rows stay where they are. */
static const double SHRINK = 16;
/* The part of its size by which the last step of a level changes the eta of a separated row. */
static const double ON_THE_MOVE = 0.01;

pirls_status pirls_boundary_reevaluate(pirls_model *model, bool gram) {
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, gram));
    if (model->finite) return PIRLS_OK;
    pirls_axpy(model->p, -1, model->step, model->beta);
    return pirls_model_evaluate(model, model->beta, gram);
}

/* The ladder's one deviance is positive if some row is within `margin` of an edge. Its movement is
 * that of the latest step. */
static pirls_status measure_approach(pirls_model *model, double margin, pirls_ladder *rows) {
    pirls_stage inside = {.mode = PIRLS_STAGE_INTERVAL,
                          .lower = model->stage.lower + margin,
                          .upper = model->stage.upper - margin};
    *rows = (pirls_ladder){.direction = model->step, .count = 1};
    model->point.beta = model->beta;
    return pirls_run_ladder(model->run, &model->point, &inside, rows);
}

/* Nearer than this, the rounding of eta would swamp the barrier. A row need not come so near once
 * the barrier is next to nothing in the objective; a light one gets there long before that. */
static double closest_approach(const pirls_model *model) {
    double terms = 0;
    for (int j = 0; j < model->p; j++)
        terms += fabs(model->beta[j]) * sqrt(model->metric[j] / model->run->survey.weight);
    bool slight = model->stage.barrier * model->run->survey.weight <= 1e-8 * fabs(model->objective);
    return fmax(slight ? 1e-11 * model->stage.reach : 0, 1e-14 * terms);
}

static pirls_status find_rows(pirls_model *model, pirls_row_list *rows) {
    pirls_query query = {.kind = PIRLS_QUERY_EDGE,
                         .beta = model->beta,
                         .v = model->spare,
                         .cut = closest_approach(model),
                         .lower = model->stage.lower,
                         .upper = model->stage.upper};
    return pirls_query_list(model->run, &query, rows, &(pirls_answer){0});
}

static pirls_status raise_barrier(pirls_model *model, pirls_boundary *boundary) {
    PIRLS_TRY(pirls_guess_inside(model, boundary->baseline));
    /* Steps hug the edge under a barrier that is weak beside the deviance still to be lost. */
    double per_row = model->sums.deviance / (double)model->run->survey.positive;
    model->stage.barrier =
        0.01 * fmax(fmax(pirls_model_unit(model), per_row), 1e-30) / pirls_model_mean_weight(model);
    boundary->level = 0;
    return PIRLS_OK;
}

/* Each level starts with a step on the factor of the one before, which lands beside the new optimum
 * where a Newton step would cross the edge. The optimum before the last is left in `spare`. A level
 * that leaves rows on the move is reported as diverging, once, before their pull is lost in the
 * rounding of those on the edge. */
static pirls_status follow_barrier(pirls_model *model, pirls_newton *level,
                                   pirls_boundary *boundary) {
    bool reported = model->stage.barrier > 0;
    PIRLS_TRY(pirls_model_measure(model));
    if (!reported) PIRLS_TRY(raise_barrier(model, boundary));
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    for (; model->finite; boundary->level++, reported = false) {
        level->enough = 1e-3 * model->stage.barrier * pirls_model_mean_weight(model);
        PIRLS_TRY(pirls_newton_run(model, level));
        if (level->ending != PIRLS_END_CONVERGED) return PIRLS_OK;
        pirls_ladder rows;
        PIRLS_TRY(measure_approach(model, closest_approach(model), &rows));
        if (rows.movement > ON_THE_MOVE && boundary->watch > 0 && !reported) {
            level->ending = PIRLS_END_DIVERGING;
            return pirls_boundary_reevaluate(model, false);
        }
        if ((rows.deviance[0] > 0 && boundary->level > 0) || boundary->level == LEVELS)
            return PIRLS_OK;
        pirls_copy(model->p, model->beta, model->spare);
        model->stage.barrier /= SHRINK;
        PIRLS_TRY(pirls_boundary_reevaluate(model, false));
    }
    level->ending = PIRLS_END_STALLED;
    return PIRLS_OK;
}

static bool has_edge(const pirls_model *model) {
    return isfinite(model->stage.lower) || isfinite(model->stage.upper);
}

pirls_status pirls_boundary_stay_inside(pirls_model *model, pirls_newton *newton, bool *done) {
    pirls_ladder rows = {0};
    newton->patience = PATIENCE;
    PIRLS_TRY(pirls_newton_run(model, newton));
    newton->patience = 0;
    if (newton->ending == PIRLS_END_CONVERGED && has_edge(model))
        PIRLS_TRY(measure_approach(model, 1e-7 * model->stage.reach, &rows));
    bool near = rows.deviance[0] > 0;
    *done = !near && newton->ending != PIRLS_END_BLOCKED && newton->ending != PIRLS_END_STALLED;
    return PIRLS_OK;
}

pirls_status pirls_boundary_descend(pirls_model *model, pirls_newton *newton,
                                    pirls_boundary *boundary) {
    if (boundary->followed || !has_edge(model)) return pirls_newton_run(model, newton);
    bool done = false;
    if (model->stage.barrier == 0) PIRLS_TRY(pirls_boundary_stay_inside(model, newton, &done));
    if (done) return PIRLS_OK;

    pirls_newton level = {.taken = newton->taken, .limit = newton->limit};
    PIRLS_TRY(follow_barrier(model, &level, boundary));
    boundary->followed = level.ending != PIRLS_END_DIVERGING;
    newton->decrement = level.decrement;
    newton->ending = level.ending;
    if (level.ending != PIRLS_END_CONVERGED || model->point.intercept_only) return PIRLS_OK;
    PIRLS_TRY(find_rows(model, &boundary->rows));
    if (boundary->rows.count == 0) model->stage.barrier = 0;
    PIRLS_TRY(pirls_boundary_reevaluate(model, true));
    newton->watch = boundary->watch;
    newton->drift = boundary->watch > 0 ? PIRLS_DRIFT_REPORT : PIRLS_DRIFT_FOLLOW;
    return pirls_newton_run(model, newton);
}
