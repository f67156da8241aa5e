/* What a finished path tells. */
#include "fit/path/results.h"

enum { ARRAYS = 8 };

pirls_path *pirls_path_allocate(int64_t count, int64_t columns) {
    pirls_path *path = pirls_alloc(1, sizeof *path);
    double *memory = pirls_alloc_zeros(count, (ARRAYS + columns) * sizeof *memory);
    if (!path || !memory) {
        pirls_free(path);
        pirls_free(memory);
        return NULL;
    }
    *path = (pirls_path){.count = count,
                         .columns = columns,
                         .lambdas = memory,
                         .deviance = memory + count,
                         .objective = memory + 2 * count,
                         .cv_deviance = memory + 3 * count,
                         .cv_se = memory + 4 * count,
                         .nonzero = (int64_t *)(memory + 5 * count),
                         .outcomes = (int64_t *)(memory + 6 * count),
                         .order = (int64_t *)(memory + 7 * count),
                         .coef = memory + ARRAYS * count};
    return path;
}

void pirls_path_destroy(pirls_path *path) {
    if (path) pirls_free(path->lambdas);
    if (path) pirls_free(path->limits);
    pirls_free(path);
}

int64_t pirls_path_count(const pirls_path *path) { return path->count; }
const double *pirls_path_lambdas(const pirls_path *path) { return path->lambdas; }
const double *pirls_path_coef(const pirls_path *path) { return path->coef; }
const double *pirls_path_deviance(const pirls_path *path) { return path->deviance; }
const double *pirls_path_objective(const pirls_path *path) { return path->objective; }
const int64_t *pirls_path_nonzero(const pirls_path *path) { return path->nonzero; }
double pirls_path_null_deviance(const pirls_path *path) { return path->null_deviance; }
pirls_backend pirls_path_backend(const pirls_path *path) { return path->backend; }

pirls_outcome pirls_path_outcome(const pirls_path *path, int64_t index) {
    return index >= 0 && index < path->count ? (pirls_outcome)path->outcomes[index] : PIRLS_STALLED;
}

const double *pirls_path_limits(const pirls_path *path, int64_t index, int64_t *length) {
    int64_t size = PIRLS_LIMITS_LENGTH(path->columns);
    bool any = path->limits && index >= 0 && index < path->count &&
               pirls_fit_view_limits(path->limits + index * size, path->columns).alias_cut > 0;
    if (length) *length = any ? size : 0;
    return any ? path->limits + index * size : NULL;
}

int64_t pirls_path_passes(const pirls_path *path, pirls_pass_kind kind) {
    return (unsigned)kind < PIRLS_PASS_KINDS ? path->tally.passes[kind] : 0;
}

const double *pirls_path_cv_deviance(const pirls_path *path) {
    return path->validated ? path->cv_deviance : NULL;
}

const double *pirls_path_cv_se(const pirls_path *path) {
    return path->validated ? path->cv_se : NULL;
}

int64_t pirls_path_cv_choice(const pirls_path *path, double errors) {
    if (!path->validated) return -1;
    int64_t best = path->order[0];
    for (int64_t k = 1; k < path->count; k++)
        if (path->cv_deviance[path->order[k]] < path->cv_deviance[best]) best = path->order[k];
    double most = path->cv_deviance[best] + errors * path->cv_se[best];
    for (int64_t k = 0; k < path->count; k++)
        if (path->cv_deviance[path->order[k]] <= most) return path->order[k];
    return best;
}
