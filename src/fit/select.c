#include "fit/select.h"

#include "base/algebra.h"
#include "fit/criterion.h"
#include "linalg/minimize.h"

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
    double drift_at[PIRLS_MAX_SMOOTHS], drift_size;
    /* The model lacks some curvature when the rows are few. `bend` makes that up by rank-one
     * updates from the gradient that the model expected after its move. */
    double *bend;
    double move[PIRLS_MAX_SMOOTHS], expected[PIRLS_MAX_SMOOTHS];
    double longest; /* of the move; infinite if the model that chose it had no drift */
} search;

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
    if (solver->newton.factored && model->stage.weight == weight) return PIRLS_OK;
    model->stage.weight = weight;
    PIRLS_TRY(pirls_boundary_reevaluate(model, true));
    solver->newton.factored = true;
    return model->system->refresh(model);
}

static pirls_status centre(search *s) {
    PIRLS_TRY(factor_in(s->solver, PIRLS_WEIGHT_HESSIAN));
    pirls_criterion_centre(&s->criterion, s->solver->model);
    if (s->criterion.select == PIRLS_GCV) {
        PIRLS_TRY(factor_in(s->solver, PIRLS_WEIGHT_FISHER));
        pirls_criterion_centre_fisher(&s->criterion, s->solver->model);
    }
    s->value = pirls_criterion_value(&s->criterion, s->criterion.rho, NULL);
    return PIRLS_OK;
}

/* The part of the criterion that depends on the weights, from the model's factor. */
static double weighted_part(search *s) {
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
static pirls_status find_drift(search *s) {
    pirls_model *model = s->solver->model;
    pirls_criterion *c = &s->criterion;
    double base = weighted_part(s), reach = 1e-5 * sqrt(c->observations * pirls_model_unit(model));
    s->solver->newton.factored = false;
    s->drifts = true;
    s->drift_size = 0;
    pirls_copy(c->smooths->count, c->rho, s->drift_at);
    int p = c->smooths->p;
    pirls_clear(p, c->drift);
    for (int k = 0; k < c->smooths->count && reach > 0; k++) {
        const double *tangent = c->tangents + (size_t)k * p;
        double length = orthonormal_tangent(c, k);
        if (length == 0) continue;
        for (int j = 0; j < p; j++) c->gamma[j] = reach * tangent[j];
        pirls_criterion_beta(c, model->trial);
        PIRLS_TRY(pirls_model_evaluate(model, model->trial, true));
        if (!model->system->factor(model) || !model->finite) continue;
        double slope = (weighted_part(s) - base) / reach;
        pirls_axpy(p, slope, tangent, c->drift);
        s->drift_size = fmax(s->drift_size, fabs(slope) * length);
    }
    return PIRLS_OK;
}

/* The drift changes by about its own size over a unit of rho. */
static bool drift_is_stale(const search *s) {
    double moved = 0;
    for (int k = 0; k < s->criterion.smooths->count; k++)
        moved = fmax(moved, fabs(s->criterion.rho[k] - s->drift_at[k]));
    return moved > 1 || pow(moved * s->drift_size, 2) > s->enough;
}

static double model_value(void *state, const double *x, double *gradient) {
    search *s = state;
    int count = s->criterion.smooths->count;
    double rho[PIRLS_MAX_SMOOTHS + 1] = {0}, move[PIRLS_MAX_SMOOTHS];
    pirls_copy(count, x, rho);
    double value = pirls_criterion_value(&s->criterion, rho, gradient);
    for (int k = 0; k < count; k++) move[k] = x[k] - s->criterion.rho[k];
    for (int k = 0; k < count && isfinite(value); k++) {
        double slope = pirls_dot(count, s->bend + (size_t)k * count, move);
        value += slope * move[k] / 2;
        if (gradient) gradient[k] += slope;
    }
    return value;
}

static void update_bend(search *s) {
    int count = s->criterion.smooths->count;
    double miss[PIRLS_MAX_SMOOTHS];
    if (s->longest > 2 || !isfinite(model_value(s, s->criterion.rho, miss))) {
        pirls_clear((size_t)count * count, s->bend);
        return;
    }
    pirls_axpy(count, -1, s->expected, miss);
    double along = pirls_dot(count, miss, s->move), square = pirls_dot(count, miss, miss);
    if (!(along * along > 0.01 * square * pirls_dot(count, s->move, s->move))) return;
    for (int k = 0; k < count; k++)
        pirls_axpy(count, miss[k] / along, miss, s->bend + (size_t)k * count);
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
    return pirls_minimize_run(&problem, smooths->rho, fall, s->solver->run->error);
}

static pirls_status refit(search *s) {
    pirls_solver *solver = s->solver;
    s->longest = s->drifts ? 0 : INFINITY;
    for (int k = 0; k < solver->smooths.count; k++) {
        s->move[k] = solver->smooths.rho[k] - s->criterion.rho[k];
        s->longest = fmax(s->longest, fabs(s->move[k]));
    }
    (void)model_value(s, solver->smooths.rho, s->expected);
    pirls_criterion_beta(&s->criterion, solver->model->spare);
    pirls_smooths_apply(&solver->smooths, &solver->penalty);
    *solver->newton.taken = 0;
    return pirls_solver_descend(solver, solver->model->spare);
}

/* From a new centre to the next multipliers. If the centre is worse than the one before, the trust
 * region shrinks and the proposal comes back. The drift is worth its passes only near the end. */
static pirls_status advance(search *s, double before, bool late, bool *done) {
    bool rose =
        s->value > before + 1e-7 + 1e-12 * (fabs(before) + fabs(s->solver->run->least.total));
    double fall = 0;
    if (s->drifts) {
        s->radius = rose ? s->longest / 2 : fmin(FIRST_RADIUS, fmax(s->radius, 1.5 * s->longest));
        if (drift_is_stale(s)) PIRLS_TRY(find_drift(s));
        update_bend(s);
    } else {
        PIRLS_TRY(propose(s, &fall));
        if (fall < 1e-3 || rose || late) PIRLS_TRY(find_drift(s));
    }
    if (s->drifts) PIRLS_TRY(propose(s, &fall));
    *done = s->drifts && fall <= s->enough;
    return PIRLS_OK;
}

static pirls_status iterate(search *s, const double *given) {
    pirls_newton *newton = &s->solver->newton;
    /* Each descent has the whole limit, also where a search for theta has selected before. */
    int64_t taken = *newton->taken;
    bool done = false;
    *newton->taken = 0;
    PIRLS_TRY(pirls_solver_descend(s->solver, given));
    for (int round = 0; newton->ending == PIRLS_END_CONVERGED; round++) {
        double before = s->value;
        PIRLS_TRY(centre(s));
        if (!done && round == ROUNDS) newton->ending = PIRLS_END_LIMIT;
        if (done || round == ROUNDS || !isfinite(s->value)) break;
        taken += *newton->taken;
        /* A long search is in a flat valley, where the drift's rounding is all that leads on. */
        if (round > 12) s->enough = fmin(1e-6, 10 * s->enough);
        PIRLS_TRY(advance(s, before, round >= 4, &done));
        PIRLS_TRY(refit(s));
    }
    *newton->taken += taken;
    return PIRLS_OK;
}

pirls_status pirls_select_descend(pirls_solver *solver, const double *given) {
    double rows = (double)solver->run->survey.positive;
    search s = {.solver = solver,
                .value = INFINITY,
                .radius = FIRST_RADIUS,
                .enough = fmin(1e-7, fmax(1e-12, 1e-12 * rows / 100))};
    PIRLS_TRY(pirls_criterion_init(&s.criterion, &solver->smooths, solver->select, solver->model));
    s.bend = pirls_alloc_zeros(solver->smooths.count, solver->smooths.count * sizeof *s.bend);
    pirls_status status = s.bend ? iterate(&s, given) : PIRLS_FAIL_MEMORY(solver->run->error);
    pirls_free(s.bend);
    solver->criterion = solver->select == PIRLS_GCV ? exp(2 * s.value / rows) : s.value;
    pirls_criterion_free(&s.criterion);
    return status;
}
