/* Numerical derivatives that know how far they can be trusted. */
#ifndef PIRLS_DIFFERENCES_H
#define PIRLS_DIFFERENCES_H

#include <stdbool.h>

/* A stencil is a function's values at x, then at x + h and x - h for h = 2, 1, 1/2 and so on. Any
 * but the first may be NaN. */
enum { PIRLS_STENCIL_STEPS = 26, PIRLS_STENCIL_SIZE = 1 + 2 * PIRLS_STENCIL_STEPS };

double pirls_stencil_offset(int point);

typedef struct pirls_estimate {
    double value;
    double doubt; /* a generous bound on its error; infinite if there is no estimate */
} pirls_estimate;

/* The derivative of order 1 or 2. `unit` is the size of the terms that the function adds up, whose
 * rounding it carries even where they cancel. */
pirls_estimate pirls_stencil_derivative(const double *stencil, double x, int order, double unit);

/* How far the value at x is from what its neighbours predict: next to nothing for a smooth function
 * computed well, and otherwise the size of its rounding errors, or of a jump nearby. */
double pirls_stencil_roughness(const double *stencil);

/* Whether the function takes just the same value a short way to one side. */
bool pirls_stencil_is_flat(const double *stencil);

#endif
