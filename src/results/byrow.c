#include "results/byrow.h"

#include <inttypes.h>
#include <string.h>

#include "base/algebra.h"
#include "rows/inspect.h"

/* A custom family may restate any other, and bare coefficients have none. */
static pirls_status check_family(const pirls_run *run, const pirls_fit *fit) {
    const char *name = pirls_family_name(run->family), *link = pirls_family_link(run->family);
    if (!*fit->family || strcmp(fit->family, "custom") == 0 || strcmp(name, "custom") == 0 ||
        (strcmp(fit->family, name) == 0 && strcmp(fit->link, link) == 0))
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
    PIRLS_TRY(pirls_byrow_check_columns(run->problem.data, fit, run->error));
    PIRLS_TRY(check_family(run, fit));
    PIRLS_TRY(pirls_family_check_params(run->family, !isnan(fit->theta), run->error));
    int theta = pirls_family_describe(run->family)->theta_index;
    if (theta >= 0 && !isnan(fit->theta)) run->params[theta] = fit->theta;
    return PIRLS_OK;
}

pirls_status pirls_byrow_eta(pirls_run *run, pirls_chunk *chunk, const pirls_fit *fit,
                             double *square) {
    PIRLS_TRY(pirls_inspect_chunk(run, chunk, NULL));
    PIRLS_TRY(pirls_chunk_eta(run, chunk, fit->finite, square ? fit->root : NULL, square));
    for (int64_t i = 0; i < chunk->count; i++)
        if (!isfinite(chunk->eta[i])) PIRLS_TRY(pirls_inspect_design(run));
    if (fit->cut == 0) return PIRLS_OK;
    double *slope = chunk->spare[0];
    PIRLS_TRY(pirls_chunk_product(run, chunk, fit->direction, slope));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (fabs(slope[i]) <= fit->cut) continue;
        chunk->eta[i] = copysign(INFINITY, slope[i]);
        if (square) square[i] = NAN;
    }
    return PIRLS_OK;
}

pirls_status pirls_byrow_undetermined(pirls_run *run, pirls_chunk *chunk, const pirls_fit *fit,
                                      double *work) {
    double *left = chunk->spare[0], *size = chunk->spare[1];
    memset(chunk->flags, 0, chunk->count * sizeof *chunk->flags);
    if (fit->alias_cut > 0) {
        for (int j = 0; j < fit->columns; j++)
            work[j] = fit->alias[j] * pirls_generic((int)fit->columns + j);
        PIRLS_TRY(pirls_chunk_product(run, chunk, fit->alias, left));
        PIRLS_TRY(pirls_chunk_product(run, chunk, work, size));
        for (int64_t i = 0; i < chunk->count; i++)
            chunk->flags[i] = fabs(left[i]) > fit->alias_cut * fmax(1, fabs(size[i]));
    }
    if (fit->cut == 0) return PIRLS_OK;
    PIRLS_TRY(pirls_chunk_product(run, chunk, fit->sway, left));
    PIRLS_TRY(pirls_chunk_product(run, chunk, fit->direction, size));
    for (int64_t i = 0; i < chunk->count; i++)
        chunk->flags[i] |= fabs(left[i]) > fmax(fit->cut, fabs(size[i]));
    return PIRLS_OK;
}
