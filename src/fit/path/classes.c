/* The path of a multinomial model. Every class has coefficients of its own, so that the penalty
 * favours none. They share one design, and are joined here. */
#include "base/algebra.h"
#include "fit/path/path.h"
#include "pass/joint.h"

static pirls_status check(const pirls_data *design, const pirls_family *family,
                          const pirls_response *response, const pirls_path_options *options,
                          pirls_error *error) {
    const pirls_likelihood_traits *likelihood = pirls_family_likelihood(family);
    if (!likelihood || likelihood->shape != PIRLS_SHAPE_MULTINOMIAL)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "of the families with several predictors, only the multinomial has a "
                          "path. Fix: fit with a quadratic penalty.");
    const char *what = design->joint                         ? "a joined design"
                       : design->on_device                   ? "a design in device memory"
                       : pirls_array_given(response->offset) ? "an offset"
                       : pirls_array_given(options->lower) || pirls_array_given(options->upper)
                           ? "bounds"
                           : NULL;
    if (!what) return pirls_path_check_options(options, design, error);
    return PIRLS_FAIL(
        error, PIRLS_ERROR_ARGUMENT,
        "a multinomial path does not take %s. Fix: give it one design in host memory, "
        "with no offset or bounds.",
        what);
}

/* Without a penalty, only the differences between the classes count. They are given about their
 * mean. */
static void centre(pirls_path *path, const double *factor, int64_t q) {
    int64_t classes = path->columns / q;
    for (int64_t k = 0; k < path->count; k++) {
        double *coef = path->coef + k * path->columns;
        for (int64_t j = 0; j < q; j++) {
            double mean = 0;
            if (factor[j] > 0 && path->lambdas[k] > 0) continue;
            for (int64_t c = 0; c < classes; c++) mean += coef[c * q + j] / (double)classes;
            for (int64_t c = 0; c < classes; c++) {
                path->nonzero[k] -= coef[c * q + j] != 0;
                coef[c * q + j] -= mean;
                path->nonzero[k] += coef[c * q + j] != 0;
            }
        }
    }
}

/* `room` has three values a coefficient. Class 0 is held at zero where there is no penalty. */
static pirls_status follow(pirls_context *context, const pirls_data *design,
                           const pirls_data *joined, const pirls_family *family,
                           const pirls_response *response, pirls_path_options options, double *room,
                           pirls_path **path, pirls_error *error) {
    int64_t p = joined->columns, q = design->columns, constant = -1;
    double *factor = room, *lower = factor + p, *upper = lower + p;
    PIRLS_TRY(pirls_data_constant(context, design, &constant, error));
    for (int64_t j = 0; j < p; j++) {
        factor[j] = pirls_array_value_or(&options.penalty_factor, j % q, j % q != constant);
        upper[j] = j < q && factor[j] == 0 ? 0 : INFINITY;
        lower[j] = -upper[j];
    }
    options.penalty_factor = (pirls_array){.values = factor, .length = p};
    options.lower = (pirls_array){.values = lower, .length = p};
    options.upper = (pirls_array){.values = upper, .length = p};
    pirls_status status = pirls_path_run(context, joined, family, response, &options, path, error);
    if (status == PIRLS_OK) centre(*path, factor, q);
    return status;
}

pirls_status pirls_path_of_classes(pirls_context *context, const pirls_data *design,
                                   const pirls_family *family, const pirls_response *response,
                                   const pirls_path_options *options, pirls_path **path,
                                   pirls_error *error) {
    pirls_data *joined = NULL;
    PIRLS_TRY(check(design, family, response, options, error));
    PIRLS_TRY(pirls_joint_share(family, design, pirls_family_classes(family), &joined, error));
    double *room = pirls_alloc(3 * joined->columns, sizeof *room);
    pirls_status status =
        room ? follow(context, design, joined, family, response, *options, room, path, error)
             : PIRLS_FAIL_MEMORY(error);
    pirls_free(room);
    pirls_data_destroy(joined);
    return status;
}
