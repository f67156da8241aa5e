/* What the CPU backend expects its work to take. The figures for a row are seconds on one core of a
 * typical server with AVX2, and follow from the sizes alone. */
#ifndef PIRLS_CPU_COST_H
#define PIRLS_CPU_COST_H

#include "cpu/lineup.h"
#include "pass/backend.h"

/* Reading a row, with its eta and its share of the gradient, but without the family. */
double pirls_cpu_gradient_seconds(const pirls_lineup *lineup);
/* What the Gram matrix adds to that. */
double pirls_cpu_gram_seconds(const pirls_lineup *lineup);
/* Multiplying a row by a vector that ends at so many `dense` columns, or has `cells` too. */
double pirls_cpu_product_seconds(const pirls_lineup *lineup, int dense, bool cells);
/* Multiplying a row by a triangular matrix. */
double pirls_cpu_triangle_seconds(const pirls_lineup *lineup);

/* What the sums of a factor apart add, with their `products` or as a gradient alone. */
double pirls_cpu_level_seconds(const pirls_lineup *others, int64_t width, bool products);
/* Whether a factor, if there is one, is best kept apart even for a gradient. */
static inline bool pirls_cpu_is_large(const pirls_block *factor) {
    return factor && factor->width > 8192;
}

/* Rounds to single precision. GCC 12's vectorizer drops a pair of plain casts. */
static inline double pirls_cost_round(double x) {
    volatile float rounded = (float)x;
    return rounded;
}

/* The `cost` of the backend's table, for one predictor. */
pirls_cost pirls_cpu_cost(const pirls_problem *problem);

#endif
