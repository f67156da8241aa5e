/* Three likelihoods that are not built in. custom_models.c fits them. */
#ifndef CUSTOM_MODELS_H
#define CUSTOM_MODELS_H

#include <pirls.h>

/* A multiple-choice question: even the weakest candidate is right with probability `guess`. */
static inline pirls_spec guessing_logit(void) {
    static const char *const names[] = {"guess"};
    static const double values[] = {0.25};
    pirls_spec spec = PIRLS_SPEC_INIT;
    spec.mean = "guess + (1 - guess) / (1 + exp(-eta))";
    spec.deviance = "2 * (xlogy(y, y / mu) + xlogy(1 - y, (1 - y) / (1 - mu)))";
    spec.variance = "mu * (1 - mu)";
    spec.param_count = 1;
    spec.param_names = names;
    spec.param_values = values;
    return spec;
}

/* Poisson counts of rate exp(eta), of which the zeros go unrecorded. The saturated fit has no
 * closed form, so this gives -2 log-likelihood, and pirls finds it. */
static inline pirls_spec zero_truncated_poisson(void) {
    pirls_spec spec = PIRLS_SPEC_INIT;
    spec.mean = "exp(eta) / (1 - exp(-exp(eta)))";
    spec.deviance = "2 * (log(exp(exp(eta)) - 1) - y * eta + lgamma(y + 1))";
    spec.loglik = "wp * (y * eta - log(exp(exp(eta)) - 1) - lgamma(y + 1))";
    spec.start = "log(y)";
    return spec;
}

/* Least squares for residuals up to `k`, and absolute error beyond. As a body, to show one: it can
 * give the solver a positive weight where the curvature is 0. */
static inline pirls_spec huber_loss(void) {
    static const char *const names[] = {"k"};
    static const double values[] = {1.345};
    pirls_spec spec = PIRLS_SPEC_INIT;
    spec.body = "double r = y_i - eta_i, pull = fmin(fmax(r, -k), k);\n"
                "mu = eta_i;\n"
                "dev = wp * pull * (2 * r - pull);\n"
                "grad_eta = wp * pull;\n"
                "w_fisher = wp * k / fmax(fabs(r), k);\n"
                "w_hessian = PIRLS_CURVATURE_FISHER || fabs(r) <= k ? w_fisher : 0;\n"
                "w_solver = w_fisher;\n"
                "z_f = z_h = y_i;\n"
                "if (fabs(r) == k) flags |= 0x4;\n";
    spec.start = "y";
    spec.estimate_dispersion = 1;
    spec.param_count = 1;
    spec.param_names = names;
    spec.param_values = values;
    return spec;
}

#endif
