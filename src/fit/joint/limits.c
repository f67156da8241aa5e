/* Following a fit to an optimum that may be at infinity.
 *
 * On the way there, each step gains less than the one before and moves some eta as far. Once the
 * gains are small, the pivots of the factor are noted. Those of the directions that run away then
 * fall without end, while the others settle. A column whose pivot has all but gone is held where it
 * is, and the rest converge as usual. */
#include "base/algebra.h"
#include "fit/joint/joint.h"
#include "pirls/newton.h"
#include "pirls/start.h"
#include "rows/inspect.h"
#include "systems/bounds.h"

/* The decrement from which a drift is watched for, and the part of its pivot at which a column is
 * flat. Their product is about the most that the deviance can be above its limit. A likelihood that
 * is lost in rounding before then gets the coarse part. */
static const double WATCH = 1e-3, FLAT = 1e-7, COARSELY_FLAT = 1e-2;

/* In a tail, each length of Newton's step takes a factor of e off what is left to gain. */
static const double LENGTHS[PIRLS_LADDER_RUNGS] = {0, 1, 2, 4, 8, 16, 24, 32};

static double room_for_step(const pirls_model *model) {
    double room = INFINITY;
    for (int j = 0; model->bounds && j < model->p; j++)
        if (model->step[j] != 0)
            room =
                fmin(room, (pirls_bounds_ahead(model->bounds, j, model->step[j]) - model->beta[j]) /
                               model->step[j]);
    return room;
}

/* Goes along the step for as long as the gains go on shrinking, but for rounding. */
static pirls_status push(pirls_model *model) {
    pirls_ladder ladder = {.direction = model->step, .count = PIRLS_LADDER_RUNGS};
    double room = room_for_step(model);
    for (int k = 0; k < ladder.count; k++) ladder.step[k] = fmin(LENGTHS[k], fmax(room, 1));
    PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
    const double *value = ladder.deviance;
    double slack = 1e-13 * (fabs(value[0]) + model->sums.prior_weight), gain = INFINITY;
    int best = 0;
    for (; best + 1 < ladder.count; best++) {
        double next = value[best] - value[best + 1];
        if (!(next >= -slack && next <= gain + slack)) break;
        gain = fmax(next, 0);
    }
    for (; best >= 0; best--) {
        model->system->move(model, ladder.step[best], model->trial);
        PIRLS_TRY(pirls_model_evaluate(model, model->trial, true));
        if (model->finite) break;
    }
    pirls_copy(model->p, model->trial, model->beta);
    return PIRLS_OK;
}

static pirls_status follow(pirls_solver *solver) {
    pirls_joint_system *system = &solver->joint->system;
    pirls_model *model = solver->model;
    pirls_newton *newton = &solver->newton;
    double noted = INFINITY; /* the objective when the floors were set */
    bool coarse = false;
    newton->watch = WATCH * pirls_model_unit(model);
    for (;;) {
        newton->drift = PIRLS_DRIFT_REPORT;
        PIRLS_TRY(pirls_newton_run(model, newton));
        if (newton->ending == PIRLS_END_STALLED && system->has_floors && !coarse) {
            for (int j = 0; j < model->p; j++) system->floors[j] *= COARSELY_FLAT / FLAT;
            coarse = true;
            PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
            continue;
        }
        if (newton->ending != PIRLS_END_DIVERGING) return PIRLS_OK;
        newton->ending = PIRLS_END_LIMIT;
        if (*newton->taken >= newton->limit) return PIRLS_OK;
        ++*newton->taken;
        /* A large gain since then shows that the drift was off a plateau, and not onto one. */
        if (model->objective < noted - 1e3 * newton->watch) {
            pirls_joint_set_floors(system, FLAT);
            pirls_copy(model->p, model->beta, solver->joint->origin);
            noted = model->objective;
        }
        PIRLS_TRY(push(model));
    }
}

pirls_status pirls_joint_descend(pirls_solver *solver, const double *given) {
    pirls_model *model = solver->model;
    bool resumes = given && solver->smooths.count > 0; /* so a limit that was found still holds */
    if (!resumes) pirls_joint_clear_floors(&solver->joint->system);
    if (model->bounds || !given) model->system->reset(model);
    PIRLS_TRY(pirls_start_find(model, given, &solver->baseline, solver->newton.tolerance));
    if (model->finite)
        return solver->is_finite ? pirls_newton_run(model, &solver->newton) : follow(solver);
    PIRLS_TRY(pirls_inspect_design(solver->run));
    PIRLS_TRY(pirls_model_measure(model));
    return PIRLS_FAIL(
        solver->run->error, PIRLS_ERROR_START,
        "no coefficients were found that give every row a finite log-likelihood. Fix: "
        "give each predictor an intercept, or give starting values.");
}
