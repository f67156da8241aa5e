/* Seeded random regression problems, and what must hold at their optima. */
#ifndef PIRLS_TEST_SIMULATE_H
#define PIRLS_TEST_SIMULATE_H

#include "support/harness.h"

typedef struct sample {
    int64_t n, p;
    double *x;                    /* column-major */
    double *y, *weights, *offset; /* the last two may be NULL */
    const double *penalty;        /* may be NULL */
    pirls_family *family;
} sample;

/* Zeros, with a first column of ones. */
sample sample_blank(const char *family, const char *link, int64_t n, int64_t p);

/* The pairs that sample_draw knows. */
enum { SAMPLE_PAIRS = 24 };
/* Normal columns after the ones, and responses from the model, with valid means in every row. */
sample sample_draw(int pair, int64_t n, int64_t p);
/* Draws `y` at fresh coefficients. If that is the sample's own, the columns are drawn too. */
void sample_respond(const sample *s, int pair, double *y);
/* The index of a pair. */
int sample_pair(const char *family, const char *link);

pirls_response sample_response(const sample *s);
/* `options` may be NULL. */
pirls_fit *sample_fit(const sample *s, const pirls_options *options);

/* X coef + offset, in which a NaN coefficient counts as zero. */
double *sample_eta(const sample *s, const double *coef);
/* Asserts that the fit converged, and from scalar rows that its gradient is zero and its deviance
 * as stated. */
void assert_optimal(const sample *s, const pirls_fit *fit);
/* Asserts the same outcome, coefficients, standard errors and deviance. */
void assert_same_fit(const pirls_fit *fit, const pirls_fit *expected, double tolerance);

#define ASSERT_OUTCOME(fit, name) ck_assert_str_eq(pirls_outcome_name(pirls_fit_outcome(fit)), name)

#endif
