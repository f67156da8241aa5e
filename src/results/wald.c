/* Wald tests. */
#include <inttypes.h>

#include "base/algebra.h"
#include "results/combine.h"

/* The part of its length that a row of the root must keep to be more than rounding. */
static const double INDEPENDENT = 1e-12;

typedef struct test {
    pirls_mix mix;
    const double *values;
    double *gaps;    /* from each value, and 0 for a column that does not count */
    double *work;    /* for a row of F */
    uint8_t *counts; /* whether each combination does */
    double statistic, df;
    pirls_error *error;
} test;

static double target(const test *t, int64_t k) { return t->values ? t->values[k] : 0; }

/* Aliased columns count as zero. That only fixes the scale of a hypothesis that includes them. */
static pirls_status check_ties(const test *t) {
    const pirls_fit *fit = t->mix.fit;
    int64_t outside = 0, tied = -1;
    for (int64_t j = 0; j < fit->columns; j++) outside += isnan(fit->coef[j]);
    for (int64_t k = t->mix.width - 1; k >= 0; k--) {
        int64_t column = pirls_mix_column(&t->mix, k);
        outside -= isnan(fit->coef[column]);
        if (fit->tied[column] && !isnan(fit->coef[column])) tied = column;
    }
    if (tied < 0 || (outside == 0 && !fit->absorbed)) return PIRLS_OK;
    return PIRLS_FAIL_AT(t->error, PIRLS_ERROR_ARGUMENT, -1, tied,
                         "the coefficient is tied to an aliased column that is not tested with it. "
                         "Fix: leave the aliased columns out of the model, or use the likelihood "
                         "ratio.");
}

static pirls_status find_gaps(test *t) {
    const pirls_mix *mix = &t->mix;
    if (!mix->matrix) PIRLS_TRY(check_ties(t));
    for (int64_t k = 0; k < mix->count; k++) {
        int64_t column = mix->matrix ? -1 : pirls_mix_column(mix, k);
        if (column >= 0 && isnan(mix->fit->coef[column]) && target(t, k) == 0) continue;
        t->counts[k] = true;
        t->gaps[k] = pirls_mix_value(mix, k, mix->fit->finite) - target(t, k);
        if (!isfinite(t->gaps[k]))
            return PIRLS_FAIL(t->error, PIRLS_ERROR_DATA,
                              "the hypothesis holds NaN or an infinity. Fix: give finite values.");
        if (column >= 0 && mix->fit->at_bound[column] != 0)
            return PIRLS_FAIL_AT(t->error, PIRLS_ERROR_ARGUMENT, -1, column,
                                 "the coefficient is held at a bound, and so has no variance. Fix: "
                                 "test the others.");
        if (!pirls_mix_is_determined(mix, k, t->work))
            return PIRLS_FAIL_AT(t->error, PIRLS_ERROR_ARGUMENT, -1, column,
                                 "the hypothesis depends on an aliased or infinite coefficient. "
                                 "Fix: test what the data determine, or use the likelihood ratio.");
    }
    return PIRLS_OK;
}

static bool has_only_levels(const pirls_mix *mix) {
    for (int64_t k = 0; k < mix->width; k++)
        if (!pirls_fit_is_level(mix->fit, pirls_mix_column(mix, k))) return false;
    return !mix->matrix && !mix->covariance;
}

/* The statistic is the least of |u|^2 + sum (gap - F u)^2 / V, which takes no matrix of levels. */
static void test_levels(test *t, double *matrix) {
    const pirls_fit *fit = t->mix.fit;
    int64_t q = pirls_fit_others(fit);
    double *u = t->work;
    pirls_clear(q, u);
    for (int64_t j = 0; j < q; j++) matrix[j * (q + 1)] = 1;
    for (int64_t k = 0; k < t->mix.count; k++) {
        int64_t level = pirls_mix_column(&t->mix, k) - fit->first_level;
        const double *row = fit->level_root + level * q;
        for (int64_t j = 0; t->counts[k] && j < q; j++) {
            double times = row[j] / fit->level_variance[level];
            pirls_axpy((int)j + 1, times, row, matrix + j * q);
            u[j] += times * t->gaps[k];
        }
    }
    pirls_semidefinite_factor(q, matrix);
    for (int64_t j = 0; j < q; j++)
        u[j] = (u[j] - pirls_dot((int)j, matrix + j * q, u)) / matrix[j * (q + 1)];
    for (int64_t j = q - 1; j >= 0; j--)
        pirls_axpy((int)j, -(u[j] /= matrix[j * (q + 1)]), matrix + j * q, u);
    t->statistic = pirls_dot((int)q, u, u);
    for (int64_t k = 0; k < t->mix.count; k++) {
        if (!t->counts[k]) continue;
        int64_t level = pirls_mix_column(&t->mix, k) - fit->first_level;
        double rest = t->gaps[k] - pirls_dot((int)q, fit->level_root + level * q, u);
        t->statistic += rest * rest / fit->level_variance[level];
        t->df++;
    }
    t->statistic /= fit->dispersion;
}

/* A row whose products with the others are the unscaled covariances. */
static void write_row(const pirls_mix *mix, int64_t which, double *row) {
    const pirls_fit *fit = mix->fit;
    pirls_mix_root(mix, which, row);
    for (int64_t k = 0; fit->levels && k < mix->width; k++) {
        int64_t column = pirls_mix_column(mix, k);
        if (pirls_fit_is_level(fit, column))
            row[pirls_fit_others(fit) + k] =
                (mix->matrix ? mix->matrix[which * mix->width + k] : k == which) *
                sqrt(fit->level_variance[column - fit->first_level]);
    }
}

/* By Gram-Schmidt, twice over, since their covariance itself would square the condition number. */
static void factor_model(const test *t, int64_t length, double *rows, double *lower) {
    int64_t count = t->mix.count;
    double scale = sqrt(t->mix.fit->dispersion);
    for (int64_t j = 0; j < count; j++) {
        if (!t->counts[j]) continue;
        double *row = rows + j * length;
        write_row(&t->mix, j, row);
        double before = sqrt(pirls_dot((int)length, row, row));
        for (int64_t k = 0; k < 2 * j; k++) {
            double along = pirls_dot((int)length, rows + k % j * length, row);
            pirls_axpy((int)length, -along, rows + k % j * length, row);
            lower[j * count + k % j] += scale * along;
        }
        double size = sqrt(pirls_dot((int)length, row, row));
        bool is_new = size > INDEPENDENT * before;
        for (int64_t i = 0; i < length; i++) row[i] = is_new ? row[i] / size : 0;
        lower[j * (count + 1)] = is_new ? scale * size : 0;
    }
}

static pirls_status factor_given(const test *t, double *lower) {
    int64_t count = t->mix.count;
    for (int64_t j = 0; j < count; j++)
        for (int64_t k = 0; k <= j; k++) lower[j * count + k] = pirls_mix_covariance(&t->mix, j, k);
    if (pirls_semidefinite_factor(count, lower)) return PIRLS_OK;
    return PIRLS_FAIL(t->error, PIRLS_ERROR_DATA,
                      "the covariance of what is tested is indefinite, or holds NaN. Fix: cluster "
                      "in fewer ways, or test fewer coefficients at once.");
}

/* A combination without a variance of its own must already hold, given the earlier ones. */
static pirls_status substitute(test *t, const double *lower) {
    int64_t count = t->mix.count;
    for (int64_t j = 0; j < count; j++) {
        const double *row = lower + j * count;
        double rest = t->gaps[j] - pirls_dot((int)j, row, t->gaps);
        double size = sqrt(pirls_dot((int)j, row, row) * t->statistic);
        if (row[j] == 0 && fabs(rest) > 1e-6 * size)
            return PIRLS_FAIL(t->error, PIRLS_ERROR_DATA,
                              "the hypotheses contradict one another, or their covariance is "
                              "singular, as with no more clusters than hypotheses. Fix: test fewer "
                              "at once.");
        t->gaps[j] = row[j] == 0 ? 0 : rest / row[j];
        t->statistic += t->gaps[j] * t->gaps[j];
        t->df += row[j] != 0;
    }
    return PIRLS_OK;
}

static pirls_status run(test *t, double **memory) {
    const pirls_mix *mix = &t->mix;
    int64_t q = pirls_fit_others(mix->fit), count = mix->count;
    int64_t length = mix->covariance ? 0 : q + (mix->fit->levels ? mix->width : 0);
    bool by_levels = has_only_levels(mix);
    PIRLS_TRY(find_gaps(t));
    if (!by_levels && count > PIRLS_MAX_COLUMNS)
        return PIRLS_FAIL(t->error, PIRLS_ERROR_LIMIT,
                          "%" PRId64 " hypotheses are tested at once. Fix: test %d at most, or a "
                          "large factor alone under the model's covariance.",
                          count, PIRLS_MAX_COLUMNS);
    *memory = pirls_alloc_zeros(by_levels ? q * q + 1 : count * (count + length), sizeof **memory);
    if (!*memory) return PIRLS_FAIL_MEMORY(t->error);
    if (by_levels)
        test_levels(t, *memory);
    else if (mix->covariance)
        PIRLS_TRY(factor_given(t, *memory));
    else
        factor_model(t, length, *memory + count * count, *memory);
    if (!by_levels) PIRLS_TRY(substitute(t, *memory));
    if (t->df > 0) return PIRLS_OK;
    return PIRLS_FAIL(t->error, PIRLS_ERROR_ARGUMENT,
                      "the hypothesis involves no estimated coefficient. Fix: test columns that "
                      "are not aliased.");
}

pirls_status pirls_fit_wald(const pirls_fit *fit, const pirls_combinations *combinations,
                            pirls_array values, double *statistic, double *df, pirls_error *error) {
    PIRLS_REQUIRE(statistic, error);
    PIRLS_REQUIRE(df, error);
    test t = {.values = values.values, .error = error};
    PIRLS_TRY(pirls_mix_read(fit, combinations, &t.mix, error));
    int64_t count = t.mix.count, q = pirls_fit_others(fit);
    if (pirls_array_given(values))
        PIRLS_TRY(pirls_array_check_doubles(values, "values", count, error));
    if (!(t.gaps = pirls_alloc_zeros(2 * count + q + 1, sizeof *t.gaps)))
        return PIRLS_FAIL_MEMORY(error);
    t.work = t.gaps + count;
    t.counts = (uint8_t *)(t.work + q);
    double *memory = NULL;
    pirls_status status = run(&t, &memory);
    *statistic = t.statistic, *df = t.df;
    pirls_free(memory);
    pirls_free(t.gaps);
    return status;
}
