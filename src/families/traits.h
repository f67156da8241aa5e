/* What the solver needs to know of a family, beyond its rows. */
#ifndef PIRLS_TRAITS_H
#define PIRLS_TRAITS_H

#include <stdbool.h>

/* The parts of a family's likelihood function. */
enum {
    /* The row's saturated log-likelihood at `dispersion`. It reads no eta, and the log-likelihood
     * is its sum minus deviance / (2 dispersion). For a custom family it is minus half the row's
     * least deviance, and infinite if there is none. For a gamma or a Tweedie, a negative
     * dispersion counts each row once, at minus that over its weight; for an inverse Gaussian it
     * gives NaN. */
    PIRLS_LIKELIHOOD_SATURATED,
    /* For a custom family: the user's expression. */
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
    bool convex;     /* the deviance is known to be convex in eta */
    bool has_loglik;
    bool raw_deviance;     /* the rows' `dev` may hold a term in y alone, as a custom one */
    bool by_callback;      /* the caller's function stands in for row code */
    bool mean_is_null_fit; /* without an offset, the best constant mean is the weighted mean of y */
    int loglik_part;       /* PIRLS_LIKELIHOOD_SATURATED or _WHOLE */
    pirls_scale_rule scale_rule;
    int theta_index;             /* the parameter that a fit estimates when it is NaN, or -1 */
    bool theta_may_diverge;      /* theta = infinity is a valid family */
    double eta_lower, eta_upper; /* the open interval of valid eta; infinite where it has no end */
    const char *response_range;  /* for messages: "between 0 and 1" */
    /* NULL for a custom family, and for a power link. `inverse_link` also takes an infinite eta. */
    double (*link)(double mu);
    double (*inverse_link)(double eta, double *dmu_deta);
} pirls_family_traits;

#endif
