/* The selection criterion as a function of the log multipliers rho, around one converged fit and
 * without another pass. It is exact for a linear model. Otherwise the deviance is taken as
 * quadratic, and the change in the weights enters as a term linear in beta.
 *
 * With L L' = (X'WX + S)^-1 at that fit and beta = beta0 + L gamma, the Hessian at other
 * multipliers is I + sum_k (lambda_k - lambda0_k) B_k'B_k for B_k = E_k L, so nothing here is ill
 * conditioned however the design is. Eliminated levels follow gamma at their best. */
#ifndef PIRLS_CRITERION_H
#define PIRLS_CRITERION_H

#include "fit/dispersion.h"
#include "fit/smooths.h"
#include "linalg/cholesky.h"
#include "systems/model.h"

typedef struct pirls_criterion {
    pirls_smooths *smooths;
    const pirls_model *model;
    pirls_select select;
    bool profiles_scale;
    double observations, rank;
    double absorbed_rank; /* of the model's coefficients after the smooths' columns, or negative */
    pirls_dispersion dispersion;

    /* The fit. */
    double *rho, *beta, *image; /* image is E beta */
    double objective, log_det;
    double *root;                        /* L, in the observed weights */
    double *level_root, *level_variance; /* as in a fit */
    double *turned;                      /* B */
    double *turned_mean;                 /* B in the Fisher weights, for the edf */
    /* The gradient by gamma, through the weights alone, of log det or of the edf. Only its part
     * along the tangents matters. */
    double *drift;
    double *tangents; /* room for one a smooth */

    /* At the latest rho. */
    double *gamma, *residual, *pull, *work, *square;
    pirls_cholesky factor;
    pirls_profile profile;
    double *diagonal; /* for each smooth, the part of the Hessian that only its own entry has */
    double *room;     /* for the Hessian; NULL where differences of the gradient are to give it */
} pirls_criterion;

pirls_status pirls_criterion_init(pirls_criterion *criterion, pirls_smooths *smooths,
                                  pirls_select select, const pirls_model *model,
                                  double absorbed_rank);
void pirls_criterion_free(pirls_criterion *criterion);

/* Takes in the model, which is at its optimum for the smooths' `rho` and is factored in the
 * observed weights; then, for GCV, in the Fisher weights too. */
pirls_status pirls_criterion_centre(pirls_criterion *criterion, const pirls_model *model);
void pirls_criterion_centre_fisher(pirls_criterion *criterion, const pirls_model *model);

/* REML without its constants, or n / 2 times the log of GCV. Infinite where it is not defined. */
double pirls_criterion_value(pirls_criterion *criterion, const double *rho, double *gradient);
/* The Hessian, right after the gradient. It needs `room`. */
void pirls_criterion_curvature(pirls_criterion *criterion, const double *rho, double *hessian);
/* The move of the coefficients that is expected at the latest rho; absorbed effects get zeros. */
void pirls_criterion_step(const pirls_criterion *criterion, double *step);
/* Writes d gamma / d rho_k at the fit. */
void pirls_criterion_tangent(const pirls_criterion *criterion, int k, double *tangent);

#endif
