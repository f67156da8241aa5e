/* Newton's method for a smooth function of a few variables in a box, from its gradient. */
#ifndef PIRLS_MINIMIZE_H
#define PIRLS_MINIMIZE_H

#include "pirls.h"

/* Returns the value, infinite where there is none, and writes the gradient unless that is NULL. */
typedef double (*pirls_function)(void *state, const double *x, double *gradient);
/* Writes the whole Hessian at x, where the function has just given its gradient. */
typedef void (*pirls_curvature_of)(void *state, const double *x, double *hessian);

typedef struct pirls_minimize {
    pirls_function function;
    void *state;
    int count;
    const double *lower, *upper;
    double enough;                /* a predicted fall that is not worth a step */
    pirls_curvature_of curvature; /* NULL for differences of the gradient */
} pirls_minimize;

/* Moves `x`, whose natural scale is 1, to a local minimum. `fall` is the sum of the falls that its
 * steps predicted, which unlike the values themselves is not blurred by rounding. */
pirls_status pirls_minimize_run(const pirls_minimize *problem, double *x, double *fall,
                                pirls_error *error);

/* The Hessian at x, where the function has just given `gradient`. `work` is as long as x. */
void pirls_minimize_curvature(const pirls_minimize *problem, const double *x,
                              const double *gradient, double *work, double *hessian);

#endif
