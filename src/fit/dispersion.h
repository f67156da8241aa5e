/* The dispersion as a parameter of the restricted likelihood, which is profiled over it. */
#ifndef PIRLS_DISPERSION_H
#define PIRLS_DISPERSION_H

#include "rows/run.h"

/* Minus twice the saturated log-likelihood as a quadratic in the log dispersion, around `at`. A
 * prior weight divides its row's dispersion. */
typedef struct pirls_dispersion {
    double at, value, slope, bend;
    /* False where it is taken to be a Gaussian's, which is exact for an inverse Gaussian too and
     * defines the quasi-likelihood. The value then lacks its constant. */
    bool measured;
} pirls_dispersion;

/* At the best dispersion: the dispersion, twice the criterion less its determinants, and that one's
 * second derivative by the penalized deviance. Its first is 1 over the dispersion. */
typedef struct pirls_profile {
    double dispersion, twice, curvature;
} pirls_profile;

pirls_dispersion pirls_dispersion_begin(const pirls_run *run);
/* Moves the quadratic to the best dispersion for this penalized deviance, with `null_space`
 * unpenalized coefficients. That may take some passes over the response. */
pirls_status pirls_dispersion_centre(pirls_dispersion *model, pirls_run *run, double objective,
                                     double null_space);
pirls_profile pirls_dispersion_profile(const pirls_dispersion *model, double objective,
                                       double null_space);

#endif
