/* Lengths are in standard errors, and costs in passes for a gradient over the rows in play. On m
 * rows, Newton's step of length L leaves an error of about bend L^2 / sqrt(m). */
#include "systems/schedule.h"

/* With fewer rows a pass is too cheap to plan. */
enum { MANY_ROWS = 20000, STRIDES = 9 };

/* A step that leaves more of the error than this is not worth predicting. */
static const double SLOW = 0.5;

/* What a row costs in scattered runs. */
static const double SCATTERED = 1.15;

/* Roughness under this is lost in the error of the predictions. */
static const double SLIGHT = 1e-3;

/* Past this price of the last pass, a route aims below its target. */
static const double SAFE_PRICE = 2.5;

typedef struct route {
    double price;  /* of a Gram matrix and its factor */
    double drift;  /* what Newton's step of unit length leaves */
    double target; /* the length at which to stop */
    bool may_reuse;
    bool ends_apart;    /* the last Gram matrix is for the covariance alone */
    double rough_price; /* of any but the last, if they are rough; otherwise 0 */
    double roughness;
} route;

/* The first pass of a route. */
typedef enum opening { EXACT, ROUGH, GRADIENT } opening;

/* Such a fit takes its last step on the old factor, and that must leave almost nothing. */
static double last_length(double target, bool ends_apart, double contraction) {
    return ends_apart ? target * fmin(1, PIRLS_INEXACT_PART / contraction) : target;
}

static double rows_in_play(const pirls_model *model) {
    return fmax(1, model->share * model->run->survey.positive);
}

static double drift_on(const pirls_model *model, double rows) { return model->bend / sqrt(rows); }

static bool may_be_rough(const pirls_model *model) {
    return model->roughness < 1 && !model->whitened && !model->bounds && model->levels == 0 &&
           model->stage.barrier == 0 && model->stage.mode != PIRLS_STAGE_INTERVAL &&
           !model->point.intercept_only && model->run->survey.positive >= MANY_ROWS;
}

/* Only the ratios are the same at any number of threads. The null model's passes all cost alike. */
static pirls_cost relative_cost(const pirls_model *model) {
    if (model->point.intercept_only) return (pirls_cost){.gram_pass = 1};
    pirls_cost cost = model->run->table->cost(&model->run->problem);
    bool rough = cost.rough_pass > 0 && may_be_rough(model);
    return (pirls_cost){.gram_pass = cost.gram_pass / cost.gradient_pass,
                        .factor = cost.factor / cost.gradient_pass,
                        .rough_pass = rough ? cost.rough_pass / cost.gradient_pass : 0,
                        .rounding = rough ? cost.rounding : 0};
}

double pirls_schedule_rounding(const pirls_model *model) {
    return may_be_rough(model) ? relative_cost(model).rounding : 0;
}

/* A subsample's Gram matrices are rough whenever they may be. */
static double cheapest_gram(const pirls_cost *cost) {
    return cost->rough_pass > 0 ? cost->rough_pass : cost->gram_pass;
}

/* A gradient comes with a solve, at about a tenth of the cost of a factor. */
static double gradient_cost(const pirls_cost *cost, double share) {
    return share + cost->factor / 10;
}

static route route_on(const pirls_model *model, const pirls_cost *cost, double share,
                      double target) {
    double unit = gradient_cost(cost, share);
    double price =
        (share * (share < 1 ? cheapest_gram(cost) : cost->gram_pass) + cost->factor) / unit;
    bool rough = share >= 1 && cost->rough_pass > 0;
    return (route){.price = price,
                   .drift = drift_on(model, share * model->run->survey.positive),
                   /* The dearer the last pass, the surer it should be to be the last. */
                   .target = rough ? target / fmax(sqrt(price / SAFE_PRICE), 1) : target,
                   .may_reuse = price > 1.2 && !model->bounds,
                   .rough_price = rough ? (cost->rough_pass + cost->factor) / unit : 0,
                   .roughness = rough ? model->roughness : 0};
}

/* NOLINTBEGIN(misc-no-recursion): each level spends a Gram matrix of a limited budget */
static double after_gram(const route *r, double length, double budget);

/* The least cost from a point `length` from the optimum, on a factor with this `contraction`, or
 * else `budget`. The last pass is for a Gram matrix. It sets `first` only if it finds a way. */
static double cheapest(const route *r, double length, double contraction, double budget,
                       opening *first) {
    double target = last_length(r->target, r->ends_apart, contraction);
    for (int gradients = 0; gradients + r->price < budget; gradients++) {
        bool rough = r->rough_price > 0 && !(length <= target);
        double price = rough ? r->rough_price : r->price, left = budget - gradients - price;
        double rest = length <= target ? 0 : after_gram(r, length, left);
        if (rest < left) {
            budget = gradients + price + rest;
            *first = gradients > 0 ? GRADIENT : rough ? ROUGH : EXACT;
        }
        if (!r->may_reuse || !(contraction < SLOW) || length <= target) break;
        length *= contraction;
    }
    return budget;
}

static double after_gram(const route *r, double length, double budget) {
    opening unused = EXACT;
    double left = fmin(SLOW, r->drift * length + r->roughness);
    return cheapest(r, left * length, 1.5 * left, budget, &unused);
}

/* NOLINTEND(misc-no-recursion) */

/* The better of the route and its twin in doubles. */
static double cost_to_finish(const route *r, double length, double contraction, opening *first) {
    route exact = *r;
    exact.rough_price = exact.roughness = 0;
    double budget = 10 * r->price, rough_budget = r->price + 12 * r->rough_price;
    *first = EXACT;
    if (r->rough_price > 0) {
        double total = cheapest(r, length, contraction, rough_budget, first);
        if (total < rough_budget && r->roughness < SLIGHT) return total;
        if (total < rough_budget) budget = total;
    }
    return cheapest(&exact, length, contraction, budget, first);
}

static opening best_opening(const pirls_model *model, double length, double target, double share,
                            bool ends_apart) {
    pirls_cost cost = relative_cost(model);
    route r = route_on(model, &cost, share, target);
    r.ends_apart = ends_apart;
    opening first = EXACT;
    if (share < 1 && r.may_reuse && length * pow(model->contraction, floor(r.price) - 1) <= target)
        return GRADIENT; /* a subsample need not end with a Gram matrix */
    (void)cost_to_finish(&r, length, model->contraction, &first);
    return first;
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
    /* Only doubles can tell why Newton's own steps are slow. */
    bool crawls = model->renewed && observed > SLOW;
    model->renewed = outlook->step->plan == PIRLS_NEXT_GRAM;
    model->wants_rough = !crawls && next > target;
    if (rows < MANY_ROWS || model->stage.barrier > 0 || model->bounds ||
        !(model->contraction < SLOW))
        return PIRLS_NEXT_GRAM;

    bool ends_apart = outlook->wants_fisher && model->stage.weight != PIRLS_WEIGHT_FISHER;
    opening first = best_opening(model, next, target, model->share, ends_apart);
    model->wants_rough = !crawls && first != EXACT;
    if (first == GRADIENT) return PIRLS_NEXT_GRADIENT;
    if (model->wants_rough) return PIRLS_NEXT_GRAM;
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

pirls_next_pass pirls_schedule_first(pirls_model *model, double tolerance) {
    opening first = best_opening(model, gap(model, 1 / model->share), tolerance, 1, false);
    model->wants_rough = first != EXACT;
    return first == GRADIENT ? PIRLS_NEXT_GRADIENT : PIRLS_NEXT_GRAM;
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
    opening unused = EXACT;
    double length = gap(model, (double)stride);
    return 0.8 * cost_to_finish(whole, length, contraction, &unused) +
           0.1 * cost_to_finish(whole, 1.5 * length, contraction, &unused) +
           0.1 * cost_to_finish(whole, 2.25 * length, contraction, &unused);
}

bool pirls_schedule_worth_thinning(const pirls_model *model, int64_t stride) {
    pirls_cost cost = relative_cost(model);
    return cheapest_gram(&cost) / (double)stride >= cost.factor / 4;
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
    opening unused = EXACT;
    while (k + 1 < STRIDES && 2 << k <= stride) {
        onward[++k] = INFINITY;
        for (int to = 1; to < k; to++) {
            route part = {.price =
                              (SCATTERED * cheapest_gram(&cost) / (1 << to) + cost.factor) / unit,
                          .drift = drift_on(model, rows / (1 << to)),
                          .target = pirls_schedule_sample_tolerance(model, 1 << to)};
            double length = gap(model, 1 << (k - to)), moved = length <= part.target ? length : 0;
            double contraction =
                model->contraction < 1
                    ? pirls_schedule_sample_contraction(model, 1.0 / (1 << to), moved)
                    : 1;
            double total = cost_to_finish(&part, length, 1, &unused) +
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
