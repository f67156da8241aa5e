#include "families/catalog.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "families/definition.h"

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

#define LINK(name)                                                                                 \
    {#name, PIRLS_POWER_##name, pirls_##name##_eta, mean_of_##name, pirls_##name##_domain},
const pirls_link pirls_links[] = {PIRLS_LINKS(LINK)};

#define HAS_LOGLIK(D) .has_loglik = true,
#define HAS_THETA(D) .has_theta = true,
#define DISTRIBUTION(D)                                                                            \
    {.name = #D,                                                                                   \
     .support = pirls_##D##_support,                                                               \
     .variance = pirls_##D##_variance,                                                             \
     PIRLS_ABOUT_##D,                                                                              \
     PIRLS_LOOPS_##D(HAS_LOGLIK, HAS_THETA, PIRLS_SKIP)},
const pirls_distribution pirls_distributions[] = {PIRLS_DISTRIBUTIONS(DISTRIBUTION)};

const pirls_distribution *pirls_catalog_named(const char *name) {
    for (int k = 0; k < PIRLS_DISTRIBUTION_COUNT; k++) {
        const pirls_distribution *d = &pirls_distributions[k];
        if (strcmp(name, d->name) == 0 || (d->quasi && strcmp(name, d->quasi) == 0)) return d;
    }
    return NULL;
}

static pirls_status refuse_family(const char *name, pirls_error *error) {
    char names[1024];
    int length = 0;
    for (int k = 0; k < PIRLS_DISTRIBUTION_COUNT; k++) {
        const pirls_distribution *d = &pirls_distributions[k];
        length += snprintf(names + length, sizeof names - (size_t)length, "%s%s%s%s", k ? ", " : "",
                           d->name, d->quasi ? ", " : "", d->quasi ? d->quasi : "");
    }
    for (const pirls_definition *d = NULL, *last = NULL; (d = pirls_definition_after(last));
         last = d)
        if (!pirls_catalog_named(d->name) && !(last && strcmp(last->name, d->name) == 0))
            length += snprintf(names + length, sizeof names - (size_t)length, ", %s", d->name);
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "there is no family named \"%.100s\". Fix: use one of %s.", name, names);
}

#define LISTED(name) #name ", "

pirls_status pirls_catalog_find(const char *name, const char *link, pirls_pair *pair,
                                pirls_error *error) {
    const pirls_distribution *d = pirls_catalog_named(name);
    if (!d) return refuse_family(name, error);
    *pair = (pirls_pair){d, strcmp(name, d->name) != 0, link ? PIRLS_LINK_POWER : d->link};
    if (!link || strncmp(link, "power(", strlen("power(")) == 0) return PIRLS_OK;
    for (pair->link = 0; pair->link < PIRLS_LINK_COUNT; pair->link++)
        if (strcmp(link, pirls_links[pair->link].name) == 0) return PIRLS_OK;
    return PIRLS_FAIL(
        error, PIRLS_ERROR_ARGUMENT,
        "there is no link named \"%.100s\". Fix: use %sor a power such as power(1/3).", link,
        PIRLS_LINKS(LISTED));
}

pirls_interval pirls_catalog_domain(int link, int support, const double *params) {
    return link == PIRLS_LINK_POWER ? pirls_any_power_domain(support, params[PIRLS_EXPONENT])
                                    : pirls_links[link].domain(support);
}

pirls_family_traits pirls_catalog_traits(pirls_pair pair, const double *params) {
    const pirls_distribution *d = pair.distribution;
    pirls_interval domain = pirls_catalog_domain(pair.link, d->support(params), params);
    bool power = pair.link == PIRLS_LINK_POWER;
    return (pirls_family_traits){
        .estimates_dispersion = d->estimates_dispersion || pair.quasi,
        .has_fisher = true,
        .canonical = d->canonical >> pair.link & 1,
        .convex = (d->canonical | d->convex) >> pair.link & 1,
        .has_loglik = d->has_loglik && !pair.quasi,
        .mean_is_null_fit = d->mean_is_null_fit,
        .loglik_part = PIRLS_LIKELIHOOD_SATURATED,
        .scale_rule = d->scale_rule,
        .theta_index = d->has_theta ? 0 : -1,
        .theta_may_diverge = d->limit != NULL,
        .eta_lower = domain.lower,
        .eta_upper = domain.upper,
        .response_range = d->range_at ? d->range_at(params) : d->range,
        .link = power ? NULL : pirls_links[pair.link].link,
        .inverse_link = power ? NULL : pirls_links[pair.link].inverse_link,
    };
}
