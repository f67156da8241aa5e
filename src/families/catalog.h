/* The tables that follow from the files of the built-in distributions and links. */
#ifndef PIRLS_CATALOG_H
#define PIRLS_CATALOG_H

#include "families/builtins.h"
#include "families/traits.h"
#include "pirls.h"

#define PIRLS_LINK_ID(name) PIRLS_LINK_##name,
#define PIRLS_DISTRIBUTION_ID(name) PIRLS_DISTRIBUTION_##name,
enum { PIRLS_LINKS(PIRLS_LINK_ID) PIRLS_LINK_COUNT };
enum { PIRLS_DISTRIBUTIONS(PIRLS_DISTRIBUTION_ID) PIRLS_DISTRIBUTION_COUNT };

/* The power link follows the others, and is in no table. Its exponent is the last parameter, which
 * no built-in family uses. */
enum { PIRLS_LINK_POWER = PIRLS_LINK_COUNT, PIRLS_EXPONENT = PIRLS_MAX_PARAMS - 1 };

typedef struct pirls_link {
    const char *name;
    double power;
    double (*link)(double mu);
    double (*inverse_link)(double eta, double *dmu_deta);
    pirls_interval (*domain)(int support);
} pirls_link;

typedef struct pirls_param {
    const char *name;
    bool (*allows)(double value);
    const char *range; /* for messages */
} pirls_param;

#define PIRLS_SCALE_RANGE "a positive number, from 1e-100 to 1e100"
#define PIRLS_SCALE_PARAM(name)                                                                    \
    { name, pirls_is_scale, PIRLS_SCALE_RANGE }

/* A set of one link. Join them with |. */
#define PIRLS_WITH(link) (1U << PIRLS_LINK_##link)

/* Members named as in pirls_family_traits mean the same. */
typedef struct pirls_distribution {
    /* PIRLS_ABOUT_ gives `link`, `range` or `range_at`, and any others of these. */
    const char *range; /* of the response, for messages */
    const char *(*range_at)(const double *shape);
    pirls_param params[2];
    const char *quasi;  /* the name of a twin with an estimated dispersion and no likelihood */
    const char *limit;  /* the distribution at an infinite theta, which a fit may then reach */
    double row_seconds; /* if it costs much more than a logarithm and an exponential */
    int link;           /* the default */
    unsigned canonical, convex; /* sets of links; a canonical one is convex too */
    pirls_scale_rule scale_rule;
    bool estimates_dispersion, mean_is_null_fit;
    /* y is a proportion of wp trials. Blocks of zeros and ones then get a loop of their own, and
     * have no saturated log-likelihood. */
    bool takes_trials;

    /* The rest follow from the list and from PIRLS_LOOPS_. */
    bool has_loglik, has_theta;
    const char *name;
    int (*support)(const double *shape);
    double (*variance)(double mu, const double *shape);
} pirls_distribution;

/* For the parts of PIRLS_LOOPS_ that a use has no need of. */
#define PIRLS_SKIP(...)

extern const pirls_link pirls_links[PIRLS_LINK_COUNT];
extern const pirls_distribution pirls_distributions[PIRLS_DISTRIBUTION_COUNT];

/* The distribution with this name, its own or its twin's. NULL if there is none. */
const pirls_distribution *pirls_catalog_named(const char *name);

/* A built-in family, less the values of its parameters. */
typedef struct pirls_pair {
    const pirls_distribution *distribution;
    bool quasi;
    int link;
} pirls_pair;

/* Errors list the names there are. A NULL `link` means the family's default. */
pirls_status pirls_catalog_find(const char *name, const char *link, pirls_pair *pair,
                                pirls_error *error);
pirls_interval pirls_catalog_domain(int link, int support, const double *params);
pirls_family_traits pirls_catalog_traits(pirls_pair pair, const double *params);

#endif
