#include <stdio.h>

#include "base/algebra.h"
#include "fit/aliases.h"
#include "fit/joint/direction.h"
#include "fit/summary.h"
#include "results/joint/joint.h"
#include "systems/bounds.h"

/* A predictor that has moved this far from its start, on a scale without units, is running away. */
static const double FAR_GONE = 20;
/* Where the floors are fine, the sway of a coefficient that the data determine is under 1e-4 of its
 * standard error. That of an intercept beside a column far from zero can be short of 1. */
static const double FINELY_OPEN = 1e-2;
/* Rounding alone moves the fit by this many standard errors only if some scale has collapsed. */
static const double SWAMPED = 1e-2;

/* A generic mix of the directions that the flat columns stand for. Each has the size of the
 * standard error that it would have at its floor, which is huge beside any that is real. */
static void find_sway(pirls_joint_solver *own, double *sway) {
    pirls_joint_system *system = &own->system;
    pirls_model *model = &system->dense.model;
    for (size_t j = 0, p = model->p; j < p; j++) {
        double rounding = PIRLS_LOST_PIVOT * fabs(system->dense.gram[j * p + j]);
        double curvature = fmax(system->floors[j], rounding);
        double outwards = copysign(pirls_generic((int)j), model->beta[j] - own->start[j]);
        sway[j] = system->flat[j] ? outwards / sqrt(curvature > 0 ? curvature : 1e-30) : 0;
    }
    model->system->cancel(model, sway);
}

/* Turns the root's columns from `first` on until it is upper triangular again. */
static void restore_triangle(int64_t p, int64_t first, double *root) {
    for (int64_t i = p - 1; i > first; i--)
        for (int64_t j = first; j < i; j++) {
            double *a = root + i * p, *b = root + j * p, length = hypot(a[i], b[i]);
            if (b[i] == 0) continue;
            double cosine = a[i] / length, sine = b[i] / length;
            for (int64_t k = 0; k <= i; k++) {
                double x = a[k], y = b[k];
                a[k] = cosine * x + sine * y;
                b[k] = k < i ? cosine * y - sine * x : 0;
            }
        }
}

static void make_public(const pirls_joint *joint, pirls_fit *fit) {
    int64_t p = fit->columns;
    fit->joint->count = joint->count;
    for (int k = 0; k <= joint->count; k++) fit->joint->first[k] = joint->first[k];
    if (joint->shape != PIRLS_SHAPE_ORDINAL) return;
    double *vectors[] = {fit->finite, fit->direction, fit->sway, fit->alias};
    for (int k = 0; k < 4; k++) pirls_joint_convert(joint, vectors[k]);
    int64_t first = --fit->joint->first[1];
    for (int64_t j = first; j < p; j++) pirls_joint_convert(joint, fit->root + j * p);
    restore_triangle(p, first, fit->root);
    for (int64_t j = first; j < p; j++) fit->tied[j] = fit->tied[first];
}

/* A coefficient is undetermined if its sway is more than `open` standard errors. */
static void set_coefficients(const pirls_solver *solver, double open, pirls_fit *fit) {
    const pirls_bounds *bounds = solver->bounds;
    int64_t p = fit->columns;
    for (int64_t j = 0; j < p; j++)
        for (int64_t i = 0; i <= j; i++) fit->se[i] += fit->root[j * p + i] * fit->root[j * p + i];
    for (int j = 0; j < p; j++) {
        bool undetermined = fabs(fit->sway[j]) > open * sqrt(fit->se[j]);
        bool runs = undetermined && pirls_direction_moves(fit, j) &&
                    (!bounds || isinf(pirls_bounds_ahead(bounds, j, fit->direction[j])));
        if (bounds && bounds->held[j])
            fit->at_bound[j] = fit->finite[j] <= bounds->lower[j] ? -1 : 1;
        fit->se[j] = undetermined || fit->se[j] == 0 ? NAN : sqrt(fit->se[j]);
        if (!undetermined) fit->sway[j] = fit->direction[j] = 0;
        if (!isnan(fit->coef[j]))
            fit->coef[j] = runs           ? copysign(INFINITY, fit->direction[j])
                           : undetermined ? NAN
                                          : fit->finite[j];
        if (runs) fit->joint->diverges[pirls_fit_predictor(fit, j)] = true;
    }
}

/* For a fit that gave up: which predictors it had taken far from their start. */
static pirls_status find_runaways(pirls_solver *solver, pirls_fit *fit) {
    pirls_model *model = solver->model;
    const pirls_joint *joint = solver->joint->joint;
    pirls_point point = {.beta = model->trial, .params = solver->run->params, .skip_offset = true};
    pirls_clear(model->p, model->trial);
    for (int k = 0; k < joint->count; k++) {
        pirls_ladder ladder = {.direction = model->step, .count = 1};
        const char *link = pirls_family_predictor_link(solver->run->family, k);
        if (joint->shape == PIRLS_SHAPE_PLAIN && strcmp(link, "identity") == 0) continue;
        for (int j = 0; j < model->p; j++)
            model->step[j] = j >= joint->first[k] && j < joint->first[k + 1]
                                 ? model->beta[j] - solver->joint->start[j]
                                 : 0;
        PIRLS_TRY(pirls_run_ladder(solver->run, &point, &PIRLS_DESIGN_STAGE, &ladder));
        fit->joint->diverges[k] |= ladder.movement > FAR_GONE;
    }
    return PIRLS_OK;
}

/* One leap can land so far out that nothing near it changes the deviance from its `level`. Taking
 * the flat columns back to their start does. */
static pirls_status look_back(pirls_joint_solver *own, double level, bool *idle) {
    pirls_model *model = &own->system.dense.model;
    pirls_ladder ladder = {.direction = model->step, .count = 1, .step = {-1}};
    for (int j = 0; j < model->p; j++)
        model->step[j] = own->system.flat[j] ? model->beta[j] - own->start[j] : 0;
    model->system->cancel(model, model->step);
    PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
    *idle = fabs(ladder.deviance[0] - level) < 1e-9 * fabs(level);
    return PIRLS_OK;
}

/* Looks far along the sway, either way. If the deviance stays as it is in both, the data say
 * nothing of those coefficients, as with a hurdle's mu in a level that has only zeros. If it does
 * so only ahead, the fit has reached a limit that way, however it got there. */
static pirls_status look_along(pirls_joint_solver *own, pirls_fit *fit, bool *idle) {
    pirls_model *model = &own->system.dense.model;
    pirls_direction_keep_flat(&own->system, fit->direction);
    pirls_ladder ladder = {.direction = fit->sway, .count = 1};
    pirls_point origin = {.beta = model->trial, .params = model->run->params, .skip_offset = true};
    pirls_clear(model->p, model->trial);
    PIRLS_TRY(pirls_run_ladder(model->run, &origin, &PIRLS_DESIGN_STAGE, &ladder));
    double reach = ladder.movement > 0 ? FAR_GONE / ladder.movement : 0;
    ladder = (pirls_ladder){.direction = fit->sway, .count = 3, .step = {0, reach, -reach}};
    PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
    double level = ladder.deviance[0], slack = 1e-12 * fabs(level);
    bool ahead = fabs(ladder.deviance[1] - level) < slack, moved = false;
    *idle = ahead && fabs(ladder.deviance[2] - level) < slack;
    bool leapt = *idle;
    if (leapt) PIRLS_TRY(look_back(own, level, idle));
    for (int j = 0; j < model->p; j++) moved |= pirls_direction_moves(fit, j);
    for (int j = 0; ahead && !*idle && !moved && j < model->p; j++)
        fit->direction[j] += leapt ? model->beta[j] - own->start[j] : reach * fit->sway[j];
    pirls_direction_keep_flat(&own->system, fit->direction);
    return PIRLS_OK;
}

static pirls_outcome outcome_of(const pirls_solver *solver, const pirls_fit *fit, bool swamped,
                                bool idle) {
    const pirls_joint_solver *own = solver->joint;
    if (solver->newton.ending == PIRLS_END_LIMIT) return PIRLS_ITERATION_LIMIT;
    if (solver->newton.ending != PIRLS_END_CONVERGED || swamped) return PIRLS_STALLED;
    bool flat = false, infinite = false, constant = own->joint->shape == PIRLS_SHAPE_PLAIN;
    for (int j = 0; j < fit->columns; j++) {
        flat |= own->system.flat[j];
        if (!isinf(fit->coef[j])) continue;
        infinite = true;
        constant &= pirls_joint_width(own->joint, (int)pirls_fit_predictor(fit, j)) == 1;
    }
    if (!flat) return PIRLS_CONVERGED;
    return !infinite  ? (idle ? PIRLS_CONVERGED : PIRLS_STALLED)
           : constant ? PIRLS_BOUNDARY
                      : PIRLS_SEPARATION;
}

/* Those that diverge, or if none does, those with a coefficient that a flat column leaves open. */
static bool name_predictors(const pirls_family *family, const pirls_fit *fit, char *names,
                            size_t size) {
    bool named[PIRLS_MAX_ETAS] = {false}, diverges = false;
    for (int k = 0; k < fit->joint->count; k++) diverges |= named[k] = fit->joint->diverges[k];
    for (int j = 0; j < fit->columns && !diverges; j++)
        named[pirls_fit_predictor(fit, j)] |= fit->sway[j] != 0;
    const char *class =
        pirls_family_likelihood(family)->shape == PIRLS_SHAPE_MULTINOMIAL ? "class " : "";
    size_t used = 0;
    names[0] = 0;
    for (int k = 0; k < fit->joint->count && used < size; k++)
        if (named[k])
            used += snprintf(names + used, size - used, "%s%s`%s`", used ? ", " : "", class,
                             pirls_family_predictor_name(family, k));
    if (used >= size) memcpy(names + size - 4, "...", 4);
    return diverges;
}

static void advise(const pirls_family *family, pirls_fit *fit) {
    char names[200];
    bool diverges = name_predictors(family, fit, names, sizeof names);
    const char *before = "The fit gave up while taking ";
    const char *after = " far from the start, so the likelihood may have no maximum, and the "
                        "coefficients are not the estimates. Use fewer terms there, or a penalty.";
    if (!names[0]) return;
    if (fit->outcome == PIRLS_BOUNDARY) {
        before = "The likelihood is greatest with ";
        after = " at the end of its range, so the fit is that of a simpler model. Use that model "
                "for tests.";
    } else if (fit->outcome == PIRLS_SEPARATION) {
        before = "The likelihood is greatest with ";
        after = " at infinity in some rows, and the fit holds the limits. Drop or pool the columns "
                "with infinite coefficients, or use a penalty.";
    } else if (fit->outcome == PIRLS_CONVERGED) {
        before =
            "The optimality conditions hold, but the data say nothing of some coefficients of ";
        after = ", which are NaN. Drop or pool their columns.";
    } else if (!diverges) {
        before = "The likelihood does not determine some coefficients of ";
        after = " where the fit ended. Use fewer terms there, or other starting values.";
    }
    (void)snprintf(fit->joint->advice, sizeof fit->joint->advice, "%s%s%s", before, names, after);
}

/* Sets what needs the factor. Coefficients are NaN if they are aliased, and otherwise 0. */
static void invert(pirls_solver *solver, pirls_fit *fit) {
    pirls_joint_system *system = &solver->joint->system;
    pirls_model *model = solver->model;
    bool flat = false;
    model->system->invert(model, fit->root);
    find_sway(solver->joint, fit->sway);
    for (int j = 0; j < model->p; j++) {
        bool held = solver->bounds && solver->bounds->held[j];
        bool aliased = model->dropped[j] && !system->flat[j] && !held;
        flat |= system->flat[j];
        fit->finite[j] = model->beta[j];
        fit->direction[j] = system->has_floors ? model->beta[j] - solver->joint->origin[j] : 0;
        fit->coef[j] = aliased ? NAN : 0;
        fit->rank += !aliased;
        fit->column_edf[j] = !aliased && !held;
    }
    pirls_penalty_charge(&solver->penalty, fit->root, fit->column_edf);
    for (int j = 0; j < model->p; j++) fit->edf += fit->column_edf[j];
    if (!flat) pirls_model_guess_alias(model, fit->alias);
    for (int j = 0; j < model->p; j++) model->dropped[j] &= !system->flat[j];
    if (system->ridge > 0) pirls_clear((size_t)model->p * model->p, fit->root);
}

static pirls_status fill(pirls_solver *solver, pirls_fit *fit) {
    pirls_model *model = solver->model;
    pirls_run *run = solver->run;
    model->bounds = NULL;
    if (solver->newton.ending != PIRLS_END_CONVERGED || !solver->newton.factored ||
        solver->bounds) {
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
        PIRLS_TRY(model->system->refresh(model));
    }
    bool swamped = pirls_model_noise(model) > SWAMPED * sqrt(pirls_model_mean_weight(model));
    fit->deviance = model->sums.deviance;
    fit->objective = model->objective;
    pirls_summary_fingerprint(&solver->fingerprint, fit);
    invert(solver, fit);
    int flat = 0;
    bool idle = false;
    for (int j = 0; j < model->p; j++) flat += solver->joint->system.flat[j];
    if (flat > 0) PIRLS_TRY(look_along(solver->joint, fit, &idle));
    PIRLS_TRY(pirls_aliases_find(model, solver->bounds, fit));
    bool arrived = solver->newton.ending == PIRLS_END_CONVERGED && !swamped;
    if (flat > 0 && arrived) PIRLS_TRY(pirls_direction_drop_slopes(solver->joint, fit));
    make_public(solver->joint->joint, fit);
    pirls_direction_drop_slight(run->problem.data, fit->direction);
    bool fine = arrived && !solver->joint->system.coarsened;
    set_coefficients(solver, fine ? FINELY_OPEN : PIRLS_UNDETERMINED, fit);
    fit->outcome = outcome_of(solver, fit, swamped, idle);
    if (fit->outcome == PIRLS_CONVERGED) fit->rank -= flat, fit->edf -= flat;
    if (fit->outcome >= PIRLS_ITERATION_LIMIT) PIRLS_TRY(find_runaways(solver, fit));
    advise(run->family, fit);

    pirls_summary_keep(solver, fit);
    fit->loglik = -fit->deviance / 2;
    fit->df_loglik = fit->edf;
    fit->null_deviance = solver->joint->null_deviance;
    fit->df_null = (double)(fit->observations - solver->joint->null_rank);
    fit->dispersion = 1;
    fit->pearson_dispersion = fit->theta = fit->theta_se = NAN;
    fit->covariance_curvature = PIRLS_OBSERVED;
    return pirls_summary_smooths(solver, fit);
}

pirls_status pirls_joint_summarize(pirls_solver *solver, pirls_fit **fit) {
    pirls_fit *result = pirls_fit_allocate(NULL, solver->model->p, 0, solver->smooths.count, 0);
    if (result) result->joint = pirls_alloc_zeros(1, sizeof *result->joint);
    pirls_status status =
        result && result->joint ? fill(solver, result) : PIRLS_FAIL_MEMORY(solver->run->error);
    if (status == PIRLS_OK)
        *fit = result;
    else
        pirls_fit_destroy(result);
    return status;
}
