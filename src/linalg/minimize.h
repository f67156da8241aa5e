/* Newton's method for a smooth function of a few variables in a box, from its gradient. */
#ifndef PIRLS_MINIMIZE_H
#define PIRLS_MINIMIZE_H

#include "pirls.h"

/* Returns the value, infinite where there is none, and writes the gradient unless that is NULL. */
typedef double (*pirls_function)(void *state, const double *x, double *gradient);

typedef struct pirls_minimize {
    pirls_function function;
    void *state;
    int count;
    const double *lower, *upper;
    double enough; /* a predicted fall that is not worth a step */
} pirls_minimize;

/* Moves `x`, whose natural scale is 1, to a local minimum. `fall` is the sum of the falls that its
 * steps predicted, which unlike the values themselves is not blurred by rounding. */
pirls_status pirls_minimize_run(const pirls_minimize *problem, double *x, double *fall,
                                pirls_error *error);

#endif
