/* A family as the solver and the backends see it. */
#ifndef PIRLS_FAMILY_H
#define PIRLS_FAMILY_H

#include <stdbool.h>

#include "families/stage.h"
#include "pirls.h"

/* The parts of a family's likelihood function. */
enum {
    /* Built-in and level A families: the row's saturated log-likelihood at `dispersion`. It reads
     * no eta, and the log-likelihood is its sum minus deviance / (2 dispersion). */
    PIRLS_LIKELIHOOD_SATURATED,
    /* Levels B and C: the user's expression. */
    PIRLS_LIKELIHOOD_WHOLE,
    /* Families with a theta: the log-likelihood's two derivatives by log theta, at eta. */
    PIRLS_LIKELIHOOD_THETA
};

/* The dispersion at which the log-likelihood is taken. Any but 1 counts in the AIC. */
typedef enum pirls_scale_rule {
    PIRLS_SCALE_ONE,
    PIRLS_SCALE_BY_ROWS,  /* deviance / rows of positive weight */
    PIRLS_SCALE_BY_WEIGHT /* deviance / sum of weights */
} pirls_scale_rule;

typedef struct pirls_family_traits {
    bool estimates_dispersion;
    bool has_fisher; /* if not, w_fisher is the observed weight and may be negative */
    bool canonical;  /* the observed weight equals w_fisher in every row */
    bool has_loglik;
    bool mean_is_null_fit; /* without an offset, the best constant mean is the weighted mean of y */
    int loglik_part;       /* PIRLS_LIKELIHOOD_SATURATED or _WHOLE */
    pirls_scale_rule scale_rule;
    int theta_index;             /* the parameter that a fit estimates when it is NaN, or -1 */
    bool theta_may_diverge;      /* theta = infinity is a valid family */
    double eta_lower, eta_upper; /* the open interval of valid eta; infinite where it has no end */
    const char *response_range;  /* for messages: "between 0 and 1" */
    /* NULL for levels B and C. `inverse_link` also takes an infinite eta. */
    double (*link)(double mu);
    double (*inverse_link)(double eta, double *dmu_deta);
} pirls_family_traits;

const pirls_family_traits *pirls_family_describe(const pirls_family *family);
/* PIRLS_MAX_PARAMS values. */
const double *pirls_family_params(const pirls_family *family);
/* Fails, naming it, if a parameter is unset; `theta` may be if `estimating`. */
pirls_status pirls_family_check_params(const pirls_family *family, bool estimating,
                                       pirls_error *error);

/* Sums of pirls_stage_term. */
typedef struct pirls_totals {
    double deviance, pearson, prior_weight;
    unsigned flags;
} pirls_totals;

/* A family compiled for the host, in one curvature. Each function takes `count` rows of doubles,
 * with no array NULL unless it says so, and any number of threads may call it. */
typedef struct pirls_host_code pirls_host_code;

/* Lives as long as the process. `vector` picks the tuned form over plain scalar code on libm. A
 * custom family is compiled at its first use, with the context's cache. */
pirls_status pirls_host_code_get(pirls_context *context, const pirls_family *family,
                                 pirls_curvature curvature, bool vector,
                                 const pirls_host_code **code, pirls_error *error);
/* Expected seconds: to get the code, and for pirls_host_terms on one row. */
double pirls_host_setup_cost(const pirls_family *family);
double pirls_host_row_cost(const pirls_family *family);

/* Members of `out` may be NULL. */
void pirls_host_rows(const pirls_host_code *code, const double *params, int64_t count,
                     const double *eta, const double *y, const double *wp, const pirls_rows *out);
/* Each row's starting eta, inside the domain for any valid y. */
void pirls_host_start(const pirls_host_code *code, const double *params, int64_t count,
                      const double *y, const double *wp, double *eta);
/* pirls_stage_term for each row: writes `gradient` and `weight`, and adds the rest to `totals`. */
void pirls_host_terms(const pirls_host_code *code, const double *params, const pirls_stage *stage,
                      int64_t count, const double *eta, const double *y, const double *wp,
                      double *gradient, double *weight, pirls_totals *totals);
/* Adds the rows of positive weight to `sums`: the log-likelihood, or for PIRLS_LIKELIHOOD_THETA
 * the second and third entries, which are its derivatives. */
void pirls_host_likelihood(const pirls_host_code *code, const double *params, int part,
                           double dispersion, int64_t count, const double *eta, const double *y,
                           const double *wp, double sums[3]);

/* Self-contained CUDA source that lives as long as the family: families/stage.h and, all
 * `static __device__ __forceinline__`,
 *
 *   pirls_row pirls_row_eval(double eta, double y, double wp, const double *params);
 *   double pirls_row_start(double y, double wp, const double *params);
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
 *       double *dev, unsigned *flags); */
const char *pirls_family_device_code(const pirls_family *family, pirls_curvature curvature);

#endif
