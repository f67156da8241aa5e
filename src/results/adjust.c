#include "results/adjust.h"

#include <inttypes.h>

#include "base/algebra.h"
#include "results/absorbed/record.h"
#include "results/absorbed/view.h"

pirls_status pirls_combination_begin(pirls_combination *sum, pirls_adjustment adjustment,
                                     pirls_error *error) {
    const pirls_fit *fit = sum->fit;
    if ((unsigned)adjustment > PIRLS_ADJUST_FULL)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown adjustment. Fix: use a pirls_adjustment.");
    if (sum->ways > PIRLS_MAX_WAYS)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "clusters are given in %" PRId64 " ways. Fix: give %d at most.",
                          sum->ways, PIRLS_MAX_WAYS);
    if (sum->ways < 0 || (sum->ways > 0) != (sum->kind == PIRLS_CLUSTERED))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the clusters do not suit the sandwich. Fix: give a clustered one at "
                          "least one way of clustering, and any other none.");
    if (fit->absorbed && (sum->kind == PIRLS_HC2 || sum->kind == PIRLS_HC3))
        return pirls_view_refuse("the leverages of HC2 and HC3", error);
    if (adjustment == PIRLS_ADJUST_AUTO)
        adjustment = fit->absorbed ? PIRLS_ADJUST_FULL : PIRLS_ADJUST_PLAIN;
    sum->adjusted = (pirls_adjusted){adjustment, 0, 1, pirls_fit_df_test(fit), NAN, NAN};
    pirls_clear(sum->side * sum->side, sum->total);
    return PIRLS_OK;
}

void pirls_combination_add(pirls_combination *sum, int ways, const double *term,
                           pirls_clustering clustering) {
    double times = ways == 0 || ways % 2 ? 1 : -1, clusters = (double)clustering.clusters;
    if (ways > 0) sum->adjusted.clusters = fmin(sum->adjusted.clusters, clusters);
    if (ways > 0 && sum->adjusted.adjustment == PIRLS_ADJUST_PLAIN)
        times *= clusters / (clusters - 1);
    if (ways == 1) sum->nested |= clustering.nested;
    for (int64_t k = 0; k < sum->side * sum->side; k++) sum->total[k] += times * term[k];
}

static void find_factor(pirls_combination *sum) {
    const pirls_fit *fit = sum->fit;
    pirls_adjusted *a = &sum->adjusted;
    bool full = a->adjustment == PIRLS_ADJUST_FULL, trims = full && fit->absorbed;
    double n = (double)(trims ? fit->absorbed->about.kept_rows : fit->observations);
    a->parameters = trims ? pirls_absorbed_parameters(fit, sum->nested) : fit->edf;
    double df = n > a->parameters ? n - a->parameters : NAN;
    if (sum->kind == PIRLS_HC1 && a->adjustment != PIRLS_ADJUST_NONE) a->factor = n / df;
    if (sum->ways > 0 && full) a->factor = a->clusters / (a->clusters - 1) * (n - 1) / df;
    if (full && fit->estimates_dispersion) a->df = sum->ways > 0 ? a->clusters - 1 : df;
}

/* By a Cholesky factor, with a little added to the diagonal, of the entries that are defined. */
static bool is_indefinite(int64_t side, const double *matrix, double *upper) {
    for (int64_t j = 0; j < side; j++) {
        double *column = upper + j * side, own = matrix[j * (side + 1)];
        for (int64_t k = 0; k < j; k++) {
            double pivot = upper[k * (side + 1)];
            column[k] =
                isnan(own) || !(pivot > 0)
                    ? 0
                    : (matrix[j * side + k] - pirls_dot((int)k, upper + k * side, column)) / pivot;
        }
        double square = own * (1 + 1e-8) - pirls_dot((int)j, column, column);
        if (square < 0) return true;
        column[j] = sqrt(square);
    }
    return false;
}

pirls_status pirls_combination_finish(pirls_combination *sum, pirls_error *error) {
    if (sum->adjusted.clusters < 2)
        return PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                          "all the rows are in one cluster. Fix: give at least two.");
    find_factor(sum);
    for (int64_t k = 0; k < sum->side * sum->side; k++) sum->total[k] *= sum->adjusted.factor;
    if (sum->ways < 2) return PIRLS_OK;
    double *upper = pirls_alloc(sum->side * sum->side, sizeof *upper);
    if (!upper) return PIRLS_FAIL_MEMORY(error);
    sum->adjusted.indefinite = is_indefinite(sum->side, sum->total, upper);
    pirls_free(upper);
    return PIRLS_OK;
}

pirls_status pirls_fit_sandwich_combine(const pirls_fit *fit, pirls_sandwich kind, int64_t count,
                                        int64_t side, const double *terms,
                                        const pirls_clustering *clusterings,
                                        pirls_adjustment adjustment, double *covariance,
                                        pirls_adjusted *adjusted, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    PIRLS_REQUIRE(terms, error);
    PIRLS_REQUIRE(clusterings, error);
    PIRLS_REQUIRE(covariance, error);
    if ((uint64_t)side > PIRLS_MAX_COLUMNS)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the side is %" PRId64 ". Fix: give the columns of each term.", side);
    pirls_combination sum = {
        .fit = fit, .kind = kind, .ways = count, .side = side, .total = covariance};
    PIRLS_TRY(pirls_combination_begin(&sum, adjustment, error));
    if (count == 0) pirls_combination_add(&sum, 0, terms, *clusterings);
    for (unsigned m = 1; m < 1U << count; m++)
        pirls_combination_add(&sum, __builtin_popcount(m), terms + (m - 1) * side * side,
                              clusterings[m - 1]);
    PIRLS_TRY(pirls_combination_finish(&sum, error));
    if (adjusted) *adjusted = sum.adjusted;
    return PIRLS_OK;
}
