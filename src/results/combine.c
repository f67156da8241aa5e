/* Combinations of coefficients, predictions among them, under the model's covariance or another. */
#include "results/combine.h"

#include <inttypes.h>

#include "base/algebra.h"
#include "base/sized.h"
#include "results/absorbed/view.h"
#include "results/joint/record.h"

/* The part of its terms from which a sum is not zero, and of a variance from which a pivot is not.
 */
static const double NOT_ZERO = 1e-6, LEAST_PIVOT = 1e-13;

static pirls_status check_columns(const pirls_mix *mix, pirls_error *error) {
    uint8_t *seen = pirls_alloc_zeros(mix->fit->columns, 1);
    if (!seen) return PIRLS_FAIL_MEMORY(error);
    int64_t k = 0;
    while (k < mix->width && (uint64_t)mix->columns[k] < (uint64_t)mix->fit->columns &&
           !seen[mix->columns[k]]++)
        k++;
    pirls_free(seen);
    if (k == mix->width) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "column %" PRId64 " is repeated, or not one of the fit's. Fix: name each "
                      "once, from 0 to %" PRId64 ".",
                      mix->columns[k], mix->fit->columns - 1);
}

pirls_status pirls_mix_read(const pirls_fit *fit, const pirls_combinations *given, pirls_mix *mix,
                            pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    pirls_combinations own = {.size = sizeof own};
    PIRLS_TRY(pirls_sized_read(given, &own, sizeof own, sizeof own, "its `size`", error));
    int64_t width = own.columns ? own.column_count : fit->columns;
    if (width < 1)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "no coefficient is named. Fix: name at least one.");
    *mix = (pirls_mix){fit, own.columns, width, width, own.matrix.values, own.covariance.values};
    if (fit->ridge && !mix->covariance)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the fit was made by the iterative solver and holds no covariance. Fix: "
                          "give one from pirls_fit_solve_covariance.");
    if (own.columns) PIRLS_TRY(check_columns(mix, error));
    if (pirls_array_given(own.covariance))
        PIRLS_TRY(pirls_array_check_doubles(own.covariance, "covariance", width * width, error));
    if (!pirls_array_given(own.matrix)) return PIRLS_OK;
    mix->count = (own.matrix.length + width - 1) / width;
    return pirls_array_check_doubles(own.matrix, "matrix", mix->count * width, error);
}

/* The columns among which a combination has its multiples. */
static int64_t first_of(const pirls_mix *mix, int64_t which) { return mix->matrix ? 0 : which; }

static int64_t end_of(const pirls_mix *mix, int64_t which) {
    return mix->matrix ? mix->width : which + 1;
}

static double multiple(const pirls_mix *mix, int64_t which, int64_t k) {
    return mix->matrix ? mix->matrix[which * mix->width + k] : 1;
}

double pirls_mix_value(const pirls_mix *mix, int64_t which, const double *v) {
    double sum = 0;
    for (int64_t k = first_of(mix, which); k < end_of(mix, which); k++)
        sum += multiple(mix, which, k) * v[pirls_mix_column(mix, k)];
    return sum;
}

void pirls_mix_root(const pirls_mix *mix, int64_t which, double *out) {
    int64_t q = pirls_fit_others(mix->fit), stride = 0;
    pirls_clear(q, out);
    for (int64_t k = first_of(mix, which); k < end_of(mix, which); k++) {
        double times = multiple(mix, which, k);
        const double *row = pirls_fit_root_row(mix->fit, pirls_mix_column(mix, k), &stride);
        for (int64_t j = 0; times != 0 && j < q; j++) out[j] += times * row[j * stride];
    }
}

static double model_variance(const pirls_mix *mix, int64_t which, double *work) {
    const pirls_fit *fit = mix->fit;
    pirls_mix_root(mix, which, work);
    double sum = pirls_dot((int)pirls_fit_others(fit), work, work);
    for (int64_t k = first_of(mix, which); k < end_of(mix, which); k++) {
        int64_t column = pirls_mix_column(mix, k);
        double times = multiple(mix, which, k);
        if (pirls_fit_is_level(fit, column))
            sum += times * times * fit->level_variance[column - fit->first_level];
    }
    return fit->dispersion * sum;
}

static bool is_fixed(const pirls_fit *fit, int64_t column) {
    return fit->at_bound[column] != 0 ||
           (isnan(fit->coef[column]) && pirls_fit_leaves_out(fit, column));
}

static bool varies(const pirls_mix *mix, int64_t which, int64_t k) {
    return multiple(mix, which, k) != 0 && !is_fixed(mix->fit, pirls_mix_column(mix, k));
}

double pirls_mix_covariance(const pirls_mix *mix, int64_t a, int64_t b) {
    double sum = 0;
    for (int64_t j = first_of(mix, a); j < end_of(mix, a); j++) {
        if (!varies(mix, a, j)) continue;
        for (int64_t k = first_of(mix, b); k < end_of(mix, b); k++)
            if (varies(mix, b, k))
                sum +=
                    multiple(mix, a, j) * multiple(mix, b, k) * mix->covariance[j * mix->width + k];
    }
    return sum;
}

/* Whether it stays the same along `v`, whose entries for sound coefficients are only rounding. */
static bool ignores(const pirls_mix *mix, int64_t which, const double *v) {
    double sum = 0, size = 0;
    for (int64_t k = 0; k < mix->width; k++) {
        int64_t column = pirls_mix_column(mix, k);
        if (isfinite(mix->fit->coef[column]) && !mix->fit->tied[column]) continue;
        double term = multiple(mix, which, k) * v[column];
        sum += term, size += fabs(term);
    }
    return fabs(sum) <= NOT_ZERO * size;
}

bool pirls_mix_is_determined(const pirls_mix *mix, int64_t which, double *work) {
    const pirls_fit *fit = mix->fit;
    if (!mix->matrix || fit->absorbed) {
        for (int64_t k = first_of(mix, which); k < end_of(mix, which); k++) {
            int64_t column = pirls_mix_column(mix, k);
            bool is_open = !isfinite(fit->coef[column]) || (mix->matrix && fit->tied[column]);
            if (is_open && multiple(mix, which, k) != 0) return false;
        }
        return true;
    }
    if (!ignores(mix, which, fit->alias)) return false;
    if (!fit->joint) return ignores(mix, which, fit->direction) && ignores(mix, which, fit->sway);
    return fabs(pirls_mix_value(mix, which, fit->sway)) <=
           PIRLS_UNDETERMINED * sqrt(model_variance(mix, which, work));
}

pirls_status pirls_fit_combine(const pirls_fit *fit, const pirls_combinations *combinations,
                               double *values, double *se, pirls_error *error) {
    pirls_mix mix;
    PIRLS_REQUIRE(values, error);
    PIRLS_REQUIRE(se, error);
    PIRLS_TRY(pirls_mix_read(fit, combinations, &mix, error));
    double *work = pirls_alloc(pirls_fit_others(fit) + 1, sizeof *work);
    if (!work) return PIRLS_FAIL_MEMORY(error);
    for (int64_t k = 0; k < mix.count; k++) {
        values[k] = se[k] = NAN;
        if (!pirls_mix_is_determined(&mix, k, work)) continue;
        values[k] = pirls_mix_value(&mix, k, fit->finite);
        se[k] =
            sqrt(mix.covariance ? pirls_mix_covariance(&mix, k, k) : model_variance(&mix, k, work));
    }
    pirls_free(work);
    return PIRLS_OK;
}

/* The rounding in a pivot grows with the inverse of the least one before it. */
bool pirls_semidefinite_factor(int64_t count, double *matrix) {
    double least = 1;
    for (int64_t j = 0; j < count; j++) {
        double *row = matrix + j * count, own = row[j];
        for (int64_t k = 0; k < j; k++) {
            const double *earlier = matrix + k * count;
            row[k] = earlier[k] > 0 ? (row[k] - pirls_dot((int)k, earlier, row)) / earlier[k] : 0;
        }
        double square = own - pirls_dot((int)j, row, row);
        double noise = own * fmin(LEAST_PIVOT / least, NOT_ZERO * NOT_ZERO * 100);
        if (!(square >= -NOT_ZERO * own && own < INFINITY)) return false;
        row[j] = square > noise ? sqrt(square) : 0;
        if (row[j] > 0) least = fmin(least, square / own);
    }
    return true;
}

/* Read backwards, the lower factor of the reversed matrix is the upper root, transposed. */
static bool find_root(const pirls_fit *fit, const double *covariance, double *root) {
    int64_t p = fit->columns, last = p - 1;
    for (int64_t j = 0; j < p; j++)
        for (int64_t k = 0; k <= j; k++)
            root[j * p + k] = is_fixed(fit, last - j) || is_fixed(fit, last - k)
                                  ? 0
                                  : covariance[(last - j) * p + last - k];
    if (!pirls_semidefinite_factor(p, root)) return false;
    for (int64_t j = 0; j < p; j++)
        for (int64_t k = 0; j + k < last; k++) {
            double *a = root + j * p + k, *b = root + (last - k) * p + last - j, kept = *a;
            *a = *b, *b = kept;
        }
    return true;
}

pirls_status pirls_fit_predict_with(pirls_context *context, const pirls_fit *fit,
                                    const pirls_data *data, const pirls_family *family,
                                    pirls_backend backend, pirls_array offset, int64_t predictor,
                                    pirls_scale scale, pirls_array covariance, double *values,
                                    double *se, uint8_t *undetermined, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    pirls_fit view = *fit;
    double *root = NULL;
    if (se && pirls_array_given(covariance)) {
        int64_t p = fit->columns;
        if (fit->absorbed) return pirls_view_refuse("standard errors of predictions", error);
        PIRLS_TRY(pirls_array_check_doubles(covariance, "covariance", p * p, error));
        if (!(root = pirls_alloc_zeros(p * p, sizeof *root))) return PIRLS_FAIL_MEMORY(error);
        view.root = root, view.first_level = view.levels = 0, view.dispersion = 1;
    }
    pirls_status status = PIRLS_OK;
    if (root && !find_root(fit, covariance.values, root))
        status = PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                            "the covariance is indefinite, or lacks a coefficient that is "
                            "estimated. Fix: cluster in fewer ways, and under separation let pirls "
                            "form the sandwich.");
    else if (predictor != -1)
        status = pirls_fit_predict_parameter(context, &view, data, family, backend, offset,
                                             predictor, scale, values, se, undetermined, error);
    else
        status = undetermined
                     ? pirls_fit_predict_marked(context, &view, data, family, backend, offset,
                                                scale, values, se, undetermined, error)
                     : pirls_fit_predict(context, &view, data, family, backend, offset, scale,
                                         values, se, error);
    pirls_free(root);
    return status;
}
