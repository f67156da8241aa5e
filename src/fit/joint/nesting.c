#include "fit/joint/nesting.h"

#include "base/algebra.h"
#include "fit/nesting.h"
#include "results/joint/joint.h"

/* Each family of the first kind is a limit of the second. */
static const char *const LIMITS[][2] = {
    {"poisson", "negative_binomial"},
    {"poisson", "zero_inflated_poisson"},
    {"poisson", "zero_inflated_negative_binomial"},
    {"negative_binomial", "zero_inflated_negative_binomial"},
    {"zero_inflated_poisson", "zero_inflated_negative_binomial"},
    {"hurdle_poisson", "hurdle_negative_binomial"},
    {"zero_truncated_poisson", "zero_truncated_negative_binomial"},
    {"gaussian", "student_t"}};

static int64_t count_of(const pirls_fit *fit) { return fit->joint ? fit->joint->count : 1; }

static bool is(const pirls_fit *fit, const char *family) {
    return strncmp(fit->family, family, sizeof fit->family - 1) == 0;
}

/* Of the ordinary fits that estimate a dispersion, only the Gaussian maximizes its likelihood. */
static bool has_within(const pirls_fit *larger, const pirls_fit *smaller) {
    if (is(smaller, "custom") || is(larger, "custom")) return smaller->joint && larger->joint;
    if (!larger->joint || strcmp(smaller->link, larger->link) != 0) return false;
    if (smaller->estimates_dispersion && !is(smaller, "gaussian")) return false;
    /* Parameters that the larger fixes must be the smaller's too. */
    for (int k = 0; k < PIRLS_MAX_PARAMS; k++)
        if (larger->params[k] != 0 && !isnan(larger->params[k]) &&
            (larger->params[k] != smaller->params[k] || !is(smaller, larger->family)))
            return false;
    for (size_t k = 0; k < sizeof LIMITS / sizeof *LIMITS; k++)
        if (is(smaller, LIMITS[k][0]) && is(larger, LIMITS[k][1])) return true;
    return is(smaller, larger->family);
}

pirls_status pirls_joint_check_families(const pirls_fit *smaller, const pirls_fit *larger,
                                        pirls_error *error) {
    if (has_within(larger, smaller) && count_of(smaller) <= count_of(larger)) return PIRLS_OK;
    if (!smaller->joint && smaller->estimates_dispersion && is(smaller, larger->family) &&
        strcmp(smaller->link, larger->link) == 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the smaller %s fit's dispersion does not maximize its likelihood. Fix: "
                          "fit it with a constant predictor for the dispersion.",
                          smaller->family);
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "a %s fit with the %s link is not known to be nested in a %s fit with the %s "
                      "link and its predictors. Fix: give the nested fit first, fit both with the "
                      "same predictors and parameters, or compare their AIC.",
                      smaller->family, smaller->link, larger->family, larger->link);
}

/* One predictor of a fit, as an ordinary fit to a design of its own. */
typedef struct part {
    pirls_fitted fitted;
    pirls_fit fit;
    pirls_data *data;
    double *root;
} part;

static pirls_status take_part(const pirls_fitted *whole, int64_t k, part *out, pirls_error *error) {
    const pirls_joint *joint = whole->data->joint;
    const pirls_fit *fit = whole->fit;
    out->fitted = *whole;
    if (!joint) return PIRLS_OK;
    int64_t first = joint->first[k], q = pirls_joint_width(joint, (int)k), p = fit->columns;
    PIRLS_TRY(pirls_data_create(whole->data->rows, &out->data, error));
    for (const pirls_block *block = whole->data->blocks;
         block < whole->data->blocks + whole->data->block_count; block++)
        if (block->first >= first && block->first < first + q)
            PIRLS_TRY(pirls_data_append(out->data, *block, error));
    if (!(out->root = pirls_alloc(q * q, sizeof *out->root))) return PIRLS_FAIL_MEMORY(error);
    for (int64_t j = 0; j < q; j++)
        pirls_copy(q, fit->root + (first + j) * p + first, out->root + j * q);
    out->fit = (pirls_fit){.columns = q,
                           .observations = fit->observations,
                           .finite = fit->finite + first,
                           .direction = fit->direction + first,
                           .sway = fit->sway + first,
                           .at_bound = fit->at_bound + first,
                           .root = out->root};
    out->fitted.fit = &out->fit;
    out->fitted.data = out->data;
    if (k > 0) out->fitted.response.offset = joint->offsets[k];
    return PIRLS_OK;
}

static pirls_status check_pair(pirls_context *context, const pirls_fitted *smaller, int64_t j,
                               const pirls_fitted *larger, int64_t k, pirls_backend backend,
                               pirls_error *error) {
    part parts[2] = {0};
    pirls_family *any = NULL;
    pirls_status status = pirls_family_create("gaussian", NULL, &any, error);
    if (status == PIRLS_OK) status = take_part(smaller, j, &parts[0], error);
    if (status == PIRLS_OK) status = take_part(larger, k, &parts[1], error);
    if (status == PIRLS_OK && parts[0].fitted.data->columns > 0)
        status =
            pirls_nesting_check(context, &parts[0].fitted, &parts[1].fitted, any, backend, error);
    for (int side = 0; side < 2; side++) {
        pirls_data_destroy(parts[side].data);
        pirls_free(parts[side].root);
    }
    pirls_family_destroy(any);
    return status;
}

/* For a predictor that the smaller fit lacks. That has an estimated or given constant there, or
 * else is a limit, in which the larger's offset does no harm. */
static pirls_status check_constant(pirls_context *context, const pirls_fitted *smaller,
                                   const pirls_fitted *larger, int64_t k, pirls_backend backend,
                                   pirls_error *error) {
    const pirls_fit *fit = smaller->fit;
    bool has_constant = is(fit, larger->fit->family) || (is(fit, "gaussian") && k == 1) ||
                        (is(fit, "negative_binomial") && k + 1 == count_of(larger->fit));
    double zero = 0, one = 1;
    const pirls_fit constant = {.columns = 1,
                                .observations = fit->observations,
                                .finite = &zero,
                                .direction = &zero,
                                .sway = &zero,
                                .at_bound = &zero,
                                .root = &one};
    pirls_data *ones = NULL;
    PIRLS_TRY(pirls_data_create(smaller->data->rows, &ones, error));
    pirls_fitted own = {&constant, ones, smaller->response};
    own.response.offset = has_constant ? (pirls_array){0} : larger->data->joint->offsets[k];
    pirls_status status = pirls_data_add_intercept(ones, error);
    if (status == PIRLS_OK) status = check_pair(context, &own, 0, larger, k, backend, error);
    pirls_data_destroy(ones);
    return status;
}

static bool repeats(const pirls_fitted *side, int64_t k) {
    const pirls_joint *joint = side->data->joint;
    bool held = false;
    for (int64_t j = 0; j < side->fit->columns; j++) held |= side->fit->at_bound[j] != 0;
    return k > 0 && joint->alike[k] == 0 && !joint->offsets[k].values && !held;
}

static bool same_array(const pirls_array *a, const pirls_array *b, int64_t rows) {
    if (a->memory != PIRLS_HOST || b->memory != PIRLS_HOST || a->values == b->values) return true;
    for (int64_t i = 0; i < rows; i++) {
        double x = pirls_array_value_or(a, i, 0), y = pirls_array_value_or(b, i, 0);
        if (x != y && !(isnan(x) && isnan(y))) return false;
    }
    return true;
}

static pirls_status check_columns(const pirls_data *smaller, const pirls_data *larger,
                                  pirls_error *error) {
    const pirls_joint *a = smaller->joint, *b = larger->joint;
    bool same = !a || a->column_count == b->column_count;
    for (int c = 0; a && same && c < a->column_count && smaller->rows == larger->rows; c++)
        same = same_array(&a->columns[c], &b->columns[c], smaller->rows);
    if (same) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the fits have different values in the family's columns. Fix: give both the "
                      "same ones.");
}

pirls_status pirls_joint_check_nesting(pirls_context *context, const pirls_fitted *smaller,
                                       const pirls_fitted *larger, pirls_backend backend,
                                       pirls_error *error) {
    int64_t count = count_of(smaller->fit), more = count_of(larger->fit);
    const pirls_joint *a = smaller->data->joint, *b = larger->data->joint;
    if (!b || !larger->fit->joint || b->count != more || !a != !smaller->fit->joint ||
        (a && a->count != count) || count > more)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the smaller fit has predictors that the larger lacks, or a design is not "
            "its fit's. Fix: give the nested fit first, and each its own design.");
    PIRLS_TRY(check_columns(smaller->data, larger->data, error));
    /* A negative binomial's theta comes after the zeros of the family that extends it. */
    bool skips = strcmp(smaller->fit->family, "negative_binomial") == 0;
    for (int64_t j = 0; j < (b->shape == PIRLS_SHAPE_ORDINAL ? 1 : count); j++) {
        int64_t k = skips && j > 0 ? more - 1 : j;
        if (!repeats(smaller, j) || !repeats(larger, k))
            PIRLS_TRY(check_pair(context, smaller, j, larger, k, backend, error));
    }
    int64_t shift = skips && count > 1;
    for (int64_t k = count - shift; k < more - shift; k++)
        PIRLS_TRY(check_constant(context, smaller, larger, k, backend, error));
    return PIRLS_OK;
}
