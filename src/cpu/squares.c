/* Dense columns are multiplied by the root four of its columns at a time. A table's row has few
 * entries, and adds up their rows of the root instead, at a cost that no number of levels moves. */
#include "cpu/squares.h"

#include "base/algebra.h"
#include "cpu/cost.h"

enum { GROUP = 16, AHEAD = 8 };

static int64_t arranged_length(const pirls_lineup *lineup) { return lineup->dense + lineup->cells; }

bool pirls_squares_make(const pirls_lineup *lineup, const pirls_root *root,
                        pirls_squares *squares) {
    int q = lineup->columns - (int)root->levels;
    int pitch = (q + PIRLS_TILE_STEP - 1) / PIRLS_TILE_STEP * PIRLS_TILE_STEP;
    double entries = lineup->dense + lineup->factor_count + lineup->row_entries;
    double by_row = 10e-9 + entries * (1e-9 + 0.1e-9 * pitch);
    *squares = (pirls_squares){.root = root, .row_seconds = pirls_cpu_triangle_seconds(lineup)};
    squares->scratch = 4 * (PIRLS_MAX_PITCH + arranged_length(lineup)) * sizeof(double);
    if (root->levels == 0 && squares->row_seconds <= by_row) return true;
    double *lines = pirls_alloc_zeros((int64_t)q * pitch, sizeof *lines);
    for (int64_t j = 0; lines && j < q; j++)
        for (int64_t i = 0; i <= j; i++) lines[i * pitch + j] = root->others[j * q + i];
    *squares = (pirls_squares){root, lines, q, pitch, 2 * sizeof(double) * pitch, by_row};
    return lines != NULL;
}

/* Columns `first` to `first` + 3 of X times the triangle; any past its last are zero. `arranged` is
 * scratch for four vectors of coefficients. */
static void multiply_four(pirls_tile *tile, const double *triangle, int first, double *arranged,
                          double *out) {
    const pirls_lineup *lineup = tile->lineup;
    int64_t length = arranged_length(lineup), p = lineup->columns;
    for (int64_t k = 0, j = first; k < 4; k++, j++)
        pirls_lineup_arrange(lineup, triangle + (j < p ? j * p : 0), j < p ? j + 1 : 0,
                             arranged + k * length);
    int dense = 0;
    while (dense < lineup->dense && lineup->column[dense] < first + 4) dense++;
    pirls_ahead_turn(&tile->ahead, 8);
    tile->kernels->combine_four(tile->x, arranged, length, dense, tile->rows, out, tile->pitch);
    for (int64_t k = 0; k < 4; k++)
        pirls_tile_add_cells(tile, arranged + k * length, out + k * tile->pitch);
}

static void write_by_columns(const double *root, pirls_tile *tile, double *product, double *out) {
    const double *four[4], ones[4] = {1, 1, 1, 1};
    for (int64_t k = 0; k < 4; k++) four[k] = product + k * tile->pitch;
    pirls_clear(tile->rows, out);
    for (int j = 0; j < tile->lineup->columns; j += 4) {
        multiply_four(tile, root, j, product + (int64_t)4 * tile->pitch, product);
        for (int64_t k = 0; k < 4; k++)
            tile->kernels->multiply(four[k], four[k], tile->rows, product + k * tile->pitch);
        tile->kernels->combine(four, ones, 4, tile->rows, out, out, &tile->ahead);
    }
}

/* One row on its way to x F. */
typedef struct combination {
    const pirls_squares *squares;
    pirls_tile *tile;
    double *sum, *level; /* of `pitch` values */
    double own;          /* x'V x */
    int count;
    const double *line[GROUP];
    double value[GROUP];
} combination;

static void flush(combination *c) {
    c->tile->kernels->combine(c->line, c->value, c->count, c->squares->pitch, c->sum, c->sum,
                              &c->tile->ahead);
    c->count = 0;
}

static inline void add_entry(combination *c, int64_t column, double value) {
    const pirls_squares *squares = c->squares;
    const pirls_root *root = squares->root;
    if (column < 0) return;
    int64_t level = pirls_root_level(root, column);
    c->value[c->count] = value;
    c->line[c->count++] =
        level < 0 ? squares->lines + pirls_root_other(root, column) * squares->pitch : c->level;
    if (level >= 0) {
        pirls_copy(squares->others, root->by_level + level * squares->others, c->level);
        c->own += value * value * root->variance[level];
    }
    if (level >= 0 || c->count == GROUP) flush(c);
}

static void foresee(const pirls_squares *squares, int64_t column) {
    int64_t level = pirls_root_level(squares->root, column);
    if (level < 0) return;
    __builtin_prefetch(squares->root->variance + level);
    for (int k = 0; k < squares->others && k < 64; k += 8)
        __builtin_prefetch(squares->root->by_level + level * squares->others + k);
}

static void write_by_rows(const pirls_squares *squares, pirls_tile *tile, double *scratch,
                          double *out) {
    const pirls_lineup *lineup = tile->lineup;
    const pirls_entries *entries = &tile->entries;
    const int *column = lineup->column + lineup->dense; /* by cell */
    combination c = {squares, tile, scratch, scratch + squares->pitch, 0, 0, {NULL}, {0}};
    pirls_clear(squares->pitch, c.level);
    for (int i = 0; i < tile->count; i++) {
        pirls_clear(squares->pitch, c.sum);
        c.own = 0;
        for (int j = 0; j < lineup->dense; j++) add_entry(&c, lineup->column[j], tile->x[j][i]);
        for (int f = 0; f < lineup->factor_count; f++) {
            if (squares->root->levels && i + AHEAD < tile->count)
                foresee(squares, column[tile->cell[f][i + AHEAD]]);
            add_entry(&c, column[tile->cell[f][i]], tile->number[f] ? tile->number[f][i] : 1);
        }
        if (lineup->sparse_count)
            for (int k = entries->start[i]; k < entries->start[i + 1]; k++)
                add_entry(&c, column[entries->cell[k]], entries->value[k]);
        flush(&c);
        const double *sum = c.sum;
        out[i] = c.own;
        tile->kernels->dots(&sum, 1, squares->pitch, sum, out + i, &tile->ahead);
    }
}

void pirls_squares_write(const pirls_squares *squares, pirls_tile *tile, void *scratch,
                         double *out) {
    if (squares->lines)
        write_by_rows(squares, tile, scratch, out);
    else
        write_by_columns(squares->root->others, tile, scratch, out);
}
