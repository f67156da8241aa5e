/* Following a fit to an optimum that may be at infinity.
 *
 * On the way there, each step gains less than the one before and moves some eta as far. Once the
 * gains are small, the pivots of the factor are noted. Those of the directions that run away then
 * fall without end, while the others settle. A column whose pivot has all but gone is held where it
 * is, and the rest converge as usual. */
#include "base/algebra.h"
#include "fit/joint/joint.h"
#include "pirls/newton.h"
#include "systems/bounds.h"

/* The decrement from which a drift is watched for, and the part of its pivot at which a column is
 * flat. Their product is about the most that the deviance can be above its limit. A likelihood that
 * is lost in rounding before then gets the coarse part. */
static const double WATCH = 1e-3, FLAT = 1e-7, COARSELY_FLAT = 1e-1;
/* A multinomial's likelihood is concave, so it has no plateau to be pushed onto too soon. */
static const double EARLY = 1e3;
/* The most rounding that a push may go on to, as a part of that decrement. */
static const double BLURRED = 1e-3;
/* A constant that has come this far, on a scale without units, may be on a plateau. */
static const double FAR_GONE = 12;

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

/* The rounding of the objective after this length of the step: what moves of no consequence do. */
static pirls_status measure_blur(pirls_model *model, double length, double *blur) {
    pirls_ladder ladder = {.direction = model->step, .count = 4};
    for (int k = 0; k < ladder.count; k++) ladder.step[k] = length + 1e-7 * k;
    PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
    *blur = 0;
    for (int k = 1; k < ladder.count; k++) *blur += fabs(ladder.deviance[k] - ladder.deviance[0]);
    return PIRLS_OK;
}

/* Goes along the step for as long as the gains go on shrinking, but for rounding. A likelihood that
 * was typed may lose its digits on the way, as a difference of two lgammas does. It then stops
 * short, and sets the model's `blur`. */
static pirls_status push(pirls_model *model, double watch) {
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
    for (double blur = 0; pirls_joint_is_typed(model->run) && best > 0; best--) {
        PIRLS_TRY(measure_blur(model, ladder.step[best] + 1, &blur));
        if (blur > 100 * slack) model->blur = BLURRED * watch * 10;
        if (blur <= fmax(BLURRED * watch, 100 * slack)) break;
    }
    for (; best >= 0; best--) {
        model->system->move(model, ladder.step[best], model->trial);
        PIRLS_TRY(pirls_model_evaluate(model, model->trial, true));
        if (model->finite) break;
    }
    pirls_copy(model->p, model->trial, model->beta);
    return PIRLS_OK;
}

static bool coarsen(pirls_joint_system *system) {
    for (int j = 0; j < system->dense.model.p; j++) system->floors[j] *= COARSELY_FLAT / FLAT;
    return system->coarsened = true;
}

/* A pivot may have sunk into its own rounding above its floor. And the others may have moved so far
 * since a column was held that it matters again. Returns whether the fit should go on. */
static bool review(pirls_joint_system *system, double unit) {
    bool faded = pirls_joint_hold_faded(system, COARSELY_FLAT / FLAT);
    return pirls_joint_release(system, WATCH * WATCH * unit) || faded;
}

/* A constant that has leapt onto a plateau never shows a drift. Returns whether there is one. */
static bool hold_lost_constants(pirls_solver *solver) {
    pirls_joint_solver *own = solver->joint;
    bool any = false, had_floors = own->system.has_floors;
    for (int k = 0; own->joint->shape == PIRLS_SHAPE_PLAIN && k < own->joint->count; k++) {
        int j = (int)own->constant[k];
        const char *link = pirls_family_predictor_link(solver->run->family, k);
        if (j >= 0 && pirls_joint_width(own->joint, k) == 1 &&
            (strcmp(link, "log") == 0 || strcmp(link, "logit") == 0) &&
            fabs(solver->model->beta[j] - own->start[j]) > FAR_GONE)
            any |= pirls_joint_hold_if_lost(&own->system, j);
    }
    if (any && !had_floors) pirls_copy(solver->model->p, own->start, own->origin);
    return any;
}

pirls_status pirls_joint_follow(pirls_solver *solver) {
    pirls_joint_system *system = &solver->joint->system;
    pirls_model *model = solver->model;
    pirls_newton *newton = &solver->newton;
    double noted = system->has_floors ? model->objective : INFINITY; /* when those were set */
    bool coarse = false;
    int holds = 0;
    double unit = pirls_model_unit(model), reviewed = INFINITY;
    double early = solver->joint->joint->shape == PIRLS_SHAPE_MULTINOMIAL ? EARLY : 1;
    newton->watch = early * WATCH * unit;
    for (;;) {
        newton->drift = PIRLS_DRIFT_REPORT;
        PIRLS_TRY(pirls_newton_run(model, newton));
        if (newton->ending == PIRLS_END_STALLED && system->has_floors && !coarse) {
            coarse = coarsen(system);
            PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
            continue;
        }
        if (newton->ending == PIRLS_END_CONVERGED && system->has_floors && !coarse &&
            model->objective < reviewed - WATCH * FLAT * unit && review(system, unit)) {
            reviewed = model->objective;
            PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
            continue;
        }
        if (newton->ending == PIRLS_END_CONVERGED && holds++ < PIRLS_MAX_PREDICTORS &&
            hold_lost_constants(solver)) {
            PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
            continue;
        }
        if (newton->ending != PIRLS_END_DIVERGING) return PIRLS_OK;
        newton->ending = PIRLS_END_LIMIT;
        if (*newton->taken >= newton->limit) return PIRLS_OK;
        ++*newton->taken;
        /* A large gain since then shows that the drift was off a plateau, and not onto one. */
        if (model->objective < noted - 1e3 * newton->watch) {
            pirls_joint_set_floors(system, FLAT * fmin(1, WATCH * unit / newton->decrement));
            pirls_copy(model->p, model->beta, solver->joint->origin);
            noted = model->objective;
            coarse = false;
        } else if (newton->decrement < FLAT * FLAT * unit) {
            pirls_joint_hold_steepest(system); /* its pivot had gone before it was noted */
        }
        PIRLS_TRY(push(model, newton->watch));
        if (model->blur > 0 && !coarse) coarse = coarsen(system);
    }
}
