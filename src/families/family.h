/* A family as the solver and the backends see it. */
#ifndef PIRLS_FAMILY_H
#define PIRLS_FAMILY_H

#include "families/traits.h"
#include "pirls.h"

const pirls_family_traits *pirls_family_describe(const pirls_family *family);
/* PIRLS_MAX_PARAMS values. */
const double *pirls_family_params(const pirls_family *family);
/* Fails, naming it, if a parameter is unset; `theta` may be if `estimating`. */
pirls_status pirls_family_check_params(const pirls_family *family, bool estimating,
                                       pirls_error *error);
/* The same, with the count and the weights of rows that it is to be run on. */
pirls_status pirls_family_check_rows(const pirls_family *family, int64_t count,
                                     const double *weights, pirls_error *error);

/* The traits of a family that is not built in, with a variance and no log-likelihood. Equal ends
 * of eta mean the whole line. */
pirls_status pirls_family_custom_traits(bool estimates_dispersion, double eta_lower,
                                        double eta_upper, pirls_family_traits *traits,
                                        pirls_error *error);

/* Zero, or a little way in from the nearer end of eta's interval. */
double pirls_family_default_start(const pirls_family_traits *traits);

/* Self-contained CUDA source that lives as long as the family: base/stage.h and, all
 * `static __device__`,
 *
 *   pirls_row pirls_row_eval(double eta, double y, double wp, const double *params);
 *   double pirls_row_start(double y, double wp, const double *params);
 *   double pirls_row_least(double y, const double *params);     0 unless PIRLS_RAW_DEVIANCE
 *   void pirls_row_likelihood(int part, double dispersion, double eta, double y, double wp,
 *                             const double *params, double out[3]);
 *
 * with `struct pirls_params { double value[PIRLS_MAX_PARAMS]; }`. The user's text stands under
 * `#line` marks. pirls_family_source is this followed by the canonical shell, which has a
 * grid-stride loop:
 *
 *   extern "C" __global__ void pirls_row_jit_<spec_id>(long long n, const double *eta,
 *       const double *y, const double *wp, pirls_params params, double *mu, double *grad_eta,
 *       double *w_fisher, double *w_hessian, double *w_solver, double *z_f, double *z_h,
 *       double *dev, unsigned *flags);
 *
 * It is empty for a callback, and pirls_likelihood_device_code for a family without this contract.
 */
const char *pirls_family_device_code(const pirls_family *family, pirls_curvature curvature);

#endif
