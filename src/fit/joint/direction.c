#include "fit/joint/direction.h"

#include "base/algebra.h"
#include "pirls/newton.h"

/* A pivot does not fade while its eta moves by less than this. */
static const double SLIGHT = 4;

void pirls_direction_keep_flat(pirls_joint_system *system, double *direction) {
    pirls_model *model = &system->dense.model;
    pirls_transform_solve(system->dense.transform, direction);
    for (int j = 0; j < model->p; j++)
        if (!system->flat[j]) direction[j] = 0;
    model->system->cancel(model, direction);
}

bool pirls_direction_moves(const pirls_fit *fit, int j) {
    return fabs(fit->direction[j]) > fmin(0.01 * fabs(fit->finite[j]), SLIGHT);
}

static bool is_indicator(const pirls_block *block) {
    return block->kind == PIRLS_BLOCK_INTERCEPT ||
           (block->kind == PIRLS_BLOCK_FACTOR && !block->values.values);
}

static void mark_numeric(const pirls_joint_solver *own, bool *numeric) {
    const pirls_data *data = own->system.dense.model.run->problem.data;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        for (int64_t j = block->first; j < block->first + block->width; j++)
            numeric[j] = !is_indicator(block);
    for (int k = 0; k < own->joint->constants; k++)
        if (own->constant[k] >= 0) numeric[own->constant[k]] = false;
}

/* Even a slight move of a flat column can decide the sign of the intercept's. */
static bool slope_moves(const pirls_joint_solver *own, const pirls_fit *fit, const bool *numeric,
                        int k) {
    for (int64_t j = own->joint->first[k]; j < own->joint->first[k + 1]; j++)
        if (numeric[j] && (own->system.flat[j] || pirls_direction_moves(fit, (int)j))) return true;
    return false;
}

/* Takes the entries of `rest` from `first` to `end` off the fit's direction, if the objective is
 * then still at its limit far along that. `room` has two values a coefficient. */
static pirls_status try_without(pirls_model *model, const double *rest, int64_t first, int64_t end,
                                pirls_fit *fit, double *room, bool *done) {
    double *from = room, *direction = room + model->p;
    pirls_ladder ladder = {.direction = direction, .count = 2, .step = {4, 64}};
    pirls_copy(model->p, model->beta, from);
    pirls_copy(model->p, fit->direction, direction);
    for (int64_t j = first; j < end; j++) from[j] -= rest[j], direction[j] -= rest[j];
    PIRLS_TRY(pirls_model_ladder(model, from, &ladder));
    double level = fit->objective, slack = 1e-8 * pirls_model_unit(model) + 1e-11 * fabs(level);
    *done = ladder.step[1] * ladder.movement > SLIGHT && fabs(ladder.deviance[0] - level) < slack &&
            fabs(ladder.deviance[1] - level) < slack;
    if (*done) pirls_copy(model->p, direction, fit->direction);
    return PIRLS_OK;
}

/* `rest` becomes what the other columns cannot match of the direction's etas. */
static pirls_status match(pirls_model *model, bool *numeric, const pirls_fit *fit, double *rest) {
    bool *dropped = model->dropped;
    for (int j = 0; j < model->p; j++) numeric[j] |= dropped[j];
    pirls_copy(model->p, fit->direction, rest);
    model->dropped = numeric;
    pirls_status status = pirls_newton_project(model, 0, 0, false, rest);
    model->dropped = dropped;
    return status;
}

static pirls_status drop_slopes(pirls_joint_solver *own, pirls_fit *fit, double *room) {
    pirls_model *model = &own->system.dense.model;
    const pirls_joint *joint = own->joint;
    double *rest = room, *trial = room + model->p;
    bool *numeric = (bool *)(trial + 2 * (size_t)model->p), moves[PIRLS_MAX_ETAS], any = false;
    mark_numeric(own, numeric);
    for (int k = 0; k < joint->count; k++) any |= moves[k] = slope_moves(own, fit, numeric, k);
    if (!any) return PIRLS_OK;
    PIRLS_TRY(match(model, numeric, fit, rest));
    /* Classes may have to move together, so the first trial is of all the predictors. */
    bool all = false, one = false;
    PIRLS_TRY(try_without(model, rest, 0, model->p, fit, trial, &all));
    for (int k = 0; !all && joint->shape == PIRLS_SHAPE_PLAIN && k < joint->count; k++)
        if (moves[k])
            PIRLS_TRY(
                try_without(model, rest, joint->first[k], joint->first[k + 1], fit, trial, &one));
    return PIRLS_OK;
}

pirls_status pirls_direction_drop_slopes(pirls_joint_solver *own, pirls_fit *fit) {
    pirls_model *model = &own->system.dense.model;
    double *room = pirls_alloc(model->p, 4 * sizeof *room);
    pirls_status status = room ? drop_slopes(own, fit, room) : PIRLS_FAIL_MEMORY(model->run->error);
    pirls_free(room);
    return status;
}

void pirls_direction_drop_slight(const pirls_data *data, double *direction) {
    const pirls_block *end = data->blocks + data->block_count;
    double most = 0;
    for (const pirls_block *block = data->blocks; block < end; block++)
        for (int64_t j = block->first; is_indicator(block) && j < block->first + block->width; j++)
            most = fmax(most, fabs(direction[j]));
    for (const pirls_block *block = data->blocks; block < end; block++)
        for (int64_t j = block->first; is_indicator(block) && j < block->first + block->width; j++)
            if (fabs(direction[j]) < fmin(most / 10, SLIGHT)) direction[j] = 0;
}
