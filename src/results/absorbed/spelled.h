/* One absorbed factor, spelled out as indicators before the regressors. That design is eliminated
 * by requests that add over rows, so it can come in batches or parts. */
#ifndef PIRLS_ABSORBED_SPELLED_H
#define PIRLS_ABSORBED_SPELLED_H

#include "results/results.h"

/* The indicators. Empty ones follow the factor's own until no other block can be as wide. */
static inline int64_t pirls_spelled_width(int64_t levels, int64_t regressors) {
    return levels > regressors ? levels : regressors + 1;
}

/* Fails unless there is just one factor. */
pirls_status pirls_spelled_check(int64_t factors, pirls_error *error);

/* It borrows the arrays of `data`. */
pirls_status pirls_spelled_design(const pirls_data *data, const pirls_response *response,
                                  pirls_data **spelled, pirls_error *error);

/* The absorbed fit, from that of the spelled design. `counts` has each level's rows of positive
 * weight that are not separated. NULL if there is no memory, as for the next. */
pirls_fit *pirls_spelled_absorb(const pirls_fit *spelled, int64_t levels, const int64_t *counts);

/* The reverse, as far as a sandwich of the regressors needs it. Singletons count as separated. */
pirls_fit *pirls_spelled_view(const pirls_fit *fit);

#endif
