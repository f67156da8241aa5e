#include "fit/firth.h"

#include "base/algebra.h"
#include "linalg/secant.h"
#include "systems/bounds.h"
#include "systems/schedule.h"

enum { HALVINGS = 40 };

typedef struct firth {
    pirls_model *model;
    double *root;   /* p by p */
    double *scores; /* a row each */
    double *gradient, *origin, *step;
    double objective;
    const pirls_bounds *bounds; /* or NULL; they hold coefficients, whose columns stay in X'WX */
    double *held;               /* their rows of the root, made orthonormal */
    int held_count;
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

static pirls_status evaluate(firth *f) {
    pirls_model *model = f->model;
    model->stage.weight = PIRLS_WEIGHT_FISHER;
    f->objective = INFINITY;
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    if (model->finite) PIRLS_TRY(model->system->refresh(model));
    if (model->finite && model->system->least(model) > 0)
        f->objective = model->objective - model->system->log_det(model);
    return PIRLS_OK;
}

/* The derivative of log det X'WX by a row's eta is x' (X'WX)^-1 x times that of its weight. */
static pirls_status score_rows(pirls_run *run, pirls_chunk *chunk, void *state) {
    firth *f = state;
    double *scores = f->scores + chunk->first, *pull = chunk->spare[0], *slope = chunk->spare[3];
    PIRLS_TRY(pirls_chunk_eta(run, chunk, f->model->beta, f->root, scores));
    PIRLS_TRY(pirls_chunk_slope(run, chunk, offsetof(pirls_rows, w_fisher), slope));
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.grad_eta = pull}));
    for (int64_t i = 0; i < chunk->count; i++)
        scores[i] = chunk->wp[i] > 0 ? pull[i] + scores[i] * slope[i] / 2 : 0;
    return PIRLS_OK;
}

/* Takes out of whitened `v` all that would move a held coefficient. Twice is enough. */
static void avoid_held(const firth *f, double *v) {
    size_t p = f->model->p;
    for (int k = 0; k < 2 * f->held_count; k++) {
        const double *row = f->held + k % f->held_count * p;
        pirls_axpy((int)p, -pirls_dot((int)p, row, v), row, v);
    }
}

static void find_held(firth *f) {
    size_t p = f->model->p;
    f->held_count = 0;
    for (size_t j = 0; j < p; j++) {
        if (!pirls_bounds_fix(f->bounds, (int)j) || f->model->dropped[j]) continue;
        double *row = f->held + f->held_count * p;
        for (size_t k = 0; k < p; k++) row[k] = f->root[k * p + j];
        avoid_held(f, row);
        double length = sqrt(pirls_dot((int)p, row, row));
        for (size_t k = 0; k < p; k++) row[k] /= length;
        f->held_count++;
    }
}

static void clear_held(const firth *f, double *v) {
    for (int j = 0; j < f->model->p; j++)
        if (pirls_bounds_fix(f->bounds, j)) v[j] = 0;
}

static pirls_status find_gradient(firth *f) {
    pirls_model *model = f->model;
    model->system->invert(model, f->root);
    find_held(f);
    PIRLS_TRY(pirls_run_walk(model->run, score_rows, f));
    PIRLS_TRY(pirls_run_transposed(model->run, f->scores, model->trial, f->gradient));
    clear_held(f, f->gradient);
    return PIRLS_OK;
}

/* The penalty's own curvature costs too much to form, so secants add it to the Fisher matrix. */
static void find_step(firth *f) {
    pirls_model *model = f->model;
    pirls_copy(model->p, f->gradient, f->step);
    pirls_secant_before(&f->secant, f->step);
    pirls_upper_transposed_times(model->p, f->root, f->step);
    avoid_held(f, f->step);
    pirls_upper_times(model->p, f->root, f->step);
    clear_held(f, f->step);
    pirls_secant_after(&f->secant, f->step);
}

/* Sets `length` to 0, and goes back, if no step will do. */
static pirls_status search(firth *f, double decrement, double *length) {
    pirls_model *model = f->model;
    double objective = f->objective, slack = 1e-9 * (1 + fabs(objective));
    pirls_copy(model->p, model->beta, f->origin);
    for (int k = 0; k <= HALVINGS; k++) {
        *length = k < HALVINGS ? pow(0.5, k) : 0;
        pirls_copy(model->p, f->origin, model->beta);
        pirls_axpy(model->p, *length, f->step, model->beta);
        PIRLS_TRY(evaluate(f));
        if (f->objective <= objective - 0.01 * *length * decrement + slack) break;
    }
    return PIRLS_OK;
}

static pirls_status iterate(firth *f, pirls_newton *newton) {
    pirls_model *model = f->model;
    double tolerance = fmax(PIRLS_INEXACT_PART * newton->tolerance, 1e-10), least = INFINITY,
           length = 1;
    newton->ending = PIRLS_END_STALLED;
    PIRLS_TRY(evaluate(f));
    if (!isfinite(f->objective)) return PIRLS_OK;
    PIRLS_TRY(find_gradient(f));
    for (int idle = 0; length > 0;) {
        find_step(f);
        double decrement = pirls_dot(model->p, f->gradient, f->step);
        double noise = 4 * pirls_model_noise(model);
        idle = decrement < least ? 0 : idle + 1;
        least = fmin(least, decrement);
        model->run->progress.objective = f->objective;
        bool small = decrement <= fmax(tolerance * tolerance, noise * noise) ||
                     (idle >= 3 && decrement <= fmax(1e-15, 1e6 * noise * noise));
        if (small || *newton->taken >= newton->limit) {
            newton->ending = small ? PIRLS_END_CONVERGED : PIRLS_END_LIMIT;
            break;
        }
        ++*newton->taken;
        PIRLS_TRY(search(f, decrement, &length));
        pirls_secant_leave(&f->secant, f->gradient);
        PIRLS_TRY(find_gradient(f));
        pirls_secant_arrive(&f->secant, f->gradient, length, f->step);
    }
    newton->factored = true;
    return PIRLS_OK;
}

/* The determinant needs the rank with the held columns. They alone may be newly aliased. */
static pirls_status iterate_held(firth *f, pirls_newton *newton) {
    pirls_model *model = f->model;
    pirls_bounds *bounds = model->bounds;
    for (int j = 0; j < model->p; j++) {
        bounds->pinned[j] = model->dropped[j] && !pirls_bounds_fix(bounds, j);
        model->dropped[j] = bounds->pinned[j];
    }
    model->bounds = NULL;
    PIRLS_TRY(model->system->settle_rank(model));
    for (int j = 0; j < model->p; j++)
        if (model->dropped[j] && !bounds->pinned[j] && !pirls_bounds_fix(bounds, j))
            return PIRLS_FAIL_AT(model->run->error, PIRLS_ERROR_DATA, -1, j,
                                 "the column is aliased with one that bounds hold. Fix: drop it.");
    PIRLS_TRY(iterate(f, newton));
    for (int j = 0; j < model->p; j++) {
        bounds->pinned[j] = false;
        model->dropped[j] |= bounds->held[j] = pirls_bounds_fix(bounds, j);
    }
    model->bounds = bounds;
    model->system->reset(model);
    model->has_gram = false;
    pirls_clear(model->p, model->step);
    return PIRLS_OK;
}

pirls_status pirls_firth_descend(pirls_model *model, pirls_newton *newton, double *objective) {
    int64_t p = model->p, rows = model->run->problem.data->rows, held = 0;
    for (int j = 0; j < p; j++) held += pirls_bounds_fix(model->bounds, j);
    firth f = {.model = model,
               .root =
                   pirls_alloc((p + 3 + held + PIRLS_SECANT_VECTORS) * p + rows, sizeof(double)),
               .bounds = model->bounds};
    if (!f.root) return PIRLS_FAIL_MEMORY(model->run->error);
    f.gradient = f.root + p * p;
    f.origin = f.gradient + p;
    f.step = f.origin + p;
    f.held = f.step + p;
    f.secant = (pirls_secant){.p = model->p, .memory = f.held + held * p};
    f.scores = f.secant.memory + PIRLS_SECANT_VECTORS * p;
    pirls_status status = (f.bounds ? iterate_held : iterate)(&f, newton);
    *objective = f.objective;
    pirls_free(f.root);
    return status;
}
