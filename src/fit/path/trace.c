/* From one lambda to the next: the start, and optima at infinity or on the edge of the domain. */
#include "base/algebra.h"
#include "pirls/null.h"
#include "pirls/tolerance.h"
#include "rows/inspect.h"
#include "systems/net/net.h"

enum { BARRIER_LEVELS = 9, MARGINS = 4, STEPPING_STONES = 20 };

static const double TIGHT = 1e-9, LOOSE = 1e-3;
/* A wide design comes down to a distant lambda by steps of this ratio, so few columns enter at
 * once. */
static const double STRIDE = 0.6;

static double tolerance_of(const pirls_net *net) {
    if (net->options->tolerance > 0) return net->options->tolerance;
    double thousands = (double)net->run->survey.positive / 1000;
    return pirls_clamp(TIGHT * thousands * thousands * thousands, TIGHT, LOOSE);
}

static void allow_iterations(pirls_net *net) {
    int64_t limit = net->options->max_iterations;
    net->iterations_left = limit > 0 ? limit : PIRLS_DEFAULT_ITERATIONS;
}

static pirls_status is_on_edge(pirls_net *net, bool *on_edge) {
    double margin = 1e-6 * net->stage.reach;
    const pirls_stage inside = {.mode = PIRLS_STAGE_INTERVAL,
                                .lower = net->stage.lower + margin,
                                .upper = net->stage.upper - margin};
    const pirls_point point = {.beta = net->answer.beta, .params = net->run->params};
    pirls_sums sums = {.gradient = net->there.gradient};
    PIRLS_TRY(pirls_run_pass(net->run, &point, &inside, NULL, &sums));
    *on_edge = sums.deviance > 0;
    return PIRLS_OK;
}

/* Steps back from the edge, and returns along the optima under a vanishing barrier. */
static pirls_status follow_barrier(pirls_net *net, pirls_goal goal) {
    const pirls_survey *survey = &net->run->survey;
    double strength = 1e-2, unit = pirls_net_unit(net) * (double)survey->positive / survey->weight;
    for (int j = 0; j < net->p; j++)
        net->here.beta[j] += 0.1 * (net->inside[j] - net->here.beta[j]);
    net->outcome = PIRLS_CONVERGED;
    for (int level = 0; level < BARRIER_LEVELS && net->outcome == PIRLS_CONVERGED; level++) {
        net->stage.barrier = strength * unit;
        PIRLS_TRY(pirls_net_restart(net));
        PIRLS_TRY(pirls_net_settle(net, (pirls_goal){0.1 * sqrt(strength), true, false}, 1));
        strength /= 10;
    }
    net->stage.barrier = 0;
    PIRLS_TRY(pirls_net_restart(net));
    net->answer.deviance = net->here.deviance;
    if (net->outcome != PIRLS_CONVERGED) return PIRLS_OK;
    bool on_edge = false;
    PIRLS_TRY(is_on_edge(net, &on_edge));
    net->outcome = PIRLS_BOUNDARY;
    return on_edge ? PIRLS_OK : pirls_net_settle(net, goal, 1);
}

static pirls_status reach_optimum(pirls_net *net, pirls_goal goal, double share) {
    if (!pirls_net_has_edge(net)) return pirls_net_settle(net, goal, share);
    bool on_edge = net->outcome == PIRLS_BOUNDARY;
    if (!on_edge) PIRLS_TRY(pirls_net_settle(net, goal, share));
    if (net->outcome == PIRLS_CONVERGED) PIRLS_TRY(is_on_edge(net, &on_edge));
    return on_edge || net->outcome == PIRLS_STALLED ? follow_barrier(net, goal) : PIRLS_OK;
}

/* Only coefficients without a penalty can run off to infinity, so separation is looked for at the
 * top of the path and at lambda = 0. Once it is found, damping holds them about where they are. */
static pirls_status solve(pirls_net *net, double lambda) {
    bool watch = (lambda == 0 || isinf(lambda)) && !net->separated;
    double tolerance = watch            ? fmin(tolerance_of(net), TIGHT)
                       : net->separated ? fmax(tolerance_of(net), LOOSE)
                                        : tolerance_of(net);
    /* The strong rule: a gradient seldom changes faster than its penalty does. */
    double share = lambda > 0 && lambda < net->lambda ? fmax(2 - net->lambda / lambda, 0.5) : 1;
    pirls_net_set_lambda(net, lambda);
    allow_iterations(net);
    PIRLS_TRY(reach_optimum(net, (pirls_goal){tolerance, watch, watch}, share));
    net->lambda = lambda;
    for (int j = 0; j < net->p && net->outcome == PIRLS_SEPARATION; j++)
        if (net->factor[j] == 0) net->q.damping[j] = 1e-7 * net->start_diagonal[j];
    net->separated |= net->outcome == PIRLS_SEPARATION;
    if (net->separated && net->outcome == PIRLS_CONVERGED) net->outcome = PIRLS_SEPARATION;
    return PIRLS_OK;
}

pirls_status pirls_net_advance(pirls_net *net, double lambda) {
    bool by_steps = !net->q.gram && net->options->l1_ratio > 0 && isfinite(net->lambda);
    for (int k = 0; by_steps && k < STEPPING_STONES && lambda < STRIDE * net->lambda; k++)
        PIRLS_TRY(solve(net, STRIDE * net->lambda));
    return solve(net, lambda);
}

/* Least squares from X beta + offset to an interval. */
static pirls_status project(pirls_net *net, double lower, double upper) {
    const pirls_stage stage = net->stage;
    net->stage = (pirls_stage){
        .mode = PIRLS_STAGE_INTERVAL, .weight = stage.weight, .lower = lower, .upper = upper};
    net->iterations_left = PIRLS_DEFAULT_ITERATIONS;
    PIRLS_TRY(pirls_net_restart(net));
    net->start_deviance = net->here.deviance;
    PIRLS_TRY(pirls_net_settle(net, (pirls_goal){LOOSE, true, false}, 1));
    net->stage = stage;
    return pirls_net_restart(net);
}

/* The null model if the bounds in force allow it, and otherwise any valid coefficients. */
static pirls_status find_start(pirls_net *net, const pirls_baseline *baseline) {
    double lower = net->stage.lower, upper = net->stage.upper, reach = net->stage.reach;
    for (int j = 0; j < net->p; j++) {
        bool constant = j == baseline->column && isfinite(baseline->eta);
        net->here.beta[j] = pirls_clamp(constant ? baseline->eta / baseline->value : 0,
                                        net->q.lower[j], net->q.upper[j]);
    }
    PIRLS_TRY(pirls_net_restart(net));
    double centre = isfinite(lower) ? lower + reach : isfinite(upper) ? upper - reach : 1;
    if (!net->here.valid) PIRLS_TRY(project(net, centre, centre));
    for (int k = 0; k < MARGINS && !net->here.valid && pirls_net_has_edge(net); k++) {
        double margin = reach / 2 * pow(1e-2, k);
        PIRLS_TRY(project(net, lower + margin, upper - margin));
    }
    pirls_copy(net->p, net->here.beta, net->inside);
    pirls_copy(net->p, net->q.diagonal, net->start_diagonal);
    net->start_deviance = net->here.deviance;
    net->outcome = PIRLS_CONVERGED;
    return PIRLS_OK;
}

static double top_lambda(pirls_net *net) {
    double top = 0;
    pirls_net_set_lambda(net, 0);
    /* Under complete separation every gradient is on its way to zero. */
    if (net->separated && fabs(net->answer.deviance) < 1e-6 * net->start_deviance) return 0;
    for (int j = 0; j < net->p; j++)
        if (net->factor[j] > 0)
            top = fmax(top, pirls_net_pull(net, j) / (net->factor[j] * net->scale[j]));
    return top / (net->run->survey.weight * fmax(net->options->l1_ratio, PIRLS_LEAST_L1_RATIO));
}

/* Resets all that depends on the weights. */
static pirls_status prepare(pirls_net *net, pirls_baseline *baseline) {
    pirls_run *run = net->run;
    PIRLS_TRY(pirls_inspect_constant(run, &baseline->column, &baseline->value));
    PIRLS_TRY(pirls_null_fit(run, baseline));
    net->null_deviance = baseline->deviance;
    if (baseline->column < 0) PIRLS_TRY(pirls_null_at_offset(run, &net->null_deviance));
    net->stage = (pirls_stage){.mode = PIRLS_STAGE_FIT,
                               .weight = PIRLS_WEIGHT_SOLVER,
                               .lower = run->traits->eta_lower,
                               .upper = run->traits->eta_upper,
                               .reach = pirls_guess_reach(&(pirls_model){.run = run}, baseline)};
    net->separated = false;
    net->lambda = INFINITY;
    pirls_clear(net->p, net->q.damping);
    pirls_clear(net->p, net->answer.gradient);
    if (!net->q.gram) PIRLS_TRY(pirls_inspect_design(run));
    return pirls_net_measure(net);
}

pirls_status pirls_net_begin(pirls_net *net, double *top) {
    pirls_baseline baseline;
    PIRLS_TRY(prepare(net, &baseline));
    pirls_net_set_lambda(net, INFINITY);
    PIRLS_TRY(find_start(net, &baseline));
    *top = NAN;
    if (net->here.valid) {
        PIRLS_TRY(solve(net, INFINITY));
        *top = net->lambda = top_lambda(net);
        return PIRLS_OK;
    }
    pirls_net_set_lambda(net, 0);
    PIRLS_TRY(find_start(net, &baseline));
    if (net->here.valid) return PIRLS_OK;

    return PIRLS_FAIL(net->run->error, PIRLS_ERROR_START,
                      "no coefficients within the bounds were found that give every row a valid "
                      "mean and a finite deviance. Fix: add an intercept, widen the bounds, or "
                      "choose a link without a restricted domain.");
}
