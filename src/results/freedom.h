/* What follows from a fit's degrees of freedom. */
#ifndef PIRLS_RESULTS_FREEDOM_H
#define PIRLS_RESULTS_FREEDOM_H

#include "results/results.h"
#include "rows/run.h"

/* Sets the dispersions and the parameters that the AIC counts, from the edf and Pearson's
 * statistic. */
static inline void pirls_fit_use_edf(pirls_fit *fit, const pirls_family_traits *traits,
                                     double pearson) {
    double df = pirls_fit_df_residual(fit);
    fit->pearson_dispersion = df > 0 ? pearson / df : NAN;
    fit->dispersion = fit->estimates_dispersion ? fit->pearson_dispersion : 1;
    fit->df_loglik =
        fit->edf + (traits->scale_rule != PIRLS_SCALE_ONE) + (double)fit->estimated_theta;
}

#endif
