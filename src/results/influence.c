/* One-step estimates of a fit without each of its rows. */
#include <sys/param.h>

#include "base/algebra.h"
#include "results/byrow.h"

typedef struct influence {
    const pirls_fit *fit;
    int64_t rows;
    double *leverage, *sigma, *dfbeta;
    double *pull; /* first each row's deviance residual */
    double deviance;
    int64_t first; /* of the columns in hand */
} influence;

static pirls_status add_squares(pirls_run *run, pirls_chunk *chunk, void *state) {
    (void)run;
    const influence *f = state;
    double *leverage = f->leverage + chunk->first;
    for (int64_t i = 0; i < chunk->count; i++)
        if (leverage[i] > 1 - 1e-10) leverage[i] = 1;
    if (f->pull)
        chunk->sum = pirls_dot((int)chunk->count, f->pull + chunk->first, f->pull + chunk->first);
    return PIRLS_OK;
}

/* Replaces each deviance residual by that of its row against the fit to the others, times the root
 * of its working weight, which `dfbeta` holds so far. */
static pirls_status delete_rows(pirls_run *run, pirls_chunk *chunk, void *state) {
    (void)run;
    const influence *f = state;
    double df = pirls_fit_df_residual(f->fit) - 1;
    for (int64_t i = chunk->first; i < chunk->first + chunk->count; i++) {
        double deleted = f->leverage[i] < 1 ? f->pull[i] / (1 - f->leverage[i]) : 0;
        if (f->sigma) f->sigma[i] = sqrt(fabs(fmax(f->deviance - f->pull[i] * deleted, 0) / df));
        if (f->dfbeta) f->pull[i] = deleted * sqrt(fmax(f->dfbeta[i], 0));
    }
    return PIRLS_OK;
}

static pirls_status move_coefficients(pirls_run *run, pirls_chunk *chunk, void *state) {
    (void)run;
    const influence *f = state;
    for (int64_t k = 0, j = f->first; k < PIRLS_CHUNK_PRODUCTS && chunk->product[k]; k++, j++) {
        double *change = f->dfbeta + j * f->rows + chunk->first;
        bool finite = isfinite(f->fit->coef[j]);
        for (int64_t i = 0; i < chunk->count; i++)
            change[i] = finite ? chunk->product[k][i] * f->pull[chunk->first + i] : NAN;
    }
    return PIRLS_OK;
}

/* Column j of the unscaled covariance, in which only the free coefficients count. `line` has room
 * for a row of its root. */
static void write_column(const pirls_fit *fit, int64_t j, double *line, double *column) {
    int64_t q = pirls_fit_others(fit), stride = 0;
    const double *own = pirls_fit_root_row(fit, j, &stride);
    for (int64_t k = 0; k < q; k++) line[k] = own[k * stride];
    for (int64_t l = 0; l < fit->levels; l++)
        column[fit->first_level + l] = pirls_dot((int)q, fit->level_root + l * q, line) +
                                       (fit->first_level + l == j ? fit->level_variance[l] : 0);
    pirls_upper_times((int)q, fit->root, line);
    for (int64_t k = 0; k < fit->columns; k++) {
        if (!pirls_fit_is_level(fit, k)) column[k] = line[pirls_fit_other(fit, k)];
        if (isnan(fit->coef[k]) || fit->at_bound[k] != 0 || fit->at_bound[j] != 0) column[k] = 0;
    }
}

static pirls_status walk_rows(pirls_run *run, influence *f) {
    pirls_walk squares = {.visit = add_squares, .state = f};
    PIRLS_TRY(pirls_walk_run(run, &squares));
    if (!f->pull) return PIRLS_OK;
    f->deviance = squares.sum;
    PIRLS_TRY(pirls_walk_run(run, &(pirls_walk){.visit = delete_rows, .state = f}));
    int64_t p = f->dfbeta ? f->fit->columns : 0;
    for (double *line = f->pull + f->rows; f->first < p; f->first += PIRLS_CHUNK_PRODUCTS) {
        pirls_walk walk = {.visit = move_coefficients, .state = f};
        for (int64_t k = 0; k < MIN(PIRLS_CHUNK_PRODUCTS, p - f->first); k++) {
            write_column(f->fit, f->first + k, line, line + (k + 1) * p);
            walk.vectors[k] = line + (k + 1) * p;
        }
        PIRLS_TRY(pirls_walk_run(run, &walk));
    }
    return PIRLS_OK;
}

pirls_status pirls_fit_influence(pirls_context *context, const pirls_fit *fit,
                                 const pirls_data *data, const pirls_family *family,
                                 pirls_backend backend, const pirls_response *response,
                                 double *leverage, double *sigma, double *dfbeta,
                                 pirls_error *error) {
    PIRLS_REQUIRE(leverage, error);
    PIRLS_TRY(pirls_fit_diagnose(context, fit, data, family, backend, response, PIRLS_LEVERAGE,
                                 leverage, error));
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, context, data, family, &(pirls_response){0}, error));
    influence f = {fit, data->rows, leverage, sigma, dfbeta, NULL, 0, 0};
    int64_t columns = dfbeta ? (PIRLS_CHUNK_PRODUCTS + 1) * fit->columns : 0;
    if ((sigma || dfbeta) && !(f.pull = pirls_alloc(f.rows + columns, sizeof(double))))
        return PIRLS_FAIL_MEMORY(error);
    pirls_status status = PIRLS_OK;
    if (f.pull)
        status = pirls_fit_diagnose(context, fit, data, family, backend, response,
                                    PIRLS_RESIDUAL_DEVIANCE, f.pull, error);
    if (status == PIRLS_OK && dfbeta)
        status = pirls_fit_diagnose(context, fit, data, family, backend, response,
                                    PIRLS_WORKING_WEIGHT, dfbeta, error);
    if (status == PIRLS_OK) {
        run.problem.family = NULL;
        status = pirls_run_open(&run, backend, 1 + (dfbeta ? (double)fit->columns : 0));
        if (status == PIRLS_OK) status = walk_rows(&run, &f);
        pirls_run_close(&run);
    }
    pirls_free(f.pull);
    return status;
}
