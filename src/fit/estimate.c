#include "fit/estimate.h"

#include "base/algebra.h"
#include "fit/select.h"
#include "fit/theta.h"
#include "pirls/null.h"
#include "rows/inspect.h"
#include "systems/bounds.h"

static const double SMOOTHING_GAIN = 20;

static pirls_status descend_from(pirls_solver *solver, const double *given) {
    return (solver->smooths.count > 0 ? pirls_select_descend : pirls_solver_descend)(solver, given);
}

static double *theta_of(pirls_solver *solver) {
    return &solver->run->params[solver->run->traits->theta_index];
}

static bool has_converged(const pirls_solver *solver) {
    return solver->newton.ending == PIRLS_END_CONVERGED;
}

static pirls_status refit(pirls_solver *solver, double theta) {
    *theta_of(solver) = theta;
    pirls_copy(solver->model->p, solver->model->beta, solver->model->spare);
    return descend_from(solver, solver->model->spare);
}

static pirls_theta_search begin_search(const pirls_solver *solver) {
    const pirls_run *run = solver->run;
    return pirls_theta_begin(run->survey.weighted_y / run->survey.weight,
                             run->traits->theta_may_diverge, solver->newton.tolerance);
}

static bool is_restricted(const pirls_solver *solver) {
    return solver->smooths.count > 0 && solver->select == PIRLS_REML;
}

/* From the fit in hand to the nearest maximum over theta. The restricted likelihood's determinant
 * adds to the score. That part is kept once the moves are short, so that its rounding is too. */
static pirls_status climb(pirls_solver *solver, pirls_theta_search search) {
    pirls_model *model = solver->model;
    double pull = 0, pull_at = NAN;
    while (has_converged(solver) && !search.done) {
        pirls_likelihood slopes;
        double theta = *theta_of(solver);
        model->point.beta = model->beta;
        PIRLS_TRY(
            pirls_run_likelihood(solver->run, &model->point, PIRLS_LIKELIHOOD_THETA, 1, &slopes));
        double stale = fabs(log(theta / pull_at)) * fabs(pull / slopes.theta_curvature);
        if (is_restricted(solver) && !(stale < 3e-6 && fabs(log(theta / pull_at)) < 0.1)) {
            PIRLS_TRY(pirls_select_theta_slope(solver, &pull));
            pull_at = theta;
        }
        if (!pirls_theta_advance(&search, slopes.theta_score - pull, slopes.theta_curvature,
                                 &theta)) {
            solver->newton.ending = PIRLS_END_STALLED;
            break;
        }
        solver->theta_se = theta / sqrt(-slopes.theta_curvature);
        PIRLS_TRY(refit(solver, theta));
    }
    return PIRLS_OK;
}

/* Minus twice the penalized log-likelihood, or the restricted one where that selects the
 * multipliers. Unlike the deviance, it can be compared across thetas. */
static pirls_status find_loss(pirls_solver *solver, double *loss) {
    pirls_run *run = solver->run;
    pirls_point point = {.beta = &(double){0}, .params = run->params, .intercept_only = true};
    pirls_likelihood saturated;
    PIRLS_TRY(pirls_run_likelihood(run, &point, PIRLS_LIKELIHOOD_SATURATED, 1, &saturated));
    *loss = (is_restricted(solver) ? 2 * solver->criterion : solver->model->objective) -
            2 * saturated.loglik;
    return PIRLS_OK;
}

/* Whether one pass at an infinite theta shows that no fit there can have less than this `loss`. If
 * so the coefficients stand, and only the model's sums and factor are spent. */
static pirls_status rule_out_limit(pirls_solver *solver, double loss, bool *ruled_out) {
    pirls_model *model = solver->model;
    *ruled_out = false;
    if (model->stage.barrier > 0 || solver->bounds) return PIRLS_OK;
    double estimate = *theta_of(solver), objective = model->objective, there = 0;
    *theta_of(solver) = INFINITY;
    model->stage.weight = PIRLS_WEIGHT_FISHER;
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    PIRLS_TRY(find_loss(solver, &there));
    if (is_restricted(solver)) there += model->objective - objective;
    /* Other multipliers gain about a row's deviance for each column that they set free. */
    there -= SMOOTHING_GAIN * solver->smooths.p *
             (1 + model->objective / (double)solver->run->survey.positive);
    if (model->finite && model->system->factor(model)) {
        pirls_step step = {.plan = PIRLS_NEXT_GRADIENT};
        PIRLS_TRY(model->system->step(model, &step));
        *ruled_out = pirls_theta_rules_out(there, step.decrement, loss);
    }
    *theta_of(solver) = estimate;
    model->objective = objective;
    model->has_gram = solver->newton.factored = false;
    pirls_clear(model->p, model->step);
    return PIRLS_OK;
}

/* The likelihood in theta can have a second maximum, at or near the Poisson limit. If the limit is
 * better than the estimate, a second search comes down from it in short moves. */
static pirls_status try_limit(pirls_solver *solver, double *beta) {
    pirls_smooths *smooths = &solver->smooths;
    double estimate = *theta_of(solver), loss = 0, limit = INFINITY, rho[PIRLS_MAX_SMOOTHS];
    bool ruled_out = false;
    PIRLS_TRY(find_loss(solver, &loss));
    PIRLS_TRY(rule_out_limit(solver, loss, &ruled_out));
    if (ruled_out) return PIRLS_OK;
    pirls_copy(solver->model->p, solver->model->beta, beta);
    if (smooths->count > 0) pirls_copy(smooths->count, smooths->rho, rho);
    solver->newton.limit += *solver->newton.taken;
    PIRLS_TRY(refit(solver, INFINITY));
    if (has_converged(solver)) PIRLS_TRY(find_loss(solver, &limit));
    if (pirls_theta_rules_out(limit, 0, loss)) {
        if (smooths->count > 0) {
            pirls_copy(smooths->count, rho, smooths->rho);
            pirls_smooths_apply(smooths, &solver->penalty);
        }
        *theta_of(solver) = estimate;
        solver->newton.limit += *solver->newton.taken;
        return descend_from(solver, beta);
    }

    pirls_theta_search search = begin_search(solver);
    search.stride = search.longest = 1;
    PIRLS_TRY(refit(solver, 2 * exp(search.ceiling)));
    PIRLS_TRY(climb(solver, search));
    if (has_converged(solver)) {
        /* Under GCV each theta has its own multipliers, and no one loss that they minimize. */
        if (isinf(*theta_of(solver)) || (smooths->count > 0 && solver->select == PIRLS_GCV))
            return PIRLS_OK;
        PIRLS_TRY(find_loss(solver, &loss));
        if (pirls_theta_rules_out(limit, 0, loss)) return PIRLS_OK;
    }
    solver->theta_se = NAN;
    solver->newton.limit += *solver->newton.taken;
    return refit(solver, INFINITY);
}

static pirls_status estimate_theta(pirls_solver *solver) {
    PIRLS_TRY(climb(solver, begin_search(solver)));
    if (has_converged(solver) && solver->run->traits->theta_may_diverge &&
        isfinite(*theta_of(solver))) {
        double *beta = pirls_alloc(solver->model->p, sizeof *beta);
        pirls_status status =
            beta ? try_limit(solver, beta) : PIRLS_FAIL_MEMORY(solver->run->error);
        pirls_free(beta);
        PIRLS_TRY(status);
    }
    if (!isfinite(solver->theta_se)) solver->theta_se = NAN;
    return PIRLS_OK;
}

pirls_status pirls_estimate_all(pirls_solver *solver, const double *given) {
    pirls_model *model = solver->model;
    pirls_run *run = solver->run;
    pirls_baseline *baseline = &solver->baseline;
    solver->theta_se = solver->criterion = NAN;
    solver->boundary.baseline = baseline;
    run->reads_all |= run->traits->by_callback;
    if (solver->estimates_theta) run->params[run->traits->theta_index] = PIRLS_FIRST_THETA;
    PIRLS_TRY(pirls_inspect_guess_constant(run, &baseline->column, &baseline->value));
    PIRLS_TRY(pirls_null_fit(run, baseline));
    model->stage.reach = pirls_guess_reach(model, baseline);
    model->bounds = solver->bounds;
    if (model->bounds) PIRLS_TRY(pirls_bounds_settle(model));
    if (solver->smooths.count > 0) PIRLS_TRY(pirls_select_begin(solver));

    PIRLS_TRY(descend_from(solver, given));
    if (given && solver->newton.ending == PIRLS_END_STALLED) PIRLS_TRY(descend_from(solver, NULL));
    return solver->estimates_theta ? estimate_theta(solver) : PIRLS_OK;
}
