/* Random tables of zip codes within states, and their fits with the zip codes eliminated. */
#ifndef PIRLS_TEST_ZIPS_H
#define PIRLS_TEST_ZIPS_H

#include "support/simulate.h"

enum { ZIP_CODES = 24 };

typedef struct zips {
    const char *terms;
    sample s; /* its `x` holds the numbers that the terms are made of */
    int32_t *zip, *state, *group, *cell[2];
    int64_t reference;
    pirls_data *data;
} zips;

/* Each letter of `terms` is a block, and one of the capitals is the widest.
 *
 *   Z A   the zip code, with a reference level or with all kept
 *   I     the same as the cells of two factors
 *   N     all zip codes by a number
 *   1 0   the intercept, and zeros
 *   x u   numbers
 *   d     three times x
 *   g     a factor that crosses the zip codes
 *   s     the state
 *   c     a number for each zip code
 *   k     x + c
 *   y Y   a year and its square
 *   t     a time, of which the zip code leaves 1e-6
 *   a     u + c, but for 1e-6
 *
 * With `gaps`, some zip codes have no rows and some no weight. */
zips zips_draw(const char *terms, int pair, int64_t rows, bool gaps);
/* The design of some of its rows. */
pirls_data *zips_design(const zips *z, int64_t first, int64_t rows);
pirls_fit *zips_fit(const zips *z, const pirls_options *options, bool eliminated);

/* Asserts that all results of two fits agree, the whole covariance among them. */
void assert_same_results(const pirls_fit *fit, const pirls_fit *expected, double tolerance);
/* Makes both fits of the table, asserts that, and returns the one that eliminated. */
pirls_fit *assert_same_eliminated(const zips *z, const pirls_options *options, double tolerance);

#endif
