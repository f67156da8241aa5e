#include "families/catalog.h"

#include <string.h>

#include "base/error.h"
#include "families/builtins.h"

/* The mean without the limits that row code puts on it. */
static double unlimited_mean(pirls_mean m, double *dmu_deta) {
    if (dmu_deta) *dmu_deta = m.d1 * exp(m.mu_excess + m.mc_excess);
    return m.mu * exp(m.mu_excess);
}

#define INVERSE_LINK(name)                                                                         \
    static double mean_of_##name(double eta, double *dmu_deta) {                                   \
        return unlimited_mean(pirls_##name##_mean(eta), dmu_deta);                                 \
    }
PIRLS_LINKS(INVERSE_LINK)

#define LINK_ENTRY(name) {#name, pirls_##name##_eta, mean_of_##name, pirls_##name##_domain},
const pirls_link_entry pirls_links[] = {PIRLS_LINKS(LINK_ENTRY)};

#define DISTRIBUTION_ENTRY(name) {#name, pirls_##name##_support},
const pirls_distribution_entry pirls_distributions[] = {PIRLS_DISTRIBUTIONS(DISTRIBUTION_ENTRY)};

static bool is_scale(double value) { return value >= 1e-100 && value <= 1e100; }
static bool is_size(double value) { return is_scale(value) || value == INFINITY; }
static bool is_power(double value) { return value == 0 || (value >= 1 && value < INFINITY); }

#define SCALE "a positive number, from 1e-100 to 1e100"
#define PAIR(distribution_name, link_name)                                                         \
    .distribution = PIRLS_DISTRIBUTION_##distribution_name, .default_link = PIRLS_LINK_##link_name

static const pirls_family_entry families[] = {
    {"gaussian", PAIR(gaussian, identity), .estimates_dispersion = true, .has_loglik = true,
     .scale_rule = PIRLS_SCALE_BY_ROWS, .response_range = "finite"},
    {"student_t", PAIR(student_t, identity), .has_loglik = true, .response_range = "finite",
     .params = {{"nu", is_scale, SCALE}, {"sigma", is_scale, SCALE}}},
    {"binomial", PAIR(binomial, logit), .has_loglik = true, .response_range = "between 0 and 1"},
    {"quasibinomial", PAIR(binomial, logit), .estimates_dispersion = true,
     .response_range = "between 0 and 1"},
    {"beta", PAIR(beta, logit), .has_loglik = true, .response_range = "strictly between 0 and 1",
     .params = {{"theta", is_scale, SCALE}}},
    {"poisson", PAIR(poisson, log), .has_loglik = true, .response_range = "0 or more"},
    {"quasipoisson", PAIR(poisson, log), .estimates_dispersion = true,
     .response_range = "0 or more"},
    {"negative_binomial", PAIR(negative_binomial, log), .has_loglik = true,
     .response_range = "0 or more", .params = {{"theta", is_size, SCALE ", or infinity"}}},
    {"gamma", PAIR(gamma, inverse), .estimates_dispersion = true, .has_loglik = true,
     .scale_rule = PIRLS_SCALE_BY_WEIGHT, .response_range = "positive"},
    {"inverse_gaussian", PAIR(inverse_gaussian, inverse_squared), .estimates_dispersion = true,
     .has_loglik = true, .scale_rule = PIRLS_SCALE_BY_WEIGHT, .response_range = "positive"},
    {"tweedie", PAIR(tweedie, log), .estimates_dispersion = true, .response_range = "0 or more",
     .params = {{"power", is_power, "0, or a finite number of at least 1"}}},
};

pirls_status pirls_catalog_find(const char *name, const char *link_name,
                                const pirls_family_entry **entry, int *link, pirls_error *error) {
    *entry = NULL;
    for (size_t k = 0; k < sizeof families / sizeof *families; k++)
        if (strcmp(name, families[k].name) == 0) *entry = &families[k];
    if (!*entry)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "there is no family named \"%.100s\". Fix: use gaussian, student_t, binomial, "
            "quasibinomial, beta, poisson, quasipoisson, negative_binomial, gamma, "
            "inverse_gaussian or tweedie.",
            name);
    if (!link_name) link_name = pirls_links[(*entry)->default_link].name;
    *link = PIRLS_LINK_POWER;
    if (strncmp(link_name, "power(", strlen("power(")) == 0) return PIRLS_OK;
    for (*link = 0; *link < PIRLS_LINK_COUNT; ++*link)
        if (strcmp(link_name, pirls_links[*link].name) == 0) return PIRLS_OK;
    return PIRLS_FAIL(
        error, PIRLS_ERROR_ARGUMENT,
        "there is no link named \"%.100s\". Fix: use identity, log, logit, probit, cloglog, "
        "loglog, cauchit, inverse, inverse_squared, sqrt, or a power such as power(1/3).",
        link_name);
}

pirls_interval pirls_catalog_domain(int link, int support, const double *params) {
    return link == PIRLS_LINK_POWER ? pirls_any_power_domain(support, params[PIRLS_EXPONENT])
                                    : pirls_links[link].domain(support);
}

pirls_family_traits pirls_catalog_traits(const pirls_family_entry *entry, int link,
                                         const double *params) {
    int distribution = entry->distribution;
    bool beta = distribution == PIRLS_DISTRIBUTION_beta;
    bool negative_binomial = distribution == PIRLS_DISTRIBUTION_negative_binomial;
    const char *range = entry->response_range;
    if (distribution == PIRLS_DISTRIBUTION_tweedie)
        range = params[0] == 0 ? "finite" : params[0] >= 2 ? "positive" : range;
    pirls_interval domain =
        pirls_catalog_domain(link, pirls_distributions[distribution].support(params), params);
    bool power = link == PIRLS_LINK_POWER;
    return (pirls_family_traits){
        .estimates_dispersion = entry->estimates_dispersion,
        .has_fisher = true,
        .canonical = pirls_is_canonical(distribution, link),
        .has_loglik = entry->has_loglik,
        .mean_is_null_fit = !beta && distribution != PIRLS_DISTRIBUTION_student_t,
        .loglik_part = PIRLS_LIKELIHOOD_SATURATED,
        .scale_rule = entry->scale_rule,
        .theta_index = beta || negative_binomial ? 0 : -1,
        .theta_may_diverge = negative_binomial,
        .eta_lower = domain.lower,
        .eta_upper = domain.upper,
        .response_range = range,
        .link = power ? NULL : pirls_links[link].link,
        .inverse_link = power ? NULL : pirls_links[link].inverse_link,
    };
}
