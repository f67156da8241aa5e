#include "families/family.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "families/definition.h"
#include "families/handle.h"

void pirls_family_destroy(pirls_family *family) {
    if (!family) return;
    pirls_free(family->body);
    for (int k = 0; k < 2; k++) {
        pirls_free(family->code[k]);
        pirls_free(family->source[k]);
    }
    for (int k = 0; k < PIRLS_PROGRAMS; k++) pirls_free(family->programs[k]);
    if (family->loglik) pirls_free(family->loglik->code);
    if (family->loglik) pirls_free(family->loglik->parted.statements);
    pirls_free(family->loglik);
    pirls_free(family->interpreted);
    pirls_free(family);
}

static pirls_status refuse_param_name(const pirls_family *family, const char *name,
                                      pirls_error *error) {
    char names[PIRLS_MAX_PARAMS * (PIRLS_NAME_SIZE + 2)] = "none";
    for (int k = 0, length = 0; k < family->param_count; k++)
        length += snprintf(names + length, sizeof names - (size_t)length, "%s%s", k ? ", " : "",
                           family->param_names[k]);
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the %s family has no parameter \"%.100s\"; it has %s. Fix: leave it out or "
                      "correct its name.",
                      pirls_family_name(family), name, names);
}

pirls_status pirls_family_set_param(pirls_family *family, const char *name, double value,
                                    pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(name, error);
    int k = 0;
    while (k < family->param_count && strcmp(name, family->param_names[k]) != 0) k++;
    if (k == family->param_count) return refuse_param_name(family, name, error);

    if (family->loglik && family->loglik->definition) {
        const pirls_linked *fixed =
            &family->loglik->predictors[family->loglik->predictor_count + k];
        if (!isfinite(pirls_linked_eta(fixed, value)))
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "`%s` of the %s family cannot be fixed at %g. Fix: give %s.", name,
                              pirls_family_name(family), value,
                              fixed->shift ? "a power between 1 and 2, or no further predictors"
                              : fixed->link == PIRLS_LINK_log ? "a positive, finite number"
                                                              : "a number between 0 and 1");
    }
    const pirls_distribution *entry = family->pair.distribution;
    bool estimated = isnan(value) && k == family->traits.theta_index;
    if (!estimated && !(entry ? entry->params[k].allows(value) : !isnan(value)))
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT, "`%s` of the %s family cannot be %g. Fix: give %s.", name,
            pirls_family_name(family), value, entry ? entry->params[k].range : "a number");
    family->params[k] = value;
    if (entry) family->traits = pirls_catalog_traits(family->pair, family->params);
    return PIRLS_OK;
}

pirls_status pirls_family_check_params(const pirls_family *family, bool estimating,
                                       pirls_error *error) {
    if (pirls_family_classes(family) == 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the %s family does not know its number of classes. Fix: take the "
                          "family of a fit, or in C give it `classes`.",
                          pirls_family_name(family));
    for (int k = 0; k < family->param_count; k++)
        if (isnan(family->params[k]) && !(estimating && k == family->traits.theta_index))
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "`%s` of the %s family is not set. Fix: give it a value.",
                              family->param_names[k], pirls_family_name(family));
    return PIRLS_OK;
}

pirls_status pirls_family_check_rows(const pirls_family *family, int64_t count,
                                     const double *weights, pirls_error *error) {
    if (count < 0 || count > PIRLS_MAX_ROWS)
        return PIRLS_FAIL(error, count < 0 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
                          "`count` is %" PRId64 ". Fix: pass from 0 to 2^40 rows.", count);
    for (int64_t i = 0; weights && i < count; i++)
        if (!(weights[i] >= 0 && isfinite(weights[i])))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the weight is %g. Fix: give finite weights of 0 or more.",
                                 weights[i]);
    return pirls_family_check_params(family, false, error);
}

pirls_status pirls_family_custom_traits(bool estimates_dispersion, double eta_lower,
                                        double eta_upper, pirls_family_traits *traits,
                                        pirls_error *error) {
    if (!(eta_lower <= eta_upper))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`eta_lower` is %g and `eta_upper` is %g. Fix: give the ends in order, "
                          "with an infinity where there is none.",
                          eta_lower, eta_upper);
    *traits = (pirls_family_traits){
        .estimates_dispersion = estimates_dispersion,
        .has_fisher = true,
        .loglik_part = PIRLS_LIKELIHOOD_WHOLE,
        .scale_rule = estimates_dispersion ? PIRLS_SCALE_BY_ROWS : PIRLS_SCALE_ONE,
        .theta_index = -1,
        .eta_lower = eta_lower < eta_upper ? eta_lower : -INFINITY,
        .eta_upper = eta_lower < eta_upper ? eta_upper : INFINITY,
        .response_range = "in the range that the custom family accepts",
    };
    return PIRLS_OK;
}

double pirls_family_default_start(const pirls_family_traits *traits) {
    double lower = traits->eta_lower, upper = traits->eta_upper;
    if (lower < 0 && upper > 0) return 0;
    double end = lower >= 0 ? lower : upper,
           step = fmin(0.1 * fmax(1, fabs(end)), (upper - lower) / 2);
    return lower >= 0 ? end + step : end - step;
}

int64_t pirls_family_param_count(const pirls_family *family) {
    return family ? family->param_count : 0;
}

const char *pirls_family_param_name(const pirls_family *family, int64_t index) {
    return index >= 0 && index < pirls_family_param_count(family) ? family->param_names[index]
                                                                  : NULL;
}

double pirls_family_param_value(const pirls_family *family, int64_t index) {
    return index >= 0 && index < pirls_family_param_count(family) ? family->params[index] : NAN;
}

const char *pirls_family_name(const pirls_family *family) {
    if (!family) return NULL;
    if (family->loglik && family->loglik->definition) return family->loglik->definition->name;
    const pirls_distribution *d = family->pair.distribution;
    return !d ? "custom" : family->pair.quasi ? d->quasi : d->name;
}

const char *pirls_family_link(const pirls_family *family) {
    return !family ? NULL : *family->link_name ? family->link_name : "custom";
}

const char *pirls_family_spec_id(const pirls_family *family) {
    return family ? family->spec_id : NULL;
}

const char *pirls_family_body(const pirls_family *family) { return family ? family->body : NULL; }

const char *pirls_family_kernel_name(const pirls_family *family) {
    return family ? family->kernel_name : NULL;
}

const char *pirls_family_source(const pirls_family *family, pirls_curvature curvature) {
    return family ? family->source[curvature != PIRLS_FISHER] : NULL;
}

const char *pirls_family_device_code(const pirls_family *family, pirls_curvature curvature) {
    return family->traits.by_callback ? "" : family->code[curvature != PIRLS_FISHER];
}

const pirls_family_traits *pirls_family_describe(const pirls_family *family) {
    return &family->traits;
}

const double *pirls_family_params(const pirls_family *family) { return family->params; }
