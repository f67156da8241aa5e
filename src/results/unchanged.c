/* pirls_fit_check_rows: takes the pass of the fit's fingerprint again. */
#include "base/algebra.h"
#include "results/absorbed/rows.h"
#include "results/byrow.h"
#include "results/mixed/view.h"
#include "rows/inspect.h"

/* Backends round differently, so a sum may differ by as much as it does when the coefficients move
 * by this part of their size. */
static const double NUDGE = 1e-13;
enum { NUDGES = 2 };

/* The gradient, and then the mark of the order. */
static pirls_status take_sums(pirls_run *run, const double *beta, double *values,
                              pirls_sums *sums) {
    pirls_stage stage = {
        .mode = PIRLS_STAGE_FIT, .lower = run->traits->eta_lower, .upper = run->traits->eta_upper};
    *sums = (pirls_sums){.gradient = values};
    PIRLS_TRY(pirls_run_pass(run, &(pirls_point){.beta = beta, .params = run->params}, &stage, NULL,
                             sums));
    values[run->problem.data->columns] = sums->order;
    return PIRLS_OK;
}

static double expected_sum(const pirls_fit *fit, int64_t k) {
    return k < fit->columns ? fit->fingerprint.gradient[k] : fit->fingerprint.order;
}

static bool sums_agree(const pirls_fit *fit, const double *values, const double *slack) {
    for (int64_t k = 0; k <= fit->columns; k++) {
        double expected = expected_sum(fit, k);
        if (!isnan(expected) && !(fabs(values[k] - expected) <= slack[k] + 1e-11 * fabs(expected)))
            return false;
    }
    return true;
}

/* `room` has four times one more than the columns. */
static pirls_status compare_sums(pirls_run *run, const pirls_fit *fit, double *room, bool *same) {
    const pirls_fingerprint *print = &fit->fingerprint;
    int64_t p = fit->columns;
    double *values = room, *slack = values + p + 1, *moved = slack + p + 1, *beta = moved + p + 1;
    pirls_sums sums;
    if (run->traits->theta_index >= 0) run->params[run->traits->theta_index] = print->theta;
    PIRLS_TRY(take_sums(run, print->beta, values, &sums));
    *same = false;
    if (!(fabs(sums.prior_weight - fit->weight) <= 1e-11 * fit->weight)) return PIRLS_OK;
    for (int64_t j = 0; j < p; j++)
        if (fit->se[j] > 0 && isfinite(sums.pearson))
            slack[j] = 1e-11 * sqrt(sums.pearson * fit->dispersion) / fit->se[j];
    for (int k = 0; !(*same = sums_agree(fit, values, slack)) && k < NUDGES; k++) {
        for (int j = 0; j < p; j++)
            beta[j] = print->beta[j] * (1 + NUDGE * pirls_generic(j + k * (int)p));
        PIRLS_TRY(take_sums(run, beta, moved, &sums));
        for (int64_t j = 0; j <= p; j++) slack[j] += fabs(moved[j] - values[j]);
    }
    return PIRLS_OK;
}

/* A fit without a fingerprint still has its sums of the response, and its deviance. */
static pirls_status compare_totals(pirls_run *run, const pirls_fit *fit, double *room, bool *same) {
    const pirls_survey *survey = &run->survey;
    *same = survey->positive == fit->observations &&
            pirls_fit_has_totals(fit, survey->weight, survey->weighted_y);
    if (!*same || fit->outcome != PIRLS_CONVERGED || strcmp(fit->family, "custom") == 0)
        return PIRLS_OK;
    pirls_sums sums;
    PIRLS_TRY(take_sums(run, fit->finite, room, &sums));
    *same = fabs(sums.deviance - fit->deviance) <=
            1e-7 * fit->deviance + 1e-12 * fmax(fit->null_deviance, 0);
    return PIRLS_OK;
}

static pirls_status compare(pirls_run *run, const pirls_fit *fit, pirls_backend backend,
                            bool *same) {
    PIRLS_TRY(pirls_run_open(run, backend, 1));
    int64_t rows = fit->fingerprint.rows;
    if (rows > 0 && rows != run->problem.data->rows) return PIRLS_OK;
    if (rows == 0 || run->response.offset.values) PIRLS_TRY(pirls_inspect_response(run));
    double *room = pirls_alloc_zeros(4 * (fit->columns + 1), sizeof *room);
    if (!room) return PIRLS_FAIL_MEMORY(run->error);
    pirls_status status = (rows > 0 ? compare_sums : compare_totals)(run, fit, room, same);
    pirls_free(room);
    return status;
}

pirls_status pirls_fit_check_rows(pirls_context *context, const pirls_fit *fit,
                                  const pirls_data *data, const pirls_family *family,
                                  pirls_backend backend, const pirls_response *response,
                                  pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    const pirls_data regressors = pirls_data_regressors(data);
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, context, &regressors, family, response, error));
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    bool same = false;
    pirls_status status = PIRLS_OK;
    if (pirls_absorbed_takes(fit, data)) {
        status = pirls_absorbed_recognise(context, fit, data, response, &same, error);
    } else if (!pirls_mixed_takes(fit, data) || pirls_mixed_recognise(fit, data)) {
        PIRLS_REQUIRE(fit, error);
        const pirls_fit fixed = pirls_mixed_fixed(fit);
        run.problem.data = fit->mixed ? &regressors : data;
        PIRLS_TRY(pirls_byrow_check(&run, &fixed));
        status = compare(&run, &fixed, backend, &same);
        pirls_run_close(&run);
    }
    if (same || (status != PIRLS_OK && status != PIRLS_ERROR_DATA)) return status;
    return PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                      "the data have changed since the fit, in their values or in the order of "
                      "their rows. Fix: restore them, or fit again, to a copy if they are to "
                      "change.");
}
