/* The path of a multinomial model. Every class has coefficients of its own, so that the penalty
 * favours none. They share one design, and are joined here. */
#include "base/algebra.h"
#include "fit/path/path.h"
#include "pass/joint.h"
#include "rows/inspect.h"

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
static void balance(pirls_path *path, const double *factor, int64_t q) {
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

/* Any family will do to measure the design. */
static pirls_status find_centring(pirls_context *context, const pirls_data *design,
                                  const pirls_response *response, const pirls_path_options *options,
                                  pirls_centring *centring, pirls_error *error) {
    pirls_family *any = NULL;
    pirls_run run;
    PIRLS_TRY(pirls_inspect_arrays(response, design->rows, error));
    PIRLS_TRY(pirls_family_create("gaussian", NULL, &any, error));
    pirls_status status = pirls_run_make(&run, context, design, any, response, error);
    if (status == PIRLS_OK) {
        status = pirls_run_open(
            &run, pirls_needs_device(design, response) ? options->backend : PIRLS_BACKEND_CPU, 1);
        if (status == PIRLS_OK) status = pirls_inspect_response(&run);
        if (status == PIRLS_OK) status = pirls_centring_apply(centring, &run, options);
        pirls_run_close(&run);
    }
    pirls_family_destroy(any);
    return status;
}

static void leave_centring(const pirls_centring *centring, int64_t q, pirls_path *path) {
    int64_t p = path->columns;
    for (int64_t k = 0; k < path->count; k++)
        for (int64_t first = 0; first < p; first += q) {
            pirls_centring_leave(centring, path->coef + k * p + first);
            if (!path->limits) continue;
            pirls_fit view = pirls_fit_view_limits(path->limits + k * PIRLS_LIMITS_LENGTH(p), p);
            pirls_centring_leave(centring, view.finite + first);
            pirls_centring_leave(centring, view.alias + first);
        }
}

/* `room` has three values a coefficient. Class 0 is held at zero where there is no penalty. */
static void spread_options(int64_t p, int64_t q, int64_t constant, double *room,
                           pirls_path_options *options) {
    double *factor = room, *lower = factor + p, *upper = lower + p;
    for (int64_t j = 0; j < p; j++) {
        factor[j] = pirls_array_value_or(&options->penalty_factor, j % q, j % q != constant);
        upper[j] = j < q && factor[j] == 0 ? 0 : INFINITY;
        lower[j] = -upper[j];
    }
    options->penalty_factor = (pirls_array){.values = factor, .length = p};
    options->lower = (pirls_array){.values = lower, .length = p};
    options->upper = (pirls_array){.values = upper, .length = p};
}

pirls_status pirls_path_of_classes(pirls_context *context, const pirls_data *design,
                                   const pirls_family *family, const pirls_response *response,
                                   const pirls_path_options *options, pirls_path **path,
                                   pirls_error *error) {
    PIRLS_TRY(check(design, family, response, options, error));
    int64_t q = design->columns, classes = pirls_family_classes(family);
    pirls_path_options spread = *options;
    pirls_centring centring = {0};
    pirls_data *joined = NULL;
    double *room = pirls_alloc(3 * classes * q, sizeof *room);
    pirls_status status = room ? find_centring(context, design, response, options, &centring, error)
                               : PIRLS_FAIL_MEMORY(error);
    if (status == PIRLS_OK)
        status = pirls_joint_share(family, centring.data ? centring.data : design, classes, &joined,
                                   error);
    if (status == PIRLS_OK) {
        spread_options(classes * q, q, centring.intercept, room, &spread);
        status = pirls_path_run(context, joined, family, response, &spread, path, error);
    }
    if (status == PIRLS_OK) {
        leave_centring(&centring, q, *path);
        balance(*path, room, q);
    }
    pirls_data_destroy(joined);
    pirls_centring_free(&centring);
    pirls_free(room);
    return status;
}
