/* Lengths are in standard errors, and costs in passes for a gradient over the rows in play. On m
 * rows, Newton's step of length L leaves an error of about bend L^2 / sqrt(m). */
#include "systems/schedule.h"

/* With fewer rows a pass is too cheap to plan. */
enum { MANY_ROWS = 20000, STRIDES = 9 };

/* A step that leaves more of the error than this is not worth predicting. */
static const double SLOW = 0.5;

/* What a row costs in scattered runs. */
static const double SCATTERED = 1.15;

typedef struct route {
    double price;  /* of a Gram matrix and its factor */
    double drift;  /* what Newton's step of unit length leaves */
    double target; /* the length at which to stop */
    bool may_reuse;
    bool ends_apart; /* the last Gram matrix is for the covariance alone */
} route;

/* Such a fit takes its last step on the old factor, and that must leave almost nothing. */
static double last_length(double target, bool ends_apart, double contraction) {
    return ends_apart ? target * fmin(1, PIRLS_INEXACT_PART / contraction) : target;
}

static double rows_in_play(const pirls_model *model) {
    return fmax(1, model->share * model->run->survey.positive);
}

static double drift_on(const pirls_model *model, double rows) { return model->bend / sqrt(rows); }

/* Only the ratios are the same at any number of threads. The null model's passes all cost alike. */
static pirls_cost relative_cost(const pirls_model *model) {
    if (model->point.intercept_only) return (pirls_cost){.gram_pass = 1};
    pirls_cost cost = model->run->table->cost(&model->run->problem);
    return (pirls_cost){.gram_pass = cost.gram_pass / cost.gradient_pass,
                        .factor = cost.factor / cost.gradient_pass};
}

/* A gradient comes with a solve, at about a tenth of the cost of a factor. */
static double gradient_cost(const pirls_cost *cost, double share) {
    return share + cost->factor / 10;
}

static route route_on(const pirls_model *model, const pirls_cost *cost, double share,
                      double target) {
    double price = (share * cost->gram_pass + cost->factor) / gradient_cost(cost, share);
    return (route){price, drift_on(model, share * model->run->survey.positive), target,
                   price > 1.2 && !model->bounds, false};
}

/* NOLINTBEGIN(misc-no-recursion): each level spends a Gram matrix of a budget of ten */
static double after_gram(const route *r, double length, double budget);

/* The least cost from a point `length` from the optimum, on a factor with this `contraction`, or
 * else `budget`. The last pass is for a Gram matrix. `reuse` says if the first one is not. */
static double cheapest(const route *r, double length, double contraction, double budget,
                       bool *reuse) {
    double target = last_length(r->target, r->ends_apart, contraction);
    *reuse = false;
    for (int gradients = 0; gradients + r->price < budget; gradients++) {
        double left = budget - gradients - r->price,
               rest = length <= target ? 0 : after_gram(r, length, left);
        if (rest < left) {
            budget = gradients + r->price + rest;
            *reuse = gradients > 0;
        }
        if (!r->may_reuse || !(contraction < SLOW) || length <= target) break;
        length *= contraction;
    }
    return budget;
}

static double after_gram(const route *r, double length, double budget) {
    bool unused = false;
    double left = fmin(SLOW, r->drift * length);
    return cheapest(r, left * length, 1.5 * left, budget, &unused);
}

/* NOLINTEND(misc-no-recursion) */

static double cost_to_finish(const route *r, double length, double contraction, bool *reuse) {
    return cheapest(r, length, contraction, 10 * r->price, reuse);
}

static bool gradient_pays(const pirls_model *model, double length, double target, double share,
                          bool ends_apart) {
    pirls_cost cost = relative_cost(model);
    route r = route_on(model, &cost, share, target);
    r.ends_apart = ends_apart;
    bool reuse = false;
    if (share < 1 && r.may_reuse && length * pow(model->contraction, floor(r.price) - 1) <= target)
        return true; /* a subsample need not end with a Gram matrix */
    (void)cost_to_finish(&r, length, model->contraction, &reuse);
    return reuse;
}

/* The bend differs with the direction, so one step says only so much. */
void pirls_schedule_observe(pirls_model *model, double decrement, double previous) {
    double unit = pirls_model_unit(model);
    if (decrement > 1e-12 * unit && previous > 0 && isfinite(previous))
        model->bend = sqrt(model->bend * sqrt(decrement * unit * rows_in_play(model)) / previous);
}

/* A sample's error lies along all directions alike, and the step that removes it can bend half as
 * much as the late steps from which the bend was learnt. It counts twice in what two steps leave.
 */
void pirls_schedule_leave_sample(pirls_model *model) {
    model->bend *= pow(fmin(fmax(PIRLS_USUAL_BEND / model->bend, 0.5), 1), 2.0 / 3);
}

/* Observed weights that failed are tried again once the optimum is near, or now and then. */
static int next_weight(const pirls_model *model, const pirls_outlook *outlook, double length) {
    bool failed = outlook->step->plan == PIRLS_NEXT_GRAM && !outlook->step->exact;
    bool again = length < 1 || model->run->tally.passes[PIRLS_PASS_ALL] % 4 == 0;
    return failed && !again ? model->stage.weight : pirls_model_weight(model);
}

pirls_next_pass pirls_schedule_next(pirls_model *model, const pirls_outlook *outlook) {
    double unit = pirls_model_unit(model), rows = rows_in_play(model);
    double length = sqrt(outlook->step->decrement / unit), target = sqrt(outlook->target / unit);
    double observed = sqrt(outlook->step->decrement / outlook->previous), next = 0;
    if (outlook->step->plan == PIRLS_NEXT_GRAM) {
        double left = outlook->step->exact
                          ? fmax(drift_on(model, rows) * length, outlook->step->least_left)
                          : 1;
        next = left * length;
        model->contraction = 1.5 * left;
    } else {
        /* Secants make the ratio uneven, so one step says only so much. */
        if (observed > 0)
            model->contraction = observed < SLOW ? sqrt(observed * model->contraction) : observed;
        next = model->contraction * length;
    }
    model->stage.weight = next_weight(model, outlook, length);
    if (rows < MANY_ROWS || model->stage.barrier > 0 || model->bounds ||
        !(model->contraction < SLOW))
        return PIRLS_NEXT_GRAM;

    bool ends_apart = outlook->wants_fisher && model->stage.weight != PIRLS_WEIGHT_FISHER;
    if (gradient_pays(model, next, target, model->share, ends_apart)) return PIRLS_NEXT_GRADIENT;
    target = last_length(target, ends_apart, model->contraction);
    if (!ends_apart || next > target || outlook->step->plan == PIRLS_NEXT_LAST)
        return PIRLS_NEXT_GRAM;
    model->stage.weight = PIRLS_WEIGHT_FISHER;
    return PIRLS_NEXT_LAST;
}

/* The variance of a row's score, in units of length. It is above 1 where events are rare or the
 * response is overdispersed. */
static double spread(const pirls_model *model) {
    double variance = model->tilt.on ? model->tilt.noise * pirls_model_mean_weight(model)
                                     : model->sums.pearson / rows_in_play(model);
    return fmin(fmax(variance / pirls_model_unit(model), model->tilt.on ? 0 : 1), 1e4);
}

/* The length of the error in a sum over some rows that stands for `times` as many, at most, nine
 * times in ten. */
static double scatter(const pirls_model *model, double times, double variance) {
    return (sqrt(model->p) + 1) * sqrt((times - 1) * variance);
}

/* The distance from the optimum of those rows to that of them all. */
static double gap(const pirls_model *model, double times) {
    return scatter(model, times, spread(model));
}

/* A Gram matrix of m rows is off by a little more than sqrt(p / m), and by its drift since. */
double pirls_schedule_sample_contraction(const pirls_model *model, double share, double moved) {
    double rows = (double)model->run->survey.positive;
    double variance = model->tilt.on ? model->tilt.skew : spread(model);
    return hypot(1.1 * scatter(model, 1 / share, variance) / sqrt(rows),
                 1.5 * drift_on(model, share * rows) * moved);
}

bool pirls_schedule_gram_is_dear(const pirls_model *model) {
    return !model->bounds && relative_cost(model).gram_pass > 2;
}

pirls_next_pass pirls_schedule_first(const pirls_model *model, double tolerance) {
    return gradient_pays(model, gap(model, 1 / model->share), tolerance, 1, false)
               ? PIRLS_NEXT_GRADIENT
               : PIRLS_NEXT_GRAM;
}

/* A step that leaves a quarter of the subsample's own error adds 3% to that. */
static double sample_slack(const pirls_model *model) { return gap(model, 2) / 4; }

double pirls_schedule_sample_tolerance(const pirls_model *model, int64_t stride) {
    double rows = (double)model->run->survey.positive / (double)stride;
    return sqrt(sample_slack(model) / drift_on(model, rows));
}

/* The expected cost to finish on all the rows from the optimum at `stride`. Now and then that is
 * further off than the gap says, or the bend is greater, which is worth a small premium. */
static double cost_from_sample(const pirls_model *model, const route *whole, int64_t stride,
                               double contraction) {
    bool reuse = false;
    double length = gap(model, (double)stride);
    return 0.8 * cost_to_finish(whole, length, contraction, &reuse) +
           0.1 * cost_to_finish(whole, 1.5 * length, contraction, &reuse) +
           0.1 * cost_to_finish(whole, 2.25 * length, contraction, &reuse);
}

bool pirls_schedule_worth_thinning(const pirls_model *model, int64_t stride) {
    pirls_cost cost = relative_cost(model);
    return cost.gram_pass / (double)stride >= cost.factor / 4;
}

/* The cost to finish by one step on the factor in hand, that of the rows at `stride`, towards the
 * optimum of those at `to`. Infinite if that step would fall short. */
static double cost_by_gradient(const pirls_model *model, const pirls_cost *cost, const route *whole,
                               int64_t stride, int64_t to) {
    double left = model->contraction * gap(model, (double)stride / (double)to);
    if (model->bounds || !(model->contraction < SLOW) || left > sample_slack(model))
        return INFINITY;
    return gradient_cost(cost, SCATTERED / (double)to) / gradient_cost(cost, 1) +
           cost_from_sample(model, whole, to, model->contraction);
}

pirls_sample_plan pirls_schedule_sample(const pirls_model *model, int64_t stride,
                                        double tolerance) {
    pirls_cost cost = relative_cost(model);
    route whole = route_on(model, &cost, 1, tolerance);
    double unit = gradient_cost(&cost, 1), rows = (double)model->run->survey.positive;
    double onward[STRIDES] = {INFINITY}; /* the cost to finish from stride 2^k by way of another */
    int choice = 1, k = 0;
    bool reuse = false;
    while (k + 1 < STRIDES && 2 << k <= stride) {
        onward[++k] = INFINITY;
        for (int to = 1; to < k; to++) {
            route part = {(SCATTERED * cost.gram_pass / (1 << to) + cost.factor) / unit,
                          drift_on(model, rows / (1 << to)),
                          pirls_schedule_sample_tolerance(model, 1 << to), false, false};
            double length = gap(model, 1 << (k - to)), moved = length <= part.target ? length : 0;
            double contraction =
                model->contraction < 1
                    ? pirls_schedule_sample_contraction(model, 1.0 / (1 << to), moved)
                    : 1;
            double total = cost_to_finish(&part, length, 1, &reuse) +
                           fmin(onward[to], cost_from_sample(model, &whole, 1 << to, contraction));
            if (total >= onward[k]) continue;
            onward[k] = total;
            choice = 1 << to;
        }
    }
    double least = cost_from_sample(model, &whole, stride, model->contraction);
    pirls_sample_plan plan = {onward[k] < least ? choice : 1, PIRLS_NEXT_GRAM};
    least = fmin(least, onward[k]);
    for (int64_t to = 2; to < stride; to *= 2) {
        double total = cost_by_gradient(model, &cost, &whole, stride, to);
        if (total < least) plan = (pirls_sample_plan){to, PIRLS_NEXT_GRADIENT};
        least = fmin(least, total);
    }
    return plan;
}
