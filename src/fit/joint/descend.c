/* The descent of a joint fit, and further starts where its optimum may be only a local one. */
#include "base/algebra.h"
#include "fit/joint/joint.h"
#include "pirls/newton.h"
#include "pirls/start.h"
#include "rows/inspect.h"
#include "systems/bounds.h"

/* The information about a predictor's constant, in rows, under which few rows support it. */
static const double FEW_ROWS = 50;

/* What its constant and its other coefficients are multiplied by in further starts. */
static const double SHARPER[][2] = {{4, 4}, {0, 0}, {2, -4}};

/* The coefficients with zeros for each predictor that has several, and has run to a limit of the
 * family. Returns whether there is one. */
static bool pull_back(const pirls_solver *solver, double *beta) {
    const pirls_joint *joint = solver->joint->joint;
    const int *limit = pirls_family_likelihood(solver->run->family)->limit;
    bool typed = pirls_joint_is_typed(solver->run);
    bool any = false;
    pirls_copy(solver->model->p, solver->model->beta, beta);
    for (int k = 0; k < joint->count; k++) {
        bool flat = false;
        for (int64_t j = joint->first[k]; j < joint->first[k + 1]; j++)
            flat |= solver->joint->system.flat[j];
        if (!flat) continue;
        bool limited = limit[k] || (typed && k > 0);
        for (int64_t j = joint->first[k]; j < joint->first[k + 1]; j++)
            beta[j] = limited ? 0 : solver->joint->start[j];
        any |= limited && pirls_joint_width(joint, k) > 1;
    }
    return any;
}

/* A predictor that can take the family to a simpler one, as `zero` does, describes a subset of the
 * rows. If that is small, another subset may do better, often one at the edge of the data. */
static bool is_thin(const pirls_solver *solver, int k) {
    const pirls_joint_solver *own = solver->joint;
    const pirls_joint *joint = own->joint;
    int64_t j = own->constant[k];
    return pirls_family_likelihood(solver->run->family)->limit[k] && j >= 0 &&
           pirls_joint_width(joint, k) > 1 && !own->system.flat[j] &&
           pirls_joint_pivot(&own->system, (int)j) < FEW_ROWS * pirls_model_unit(solver->model);
}

static pirls_status follow_from(pirls_solver *solver, const double *beta) {
    pirls_model *model = solver->model;
    pirls_copy(model->p, beta, model->beta);
    pirls_bounds_clip(model->bounds, model->p, model->beta);
    model->system->reset(model);
    PIRLS_TRY(pirls_guess_evaluate(model));
    solver->newton.ending = PIRLS_END_STALLED;
    return model->finite ? pirls_joint_follow(solver) : PIRLS_OK;
}

/* Keeps the fit from `start` if that lowers the objective by `gain`, and otherwise returns to the
 * present one. `room` has three values a coefficient. */
static pirls_status try_start(pirls_solver *solver, const double *start, double gain,
                              double *room) {
    pirls_joint_solver *own = solver->joint;
    pirls_model *model = solver->model;
    pirls_newton *newton = &solver->newton;
    size_t p = model->p;
    double *kept[] = {model->beta, own->origin, own->system.floors};
    double target = model->objective - gain * pirls_model_unit(model);
    bool had_floors = own->system.has_floors;
    int64_t taken = *newton->taken;
    for (size_t k = 0; k < 3; k++) pirls_copy(p, kept[k], room + k * p);
    pirls_joint_clear_floors(&own->system);
    PIRLS_TRY(follow_from(solver, start));
    newton->limit += *newton->taken - taken;
    if (newton->ending == PIRLS_END_CONVERGED && model->objective < target) return PIRLS_OK;
    pirls_joint_clear_floors(&own->system);
    for (size_t k = 1; k < 3; k++) pirls_copy(p, room + k * p, kept[k]);
    own->system.has_floors = had_floors;
    return follow_from(solver, room);
}

/* `room` has five values a coefficient. */
static pirls_status retry(pirls_solver *solver, double *room) {
    const pirls_joint_solver *own = solver->joint;
    size_t p = solver->model->p;
    double *start = room + 3 * p, *first = room + 4 * p;
    /* A limit is a plateau, which can lie just below a better optimum. */
    if (own->system.has_floors && pull_back(solver, start))
        PIRLS_TRY(try_start(solver, start, -1e-8, room));
    for (int k = 0; k < own->joint->count; k++) {
        if (solver->newton.ending != PIRLS_END_CONVERGED || !is_thin(solver, k)) continue;
        pull_back(solver, first);
        for (size_t s = 0; s < sizeof SHARPER / sizeof *SHARPER; s++) {
            pirls_copy(p, first, start);
            for (int64_t j = own->joint->first[k]; j < own->joint->first[k + 1]; j++)
                start[j] *= SHARPER[s][j != own->constant[k]];
            PIRLS_TRY(try_start(solver, start, 1e-6, room));
        }
    }
    return PIRLS_OK;
}

static pirls_status follow_and_retry(pirls_solver *solver) {
    PIRLS_TRY(pirls_joint_follow(solver));
    if (solver->newton.ending != PIRLS_END_CONVERGED ||
        solver->joint->joint->shape != PIRLS_SHAPE_PLAIN)
        return PIRLS_OK;
    double *room = pirls_alloc(solver->model->p, 5 * sizeof *room);
    pirls_status status = room ? retry(solver, room) : PIRLS_FAIL_MEMORY(solver->run->error);
    pirls_free(room);
    return status;
}

pirls_status pirls_joint_descend(pirls_solver *solver, const double *given) {
    pirls_model *model = solver->model;
    bool resumes = given && solver->smooths.count > 0; /* so a limit that was found still holds */
    if (!resumes) pirls_joint_clear_floors(&solver->joint->system);
    if (model->bounds || !given) model->system->reset(model);
    PIRLS_TRY(pirls_start_find(model, given, &solver->baseline, solver->newton.tolerance));
    if (model->finite && solver->is_finite) return pirls_newton_run(model, &solver->newton);
    if (model->finite) return resumes ? pirls_joint_follow(solver) : follow_and_retry(solver);
    PIRLS_TRY(pirls_inspect_design(solver->run));
    PIRLS_TRY(pirls_model_measure(model));
    PIRLS_TRY(pirls_inspect_undefined(solver->run));
    return PIRLS_FAIL(
        solver->run->error, PIRLS_ERROR_START,
        "no coefficients were found that give every row a finite log-likelihood. Fix: "
        "give each predictor an intercept, or give starting values.");
}
