#include "results/byrow.h"

#include <inttypes.h>
#include <string.h>

/* A custom family may restate any other, and bare coefficients have none. */
static pirls_status check_family(const pirls_run *run, const pirls_fit *fit) {
    const char *name = pirls_family_name(run->family), *link = pirls_family_link(run->family);
    if (!*fit->family || strcmp(fit->family, "custom") == 0 || strcmp(name, "custom") == 0 ||
        (strncmp(fit->family, name, sizeof fit->family - 1) == 0 && strcmp(fit->link, link) == 0))
        return PIRLS_OK;
    return PIRLS_FAIL(run->error, PIRLS_ERROR_ARGUMENT,
                      "the family is %s with the %s link, and the fit's is %s with the %s link. "
                      "Fix: give the family that was fitted.",
                      name, link, fit->family, fit->link);
}

pirls_status pirls_byrow_check_columns(const pirls_data *data, const pirls_fit *fit,
                                       pirls_error *error) {
    if (data->columns == fit->columns) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the design has %" PRId64 " columns and the fit %" PRId64
                      ". Fix: give the columns that were fitted, in the same order.",
                      data->columns, fit->columns);
}

pirls_status pirls_byrow_check(pirls_run *run, const pirls_fit *fit) {
    PIRLS_REQUIRE(fit, run->error);
    if (fit->absorbed || fit->mixed)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_ARGUMENT,
                          "the fit has %s effects, which this call does not take. Fix: give the "
                          "factors as ordinary terms.",
                          fit->mixed ? "random" : "absorbed");
    PIRLS_TRY(pirls_byrow_check_columns(run->problem.data, fit, run->error));
    PIRLS_TRY(check_family(run, fit));
    run->problem.iterates = fit->ridge && !run->problem.data->on_device;
    PIRLS_TRY(pirls_family_check_params(run->family, !isnan(fit->theta), run->error));
    int theta = pirls_family_describe(run->family)->theta_index;
    if (theta >= 0 && !isnan(fit->theta)) run->params[theta] = fit->theta;
    return PIRLS_OK;
}
