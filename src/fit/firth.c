/* The objective wraps a fit's own system, which gives it the deviance and the factor of X'WX. */
#include "fit/firth.h"

#include <float.h>

#include "base/algebra.h"
#include "linalg/secant.h"
#include "rows/walk.h"
#include "systems/bounds.h"

typedef struct firth {
    pirls_model model;
    pirls_model *plain;
    const pirls_bounds *bounds; /* or NULL; they hold coefficients, whose columns stay in X'WX */
    double *root;               /* p by p */
    double *held;               /* the held coefficients' rows of the root, made orthonormal */
    int held_count;
    double *scores; /* a row each */
    pirls_secant secant;
} firth;

pirls_status pirls_firth_check(const pirls_family *family, pirls_error *error) {
    const pirls_family_traits *traits = pirls_family_describe(family);
    int theta = traits->theta_index;
    const char *flaw = traits->estimates_dispersion ? "an estimated dispersion"
                       : !traits->has_fisher        ? "a family without a variance"
                       : isfinite(traits->eta_lower) || isfinite(traits->eta_upper)
                           ? "a link with a restricted domain"
                       : theta >= 0 && isnan(pirls_family_params(family)[theta])
                           ? "an estimated theta"
                           : NULL;
    if (!flaw) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "Firth's penalty is not defined with %s. Fix: change that, or use a "
                      "quadratic penalty.",
                      flaw);
}

static pirls_status penalty(pirls_model *model, const double *beta, double *value) {
    pirls_model *plain = ((firth *)model)->plain;
    *value = INFINITY;
    plain->stage.weight = PIRLS_WEIGHT_FISHER;
    pirls_copy(model->p, beta, plain->beta);
    PIRLS_TRY(pirls_model_evaluate(plain, plain->beta, true));
    if (plain->finite) PIRLS_TRY(plain->system->refresh(plain));
    if (plain->finite && plain->system->least(plain) > 0) *value = -plain->system->log_det(plain);
    return PIRLS_OK;
}

/* The derivative of log det X'WX by a row's eta is x' (X'WX)^-1 x times that of its weight. */
static pirls_status score_rows(pirls_run *run, pirls_chunk *chunk, void *state) {
    firth *f = state;
    double *scores = f->scores + chunk->first, *pull = chunk->spare[0], *slope = chunk->spare[3];
    PIRLS_TRY(pirls_chunk_slope(run, chunk, offsetof(pirls_rows, w_fisher), slope));
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.grad_eta = pull}));
    for (int64_t i = 0; i < chunk->count; i++)
        scores[i] = chunk->wp[i] > 0 ? pull[i] + chunk->square[i] * slope[i] / 2 : 0;
    return PIRLS_OK;
}

static void clear_held(const firth *f, double *v) {
    for (int j = 0; j < f->model.p; j++)
        if (pirls_bounds_fix(f->bounds, j)) v[j] = 0;
}

static pirls_status evaluate(pirls_model *model, const double *beta, bool gram) {
    (void)gram;
    firth *f = (firth *)model;
    double *gradient = model->sums.gradient;
    PIRLS_TRY(penalty(model, beta, &model->objective));
    model->sums = f->plain->sums;
    model->sums.gradient = gradient;
    model->objective += f->plain->objective;
    model->finite = isfinite(model->objective);
    if (!model->finite) return PIRLS_OK;
    model->blur = 4 * model->p * DBL_EPSILON / f->plain->system->least(f->plain);
    f->plain->system->invert(f->plain, f->root);
    pirls_walk walk = {.vectors = {f->plain->beta},
                       .root = &(pirls_root){.others = f->root},
                       .evaluates = true,
                       .visit = score_rows,
                       .state = f};
    PIRLS_TRY(pirls_walk_run(model->run, &walk));
    PIRLS_TRY(pirls_run_transposed(model->run, f->scores, model->spare, gradient));
    clear_held(f, gradient);
    return PIRLS_OK;
}

/* Takes out of whitened `v` all that would move a held coefficient. Twice is enough. */
static void avoid_held(const firth *f, double *v) {
    size_t p = f->model.p;
    for (int k = 0; k < 2 * f->held_count; k++) {
        const double *row = f->held + k % f->held_count * p;
        pirls_axpy((int)p, -pirls_dot((int)p, row, v), row, v);
    }
}

static void find_held(firth *f) {
    size_t p = f->model.p;
    f->held_count = 0;
    for (size_t j = 0; j < p; j++) {
        if (!pirls_bounds_fix(f->bounds, (int)j) || f->plain->dropped[j]) continue;
        double *row = f->held + f->held_count * p;
        for (size_t k = 0; k < p; k++) row[k] = f->root[k * p + j];
        avoid_held(f, row);
        double length = sqrt(pirls_dot((int)p, row, row));
        for (size_t k = 0; k < p; k++) row[k] /= length;
        f->held_count++;
    }
}

static double slope(const pirls_model *model) {
    return pirls_dot(model->p, model->sums.gradient, model->step);
}

/* The penalty's own curvature costs too much to form, so secants add it to the Fisher matrix. */
static pirls_status find_step(pirls_model *model, pirls_step *step) {
    firth *f = (firth *)model;
    if (step->damped) f->secant.pairs = 0;
    find_held(f);
    pirls_copy(model->p, model->sums.gradient, model->step);
    pirls_secant_before(&f->secant, model->step);
    pirls_upper_transposed_times(model->p, f->root, model->step);
    avoid_held(f, model->step);
    pirls_upper_times(model->p, f->root, model->step);
    clear_held(f, model->step);
    pirls_secant_after(&f->secant, model->step);
    pirls_secant_leave(&f->secant, model->sums.gradient);
    step->decrement = slope(model);
    step->singular = step->damped;
    return PIRLS_OK;
}

static pirls_next_pass plan(pirls_model *model, const pirls_outlook *outlook) {
    (void)model, (void)outlook;
    return PIRLS_NEXT_GRAM;
}

static void arrive(pirls_model *model, pirls_next_pass made, double length) {
    (void)made;
    pirls_secant_arrive(&((firth *)model)->secant, model->sums.gradient, length, model->step);
}

static const pirls_system firth_system = {.evaluate = evaluate,
                                          .penalty = penalty,
                                          .step = find_step,
                                          .move = pirls_bounds_move,
                                          .slope = slope,
                                          .plan = plan,
                                          .arrive = arrive};

/* It leaves the plain model evaluated and factored at the last coefficients. */
static pirls_status descend(firth *f, pirls_newton *newton) {
    pirls_model *model = &f->model;
    pirls_copy(model->p, f->plain->beta, model->beta);
    model->lengths = f->plain->lengths;
    newton->ending = PIRLS_END_STALLED;
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    if (model->finite) PIRLS_TRY(pirls_newton_run(model, newton));
    newton->factored = true;
    return PIRLS_OK;
}

/* The determinant needs the rank with the held columns. They alone may be newly aliased. */
static pirls_status descend_held(firth *f, pirls_newton *newton) {
    pirls_model *plain = f->plain;
    pirls_bounds *bounds = plain->bounds;
    bool *aliased = f->model.dropped;
    for (int j = 0; j < plain->p; j++)
        aliased[j] = plain->dropped[j] &= !pirls_bounds_fix(bounds, j);
    plain->bounds = NULL;
    PIRLS_TRY(plain->system->settle_rank(plain));
    for (int j = 0; j < plain->p; j++)
        if (plain->dropped[j] && !aliased[j] && !pirls_bounds_fix(bounds, j))
            return PIRLS_FAIL_AT(plain->run->error, PIRLS_ERROR_DATA, -1, j,
                                 "the column is aliased with one that bounds hold. Fix: drop it.");
    PIRLS_TRY(descend(f, newton));
    for (int j = 0; j < plain->p; j++)
        plain->dropped[j] |= bounds->held[j] = pirls_bounds_fix(bounds, j);
    plain->bounds = bounds;
    plain->system->reset(plain);
    plain->has_gram = false;
    pirls_clear(plain->p, plain->step);
    return PIRLS_OK;
}

pirls_status pirls_firth_descend(pirls_model *model, pirls_newton *newton, double *objective) {
    int64_t p = model->p, rows = model->run->problem.data->rows, held = 0;
    for (int j = 0; j < p; j++) held += pirls_bounds_fix(model->bounds, j);
    firth f = {.plain = model, .bounds = model->bounds, .secant.p = model->p};
    f.root = pirls_alloc((p + held + PIRLS_SECANT_VECTORS) * p + rows + PIRLS_MODEL_SIZE(p),
                         sizeof(double));
    if (!f.root) return PIRLS_FAIL_MEMORY(model->run->error);
    f.held = f.root + p * p;
    f.secant.memory = f.held + held * p;
    f.scores = f.secant.memory + PIRLS_SECANT_VECTORS * p;
    pirls_model_init(&f.model, &firth_system, model->run, model->p, f.scores + rows);
    pirls_status status = (f.bounds ? descend_held : descend)(&f, newton);
    *objective = f.model.objective;
    pirls_free(f.root);
    return status;
}
