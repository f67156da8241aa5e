/* The checks of a path's options. */
#include <inttypes.h>

#include "fit/fit.h"
#include "fit/path/path.h"
#include "systems/bounds.h"

static pirls_status check_numbers(const pirls_path_options *options, pirls_error *error) {
    if (!(options->l1_ratio >= 0 && options->l1_ratio <= 1))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "l1_ratio is %g. Fix: make it from 0, for ridge, to 1, for the lasso.",
                          options->l1_ratio);
    if (!(options->lambda_min_ratio >= 0 && options->lambda_min_ratio < 1))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "lambda_min_ratio is %g. Fix: make it between 0 and 1, such as 0.01.",
                          options->lambda_min_ratio);
    if (options->lambda_count < 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "lambda_count is %" PRId64 ". Fix: make it positive.",
                          options->lambda_count);
    pirls_options shared = {.max_iterations = options->max_iterations,
                            .tolerance = options->tolerance};
    return pirls_options_check(&shared, 0, error);
}

static pirls_status check_lambdas(pirls_array lambdas, pirls_error *error) {
    if (!pirls_array_given(lambdas)) return PIRLS_OK;
    if (lambdas.length < 1)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`lambdas` is empty. Fix: give at least one, or leave them out.");
    PIRLS_TRY(pirls_array_check_doubles(lambdas, "lambdas", lambdas.length, error));
    for (int64_t k = 0; k < lambdas.length; k++) {
        double lambda = pirls_array_value(&lambdas, k);
        if (!(lambda >= 0 && isfinite(lambda)))
            return PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                              "a lambda is %g. Fix: give finite lambdas of 0 or more.", lambda);
    }
    return PIRLS_OK;
}

static pirls_status check_columns(const pirls_path_options *options, int64_t p,
                                  pirls_error *error) {
    PIRLS_TRY(pirls_bounds_check(options->lower, options->upper, p, error));
    if (!pirls_array_given(options->penalty_factor)) return PIRLS_OK;
    PIRLS_TRY(pirls_array_check_doubles(options->penalty_factor, "penalty_factor", p, error));
    for (int64_t j = 0; j < p; j++) {
        double factor = pirls_array_value(&options->penalty_factor, j);
        if (!(factor >= 0 && isfinite(factor)))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, j,
                                 "the penalty factor is %g. Fix: make it finite and 0 or more; "
                                 "bounds of 0 and 0 leave a column out.",
                                 factor);
    }
    return PIRLS_OK;
}

static pirls_status check_folds(const pirls_path_options *options, int64_t rows,
                                pirls_error *error) {
    pirls_array folds = options->folds;
    if (!pirls_array_given(folds)) {
        int64_t count = options->fold_count;
        if (count == 0 || (count >= 2 && count <= rows)) return PIRLS_OK;
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the number of folds is %" PRId64 ". Fix: make it at least 2, and at "
                          "most the %" PRId64 " rows.",
                          count, rows);
    }
    PIRLS_TRY(pirls_array_check_integers(folds, "folds", rows, error));
    for (int64_t i = 0; i < rows; i++) {
        int64_t fold = pirls_array_integer(&folds, i);
        if (fold < 0 || fold >= rows)
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the fold is %" PRId64 ". Fix: number the folds from 0 up.", fold);
    }
    return PIRLS_OK;
}

pirls_status pirls_path_check_options(const pirls_path_options *options, const pirls_data *data,
                                      pirls_error *error) {
    PIRLS_TRY(check_numbers(options, error));
    PIRLS_TRY(check_lambdas(options->lambdas, error));
    PIRLS_TRY(check_columns(options, data->columns, error));
    return check_folds(options, data->rows, error);
}
