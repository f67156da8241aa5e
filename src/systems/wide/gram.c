#include "systems/wide/gram.h"

#include "base/error.h"
#include "base/team.h"

pirls_cholesky pirls_gram_create(pirls_context *context, int side) {
    int64_t square = (int64_t)side * side;
    double *r = pirls_alloc_zeros(square + 2L * side + 1, sizeof *r);
    if (!r) return (pirls_cholesky){0};
    return (pirls_cholesky){
        .p = side, .r = r, .scale = r + square, .work = r + square + side, .context = context};
}

typedef struct adding {
    const pirls_compressed *matrix;
    const double *weights;
    pirls_cholesky *gram;
    int tasks;
} adding;

/* A column is one task's alone, so their number changes no bit. */
static void add_columns(void *argument, int task) {
    const adding *a = argument;
    const pirls_compressed *x = a->matrix;
    for (int64_t line = 0; line < x->lines; line++)
        for (int64_t k = x->starts[line]; a->weights[line] != 0 && k < x->starts[line + 1]; k++) {
            if ((int)(x->indices[k] % a->tasks) != task) continue;
            double *column = a->gram->r + (size_t)x->indices[k] * a->gram->p;
            double times = a->weights[line] * pirls_compressed_value(x, k);
            for (int64_t i = x->starts[line]; i <= k; i++)
                column[x->indices[i]] += times * pirls_compressed_value(x, i);
        }
}

bool pirls_gram_add(const pirls_compressed *matrix, const double *weights, pirls_cholesky *gram) {
    double pairs = 0;
    for (int64_t line = 0; line < matrix->lines; line++) {
        double length = (double)(matrix->starts[line + 1] - matrix->starts[line]);
        if (weights[line] != 0) pairs += length * (length + 1) / 2;
    }
    if (pairs > PIRLS_GRAM_PAIRS) return false;
    adding a = {matrix, weights, gram, pirls_team_threads(gram->context, 1e-9 * pairs)};
    pirls_team_run(gram->context, 1e-9 * pairs, a.tasks, add_columns, &a);
    return true;
}
