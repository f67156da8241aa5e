/* pirls_family_rows: a family's row kernel, run on a backend. */
#include "base/error.h"
#include "families/family.h"
#include "families/likelihood.h"
#include "jit/module.h"
#include "rows/backends.h"

pirls_status pirls_family_rows(pirls_context *context, const pirls_family *family,
                               pirls_backend backend, pirls_curvature curvature, int64_t count,
                               const double *eta, const double *y, const double *weights,
                               const pirls_rows *out, pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(out, error);
    if ((unsigned)curvature > PIRLS_OBSERVED)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "there is no curvature %d. Fix: use auto, fisher or observed.",
                          (int)curvature);
    PIRLS_TRY(pirls_family_check_rows(family, count, weights, error));
    if (pirls_family_likelihood(family) && !pirls_family_likelihood(family)->ordinary)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the family has the contract of several predictors. Fix: ask for its "
                          "terms, not its rows.");
    const pirls_backend_table *table = NULL;
    PIRLS_TRY(pirls_backend_suit(family, &backend, error));
    PIRLS_TRY(pirls_backend_find(backend, &table, error));
    if (count == 0) return PIRLS_OK;
    PIRLS_REQUIRE(eta, error);
    PIRLS_REQUIRE(y, error);

    double *ones = weights ? NULL : pirls_alloc(count, sizeof *ones);
    if (!weights && !ones) return PIRLS_FAIL_MEMORY(error);
    for (int64_t i = 0; ones && i < count; i++) ones[i] = 1;
    if (ones) weights = ones;
    if (curvature == PIRLS_CURVATURE_AUTO) curvature = PIRLS_OBSERVED;
    const double *params = pirls_family_params(family);
    pthread_mutex_lock(&context->lock);
    pirls_status status = pirls_backend_rows(table, context, family, curvature, params, count, eta,
                                             y, weights, out, error);
    /* Without a C compiler a custom family can still run on a GPU. */
    if (status == PIRLS_ERROR_COMPILE && backend == PIRLS_BACKEND_AUTO &&
        !pirls_module_can_compile() &&
        pirls_backend_find(PIRLS_BACKEND_GPU, &table, NULL) == PIRLS_OK &&
        table->probe(context, NULL) == PIRLS_OK)
        status =
            table->rows(context, family, curvature, params, count, eta, y, weights, out, error);
    pthread_mutex_unlock(&context->lock);
    pirls_free(ones);
    return status;
}
