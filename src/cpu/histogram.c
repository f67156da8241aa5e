#include "cpu/histogram.h"

#include "families/numeric.h"

enum { MISFIT = PIRLS_HISTOGRAM_SUMS - 1 };

static const double ONE = 1;

/* Adding 2^52 rounds a count into the low bits, and takes anything else out of the bins' range. */
void pirls_histogram_add(const double *y, int count, double *sums) {
    if (sums[MISFIT] > 0) return;
    for (int i = 0; i < count; i++) {
        double shifted = y[i] + PIRLS_TWO_52;
        pirls_word bin = pirls_bits(shifted) - pirls_bits(PIRLS_TWO_52);
        if (bin >= PIRLS_HISTOGRAM_BINS || shifted - PIRLS_TWO_52 != y[i]) {
            sums[MISFIT] = 1;
            return;
        }
        sums[PIRLS_HISTOGRAM_COPIES * bin + (unsigned)i % PIRLS_HISTOGRAM_COPIES] += 1;
    }
}

void pirls_histogram_make(const double *sums, pirls_histogram *histogram) {
    histogram->length = 0;
    for (int bin = 0; bin < PIRLS_HISTOGRAM_BINS && sums[MISFIT] == 0; bin++) {
        double rows = 0;
        for (int k = 0; k < PIRLS_HISTOGRAM_COPIES; k++)
            rows += sums[PIRLS_HISTOGRAM_COPIES * bin + k];
        histogram->y[histogram->length] = bin;
        histogram->rows[histogram->length] = rows;
        histogram->length += rows > 0;
    }
}

/* The count multiplies the result, not the weight, in which a custom family need not be linear. */
void pirls_histogram_pass(const pirls_histogram *histogram, const pirls_host_code *code,
                          const pirls_point *point, const pirls_stage *stage, pirls_sums *sums) {
    double gram = 0;
    *sums = (pirls_sums){.gradient = sums->gradient, .gram = sums->gram};
    sums->gradient[0] = 0;
    for (int k = 0; k < histogram->length; k++) {
        double rows = histogram->rows[k], gradient = 0, weight = 0;
        pirls_totals totals = {0};
        pirls_host_terms(code, point->params, stage, 1, point->beta, &histogram->y[k], &ONE,
                         &gradient, &weight, &totals);
        sums->deviance += rows * totals.deviance;
        sums->pearson += rows * totals.pearson;
        sums->prior_weight += rows;
        sums->flags |= totals.flags;
        sums->gradient[0] += rows * gradient;
        gram += rows * weight;
    }
    if (sums->gram) sums->gram[0] = gram;
}

double pirls_histogram_saturated(const pirls_histogram *histogram, const pirls_host_code *code,
                                 const double *params, double dispersion) {
    double loglik = 0, eta = 0;
    for (int k = 0; k < histogram->length; k++) {
        double sums[3] = {0};
        pirls_host_likelihood(code, params, PIRLS_LIKELIHOOD_SATURATED, dispersion, 1, &eta,
                              &histogram->y[k], &ONE, sums);
        loglik += histogram->rows[k] * sums[0];
    }
    return loglik;
}
