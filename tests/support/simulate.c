#include "support/simulate.h"

#include <string.h>

/* Eta stays within `spread` of `centre`. */
static const struct {
    const char *family, *link;
    double centre, spread;
} pairs[SAMPLE_PAIRS] = {{"gaussian", "identity", 1, 3},
                         {"gaussian", "log", 1, 1},
                         {"gaussian", "inverse", 0.4, 0.2},
                         {"binomial", "logit", -0.3, 3},
                         {"binomial", "probit", 0.2, 2},
                         {"binomial", "cloglog", -0.5, 1.5},
                         {"binomial", "loglog", 0.5, 1.5},
                         {"binomial", "cauchit", 0, 2},
                         {"binomial", "log", -1.5, 0.7},
                         {"quasibinomial", "logit", 0.5, 2},
                         {"poisson", "log", 1, 2},
                         {"poisson", "identity", 8, 4},
                         {"poisson", "sqrt", 3, 1.5},
                         {"quasipoisson", "log", 0.5, 1},
                         {"gamma", "log", 2, 2},
                         {"gamma", "inverse", 1, 0.6},
                         {"gamma", "identity", 5, 3},
                         {"inverse_gaussian", "inverse_squared", 2, 1},
                         {"inverse_gaussian", "log", 0, 1},
                         {"negative_binomial", "log", 1.5, 1.5},
                         {"tweedie", "log", 0.5, 1.5},
                         {"beta", "logit", 0.3, 1.5},
                         {"beta", "cloglog", -0.5, 1},
                         {"student_t", "identity", 2, 5}};

static const struct {
    const char *name;
    double value;
} params[] = {{"theta", 4}, {"power", 1.5}, {"nu", 4}, {"sigma", 0.5}};

int sample_pair(const char *family, const char *link) {
    int k = 0;
    while (strcmp(pairs[k].family, family) != 0 || strcmp(pairs[k].link, link) != 0) k++;
    return k;
}

sample sample_blank(const char *family, const char *link, int64_t n, int64_t p) {
    sample s = {.n = n, .p = p, .x = DOUBLES(n * p), .y = DOUBLES(n)};
    s.family = make_family(family, link);
    for (int64_t i = 0; i < n; i++) s.x[i] = 1;
    return s;
}

static double draw_response(const char *family, double mu) {
    if (strcmp(family, "negative_binomial") == 0)
        return gsl_ran_poisson(rng, gsl_ran_gamma(rng, 4, mu / 4));
    if (strstr(family, "binomial")) return gsl_ran_bernoulli(rng, mu);
    if (strstr(family, "poisson")) return gsl_ran_poisson(rng, mu);
    if (strcmp(family, "gaussian") == 0) return mu + gsl_ran_gaussian(rng, 0.3);
    if (strcmp(family, "student_t") == 0) return mu + 0.5 * gsl_ran_tdist(rng, 4);
    if (strcmp(family, "beta") == 0)
        return fmin(fmax(gsl_ran_beta(rng, 4 * mu, 4 * (1 - mu)), 1e-9), 1 - 1e-9);
    if (strcmp(family, "tweedie") != 0) return gsl_ran_gamma(rng, 6, mu / 6);
    unsigned claims = gsl_ran_poisson(rng, 2 * sqrt(mu));
    return claims ? gsl_ran_gamma(rng, claims, sqrt(mu) / 2) : 0;
}

void sample_respond(const sample *s, int pair, double *y) {
    int64_t n = s->n;
    double *eta = DOUBLES(n), *mu = DOUBLES(n), largest = 1e-300;
    for (int64_t j = 1; j < s->p; j++) {
        double coef = gsl_ran_ugaussian(rng);
        for (int64_t i = 0; i < n; i++) {
            if (y == s->y) s->x[j * n + i] = gsl_ran_gaussian_ziggurat(rng, 1);
            eta[i] += coef * s->x[j * n + i];
        }
    }
    for (int64_t i = 0; i < n; i++) largest = fmax(largest, fabs(eta[i]));
    for (int64_t i = 0; i < n; i++) {
        eta[i] = pairs[pair].centre + pairs[pair].spread * eta[i] / largest;
        y[i] = 0.5;
    }
    ASSERT_OK(pirls_family_rows(context, s->family, PIRLS_BACKEND_CPU, PIRLS_FISHER, n, eta, y,
                                NULL, &(pirls_rows){.mu = mu}, &error));
    for (int64_t i = 0; i < n; i++) y[i] = draw_response(pairs[pair].family, mu[i]);
}

sample sample_draw(int pair, int64_t n, int64_t p) {
    sample s = sample_blank(pairs[pair].family, pairs[pair].link, n, p);
    for (size_t k = 0; k < sizeof params / sizeof *params; k++)
        (void)pirls_family_set_param(s.family, params[k].name, params[k].value, NULL);
    sample_respond(&s, pair, s.y);
    return s;
}

pirls_response sample_response(const sample *s) {
    return (pirls_response){doubles(s->y, s->n), doubles(s->weights, s->n),
                            doubles(s->offset, s->n)};
}

pirls_fit *sample_fit(const sample *s, const pirls_options *options) {
    pirls_options settings = options ? *options : make_options();
    settings.penalty = doubles(s->penalty, s->p * s->p);
    return make_fit(make_dense(s->x, s->n, s->p), s->family, sample_response(s), &settings);
}

double *sample_eta(const sample *s, const double *coef) {
    double *eta = DOUBLES(s->n);
    if (s->offset) memcpy(eta, s->offset, s->n * sizeof *eta);
    for (int64_t j = 0; j < s->p; j++)
        for (int64_t i = 0; i < s->n && !isnan(coef[j]); i++)
            eta[i] += s->x[j * s->n + i] * coef[j];
    return eta;
}

void assert_optimal(const sample *s, const pirls_fit *fit) {
    ASSERT_OUTCOME(fit, "converged");
    int64_t n = s->n, p = s->p;
    const double *coef = pirls_fit_coef(fit);
    pirls_rows out = {.grad_eta = DOUBLES(n), .w_fisher = DOUBLES(n), .dev = DOUBLES(n)};
    ASSERT_OK(pirls_family_rows(context, s->family, PIRLS_BACKEND_REFERENCE, PIRLS_FISHER, n,
                                sample_eta(s, coef), s->y, s->weights, &out, &error));
    long double deviance = 0;
    for (int64_t i = 0; i < n; i++) {
        if (s->weights && s->weights[i] == 0) out.dev[i] = out.grad_eta[i] = out.w_fisher[i] = 0;
        deviance += out.dev[i];
    }
    ASSERT_NEAR(pirls_fit_deviance(fit), (double)deviance, 1e-10 * (1 + fabs((double)deviance)));

    double dispersion = pirls_fit_dispersion(fit) > 1e-6 ? pirls_fit_dispersion(fit) : 1e-6;
    for (int64_t j = 0; j < p; j++) {
        long double gradient = 0, information = s->penalty ? s->penalty[j * p + j] : 0;
        for (int64_t i = 0; i < n; i++) {
            gradient += s->x[j * n + i] * out.grad_eta[i];
            information += s->x[j * n + i] * s->x[j * n + i] * out.w_fisher[i];
        }
        for (int64_t k = 0; s->penalty && k < p; k++)
            gradient -= isnan(coef[k]) ? 0 : s->penalty[j * p + k] * coef[k];
        ASSERT_NEAR((double)gradient, 0, 2e-8 * sqrt(dispersion * (double)information));
    }
}

void assert_same_fit(const pirls_fit *fit, const pirls_fit *expected, double tolerance) {
    ASSERT_OUTCOME(fit, pirls_outcome_name(pirls_fit_outcome(expected)));
    for (int64_t j = 0; j < pirls_fit_columns(expected); j++) {
        double coef = pirls_fit_coef(expected)[j], se = pirls_fit_se(expected)[j];
        ASSERT_NEAR(pirls_fit_coef(fit)[j], coef, tolerance * fmax(fabs(coef), se));
        ASSERT_NEAR(pirls_fit_se(fit)[j], se, tolerance * se);
    }
    double deviance = pirls_fit_deviance(expected);
    ASSERT_NEAR(pirls_fit_deviance(fit), deviance, tolerance * fabs(deviance));
}
