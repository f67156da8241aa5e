/* The built-in links, distributions and families. */
#ifndef PIRLS_CATALOG_H
#define PIRLS_CATALOG_H

#include "families/pair.h"
#include "families/traits.h"
#include "pirls.h"

/* clang-format off */
#define PIRLS_LINKS(X) \
    X(identity) X(log) X(logit) X(probit) X(cloglog) X(loglog) X(cauchit) X(inverse) \
    X(inverse_squared) X(sqrt)
#define PIRLS_DISTRIBUTIONS(X) \
    X(gaussian) X(student_t) X(binomial) X(beta) X(poisson) X(negative_binomial) X(gamma) \
    X(inverse_gaussian) X(tweedie)
/* clang-format on */

#define PIRLS_LINK_ID(name) PIRLS_LINK_##name,
#define PIRLS_DISTRIBUTION_ID(name) PIRLS_DISTRIBUTION_##name,
enum { PIRLS_LINKS(PIRLS_LINK_ID) PIRLS_LINK_COUNT };
enum { PIRLS_DISTRIBUTIONS(PIRLS_DISTRIBUTION_ID) PIRLS_DISTRIBUTION_COUNT };

/* The power link follows the others, and is in no table. Its exponent is the last parameter, which
 * no built-in family uses. */
enum { PIRLS_LINK_POWER = PIRLS_LINK_COUNT, PIRLS_EXPONENT = PIRLS_MAX_PARAMS - 1 };

typedef struct pirls_link_entry {
    const char *name;
    double (*link)(double mu);
    double (*inverse_link)(double eta, double *dmu_deta);
    pirls_interval (*domain)(int support);
} pirls_link_entry;

typedef struct pirls_distribution_entry {
    const char *name;
    int (*support)(const double *shape);
} pirls_distribution_entry;

typedef struct pirls_param_entry {
    const char *name;
    bool (*allows)(double value);
    const char *range; /* for messages */
} pirls_param_entry;

typedef struct pirls_family_entry {
    const char *name;
    int distribution, default_link;
    bool estimates_dispersion, has_loglik;
    pirls_scale_rule scale_rule;
    const char *response_range;
    pirls_param_entry params[2];
} pirls_family_entry;

extern const pirls_link_entry pirls_links[PIRLS_LINK_COUNT];
extern const pirls_distribution_entry pirls_distributions[PIRLS_DISTRIBUTION_COUNT];

/* Errors list the names there are. A NULL `link_name` means the family's default. */
pirls_status pirls_catalog_find(const char *name, const char *link_name,
                                const pirls_family_entry **entry, int *link, pirls_error *error);
pirls_interval pirls_catalog_domain(int link, int support, const double *params);
pirls_family_traits pirls_catalog_traits(const pirls_family_entry *entry, int link,
                                         const double *params);

/* Whether the observed weight is the Fisher weight in every row. */
static inline bool pirls_is_canonical(int distribution, int link) {
    switch (distribution) {
    case PIRLS_DISTRIBUTION_gaussian: return link == PIRLS_LINK_identity;
    case PIRLS_DISTRIBUTION_binomial: return link == PIRLS_LINK_logit;
    case PIRLS_DISTRIBUTION_poisson: return link == PIRLS_LINK_log;
    case PIRLS_DISTRIBUTION_gamma: return link == PIRLS_LINK_inverse;
    case PIRLS_DISTRIBUTION_inverse_gaussian: return link == PIRLS_LINK_inverse_squared;
    default: return false;
    }
}

#endif
