#include "pirls/select.h"

#include "pirls/algebra.h"
#include "pirls/criterion.h"
#include "pirls/curvature.h"
#include "pirls/minimize.h"

enum { ROUNDS = 60 };

/* In log multipliers: the first trust region, and how far they may go from where they began. At
 * either end a smooth is, to a thousandth of a degree of freedom, unpenalized or its null space. */
static const double FIRST_RADIUS = 7, RANGE = 22;

typedef struct search {
    pirls_solver *solver;
    pirls_criterion criterion;
    double value; /* at the centre */
    double radius, enough;
    bool drifts; /* the criterion's model includes the change in the weights */
    double drift_at[PIRLS_MAX_SMOOTHS];
} search;

pirls_status pirls_select_begin(pirls_solver *solver) {
    pirls_model *model = &solver->model;
    pirls_smooths *s = &solver->smooths;
    size_t p = s->p;
    pirls_smooths_apply(s, &solver->penalty);
    model->stage.mode = PIRLS_STAGE_START;
    pirls_status status = pirls_model_evaluate(model, model->beta, true);
    model->stage.mode = PIRLS_STAGE_FIT;
    PIRLS_TRY(status);
    for (int k = 0; k < s->count; k++) {
        double data = 0, penalty = 0;
        for (size_t j = 0; j < p; j++) {
            double own = pirls_smooths_sum_of_squares(s, k, s->roots + j * s->rows, 1);
            data += own > 0 ? model->gram[j * p + j] : 0;
            penalty += own;
        }
        s->rho[k] = s->first_rho[k] = data > 0 && isfinite(data) ? log(data / penalty) : 0;
    }
    pirls_smooths_apply(s, &solver->penalty);
    return PIRLS_OK;
}

/* Factors in `weight` at the model's coefficients, unless its factor is that already. */
static pirls_status factor_in(pirls_solver *solver, int weight) {
    pirls_model *model = &solver->model;
    if (solver->run.traits->canonical) weight = PIRLS_WEIGHT_FISHER;
    if (solver->newton.factored && model->stage.weight == weight) return PIRLS_OK;
    model->stage.weight = weight;
    PIRLS_TRY(pirls_boundary_reevaluate(model, true));
    solver->newton.factored = true;
    return pirls_curvature_factor(model);
}

static pirls_status centre(search *s) {
    PIRLS_TRY(factor_in(s->solver, PIRLS_WEIGHT_HESSIAN));
    pirls_criterion_centre(&s->criterion, &s->solver->model);
    if (s->criterion.select == PIRLS_GCV) {
        PIRLS_TRY(factor_in(s->solver, PIRLS_WEIGHT_FISHER));
        pirls_criterion_centre_fisher(&s->criterion, &s->solver->model);
    }
    s->value = pirls_criterion_value(&s->criterion, s->criterion.rho, NULL);
    return PIRLS_OK;
}

/* The part of the criterion that depends on the weights, from the model's factor. */
static double weighted_part(search *s) {
    pirls_model *model = &s->solver->model;
    if (s->criterion.select != PIRLS_GCV) return pirls_model_log_det(model);
    pirls_model_root(model, s->criterion.square);
    return -pirls_penalty_trace(model->penalty, s->criterion.square);
}

/* By differences along each d beta / d rho, of about 1e-5 in eta: a pass a smooth, and no third
 * derivative of the family. */
static pirls_status find_drift(search *s) {
    pirls_model *model = &s->solver->model;
    pirls_criterion *c = &s->criterion;
    double base = weighted_part(s), reach = 1e-5 * sqrt(c->observations * pirls_model_unit(model));
    s->solver->newton.factored = false;
    for (int k = 0; k < c->smooths->count; k++) {
        double length = reach / sqrt(pirls_criterion_tangent(c, k, model->step));
        c->drift[k] = 0;
        s->drift_at[k] = c->rho[k];
        if (!isfinite(length) || length == 0) continue;
        pirls_copy(model->p, c->beta, model->trial);
        pirls_axpy(model->p, length, model->step, model->trial);
        PIRLS_TRY(pirls_model_evaluate(model, model->trial, true));
        pirls_model_assemble(model);
        pirls_cholesky_factor(&model->factor, model->dropped, 0, 0, NULL);
        if (model->finite && model->factor.weak == 0)
            c->drift[k] = (weighted_part(s) - base) / length;
    }
    s->drifts = true;
    return PIRLS_OK;
}

/* The drift changes by about its own size over a unit of rho. */
static bool drift_is_stale(const search *s) {
    double error = 0, size = 0;
    for (int k = 0; k < s->criterion.smooths->count; k++) {
        error = fmax(error, fabs(s->criterion.rho[k] - s->drift_at[k]));
        size = fmax(size, fabs(s->criterion.drift[k]));
    }
    return pow(error * size, 2) > s->enough;
}

static double model_value(void *state, const double *x, double *gradient) {
    search *s = state;
    double rho[PIRLS_MAX_SMOOTHS + 1] = {0};
    pirls_copy(s->criterion.smooths->count, x, rho);
    return pirls_criterion_value(&s->criterion, rho, gradient);
}

/* Sets the smooths' rho to the minimum of the criterion's model. */
static pirls_status propose(search *s, double *fall) {
    pirls_smooths *smooths = s->criterion.smooths;
    double lower[PIRLS_MAX_SMOOTHS], upper[PIRLS_MAX_SMOOTHS];
    for (int k = 0; k < smooths->count; k++) {
        double rho = smooths->rho[k] = s->criterion.rho[k];
        lower[k] = fmax(rho - s->radius, smooths->first_rho[k] - RANGE);
        upper[k] = fmin(rho + s->radius, smooths->first_rho[k] + RANGE);
    }
    pirls_minimize problem = {model_value, s, smooths->count, lower, upper, s->enough};
    return pirls_minimize_run(&problem, smooths->rho, fall, s->solver->run.error);
}

static pirls_status refit(search *s) {
    pirls_solver *solver = s->solver;
    (void)pirls_criterion_value(&s->criterion, solver->smooths.rho, NULL);
    pirls_criterion_beta(&s->criterion, solver->model.spare);
    pirls_smooths_apply(&solver->smooths, &solver->penalty);
    *solver->newton.taken = 0;
    return pirls_solver_descend(solver, solver->model.spare);
}

/* Takes the new fit as the centre. If it is worse than the old one, the trust region shrinks, and
 * the next proposal comes back. */
static pirls_status recentre(search *s, bool *rose) {
    double before = s->value, move = 0;
    for (int k = 0; k < s->criterion.smooths->count; k++)
        move = fmax(move, fabs(s->criterion.smooths->rho[k] - s->criterion.rho[k]));
    PIRLS_TRY(centre(s));
    *rose = s->value > before + 1e-7 + 1e-12 * fabs(before);
    if (*rose && s->drifts) s->radius = move / 2;
    return PIRLS_OK;
}

static pirls_status iterate(search *s, const double *given) {
    pirls_solver *solver = s->solver;
    pirls_newton *newton = &solver->newton;
    int64_t taken = 0;
    bool done = false, rose = false;
    PIRLS_TRY(pirls_solver_descend(solver, given));
    for (int round = 0; newton->ending == PIRLS_END_CONVERGED; round++) {
        double fall = 0;
        taken += *newton->taken;
        PIRLS_TRY(recentre(s, &rose));
        if (done || !isfinite(s->value)) break;
        if (round == ROUNDS) newton->ending = PIRLS_END_LIMIT;
        if (round == ROUNDS) break;
        if (!s->drifts) PIRLS_TRY(propose(s, &fall));
        /* The drift is worth its passes only near the end. */
        if (s->drifts ? drift_is_stale(s) : fall < 1e-3 || rose || round >= 5) {
            pirls_copy(solver->smooths.count, s->criterion.rho, solver->smooths.rho);
            PIRLS_TRY(find_drift(s));
        }
        if (s->drifts) PIRLS_TRY(propose(s, &fall));
        done = s->drifts && fall <= s->enough;
        PIRLS_TRY(refit(s));
    }
    if (newton->ending != PIRLS_END_CONVERGED) taken += *newton->taken;
    *newton->taken = taken;
    return PIRLS_OK;
}

pirls_status pirls_select_descend(pirls_solver *solver, const double *given) {
    double rows = (double)solver->run.survey.positive;
    search s = {.solver = solver,
                .value = INFINITY,
                .radius = FIRST_RADIUS,
                .enough = fmin(1e-7, fmax(1e-12, 1e-12 * rows / 100))};
    PIRLS_TRY(pirls_criterion_init(&s.criterion, &solver->smooths, solver->select, &solver->run));
    pirls_status status = iterate(&s, given);
    solver->criterion = solver->select == PIRLS_GCV ? exp(2 * s.value / rows) : s.value;
    pirls_criterion_free(&s.criterion);
    return status;
}
