/* What a built-in family gives without any rows: its link, its variance and its range. */
#include "base/error.h"
#include "families/handle.h"

void pirls_family_mean_range(const pirls_family *family, double *lower, double *upper) {
    const pirls_distribution *d = family->pair.distribution;
    pirls_interval range = pirls_identity_domain(d ? d->support(family->params) : PIRLS_MEAN_REAL);
    *lower = range.lower;
    *upper = range.upper;
}

static double apply(const pirls_family *family, pirls_mapping mapping, double x) {
    const pirls_family_traits *traits = &family->traits;
    double exponent = family->params[PIRLS_EXPONENT], slope = 0;
    if (mapping == PIRLS_VARIANCE_OF_MEAN)
        return family->pair.distribution->variance(x, family->params);
    if (isnan(x)) return x;
    if (mapping == PIRLS_ETA_OF_MEAN) return traits->link ? traits->link(x) : pow(x, exponent);
    if (!traits->inverse_link)
        return mapping == PIRLS_MEAN_OF_ETA ? pow(x, 1 / exponent)
                                            : pow(x, 1 / exponent - 1) / exponent;
    double mu = traits->inverse_link(x, &slope);
    return mapping == PIRLS_MEAN_OF_ETA ? mu : slope;
}

pirls_status pirls_family_apply(const pirls_family *family, pirls_mapping mapping, int64_t count,
                                const double *in, double *out, pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(in, error);
    PIRLS_REQUIRE(out, error);
    if ((unsigned)mapping > PIRLS_VARIANCE_OF_MEAN)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown mapping. Fix: use a pirls_mapping.");
    if (!family->pair.distribution)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a custom family has only its rows. Fix: use pirls_family_rows.");
    for (int64_t i = 0; i < count; i++) out[i] = apply(family, mapping, in[i]);
    return PIRLS_OK;
}
