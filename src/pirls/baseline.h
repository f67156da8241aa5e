#ifndef PIRLS_BASELINE_H
#define PIRLS_BASELINE_H

#include <stdint.h>

/* The intercept-only fit, which is the start when nothing better is found. */
typedef struct pirls_baseline {
    int64_t column; /* a constant column of the design, or -1 */
    double value;   /* its value */
    double eta;     /* NaN if there is no such fit */
    double deviance;
    const double *start; /* with several predictors, its coefficients in place of the first three */
} pirls_baseline;

#endif
