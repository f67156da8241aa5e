/* Random designs made of any blocks, drawn from the harness's generator. */
#ifndef PIRLS_TEST_MIXES_H
#define PIRLS_TEST_MIXES_H

#include "support/harness.h"

/* It lasts until the test ends. */
typedef struct mix {
    pirls_data *data;
    int64_t rows, columns;
    double *x; /* the same design, dense and column-major, worked out apart from the library */
} mix;

/* A schema lists blocks, separated by spaces. Values are of the order of 1.
 *
 *   1        the intercept
 *   C5 R5    a float64 matrix of 5 columns, column- or row-major; c5 and r5 are float32
 *   C5+      the same on an odd address, with NaN padding in its leading dimension
 *   V3       a column of pirls_type 3, with a scale; V0 has the scale 1
 *   F5 A5    a factor of 5 levels: with a random reference, or with all of them kept
 *   O5       F5 with the rows in order of level
 *   I5       F5 by F3
 *   N5       A5 by a number
 *   Q3       F3 by A2 by F2 by F3 by a number
 *   S9 Z9    CSR or CSC of 9 columns with two entries a row on average, or fewer if narrow
 *   D9       CSR with few zeros
 *
 * The types of codes, numbers and sparse arrays are random. */
mix make_mix(int64_t rows, const char *schema);

/* A schema of `blocks` small random blocks that has full rank given a few thousand rows. */
const char *random_schema(int blocks);

/* A host array of `type` with these values, which it must be able to hold. */
pirls_array narrowed(const double *values, int64_t length, pirls_type type);

/* Normal coefficients, under which X beta has a standard deviation of about `spread` or less. */
double *random_beta(const mix *mix, double spread);
double *mix_product(const mix *mix, const double *beta);

#endif
