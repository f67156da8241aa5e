/* The search for log multipliers, variances and the like. Each round fits the coefficients at a
 * point, and then minimizes a model of the criterion around it within a trust region. */
#ifndef PIRLS_OUTER_H
#define PIRLS_OUTER_H

#include <stdbool.h>

#include "linalg/minimize.h"

typedef struct pirls_outer {
    void *state;
    int count;
    double *x; /* the start; and the end, which is where the last visit was */
    const double *lower, *upper;
    double enough; /* a predicted fall that is not worth another round */
    double slack;  /* the rounding of a value, beyond what its own size implies */

    /* Fits the coefficients at x and gives the criterion there. After an infinite value the search
     * tries a shorter move, and after NaN it ends. */
    pirls_status (*visit)(void *state, const double *x, double *value);
    /* Gives the gradient at the latest visit, and any guess at the whole symmetric curvature, which
     * comes as zeros. The search makes up the rest from the gradients. */
    pirls_status (*slopes)(void *state, double *gradient, double *curvature);

    /* Optional: a model of the criterion around the latest finite visit, in place of a quadratic,
     * and its Hessian as pirls_minimize has it. Then `slopes` gets NULLs, and is to make the
     * model's gradient exact there. It is not called while a rough model still gains much. */
    pirls_function local;
    pirls_curvature_of local_curvature;

    double *hessian; /* optional: takes the model's at the end */
    double value;    /* outputs */
    bool converged;
} pirls_outer;

pirls_status pirls_outer_run(pirls_outer *search, pirls_error *error);

#endif
