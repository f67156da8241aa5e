#include "pirls/schedule.h"

/* With fewer rows a pass is too cheap to plan. */
enum { MANY_ROWS = 20000 };

static double rows_in_play(const pirls_model *model) {
    return fmax(1, model->share * model->run->survey.positive);
}

/* The change in the Hessian over a step of `length` standard errors, relative to itself. */
static double drift(double length, double rows) { return fmin(1, length / sqrt(rows)); }

/* Steps that shrink `length` to `target`, each by `contraction`. */
static double steps_needed(double length, double target, double contraction) {
    if (length <= target) return 0;
    return contraction < 0.5 ? ceil(log(target / length) / log(contraction)) : INFINITY;
}

/* Whether a gradient alone is the better buy at a point `length` from the optimum. Either way a
 * Gram matrix must follow at the optimum. */
static bool gradient_pays(const pirls_model *model, double length, double target, double rows) {
    if (model->point.intercept_only || model->bounds || length <= target) return false;
    pirls_cost cost = model->run->table->cost(&model->run->problem);
    double price = cost.gram_pass / cost.gradient_pass;
    double renewed = drift(length, rows);
    return price > 1.2 && steps_needed(length, target, model->contraction) <
                              price + steps_needed(length * renewed, target, renewed);
}

/* Observed weights that failed are tried again once the optimum is near, or now and then. */
static int next_weight(const pirls_model *model, const pirls_outlook *outlook, double length) {
    bool failed = outlook->plan == PIRLS_PLAN_GRAM && !outlook->exact;
    bool again = length < 1 || model->run->tally.passes[PIRLS_PASS_ALL] % 4 == 0;
    return failed && !again ? model->stage.weight : pirls_model_weight(model);
}

pirls_plan pirls_schedule_next(pirls_model *model, const pirls_outlook *outlook) {
    double unit = pirls_model_unit(model), rows = rows_in_play(model);
    double length = sqrt(outlook->decrement / unit), target = sqrt(outlook->target / unit);
    double observed = sqrt(outlook->decrement / outlook->previous);
    if (outlook->plan == PIRLS_PLAN_GRAM) /* Newton's method squares the ratio it last showed */
        model->contraction = outlook->exact ? fmax(drift(length, rows), observed * observed) : 1;
    else if (observed > 0) /* secants make the ratio uneven, so one step says only so much */
        model->contraction = observed < 0.5 ? sqrt(observed * model->contraction) : observed;
    model->stage.weight = next_weight(model, outlook, length);
    if (rows < MANY_ROWS || model->stage.barrier > 0 || model->bounds ||
        !(model->contraction < 0.5))
        return PIRLS_PLAN_GRAM;

    double next = length * model->contraction;
    if (gradient_pays(model, next, target, rows)) return PIRLS_PLAN_GRADIENT;
    if (!outlook->wants_fisher || model->stage.weight == PIRLS_WEIGHT_FISHER || next > target ||
        outlook->plan == PIRLS_PLAN_LAST)
        return PIRLS_PLAN_GRAM;
    model->stage.weight = PIRLS_WEIGHT_FISHER;
    return PIRLS_PLAN_LAST;
}

/* A subsample's optimum is about sqrt(p / share) standard errors from the true one. */
pirls_plan pirls_schedule_first(const pirls_model *model, double tolerance) {
    bool pays = gradient_pays(model, sqrt(model->p / model->share), tolerance,
                              (double)model->run->survey.positive);
    return pays ? PIRLS_PLAN_GRADIENT : PIRLS_PLAN_GRAM;
}
