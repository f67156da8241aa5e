#include "fit/select.h"

#include "base/algebra.h"
#include "fit/criterion.h"
#include "fit/outer.h"
#include "fit/uncertainty.h"

/* How far log multipliers may go from where they began. At either end a smooth is, to a thousandth
 * of a degree of freedom, unpenalized or its null space. */
static const double RANGE = 22;
static const double THETA_DIFFERENCE = 5e-5;

typedef struct selection {
    pirls_solver *solver;
    const double *given;
    pirls_criterion criterion;
    bool visited;
    int64_t taken; /* iterations before the latest descent */
    double value;  /* at the centre */
    double enough;
    bool drifts; /* the criterion's model includes the change in the weights */
    double drift_at[PIRLS_MAX_SMOOTHS], drift_size;
} selection;

pirls_status pirls_select_begin(pirls_solver *solver) {
    pirls_model *model = solver->model;
    pirls_smooths *s = &solver->smooths;
    size_t p = s->p;
    pirls_smooths_apply(s, &solver->penalty);
    if (!solver->joint) model->stage.mode = PIRLS_STAGE_START;
    pirls_status status = pirls_model_evaluate(model, model->beta, true);
    model->stage.mode = PIRLS_STAGE_FIT;
    PIRLS_TRY(status);
    if (solver->run->least.unbounded &&
        (solver->select == PIRLS_GCV || solver->run->traits->estimates_dispersion))
        return PIRLS_FAIL(solver->run->error, PIRLS_ERROR_DATA,
                          "the family's deviance has no least value at some response, so its size "
                          "cannot guide the smoothing. Fix: select by REML at a fixed dispersion, "
                          "or give the penalty.");
    for (int k = 0; k < s->count; k++) {
        double data = 0, penalty = 0;
        for (size_t j = 0; j < p; j++) {
            double own = pirls_smooths_sum_of_squares(s, k, s->roots + j * s->rows, 1);
            data += own > 0 ? model->diagonal[pirls_model_column(model, (int)j)] : 0;
            penalty += own;
        }
        s->rho[k] = s->first_rho[k] = data > 0 && isfinite(data) ? log(data / penalty) : 0;
    }
    pirls_smooths_apply(s, &solver->penalty);
    return PIRLS_OK;
}

/* Factors in `weight` at the model's coefficients, unless its factor is that already. */
static pirls_status factor_in(pirls_solver *solver, int weight) {
    pirls_model *model = solver->model;
    if (solver->run->traits->canonical) weight = PIRLS_WEIGHT_FISHER;
    if (solver->newton.factored && model->stage.weight == weight && !solver->follow)
        return PIRLS_OK;
    model->stage.weight = weight;
    PIRLS_TRY(pirls_boundary_reevaluate(model, true));
    solver->newton.factored = true;
    return model->system->refresh(model);
}

static pirls_status centre(selection *s) {
    PIRLS_TRY(factor_in(s->solver, PIRLS_WEIGHT_HESSIAN));
    PIRLS_TRY(pirls_criterion_centre(&s->criterion, s->solver->model));
    if (s->criterion.select == PIRLS_GCV) {
        PIRLS_TRY(factor_in(s->solver, PIRLS_WEIGHT_FISHER));
        pirls_criterion_centre_fisher(&s->criterion, s->solver->model);
    }
    s->value = pirls_criterion_value(&s->criterion, s->criterion.rho, NULL);
    return PIRLS_OK;
}

/* The coefficients expected at the criterion's latest gamma. */
static pirls_status expect(const selection *s, double *beta) {
    pirls_model *model = s->solver->model;
    pirls_criterion_step(&s->criterion, beta);
    if (s->solver->follow) PIRLS_TRY(s->solver->follow(model, beta));
    pirls_model_add(model, s->criterion.beta, 1, beta, beta);
    return PIRLS_OK;
}

/* Evaluates at `beta` and factors that as it stands. The iterative system solves only if asked. */
static pirls_status probe(pirls_solver *solver, double *beta, bool *usable) {
    pirls_model *model = solver->model;
    solver->newton.factored = false;
    PIRLS_TRY(pirls_model_evaluate(model, beta, true));
    *usable = model->system->factor(model) && model->finite;
    if (!*usable || !solver->follow) return PIRLS_OK;
    double *own = model->beta; /* where a solve evaluates again */
    model->beta = beta;
    pirls_status status = model->system->refresh(model);
    model->beta = own;
    return status;
}

/* The part of the criterion that depends on the weights, from the model's factor. */
static double weighted_part(selection *s) {
    pirls_model *model = s->solver->model;
    if (s->criterion.select != PIRLS_GCV) return model->system->log_det(model);
    model->system->invert(model, s->criterion.square);
    return -pirls_penalty_trace(&s->solver->penalty, s->criterion.square);
}

/* Makes tangent k of length 1 and orthogonal to those before it, or else zero. Returns the length
 * that it had. */
static double orthonormal_tangent(pirls_criterion *c, int k) {
    int p = c->smooths->p;
    double *tangent = c->tangents + (size_t)k * p;
    pirls_criterion_tangent(c, k, tangent);
    double length = sqrt(pirls_dot(p, tangent, tangent));
    for (const double *earlier = c->tangents; earlier < tangent; earlier += p)
        pirls_axpy(p, -pirls_dot(p, earlier, tangent), earlier, tangent);
    double rest = sqrt(pirls_dot(p, tangent, tangent));
    for (int j = 0; j < p; j++) tangent[j] = rest > 1e-7 * length ? tangent[j] / rest : 0;
    return rest > 1e-7 * length ? length : 0;
}

/* By differences of about 1e-5 in eta along the tangents: a pass a smooth, and no third derivative
 * of the family. */
static pirls_status find_drift(selection *s) {
    pirls_model *model = s->solver->model;
    pirls_criterion *c = &s->criterion;
    double base = weighted_part(s), reach = 1e-5 * sqrt(c->observations * pirls_model_unit(model));
    s->drifts = true;
    s->drift_size = 0;
    pirls_copy(c->smooths->count, c->rho, s->drift_at);
    int p = c->smooths->p;
    pirls_clear(p, c->drift);
    const pirls_run *run = model->run;
    if (run->traits->canonical && !strcmp(pirls_family_link(run->family), "identity"))
        return PIRLS_OK;
    for (int k = 0; k < c->smooths->count && reach > 0; k++) {
        const double *tangent = c->tangents + (size_t)k * p;
        double length = orthonormal_tangent(c, k);
        if (length == 0) continue;
        for (int j = 0; j < p; j++) c->gamma[j] = reach * tangent[j];
        bool usable = false;
        PIRLS_TRY(expect(s, model->trial));
        PIRLS_TRY(probe(s->solver, model->trial, &usable));
        if (!usable) continue;
        double slope = (weighted_part(s) - base) / reach;
        pirls_axpy(p, slope, tangent, c->drift);
        s->drift_size = fmax(s->drift_size, fabs(slope) * length);
    }
    return PIRLS_OK;
}

/* The drift changes by about its own size over a unit of rho. */
static bool drift_is_stale(const selection *s) {
    double moved = 0;
    for (int k = 0; k < s->criterion.smooths->count; k++)
        moved = fmax(moved, fabs(s->criterion.rho[k] - s->drift_at[k]));
    return moved > 1 || pow(moved * s->drift_size, 2) > s->enough;
}

static pirls_status sharpen(void *state, double *gradient, double *curvature) {
    (void)gradient, (void)curvature;
    selection *s = state;
    return !s->drifts || drift_is_stale(s) ? find_drift(s) : PIRLS_OK;
}

static double local_value(void *state, const double *x, double *gradient) {
    selection *s = state;
    double rho[PIRLS_MAX_SMOOTHS + 1] = {0};
    pirls_copy(s->criterion.smooths->count, x, rho);
    return pirls_criterion_value(&s->criterion, rho, gradient);
}

static void local_curvature(void *state, const double *x, double *hessian) {
    pirls_criterion_curvature(&((selection *)state)->criterion, x, hessian);
}

/* Each descent has the whole limit, also where a search for theta has selected before. */
static pirls_status visit(void *state, const double *x, double *value) {
    selection *s = state;
    pirls_solver *solver = s->solver;
    const double *start = s->given;
    if (s->visited) {
        (void)local_value(s, x, NULL);
        PIRLS_TRY(expect(s, solver->model->spare));
        pirls_copy(solver->smooths.count, x, solver->smooths.rho);
        pirls_smooths_apply(&solver->smooths, &solver->penalty);
        start = solver->model->spare;
    }
    s->visited = true;
    s->taken += *solver->newton.taken;
    *solver->newton.taken = 0;
    PIRLS_TRY(pirls_solver_descend(solver, start));
    *value = NAN;
    if (solver->newton.ending != PIRLS_END_CONVERGED) return PIRLS_OK;
    PIRLS_TRY(centre(s));
    if (isfinite(s->value)) *value = s->value;
    return PIRLS_OK;
}

/* Hands the solver what REML says besides the multipliers. */
static pirls_status conclude(selection *s, double *hessian) {
    pirls_solver *solver = s->solver;
    pirls_criterion *c = &s->criterion;
    const pirls_family_traits *traits = solver->run->traits;
    (void)pirls_criterion_value(c, c->rho, NULL);
    solver->criterion_is_whole = c->dispersion.measured;
    if (c->profiles_scale && traits->has_loglik && traits->scale_rule == PIRLS_SCALE_BY_WEIGHT &&
        traits->loglik_part == PIRLS_LIKELIHOOD_SATURATED)
        solver->dispersion = c->profile.dispersion;
    if (!solver->counts_selection) return PIRLS_OK;
    const double *others =
        solver->follow ? c->beta : pirls_model_gather(c->model, c->beta, sizeof(double), c->pull);
    return pirls_uncertainty_df(c->smooths, c->root, others, c->profile.dispersion, hessian,
                                &solver->selection_df, solver->run->error);
}

pirls_status pirls_select_descend(pirls_solver *solver, const double *given) {
    pirls_smooths *smooths = &solver->smooths;
    double rows = (double)solver->run->survey.positive;
    double x[PIRLS_MAX_SMOOTHS], lower[PIRLS_MAX_SMOOTHS], upper[PIRLS_MAX_SMOOTHS];
    selection s = {.solver = solver,
                   .given = given,
                   .value = INFINITY,
                   .enough = fmin(1e-7, fmax(1e-12, 1e-12 * rows / 100))};
    for (int k = 0; k < smooths->count; k++) {
        x[k] = smooths->rho[k];
        lower[k] = smooths->first_rho[k] - RANGE;
        upper[k] = smooths->first_rho[k] + RANGE;
    }
    PIRLS_TRY(pirls_criterion_init(&s.criterion, smooths, solver->select, solver->model,
                                   solver->follow ? solver->absorbed_rank : -1));
    pirls_outer search = {.state = &s,
                          .count = smooths->count,
                          .x = x,
                          .lower = lower,
                          .upper = upper,
                          .enough = s.enough,
                          .slack = 1e-12 * fabs(solver->run->least.total),
                          .visit = visit,
                          .slopes = sharpen,
                          .local = local_value,
                          .local_curvature = s.criterion.room ? local_curvature : NULL};
    search.hessian = pirls_alloc(smooths->count, smooths->count * sizeof *search.hessian);
    pirls_status status = search.hessian ? pirls_outer_run(&search, solver->run->error)
                                         : PIRLS_FAIL_MEMORY(solver->run->error);
    solver->dispersion = solver->selection_df = 0;
    solver->criterion_is_whole = false;
    if (status == PIRLS_OK && search.converged && solver->select == PIRLS_REML)
        status = conclude(&s, search.hessian);
    pirls_free(search.hessian);
    if (isfinite(search.value) && !search.converged) solver->newton.ending = PIRLS_END_LIMIT;
    *solver->newton.taken += s.taken;
    solver->criterion = solver->select == PIRLS_GCV ? exp(2 * s.value / rows) : s.value;
    pirls_criterion_free(&s.criterion);
    return status;
}

/* By a difference in 1 / theta, which still moves the weights where theta is huge. */
pirls_status pirls_select_theta_slope(pirls_solver *solver, double *slope) {
    pirls_model *model = solver->model;
    pirls_run *run = solver->run;
    double *theta = &run->params[run->traits->theta_index], at = *theta, alpha = 1 / at;
    double mean = fabs(run->survey.weighted_y / run->survey.weight);
    double move =
        THETA_DIFFERENCE * (alpha + (run->traits->theta_may_diverge ? 1 / (1 + mean) : 0));
    PIRLS_TRY(factor_in(solver, PIRLS_WEIGHT_HESSIAN));
    double base = model->system->log_det(model);
    bool usable = false;
    *slope = 0;
    *theta = 1 / (alpha + move);
    pirls_status status = probe(solver, model->beta, &usable);
    if (status == PIRLS_OK && usable)
        status = model->system->step(model, &(pirls_step){.plan = PIRLS_NEXT_GRADIENT});
    if (status == PIRLS_OK && usable) {
        model->system->move(model, 1, model->trial);
        status = probe(solver, model->trial, &usable);
    }
    if (status == PIRLS_OK && usable)
        *slope = -alpha * (model->system->log_det(model) - base) / (2 * move);
    *theta = at;
    pirls_model_clear(model, model->step);
    return status;
}
