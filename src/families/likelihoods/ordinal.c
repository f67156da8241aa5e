/* Ordered classes: P(y <= k) = F(threshold k - mu), where F is the inverse of the link. A row sees
 * the thresholds `below` and `above` its class. */
#include "families/catalog.h"
#include "families/likelihoods/censoring.h"
#include "families/likelihoods/classes.h"

#define ORDINAL(link, BELOW, ABOVE, BETWEEN)                                                       \
    {                                                                                              \
        "ordinal", PIRLS_SHAPE_ORDINAL,                                                            \
            {{"mu", link, NULL, 0}, {"threshold", "identity", NULL, 0}},                           \
            .fixed_link = true,                                                                    \
            .loglik = "a = below - mu; b = above - mu; y == 0 ? " BELOW                            \
                      " : y == classes - 1 ? " ABOVE " : " BETWEEN,                                \
            .checks = {IS_CLASS}, .tails = tails                                                   \
    }

static pirls_tails tails_at(const pirls_observation *row, double z) {
    pirls_pair pair;
    (void)pirls_catalog_find("binomial", row->definition->predictors[0].link, &pair, NULL);
    double below = log(pirls_links[pair.link].inverse_link(z, NULL));
    /* The upper tail is the lower one of the mirror image. */
    int mirror = pair.link == PIRLS_LINK_cloglog  ? PIRLS_LINK_loglog
                 : pair.link == PIRLS_LINK_loglog ? PIRLS_LINK_cloglog
                                                  : pair.link;
    return (pirls_tails){below, log(pirls_links[mirror].inverse_link(-z, NULL)), true};
}

static pirls_tails tails(const pirls_observation *row) {
    const double *eta = row->values;
    return (pirls_tails){
        row->y == 0 ? -INFINITY : tails_at(row, eta[1] - eta[0]).below,
        row->y == row->classes - 1 ? -INFINITY : tails_at(row, eta[2] - eta[0]).above, true};
}

const pirls_definition pirls_ordinal_definitions[] = {
    ORDINAL("logit", "log(plogis(b))", "log(plogis(-a))",
            "log(plogis(b)) + log(plogis(-a)) + log(1 - exp(below - above))"),
    ORDINAL("probit", NORMAL_BELOW("b"), NORMAL_ABOVE("a"), NORMAL_BETWEEN("a", "b")),
    ORDINAL("cloglog", EXTREME_BELOW("b"), EXTREME_ABOVE("a"), EXTREME_BETWEEN("a", "b")),
    ORDINAL("loglog", EXTREME_ABOVE("-b"), EXTREME_BELOW("-a"), EXTREME_BETWEEN("-b", "-a")),
    ORDINAL("cauchit", "log(atan2(1, -b) / pi)", "log(atan2(1, a) / pi)",
            "log(atan2(above - below, 1 + a * b) / pi)"),
    {0}};
