/* How often each response occurs, where all are small counts of unit weight. Sums that do not read
 * the design, such as the null model's, then need one row for each value. */
#ifndef PIRLS_HISTOGRAM_H
#define PIRLS_HISTOGRAM_H

#include "families/host.h"
#include "pass/backend.h"

enum {
    PIRLS_HISTOGRAM_BINS = 2048,
    PIRLS_HISTOGRAM_COPIES = 2, /* so that a run of one value does not wait on one sum */
    PIRLS_HISTOGRAM_SUMS = PIRLS_HISTOGRAM_BINS * PIRLS_HISTOGRAM_COPIES + 1
};

typedef struct pirls_histogram {
    int length; /* 0 if the response has none */
    double y[PIRLS_HISTOGRAM_BINS], rows[PIRLS_HISTOGRAM_BINS];
} pirls_histogram;

/* Adds rows to PIRLS_HISTOGRAM_SUMS sums, from which the histogram is then made. */
void pirls_histogram_add(const double *y, int count, double *sums);
void pirls_histogram_make(const double *sums, pirls_histogram *histogram);

/* The pass at a point that has only an intercept, and no offset or stride. */
void pirls_histogram_pass(const pirls_histogram *histogram, const pirls_host_code *code,
                          const pirls_point *point, const pirls_stage *stage, pirls_sums *sums);
double pirls_histogram_saturated(const pirls_histogram *histogram, const pirls_host_code *code,
                                 const double *params, double dispersion);

#endif
