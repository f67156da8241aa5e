/* The predictors and columns of a family. */
#include "families/handle.h"

const pirls_likelihood_traits *pirls_family_likelihood(const pirls_family *family) {
    return family && family->loglik ? &family->loglik->traits : NULL;
}

pirls_parted pirls_likelihood_parted(const pirls_family *family) { return family->loglik->parted; }

const char *pirls_likelihood_device_code(const pirls_family *family) {
    return family->loglik->code;
}

static bool is_multinomial(const pirls_family *family) {
    return family->loglik && family->loglik->traits.shape == PIRLS_SHAPE_MULTINOMIAL;
}

int64_t pirls_family_predictor_count(const pirls_family *family) {
    if (!family || !family->loglik) return family ? 1 : 0;
    int classes = family->loglik->traits.classes;
    return !is_multinomial(family) ? family->loglik->predictor_count
           : classes > 0           ? classes - 1
                                   : 0;
}

const char *pirls_family_predictor_name(const pirls_family *family, int64_t index) {
    if (index < 0 || index >= pirls_family_predictor_count(family)) return NULL;
    if (is_multinomial(family)) return family->loglik->class_names[index + 1];
    return family->loglik ? family->loglik->predictors[index].name : "mu";
}

const char *pirls_family_predictor_link(const pirls_family *family, int64_t index) {
    if (index < 0 || index >= pirls_family_predictor_count(family)) return NULL;
    return family->loglik && !is_multinomial(family) ? family->loglik->predictors[index].link_name
                                                     : pirls_family_link(family);
}

int64_t pirls_family_eta_count(const pirls_family *family) {
    return family && family->loglik ? family->loglik->traits.width : 0;
}

int64_t pirls_family_column_count(const pirls_family *family) {
    return family && family->loglik ? family->loglik->traits.columns : 0;
}

const char *pirls_family_column_name(const pirls_family *family, int64_t index) {
    return index >= 0 && index < pirls_family_column_count(family)
               ? family->loglik->columns[index].name
               : NULL;
}

int pirls_family_column_takes_gaps(const pirls_family *family, int64_t index) {
    return pirls_family_column_name(family, index) && family->loglik->columns[index].takes_gaps;
}

int64_t pirls_family_classes(const pirls_family *family) {
    const pirls_likelihood_traits *traits = pirls_family_likelihood(family);
    return traits && traits->shape != PIRLS_SHAPE_PLAIN ? traits->classes : -1;
}

double pirls_linked_eta(const pirls_linked *predictor, double value) {
    value -= predictor->shift;
    return predictor->link == PIRLS_LINK_POWER ? pow(value, predictor->exponent)
                                               : pirls_links[predictor->link].link(value);
}
