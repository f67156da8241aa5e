/* The sums of one pass that a fit took anyway, by which it knows its rows again. */
#ifndef PIRLS_FINGERPRINT_H
#define PIRLS_FINGERPRINT_H

#include <stdbool.h>
#include <stdint.h>

/* A sum that is not known is NaN. */
typedef struct pirls_fingerprint {
    int64_t rows; /* 0 if there was no such pass */
    double theta, order;
    double *beta, *gradient;
    /* While the fit runs: the pass's deviance, and whether later passes would do no better. */
    double deviance;
    bool settled;
} pirls_fingerprint;

#endif
