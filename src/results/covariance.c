/* The covariance of any columns, as products of their rows of its root. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "linalg/blas.h"
#include "results/wide.h"

/* The rows of the root that are multiplied at once, and their length. */
enum { TILE = 32, DEPTH = 64 };

typedef struct selection {
    const pirls_fit *fit;
    const int64_t *columns; /* NULL for the first `count` */
    int64_t count;
} selection;

static int64_t column_at(const selection *s, int64_t k) { return s->columns ? s->columns[k] : k; }

static void read_tile(const selection *s, int64_t first, int64_t top, double tile[TILE][DEPTH]) {
    int64_t depth = MIN(DEPTH, pirls_fit_others(s->fit) - top), stride = 0;
    for (int64_t i = 0; i < MIN(TILE, s->count - first); i++) {
        const double *row = pirls_fit_root_row(s->fit, column_at(s, first + i), &stride);
        for (int64_t k = 0; k < depth; k++) tile[i][k] = row[(top + k) * stride];
    }
}

static void add_products(const selection *s, int64_t left, int64_t top, double *out) {
    double own[TILE][DEPTH], earlier[TILE][DEPTH];
    int depth = (int)MIN(DEPTH, pirls_fit_others(s->fit) - top);
    read_tile(s, left, top, own);
    for (int64_t first = 0; first <= left; first += TILE) {
        read_tile(s, first, top, earlier);
        for (int64_t j = left; j < MIN(left + TILE, s->count); j++)
            for (int64_t i = first; i < MIN(first + TILE, j + 1); i++)
                out[j * s->count + i] += pirls_dot(depth, own[j - left], earlier[i - first]);
    }
}

static bool is_whole(const selection *s) {
    for (int64_t k = 0; k < s->count; k++)
        if (column_at(s, k) != k) return false;
    return s->count == s->fit->columns;
}

/* Writes the upper triangle. */
static void multiply(const selection *s, double *out) {
    const pirls_fit *fit = s->fit;
    if (fit->levels == 0 && is_whole(s)) {
        pirls_copy(s->count * s->count, fit->root, out);
        pirls_dlauum((int)s->count, out, (int)s->count);
        return;
    }
    pirls_clear(s->count * s->count, out);
    for (int64_t left = 0; left < s->count; left += TILE)
        for (int64_t top = 0; top < pirls_fit_others(fit); top += DEPTH)
            add_products(s, left, top, out);
    for (int64_t j = 0; j < s->count; j++) {
        int64_t column = column_at(s, j);
        for (int64_t i = 0; i <= j && pirls_fit_is_level(fit, column); i++)
            if (column_at(s, i) == column)
                out[j * s->count + i] += fit->level_variance[column - fit->first_level];
    }
}

double pirls_fit_variance(const pirls_fit *fit, int64_t column) {
    int64_t q = pirls_fit_others(fit), stride = 0;
    const double *row = pirls_fit_root_row(fit, column, &stride);
    if (pirls_fit_is_level(fit, column))
        return fit->level_variance[column - fit->first_level] + pirls_dot((int)q, row, row);
    double sum = 0;
    for (int64_t k = pirls_fit_other(fit, column); k < q; k++) sum += row[k * q] * row[k * q];
    return sum;
}

/* An unknown dispersion makes every standard error NaN. */
static bool has_covariance(const pirls_fit *fit, int64_t column) {
    return isnan(fit->dispersion) ? pirls_fit_has_variance(fit, column) : !isnan(fit->se[column]);
}

static void write_covariance(selection s, pirls_covariance kind, double *out) {
    double scale = kind == PIRLS_COVARIANCE_SCALED ? s.fit->dispersion : 1;
    if (s.fit->ridge) scale = NAN;
    multiply(&s, out);
    for (int64_t j = 0; j < s.count; j++)
        for (int64_t i = 0; i <= j; i++) {
            bool defined =
                kind == PIRLS_COVARIANCE_FINITE || (has_covariance(s.fit, column_at(&s, i)) &&
                                                    has_covariance(s.fit, column_at(&s, j)));
            double value = defined ? scale * out[j * s.count + i] : NAN;
            out[j * s.count + i] = out[i * s.count + j] = value;
        }
}

pirls_status pirls_fit_check_columns(const pirls_fit *fit, const int64_t *columns, int64_t count,
                                     pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    if (count < 0 || (!columns && count != fit->columns))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "%" PRId64 " columns are asked for. Fix: give the length of their list, "
                          "or without a list the fit's %" PRId64 ".",
                          count, fit->columns);
    if (count > PIRLS_MAX_COLUMNS)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "the covariance of %" PRId64 " columns would take %.1f GB. Fix: name "
                          "the columns that you need, %d at most.",
                          count, 8e-9 * (double)count * (double)count, PIRLS_MAX_COLUMNS);
    for (int64_t k = 0; columns && k < count; k++)
        if (columns[k] < 0 || columns[k] >= fit->columns)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "there is no column %" PRId64 ". Fix: name columns from 0 to %" PRId64
                              ".",
                              columns[k], fit->columns - 1);
    return PIRLS_OK;
}

pirls_status pirls_fit_covariance_of(const pirls_fit *fit, pirls_covariance kind,
                                     const int64_t *columns, int64_t count, double *covariance,
                                     pirls_error *error) {
    PIRLS_TRY(pirls_fit_check_columns(fit, columns, count, error));
    if ((unsigned)kind > PIRLS_COVARIANCE_FINITE)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown kind of covariance. Fix: use a pirls_covariance.");
    if (covariance && fit->ridge) return pirls_wide_refuse("covariance without its rows", error);
    if (covariance) write_covariance((selection){fit, columns, count}, kind, covariance);
    return PIRLS_OK;
}

void pirls_fit_covariance(const pirls_fit *fit, double *covariance) {
    write_covariance((selection){fit, NULL, fit->columns}, PIRLS_COVARIANCE_SCALED, covariance);
}

void pirls_fit_unscaled_covariance(const pirls_fit *fit, double *covariance) {
    write_covariance((selection){fit, NULL, fit->columns}, PIRLS_COVARIANCE_UNSCALED, covariance);
}

void pirls_fit_finite_covariance(const pirls_fit *fit, double *covariance) {
    write_covariance((selection){fit, NULL, fit->columns}, PIRLS_COVARIANCE_FINITE, covariance);
}
