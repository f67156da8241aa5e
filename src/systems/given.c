#include "systems/given.h"

#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"

static int64_t side_of(const pirls_options *options, int64_t p) {
    if (pirls_array_given(options->penalty_columns)) return options->penalty_columns.length;
    return pirls_array_given(options->penalty) ? p : 0;
}

static int64_t column_at(const pirls_options *options, int64_t k) {
    return options->penalty_columns.values ? pirls_array_integer(&options->penalty_columns, k) : k;
}

static pirls_status check_columns(const pirls_options *options, int64_t p, pirls_error *error) {
    const pirls_array *columns = &options->penalty_columns;
    PIRLS_TRY(pirls_array_check(*columns, "penalty_columns", -1, error));
    bool sound = columns->memory == PIRLS_HOST && columns->type >= PIRLS_INT64 &&
                 columns->type <= PIRLS_INT8;
    for (int64_t k = 0; sound && k < columns->length; k++)
        sound = column_at(options, k) > (k ? column_at(options, k - 1) : -1) &&
                column_at(options, k) < p;
    if (sound) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "`penalty_columns` does not list columns. Fix: give host integers from 0 to "
                      "%" PRId64 ", in increasing order.",
                      p - 1);
}

pirls_status pirls_given_check(const pirls_options *options, int64_t p, pirls_error *error) {
    int64_t side = side_of(options, p);
    if (pirls_array_given(options->penalty_columns)) PIRLS_TRY(check_columns(options, p, error));
    if (side > 0 || pirls_array_given(options->penalty))
        PIRLS_TRY(pirls_array_check_doubles(options->penalty, "penalty", side * side, error));
    if (!pirls_array_given(options->diagonal_penalty)) return PIRLS_OK;
    return pirls_array_check_doubles(options->diagonal_penalty, "diagonal_penalty", p, error);
}

pirls_reach pirls_given_reach(const pirls_options *options, int64_t p, int64_t first,
                              int64_t levels) {
    const double *matrix = options->penalty.values, *diagonal = options->diagonal_penalty.values;
    bool any = false;
    for (int64_t k = 0, side = side_of(options, p); k < side; k++) {
        if (column_at(options, k) < first || column_at(options, k) >= first + levels) continue;
        for (int64_t i = 0; i < side; i++)
            if (i != k && (matrix[k * side + i] != 0 || matrix[i * side + k] != 0))
                return PIRLS_REACH_MORE;
        any |= matrix[k * side + k] != 0;
    }
    for (int64_t l = 0; diagonal && l < levels; l++) any |= diagonal[first + l] != 0;
    return any ? PIRLS_REACH_DIAGONAL : PIRLS_REACH_NONE;
}

/* Adds it to zeros: the others' matrix, and then the levels' diagonal. */
static void add_up(const pirls_options *options, int64_t p, int64_t first, int64_t levels,
                   double *sum) {
    const double *matrix = options->penalty.values, *diagonal = options->diagonal_penalty.values;
    int64_t q = p - levels, side = side_of(options, p), end = first + levels;
    for (int64_t j = 0; diagonal && j < p; j++)
        sum[j < first ? j * (q + 1)
            : j < end ? q * q + j - first
                      : (j - levels) * (q + 1)] = diagonal[j];
    for (int64_t k = 0; k < side; k++) {
        int64_t j = column_at(options, k);
        if (j >= first && j < end) {
            sum[q * q + j - first] += matrix[k * side + k];
            continue;
        }
        double *column = sum + (j < first ? j : j - levels) * q;
        for (int64_t m = 0; m < side; m++) {
            int64_t i = column_at(options, m);
            if (i < first || i >= end) column[i < first ? i : i - levels] += matrix[k * side + m];
        }
    }
}

pirls_status pirls_given_check_diagonal(const double *diagonal, int64_t count, int64_t first,
                                        pirls_error *error) {
    for (int64_t j = 0; diagonal && j < count; j++)
        if (!(diagonal[j] >= 0 && isfinite(diagonal[j])))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, first + j,
                                 "the penalty has %g on its diagonal. Fix: make it finite and not "
                                 "negative.",
                                 diagonal[j]);
    return PIRLS_OK;
}

static pirls_status read_sum(const pirls_options *options, int p, int first, int levels,
                             pirls_penalty *penalty, pirls_error *error) {
    int64_t q = p - levels;
    PIRLS_TRY(pirls_given_check_diagonal(options->diagonal_penalty.values, p, 0, error));
    double *sum = pirls_alloc_zeros(q * q + levels, sizeof *sum);
    if (!sum) return PIRLS_FAIL_MEMORY(error);
    add_up(options, p, first, levels, sum);
    pirls_error inner;
    pirls_status status = pirls_penalty_init(
        penalty, (pirls_array){.values = q > 0 ? sum : NULL, .length = q * q}, (int)q, &inner);
    penalty->copy = sum;
    if (status != PIRLS_OK)
        return PIRLS_FAIL_AT(error, status, -1, inner.column + (inner.column < first ? 0 : levels),
                             "%s", inner.message + inner.cause);
    for (int64_t l = 0; l < levels; l++)
        if (sum[q * q + l] != 0) penalty->level_diagonal = sum + q * q;
    return pirls_given_check_diagonal(penalty->level_diagonal, levels, first, error);
}

pirls_status pirls_given_read(const pirls_options *options, int p, int first, int levels,
                              pirls_penalty *penalty, pirls_error *error) {
    int64_t side = side_of(options, p);
    bool as_it_is = !options->diagonal_penalty.values && (side == 0 || (side == p && levels == 0));
    PIRLS_TRY(as_it_is ? pirls_penalty_init(penalty, options->penalty, p - levels, error)
                       : read_sum(options, p, first, levels, penalty, error));
    penalty->first_level = first;
    penalty->levels = levels;
    return PIRLS_OK;
}
