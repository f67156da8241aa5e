#include "results/results.h"
#include "fit/many/call.h"

pirls_many *pirls_many_allocate(int64_t count, int64_t columns) {
    pirls_many *many = pirls_alloc(1, sizeof *many);
    double *memory = pirls_alloc(count, (2 * columns + 5) * sizeof *memory);
    if (!many || !memory) {
        pirls_free(many);
        pirls_free(memory);
        return NULL;
    }
    double *scalars = memory + 2 * count * columns;
    *many = (pirls_many){.count = count,
                         .coef = memory,
                         .se = memory + count * columns,
                         .deviance = scalars,
                         .dispersion = scalars + count,
                         .theta = scalars + 2 * count,
                         .df_test = scalars + 3 * count,
                         .outcomes = (pirls_outcome *)(scalars + 4 * count),
                         .columns = columns};
    pirls_many_clear(many);
    return many;
}

static void drop_limits(pirls_many *many) {
    for (int64_t model = 0; many->limits && model < many->count; model++)
        pirls_free(many->limits[model]);
    pirls_free((void *)many->limits);
    many->limits = NULL;
}

void pirls_many_clear(pirls_many *many) {
    for (int64_t model = 0; model < many->count; model++) many->outcomes[model] = PIRLS_UNFITTED;
    drop_limits(many);
}

void pirls_many_destroy(pirls_many *many) {
    if (!many) return;
    drop_limits(many);
    pirls_free(many->coef);
    pirls_free(many);
}

int64_t pirls_many_count(const pirls_many *many) { return many ? many->count : 0; }
const double *pirls_many_coef(const pirls_many *many) { return many ? many->coef : NULL; }
const double *pirls_many_se(const pirls_many *many) { return many ? many->se : NULL; }
const double *pirls_many_deviance(const pirls_many *many) { return many ? many->deviance : NULL; }
const double *pirls_many_dispersion(const pirls_many *many) {
    return many ? many->dispersion : NULL;
}
const double *pirls_many_theta(const pirls_many *many) { return many ? many->theta : NULL; }
const double *pirls_many_df_test(const pirls_many *many) { return many ? many->df_test : NULL; }

pirls_outcome pirls_many_outcome(const pirls_many *many, int64_t index) {
    return index >= 0 && index < pirls_many_count(many) ? many->outcomes[index] : PIRLS_STALLED;
}

pirls_backend pirls_many_backend(const pirls_many *many) {
    return many ? many->backend : PIRLS_BACKEND_AUTO;
}

const double *pirls_many_limits(const pirls_many *many, int64_t index, int64_t *length) {
    const double *limits =
        index >= 0 && index < pirls_many_count(many) && many->limits ? many->limits[index] : NULL;
    if (length) *length = limits ? PIRLS_LIMITS_LENGTH(many->columns) : 0;
    return limits;
}
