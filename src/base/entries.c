#include "base/entries.h"

#include <sys/param.h>

#include "base/error.h"

enum { TILE = 256 };

typedef void (*visitor)(void *state, int64_t row, int64_t column, double value);

static pirls_status check(const pirls_data *data, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    if (!data->on_device) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the design is in device memory. Fix: copy it to the host.");
}

static bool is_dense(const pirls_block *block) {
    return !pirls_block_has_zeros(block) && block->kind != PIRLS_BLOCK_CONTRASTS;
}

static void visit_all(const pirls_data *data, visitor visit, void *state) {
    double tile[TILE];
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        if (!is_dense(block)) {
            pirls_block_visit(block, 0, data->rows, visit, state);
            continue;
        }
        for (int64_t first = 0; first < data->rows; first += TILE)
            for (int64_t j = 0, count = MIN(TILE, data->rows - first); j < block->width; j++) {
                const pirls_block column = pirls_block_part(block, j, 1);
                pirls_block_expand(&column, first, count, tile, TILE);
                for (int64_t i = 0; i < count; i++) visit(state, first + i, column.first, tile[i]);
            }
    }
}

typedef struct product {
    const double *v;
    double *sums, *lost; /* what rounding took, since such sums are subtracted from one another */
} product;

static void multiply(void *state, int64_t row, int64_t column, double value) {
    const product *p = state;
    if (p->v[row] == 0) return;
    double term = p->v[row] * value - p->lost[column], sum = p->sums[column] + term;
    p->lost[column] = (sum - p->sums[column]) - term;
    p->sums[column] = sum;
}

pirls_status pirls_data_add_transposed(const pirls_data *data, const double *v, double *out,
                                       pirls_error *error) {
    PIRLS_TRY(check(data, error));
    product p = {v, out, pirls_alloc_zeros(data->columns + 1, sizeof(double))};
    if (!p.lost) return PIRLS_FAIL_MEMORY(error);
    visit_all(data, multiply, &p);
    pirls_free(p.lost);
    return PIRLS_OK;
}

typedef struct listing {
    int64_t count, *rows, *columns;
    double *values;
} listing;

static void list(void *state, int64_t row, int64_t column, double value) {
    listing *l = state;
    if (value == 0) return;
    if (l->values)
        l->rows[l->count] = row, l->columns[l->count] = column, l->values[l->count] = value;
    l->count++;
}

pirls_status pirls_data_entries(const pirls_data *data, int64_t *count, int64_t *rows,
                                int64_t *columns, double *values, pirls_error *error) {
    PIRLS_TRY(check(data, error));
    PIRLS_REQUIRE(count, error);
    if (values) {
        PIRLS_REQUIRE(rows, error);
        PIRLS_REQUIRE(columns, error);
    }
    listing l = {0, rows, columns, values};
    visit_all(data, list, &l);
    *count = l.count;
    return PIRLS_OK;
}

pirls_status pirls_data_write(const pirls_data *data, double *matrix, pirls_error *error) {
    PIRLS_TRY(check(data, error));
    PIRLS_REQUIRE(matrix, error);
    pirls_data_expand(data, 0, data->rows, matrix, data->rows);
    return PIRLS_OK;
}
