#include "base/transform.h"

#include "base/algebra.h"

static int64_t columns_of(const pirls_transform *transform) {
    return transform ? transform->columns : 0;
}

void pirls_transform_column(const pirls_transform *transform, int64_t j, double *column) {
    PIRLS_EACH_SOURCE (source, transform, j) column[source->column] = source->value;
    column[j] = 1;
}

void pirls_transform_times(const pirls_transform *transform, double *x) {
    for (int64_t j = 0; j < columns_of(transform); j++) {
        if (x[j] == 0) continue;
        PIRLS_EACH_SOURCE (source, transform, j) x[source->column] += source->value * x[j];
    }
}

void pirls_transform_transposed_times(const pirls_transform *transform, double *x) {
    for (int64_t j = columns_of(transform) - 1; j >= 0; j--)
        PIRLS_EACH_SOURCE (source, transform, j) x[j] += source->value * x[source->column];
}

void pirls_transform_solve(const pirls_transform *transform, double *x) {
    for (int64_t j = columns_of(transform) - 1; j >= 0; j--) {
        if (x[j] == 0) continue;
        PIRLS_EACH_SOURCE (source, transform, j) x[source->column] -= source->value * x[j];
    }
}

void pirls_transform_apply(const pirls_transform *transform, int rows, double *x, int64_t leading) {
    for (int64_t j = columns_of(transform) - 1; j >= 0; j--)
        PIRLS_EACH_SOURCE (source, transform, j)
            pirls_axpy(rows, source->value, x + source->column * leading, x + j * leading);
}
