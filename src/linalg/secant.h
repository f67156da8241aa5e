/* Limited-memory BFGS: the last few steps, and the changes in the gradient over them, correct an
 * approximate inverse Hessian. */
#ifndef PIRLS_SECANT_H
#define PIRLS_SECANT_H

#include "base/context.h"

enum { PIRLS_SECANT_PAIRS = 10, PIRLS_SECANT_VECTORS = 2 * PIRLS_SECANT_PAIRS + 1 };

typedef struct pirls_secant {
    int p;
    int pairs;      /* set it to 0 to forget them */
    double *memory; /* PIRLS_SECANT_VECTORS by p */
    double curvatures[PIRLS_SECANT_PAIRS], parts[PIRLS_SECANT_PAIRS];
    pirls_context *context; /* or NULL */
} pirls_secant;

/* Call these two around each step, with the direction of descent before and after it. */
void pirls_secant_leave(pirls_secant *secant, const double *gradient);
void pirls_secant_arrive(pirls_secant *secant, const double *gradient, double length,
                         const double *step);

/* Call these two on a gradient, around the approximate inverse, to make it a step. */
void pirls_secant_before(pirls_secant *secant, double *x);
void pirls_secant_after(const pirls_secant *secant, double *x);

#endif
