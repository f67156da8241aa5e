/* A generic linear predictor of the smaller model is regressed on the larger's columns. */
#include "fit/nesting.h"

#include "base/algebra.h"
#include "rows/inspect.h"

/* The part of the predictor that rounding may leave, in the worst design of full rank. */
static const double ROUNDING = 1e-5;

/* The predictor has a part in whitened coordinates, where a column that is nearly collinear with
 * others counts as much as they, and one for the separated columns that those leave out. A
 * coefficient that is held at a bound counts as part of the offset. */
enum { WHITENED, OTHER, OFFSET, Y, WEIGHT, VECTORS };

typedef struct probe {
    const double *beta[Y], *larger_held;
    double *values[VECTORS]; /* for the smaller's rows of positive weight */
    int64_t count, next;
    double squares[Y], offset_squares;
    double *target; /* for each of the larger's rows */
} probe;

static pirls_status fail_rows(pirls_error *error, int64_t row) {
    return PIRLS_FAIL_AT(error, PIRLS_ERROR_ARGUMENT, row, -1,
                         "the fits have different responses, weights or rows. Fix: fit both to the "
                         "same ones, in one order, dropping rows with missing values first.");
}

static pirls_status read_smaller(pirls_run *run, pirls_chunk *chunk, void *state) {
    probe *z = state;
    const double *from[] = {chunk->spare[0], chunk->spare[1], chunk->eta, chunk->y, chunk->wp};
    for (int k = 0; k < OFFSET; k++)
        PIRLS_TRY(pirls_chunk_product(run, chunk, z->beta[k], chunk->spare[k]));
    PIRLS_TRY(pirls_chunk_eta(run, chunk, z->beta[OFFSET]));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (!(chunk->wp[i] > 0)) continue;
        if (z->next == z->count) return fail_rows(run->error, -1);
        for (int k = 0; k < VECTORS; k++) z->values[k][z->next] = from[k][i];
        z->next++;
    }
    return PIRLS_OK;
}

static bool same(double a, double b) { return fabs(a - b) <= 1e-12 * fabs(a); }

static pirls_status match_larger(pirls_run *run, pirls_chunk *chunk, void *state) {
    probe *z = state;
    PIRLS_TRY(pirls_chunk_eta(run, chunk, z->larger_held));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (!(chunk->wp[i] > 0)) continue;
        int64_t at = z->next++;
        if (at == z->count || !same(z->values[Y][at], chunk->y[i]) ||
            !same(z->values[WEIGHT][at], chunk->wp[i]))
            return fail_rows(run->error, chunk->first + i);
        z->values[OFFSET][at] -= chunk->eta[i];
        z->offset_squares += chunk->wp[i] * chunk->eta[i] * chunk->eta[i];
        for (int k = 0; k < Y; k++) z->squares[k] += chunk->wp[i] * pow(z->values[k][at], 2);
    }
    return PIRLS_OK;
}

/* Adds up the parts from `first` to `end`, each at unit length. */
typedef struct blend {
    probe *z;
    int first, end;
} blend;

static pirls_status write_target(pirls_run *run, pirls_chunk *chunk, void *state) {
    (void)run;
    const blend *parts = state;
    probe *z = parts->z;
    for (int64_t i = 0; i < chunk->count; i++) {
        double sum = 0;
        bool counts = chunk->wp[i] > 0 && z->next < z->count;
        for (int k = parts->first; k < parts->end && counts; k++)
            if (z->squares[k] > 0) sum += z->values[k][z->next] / sqrt(z->squares[k]);
        z->next += counts;
        z->target[chunk->first + i] = sum;
    }
    return PIRLS_OK;
}

typedef struct check {
    pirls_context *context;
    const pirls_family *family;
    pirls_backend backend;
    pirls_error *error;
    probe z;
    const double *lower, *upper; /* which leave out the larger's held columns */
} check;

static pirls_status walk(check *c, const pirls_fitted *side, pirls_visitor visit, void *state) {
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, c->context, side->data, c->family, &side->response, c->error));
    run.problem.family = NULL;
    c->z.next = 0;
    pirls_status status = pirls_run_open(&run, c->backend, 1);
    if (status == PIRLS_OK) status = pirls_run_walk(&run, visit, state);
    pirls_run_close(&run);
    return status == PIRLS_OK && c->z.next != c->z.count ? fail_rows(c->error, -1) : status;
}

static pirls_status is_spanned(check *c, const pirls_fitted *larger, int first, int end,
                               bool *spanned) {
    PIRLS_TRY(walk(c, larger, write_target, &(blend){&c->z, first, end}));
    pirls_family *gaussian = NULL;
    pirls_fit *fit = NULL;
    pirls_response response = {.y = {.values = c->z.target, .length = larger->data->rows},
                               .weights = larger->response.weights};
    pirls_options options = PIRLS_OPTIONS_INIT;
    options.backend = c->backend;
    options.null_model = PIRLS_NULL_OFFSET;
    options.lower = (pirls_array){.values = c->lower, .length = larger->data->columns};
    options.upper = (pirls_array){.values = c->upper, .length = larger->data->columns};
    PIRLS_TRY(pirls_family_create("gaussian", NULL, &gaussian, c->error));
    pirls_status status =
        pirls_fit_create(c->context, larger->data, gaussian, &response, &options, &fit, c->error);
    if (status == PIRLS_OK) *spanned = fit->deviance <= ROUNDING * ROUNDING;
    pirls_fit_destroy(fit);
    pirls_family_destroy(gaussian);
    return status;
}

static pirls_status run_check(check *c, const pirls_fitted *smaller, const pirls_fitted *larger) {
    probe *z = &c->z;
    PIRLS_TRY(walk(c, smaller, read_smaller, z));
    PIRLS_TRY(walk(c, larger, match_larger, z));
    if (z->squares[OFFSET] <= 1e-20 * z->offset_squares) z->squares[OFFSET] = 0;
    bool spanned = false;
    PIRLS_TRY(is_spanned(c, larger, WHITENED, Y, &spanned));
    if (spanned) return PIRLS_OK;
    if (z->squares[OFFSET] > 0) PIRLS_TRY(is_spanned(c, larger, WHITENED, OFFSET, &spanned));
    if (spanned)
        return PIRLS_FAIL(c->error, PIRLS_ERROR_ARGUMENT,
                          "the fits have different offsets or held coefficients, so neither is "
                          "nested in the other. "
                          "Fix: give both the same ones, or compare their AIC.");
    return PIRLS_FAIL(c->error, PIRLS_ERROR_ARGUMENT,
                      "the smaller fit is not nested in the larger, whose columns cannot make all "
                      "of its own. Fix: keep the smaller one's terms in the larger, or compare "
                      "their AIC.");
}

/* Generic coefficients with the fit's covariance. */
static void draw_whitened(const pirls_fit *fit, double *work, double *beta) {
    int64_t q = pirls_fit_others(fit), first = fit->first_level;
    for (int k = 0; k < q; k++) work[k] = pirls_generic(k);
    for (int64_t l = 0; l < fit->levels; l++)
        beta[first + l] = pirls_dot((int)q, fit->level_root + l * q, work) +
                          sqrt(fit->level_variance[l]) * pirls_generic((int)(q + l));
    pirls_upper_times((int)q, fit->root, work);
    pirls_copy(first, work, beta);
    pirls_copy(q - first, work + first, beta + first + fit->levels);
}

pirls_status pirls_nesting_check(pirls_context *context, const pirls_fitted *smaller,
                                 const pirls_fitted *larger, const pirls_family *family,
                                 pirls_backend backend, pirls_error *error) {
    const pirls_fit *fit = smaller->fit;
    int64_t p = fit->columns, q = larger->fit->columns, count = fit->observations;
    double *memory =
        pirls_alloc(3 * (p + q) + VECTORS * count + larger->data->rows, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    double *whitened = memory, *other = whitened + p, *held = other + p, *larger_held = held + p;
    double *lower = larger_held + q, *upper = lower + q;
    draw_whitened(fit, held, whitened);
    for (int j = 0; j < p; j++) {
        other[j] = pirls_fit_leaves_out(fit, j)
                       ? pirls_generic(j) * (fit->sway[j] != 0 ? fit->sway[j] : fit->direction[j])
                       : 0;
        held[j] = fit->at_bound[j] != 0 ? fit->finite[j] : 0;
    }
    for (int j = 0; j < q; j++) {
        bool is_held = larger->fit->at_bound[j] != 0;
        larger_held[j] = is_held ? larger->fit->finite[j] : 0;
        upper[j] = is_held ? 0 : INFINITY;
        lower[j] = -upper[j];
    }
    probe z = {.beta = {whitened, other, held},
               .larger_held = larger_held,
               .count = count,
               .target = upper + q + VECTORS * count};
    for (int k = 0; k < VECTORS; k++) z.values[k] = upper + q + k * count;
    check c = {context, family, backend, error, z, lower, upper};
    pirls_status status = run_check(&c, smaller, larger);
    pirls_free(memory);
    return status;
}
