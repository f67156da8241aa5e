#include "systems/joint.h"

#include "base/algebra.h"
#include "pass/joint.h"
#include "systems/bounds.h"
#include "systems/dense/projected.h"

/* As in dense/curvature.c. */
static const double SOUND_EIGENVALUE = 1e-7;
/* The ridge that is tried first where H is singular, and where it is indefinite; and the last. */
static const double LEAST_RIDGE = 1e-9, FIRST_RIDGE = 1e-6, MOST_RIDGE = 1e3;
/* A step on B that gains this much deviance for each unit of weight is far from any optimum. */
static const double FAR = 0.1;

static const double FADED = 1e-12;
/* A step that leaves this part of the decrement crawls. */
static const double CRAWL = 0.25;

static pirls_joint_system *system_of(const pirls_model *model) {
    return (pirls_joint_system *)model;
}

bool pirls_joint_is_typed(const pirls_run *run) {
    return strcmp(pirls_family_name(run->family), "custom") == 0;
}

static double pivot(const pirls_cholesky *factor, size_t j) {
    return factor->scale[j] == 0 ? 0 : pow(factor->r[j * factor->p + j] / factor->scale[j], 2);
}

double pirls_joint_pivot(const pirls_joint_system *system, int j) {
    return pivot(&system->dense.factor, j);
}

void pirls_joint_set_floors(pirls_joint_system *system, double part) {
    for (int j = 0; j < system->dense.model.p; j++)
        system->floors[j] = part * pivot(&system->dense.factor, j);
    system->has_floors = true;
}

void pirls_joint_hold_steepest(pirls_joint_system *system) {
    const pirls_cholesky *factor = &system->dense.factor;
    pirls_model *model = &system->dense.model;
    double *y = model->work;
    int steepest = 0;
    for (int j = 0; j < model->p; j++)
        y[j] = factor->scale[j] == 0 ? 0 : system->dense.turned[j] / factor->scale[j];
    pirls_upper_times(model->p, factor->r, y);
    for (int j = 0; j < model->p; j++) {
        y[j] = factor->scale[j] == 0 ? 0 : y[j] * y[j] * system->peaks[j] / pivot(factor, j);
        if (y[j] > y[steepest]) steepest = j;
    }
    if (y[steepest] != 0) system->floors[steepest] = 2 * pivot(factor, steepest);
}

bool pirls_joint_hold_faded(pirls_joint_system *system, double times) {
    bool any = false;
    for (int j = 0; j < system->dense.model.p; j++) {
        double own = pivot(&system->dense.factor, j);
        if (!(own > 0 && own < times * system->floors[j] && own < FADED * system->peaks[j]))
            continue;
        system->floors[j] = 1e3 * own;
        any = true;
    }
    return any;
}

bool pirls_joint_hold_if_lost(pirls_joint_system *system, int j) {
    double own = pivot(&system->dense.factor, j);
    if (!(own > 0 && own < FADED * system->peaks[j])) return false;
    if (!system->has_floors) pirls_clear(system->dense.model.p, system->floors);
    system->floors[j] = 1e3 * own;
    return system->has_floors = true;
}

static void give_back(pirls_joint_system *system) {
    for (int j = 0; j < system->dense.model.p; j++) {
        system->dense.model.dropped[j] &= !system->flat[j];
        system->flat[j] = false;
    }
}

bool pirls_joint_release(pirls_joint_system *system, double gain) {
    const pirls_model *model = &system->dense.model;
    bool steep = false;
    for (int j = 0; j < model->p; j++)
        steep |= system->flat[j] && system->floors[j] > 0 &&
                 pow(model->sums.gradient[j], 2) > gain * system->floors[j];
    if (steep) give_back(system);
    return steep;
}

void pirls_joint_clear_floors(pirls_joint_system *system) {
    give_back(system);
    system->has_floors = false;
}

/* Returns whether the matrix is positive definite, once any flat columns are dropped. */
static bool factor(pirls_joint_system *system, bool finds_flat) {
    pirls_model *model = &system->dense.model;
    pirls_cholesky *cholesky = &system->dense.factor;
    finds_flat &= system->has_floors;
    pirls_dense_assemble(model);
    pirls_cholesky_factor(cholesky, model->dropped, 0, PIRLS_LOST_PIVOT,
                          finds_flat ? system->floors : NULL);
    if (!finds_flat || cholesky->indefinite) return cholesky->weak == 0;
    for (int j = 0; j < model->p; j++)
        if (cholesky->scale[j] == 0 && !model->dropped[j])
            model->dropped[j] = system->flat[j] = true;
    cholesky->weak = 0;
    return true;
}

static void swap_matrices(pirls_joint_system *system) {
    double *gram = system->dense.gram;
    system->dense.gram = system->other;
    system->other = gram;
}

/* The column of ones at the end of an ordinal mu stands for a threshold, so where the others add up
 * to a constant, the last of those is dropped in its place. */
static pirls_status keep_threshold(pirls_joint_system *system) {
    pirls_model *model = &system->dense.model;
    const pirls_joint *joint = model->run->problem.data->joint;
    int ones = (int)joint->first[1] - 1, last = ones - 1;
    if (joint->shape != PIRLS_SHAPE_ORDINAL || !model->dropped[ones]) return PIRLS_OK;
    double *v = model->step;
    pirls_clear(model->p, v);
    v[ones] = 1;
    system->plain->cancel(model, v);
    while (last >= 0 && fabs(v[last]) * model->lengths[last] <= 1e-7 * model->lengths[ones]) last--;
    if (last < 0 || pirls_bounds_limit(model->bounds, last)) return PIRLS_OK;
    model->dropped[last] = true;
    model->dropped[ones] = false;
    system->plain->reset(model);
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    return system->plain->refresh(model);
}

/* A start may have put weight on a column that has proved aliased. Moving it changes no eta. */
static void clear_aliased(pirls_joint_system *system) {
    pirls_model *model = &system->dense.model;
    double *v = model->step;
    for (int j = 0; j < model->p; j++) v[j] = model->dropped[j] ? model->beta[j] : 0;
    system->plain->cancel(model, v);
    pirls_axpy(model->p, -1, v, model->beta);
}

/* Leaves B factored in the dense system, and H in `other` unless that is `stale`. */
static pirls_status factor_blocks(pirls_joint_system *system, bool *stale) {
    pirls_model *model = &system->dense.model;
    bool known = model->rank_known;
    *stale = system->dense.transform;
    swap_matrices(system);
    model->stage.weight = PIRLS_WEIGHT_SOLVER;
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    PIRLS_TRY(system->plain->refresh(model));
    if (!known && model->rank_known) {
        PIRLS_TRY(keep_threshold(system));
        clear_aliased(system);
    }
    model->stage.weight = PIRLS_WEIGHT_HESSIAN;
    *stale |= system->dense.transform != NULL;
    if (system->has_floors) (void)factor(system, true);
    return PIRLS_OK;
}

static void add_ridge(pirls_joint_system *system, double ridge) {
    for (size_t j = 0, p = system->dense.model.p; j < p; j++)
        pirls_axpy((int)j + 1, ridge - system->ridge, system->other + j * p,
                   system->dense.gram + j * p);
    system->ridge = ridge;
}

/* The least ridge that serves would leave a direction with next to no curvature, so it is doubled.
 * No ridge helps the `weak` columns that B leaves out. */
static void grow_ridge(pirls_joint_system *system, int weak, double least) {
    const pirls_cholesky *cholesky = &system->dense.factor;
    double ridge = least;
    while (ridge < MOST_RIDGE) {
        add_ridge(system, ridge);
        (void)factor(system, false);
        if (!cholesky->indefinite && cholesky->weak <= weak) break;
        ridge *= 3;
    }
    add_ridge(system, 2 * system->ridge);
    (void)factor(system, false);
    system->previous = system->ridge;
}

static bool is_far(pirls_model *model) {
    return pirls_dense_solve(model, false) > FAR * model->sums.prior_weight;
}

/* `damped` asks for a short step, after one that did badly. */
static pirls_status refresh_for(pirls_model *model, bool damped) {
    pirls_joint_system *system = system_of(model);
    pirls_cholesky *cholesky = &system->dense.factor;
    if (model->bounds) pirls_projected_hold(model);
    system->ridge = 0;
    bool definite = factor(system, true), stale = false;
    system->indefinite = cholesky->indefinite;
    if (definite && !damped && pirls_cholesky_least(cholesky) >= SOUND_EIGENVALUE) {
        model->rank_known |= model->point.stride <= 1;
        return PIRLS_OK;
    }
    PIRLS_TRY(factor_blocks(system, &stale));
    int weak = cholesky->weak;
    if (system->indefinite && is_far(model)) {
        system->ridge = INFINITY;
        return PIRLS_OK;
    }
    swap_matrices(system);
    if (stale) PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    (void)factor(system, true);
    system->indefinite = cholesky->indefinite;
    if (damped)
        grow_ridge(system, weak, 1);
    else if (system->indefinite)
        grow_ridge(system, weak, fmax(system->previous / 18, FIRST_RIDGE));
    else if (cholesky->weak > weak)
        grow_ridge(system, weak, LEAST_RIDGE);
    return PIRLS_OK;
}

static pirls_status refresh(pirls_model *model) {
    if (model->stage.mode != PIRLS_STAGE_FIT) return system_of(model)->plain->refresh(model);
    return refresh_for(model, false);
}

static pirls_status find_step(pirls_model *model, pirls_step *step) {
    pirls_joint_system *system = system_of(model);
    if (model->stage.mode != PIRLS_STAGE_FIT) return system->plain->step(model, step);
    bool whole = model->point.stride <= 1;
    if (step->plan == PIRLS_NEXT_GRAM) {
        PIRLS_TRY(refresh_for(model, step->damped));
        bool singular = system->dense.factor.weak > 0 ||
                        (system->ridge > 0 && !system->indefinite && !step->damped);
        step->singular = singular && whole;
        step->damped |= step->singular || system->ridge > 0;
        step->exact = !step->damped;
        for (int j = 0; j < model->p; j++)
            system->peaks[j] = fmax(system->peaks[j], pivot(&system->dense.factor, j));
    }
    step->decrement = model->bounds ? pirls_projected_solve(model, &step->partial)
                                    : pirls_dense_solve(model, false);
    pirls_secant_leave(&system->dense.secant, model->sums.gradient);
    step->partial |= whole && step->plan == PIRLS_NEXT_GRADIENT;
    /* After an exact step, a far longer one gains only in a tail, and leaps past all its weight. */
    step->may_grow = !model->bounds && !step->exact;
    step->wary = pirls_joint_is_typed(model->run);
    model->whitened = system->dense.transform;
    return PIRLS_OK;
}

/* Steps on old factors would hide the even pace that shows an optimum at infinity. */
static pirls_next_pass plan_next(pirls_model *model, const pirls_outlook *outlook) {
    pirls_joint_system *system = system_of(model);
    double part = outlook->step->decrement / outlook->previous;
    if (outlook->step->plan == PIRLS_NEXT_GRADIENT)
        system->crawls = part > CRAWL && model->point.stride <= 1;
    else
        system->crawls &= part > CRAWL / 5;
    pirls_next_pass plan = system->plain->plan(model, outlook);
    return system->crawls ? PIRLS_NEXT_GRAM : plan;
}

void pirls_joint_system_init(pirls_joint_system *system, pirls_run *run, int p,
                             const pirls_penalty *penalty, double *memory) {
    double *own = memory + PIRLS_DENSE_SIZE(p);
    *system = (pirls_joint_system){.floors = own,
                                   .flat = (bool *)(own + p),
                                   .peaks = own + 2 * (size_t)p,
                                   .other = own + 3 * (size_t)p};
    pirls_clear(3 * (size_t)p, own);
    pirls_dense_init(&system->dense, run, p, penalty, memory);
    system->plain = system->dense.model.system;
    system->table = *system->plain;
    system->table.step = find_step;
    system->table.plan = plan_next;
    system->table.refresh = refresh;
    system->dense.model.system = &system->table;
}
