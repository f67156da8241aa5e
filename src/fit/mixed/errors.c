/* pirls_fit_predict_random. With K for the covariance of the effects given the coefficients, and L
 * for the root of the coefficients' own, a row's eta has the variance z'Kz + |x L - z K Z'WX L|^2.
 */
#include <sys/param.h>

#include "fit/mixed/rows.h"
#include "linalg/blas.h"
#include "results/byrow.h"
#include "results/mixed/record.h"
#include "results/mixed/view.h"
#include "rows/inspect.h"
#include "systems/mixed/mixed.h"

enum { TILE_ROWS = 256 };

/* The multiplier that stands for a variance of zero. */
static const double RIGID = 1e100;

/* Leaves the inverse at the fit's modes, and K Z'WX L in `spread`. */
static pirls_status invert(pirls_mixed *s, pirls_mixed_rows *rows, const pirls_fit *fit) {
    pirls_roster *roster = &rows->roster;
    PIRLS_TRY(pirls_mixed_init(s, &rows->run, roster, 0));
    PIRLS_TRY(pirls_mixed_rows_serve(rows));
    for (int k = 0; k < roster->terms; k++) {
        const pirls_roster_term *term = &roster->term[k];
        double sd = fit->mixed->about.term[term->given].sd;
        s->effects.lambda[k] = sd > 0 ? fit->dispersion / (sd * sd) : RIGID;
        pirls_copy(term->levels, pirls_mixed_modes(fit->mixed, term->given),
                   s->model.beta + roster->width + term->first);
    }
    PIRLS_TRY(pirls_model_evaluate(&s->model, s->model.beta, true));
    if (!s->model.finite || !pirls_effects_factor(&s->effects))
        return PIRLS_FAIL(rows->run.error, PIRLS_ERROR_DATA,
                          "the random effects have no covariance at the fit's modes. Fix: predict "
                          "for the population, without the effects.");
    pirls_effects_invert(&s->effects);
    pirls_copy(roster->effects * roster->width, roster->cross, s->spread);
    pirls_effects_solve(&s->effects, roster->width, s->spread);
    return PIRLS_OK;
}

/* `line` has x L, and is spoilt. A new level's effect has its term's whole variance. */
static double variance_of(const pirls_mixed *s, const pirls_data *data, int64_t row, double *line) {
    const pirls_roster *roster = s->roster;
    int64_t effects[PIRLS_MAX_RANDOM];
    double values[PIRLS_MAX_RANDOM], sum = 0;
    for (int k = 0, count = 0; k < roster->terms; k++) {
        const pirls_random *given = &data->random[roster->term[k].given];
        int64_t level = pirls_factor_level(&given->factor, row);
        double z = pirls_array_value_or(&given->slope, row, 1);
        if (level >= roster->term[k].levels) {
            sum += z * z / s->effects.lambda[k];
            continue;
        }
        int64_t effect = effects[count] = roster->term[k].first + level;
        values[count++] = z;
        pirls_axpy(roster->columns, -z, s->spread + effect * roster->width, line);
        for (int j = 0; j < count; j++)
            sum += (j < count - 1 ? 2 : 1) * z * values[j] *
                   pirls_effects_covariance(&s->effects, effects[j], effect);
    }
    return fmax(sum, 0) + pirls_dot(roster->columns, line, line);
}

/* `se` has d mean / d eta on entry. */
static pirls_status scale_errors(const pirls_mixed *s, const pirls_fit *fit, const pirls_data *data,
                                 double *se) {
    int64_t p = fit->columns;
    double *tile = pirls_alloc_zeros(p * (TILE_ROWS + 1), sizeof *tile);
    if (!tile) return PIRLS_FAIL_MEMORY(s->model.run->error);
    double *line = tile + p * TILE_ROWS;
    pirls_status status = PIRLS_OK;
    for (int64_t first = 0; status == PIRLS_OK && first < data->rows; first += TILE_ROWS) {
        int count = (int)MIN(TILE_ROWS, data->rows - first);
        pirls_data_expand(data, first, count, tile, TILE_ROWS);
        pirls_dtrmm(count, (int)p, fit->root, (int)p, tile, TILE_ROWS);
        for (int i = 0; i < count; i++) {
            for (int64_t j = 0, k = 0; j < p; j++)
                if (!pirls_fit_leaves_out(fit, j)) line[k++] = tile[j * TILE_ROWS + i];
            se[first + i] =
                fabs(se[first + i]) * sqrt(fit->dispersion * variance_of(s, data, first + i, line));
        }
        status = pirls_run_poll(s->model.run);
    }
    pirls_free(tile);
    return status;
}

static pirls_status find_errors(pirls_context *context, const pirls_fitted *fitted,
                                const pirls_family *family, const pirls_data *data, double *se,
                                pirls_error *error) {
    const pirls_data regressors = pirls_data_regressors(fitted->data);
    const pirls_fit fixed = pirls_mixed_fixed(fitted->fit);
    pirls_mixed_rows rows = {0};
    pirls_mixed system = {0};
    PIRLS_TRY(pirls_run_make(&rows.run, context, &regressors, family, &fitted->response, error));
    PIRLS_TRY(pirls_byrow_check(&rows.run, &fixed));
    pirls_status status = pirls_run_open(&rows.run, PIRLS_BACKEND_CPU, 1);
    if (status == PIRLS_OK) status = pirls_inspect_response(&rows.run);
    if (status == PIRLS_OK) status = pirls_mixed_rows_make(&rows, fitted->data, fitted->fit);
    if (status == PIRLS_OK) status = invert(&system, &rows, fitted->fit);
    if (status == PIRLS_OK) status = scale_errors(&system, fitted->fit, data, se);
    pirls_mixed_free(&system);
    pirls_mixed_rows_close(&rows);
    return status;
}

static pirls_status check(const pirls_fitted *fitted, const pirls_data *data, pirls_array offset,
                          pirls_error *error) {
    const pirls_fit *fit = fitted->fit;
    bool alike = fit->mixed && data->random_count > 0 &&
                 fitted->data->random_count == fit->mixed->about.terms;
    for (int k = 0; alike && k < fitted->data->random_count; k++)
        alike = fitted->data->random[k].factor.levels == fit->mixed->about.term[k].levels;
    if (!alike)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a design does not have the fit's random terms. Fix: give those that "
                          "were fitted, or call pirls_fit_predict.");
    if (!pirls_needs_device(fitted->data, &fitted->response) &&
        !pirls_needs_device(data, &(pirls_response){.offset = offset}))
        return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the rows are in device memory. Fix: copy them to the host.");
}

pirls_status pirls_fit_predict_random(pirls_context *context, const pirls_fitted *fitted,
                                      const pirls_data *data, const pirls_family *family,
                                      pirls_array offset, pirls_scale scale, double *values,
                                      double *se, uint8_t *undetermined, pirls_error *error) {
    PIRLS_REQUIRE(fitted, error);
    PIRLS_REQUIRE(fitted->fit, error);
    PIRLS_REQUIRE(fitted->data, error);
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(values, error);
    PIRLS_REQUIRE(se, error);
    PIRLS_TRY(check(fitted, data, offset, error));
    PIRLS_TRY(pirls_fit_check_rows(context, fitted->fit, fitted->data, family, PIRLS_BACKEND_CPU,
                                   &fitted->response, error));
    PIRLS_TRY(pirls_fit_predict_marked(context, fitted->fit, data, family, PIRLS_BACKEND_CPU,
                                       offset, PIRLS_SCALE_LINK, se, NULL, undetermined, error));
    bool of_means = scale != PIRLS_SCALE_LINK;
    double *slopes = pirls_alloc(data->rows, sizeof *slopes);
    if (!slopes) return PIRLS_FAIL_MEMORY(error);
    const pirls_fitted rows = {fitted->fit, data, {.offset = offset}};
    pirls_status status =
        of_means ? pirls_byrow_slopes(context, &rows, family, values, slopes, error) : PIRLS_OK;
    for (int64_t i = 0; status == PIRLS_OK && i < data->rows; i++)
        se[i] = !isfinite(se[i]) ? NAN : of_means ? slopes[i] : 1;
    pirls_free(slopes);
    PIRLS_TRY(status);
    PIRLS_TRY(pirls_fit_predict_marked(context, fitted->fit, data, family, PIRLS_BACKEND_CPU,
                                       offset, scale, values, NULL, undetermined, error));
    return find_errors(context, fitted, family, data, se, error);
}
