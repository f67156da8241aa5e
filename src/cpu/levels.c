#include "cpu/levels.h"

#include <string.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "base/spread.h"
#include "cpu/cost.h"

enum {
    SMALL_TABLE = 1 << 15,
    CACHED_TABLE = 1 << 20,
    BUCKET_RUN = 64,                  /* values, so that threads seldom write to one cache line */
    LEADING = 1 + PIRLS_CELL_PRODUCTS /* values of a record before the dense products */
};

typedef struct workspace {
    double leading[LEADING][PIRLS_MAX_PITCH], weighted[PIRLS_MAX_PITCH];
    pirls_cells at; /* where each row's record goes */
    pirls_cells lines;
    const double *columns[];
} workspace;

static size_t workspace_bytes(const pirls_levels *levels) {
    return sizeof(workspace) + levels->ledger.head * sizeof(double *);
}

/* The dense columns that are neighbours in the design go to the table together. */
static int find_runs(const pirls_lineup *lineup, bool products, pirls_ledger_run *runs) {
    pirls_ledger_run *last = runs;
    *last = (pirls_ledger_run){1, 0, products ? PIRLS_CELL_PRODUCTS : 1};
    for (int k = 0; products && k < lineup->dense; k++, last->length++) {
        int to = PIRLS_CELL_PRODUCTS + lineup->column[k];
        if (to != last->to + last->length) *++last = (pirls_ledger_run){LEADING + k, to, 0};
    }
    return (int)(last - runs) + 1;
}

/* The most bytes in a tile's parcel, with a spare head for the rows past its count. */
static size_t parcel_bytes(const pirls_levels *levels) {
    const pirls_lineup *lineup = levels->lineup;
    int64_t rows = PIRLS_TILE_ROWS, sparse = rows * (lineup->cells - lineup->factor_cells);
    int64_t pairs = levels->cells ? rows * lineup->factor_count + MIN(sparse, lineup->entries) : 0;
    return sizeof(pirls_parcel) + ((rows + 1) * levels->ledger.head + 2 * pairs) * sizeof(double);
}

/* A copy for each chunk spares the records a journey between cores, if the rows outweigh it. */
static bool is_copied(int64_t length, const pirls_sweep *sweep) {
    double seconds =
        (double)(sweep->end - sweep->first) / (double)sweep->stride * sweep->row_seconds;
    return length <= SMALL_TABLE || (length <= CACHED_TABLE && seconds > 8e-9 * (double)length);
}

bool pirls_levels_begin(pirls_levels *levels, pirls_context *context, pirls_sweep *sweep,
                        const pirls_lineup *lineup, const pirls_elimination *eliminated,
                        double *cells, double *gradient, pirls_levels_storage *storage) {
    pirls_ledger_run *runs = pirls_buffer_reserve(&storage->runs, lineup->dense + 1, sizeof *runs);
    if (!runs) return false;
    int64_t width = pirls_kept_levels(eliminated, sweep->apart->width),
            pitch = cells ? PIRLS_CELL_PRODUCTS + lineup->columns : 1;
    *levels = (pirls_levels){.width = width,
                             .lines = eliminated->lines,
                             .lineup = lineup,
                             .ledger = {.pitch = pitch,
                                        .head = cells ? (LEADING + lineup->dense + 3) / 4 * 4 : 2,
                                        .run_count = find_runs(lineup, cells, runs),
                                        .runs = runs},
                             .length = cells ? (width + 1) * pitch : MAX(width, 1),
                             .sums = sweep->sums,
                             .scratch = (sweep->scratch + 63) / 64 * 64};
    levels->cells = cells;
    levels->gradient = gradient;
    sweep->row_seconds += pirls_cpu_level_seconds(lineup, width, cells);
    sweep->relay = levels->relay = is_copied(levels->length, sweep) ? NULL : &storage->relay;
    sweep->scratch = levels->scratch + workspace_bytes(levels) + parcel_bytes(levels);
    if (!levels->relay) {
        sweep->sums += levels->length;
        return true;
    }
    while (pitch << levels->shift < BUCKET_RUN) levels->shift++;
    levels->relay->kernels = sweep->kernels;
    levels->relay->ledger = &levels->ledger;
    levels->relay->table = cells ? cells : gradient;
    pirls_spread_clear(context, levels->length, levels->relay->table);
    return true;
}

/* A counting sort, which keeps the rows of a bucket in order. It also makes the records' headers.
 */
static void place_records(const pirls_levels *levels, const pirls_tile *tile, const uint32_t *cell,
                          int buckets, workspace *space, pirls_parcel *parcel) {
    const uint32_t mask = buckets - 1;
    const int *start = levels->cells && levels->lineup->sparse_count ? tile->entries.start : NULL;
    uint32_t fixed = levels->ledger.head + (levels->cells ? 2 * levels->lineup->factor_count : 0);
    uint32_t next[PIRLS_MAX_BUCKETS];
    const int shift = levels->shift, count = tile->count;
    memset(next, 0, buckets * sizeof *next);
    for (int i = 0; i < count; i++) {
        pirls_record header = {cell[i], fixed + (start ? 2 * (start[i + 1] - start[i]) : 0)};
        uint32_t *own = &next[cell[i] >> shift & mask];
        space->at[i] = *own;
        *own += header.length;
        memcpy(&space->leading[0][i], &header, sizeof header);
    }
    parcel->starts[0] = 0;
    for (int k = 0; k < buckets; k++) parcel->starts[k + 1] = parcel->starts[k] + next[k];
    for (int i = 0; mask && i < count; i++) space->at[i] += parcel->starts[cell[i] >> shift & mask];
    for (int i = count; i < tile->rows; i++) space->at[i] = parcel->starts[buckets];
}

/* The gradient has no place for the last cell, whose rows add zero to the first. */
static void write_gradients(const pirls_levels *levels, const pirls_tile *tile,
                            const uint32_t *cell, const workspace *space, const double *g,
                            double *records) {
    const uint32_t width = (uint32_t)levels->width;
    const uint32_t mask = levels->relay ? levels->relay->buckets - 1 : 0;
    const pirls_record none = {(width >> levels->shift & mask) << levels->shift, 2};
    for (int i = 0; i < tile->count; i++) {
        double *record = records + space->at[i];
        memcpy(record, cell[i] < width ? (const void *)&space->leading[0][i] : &none, sizeof none);
        record[1] = cell[i] < width ? g[i] : 0;
    }
}

/* A spare cell adds zero to the diagonal. */
static inline void write_pair(const pirls_lineup *lineup, uint32_t cell, double value,
                              double *pair) {
    int64_t column = lineup->column[lineup->dense + cell], place = PIRLS_CELL_PRODUCTS + column;
    memcpy(pair, &place, sizeof place);
    pair[1] = column < 0 ? 0 : value;
}

static void write_pairs(const pirls_levels *levels, const pirls_tile *columns, const uint32_t *at,
                        const double *weighted, double *pairs) {
    const pirls_lineup lineup = *levels->lineup;
    const pirls_entries *entries = &columns->entries;
    for (int f = 0; f < lineup.factor_count; f++, pairs += 2) {
        const double *number = columns->number[f] ? columns->number[f] : columns->ones;
        const uint32_t *cell = columns->cell[f];
        for (int i = 0, count = columns->count; i < count; i++)
            write_pair(&lineup, cell[i], weighted[i] * number[i], pairs + at[i]);
    }
    for (int i = 0; lineup.sparse_count && i < columns->count; i++) {
        double *pair = pairs + at[i];
        for (int k = entries->start[i]; k < entries->start[i + 1]; k++, pair += 2)
            write_pair(&lineup, entries->cell[k], weighted[i] * entries->value[k], pair);
    }
}

static void write_products(const pirls_levels *levels, const pirls_tile *columns, workspace *space,
                           const double *g, const double *weighted, const double *diagonal,
                           double *records) {
    const double **list = space->columns;
    list[0] = space->leading[0];
    list[1 + PIRLS_CELL_GRADIENT] = g;
    list[1 + PIRLS_CELL_DIAGONAL] = diagonal;
    for (int k = 0; LEADING + k < levels->ledger.head; k++)
        list[LEADING + k] = k < levels->lineup->dense ? columns->x[k] : columns->zeros;
    columns->kernels->deal(list, levels->ledger.head / 4, weighted, columns->rows, space->at,
                           records);
    write_pairs(levels, columns, space->at, weighted, records + levels->ledger.head);
}

static const double *times_value(const pirls_tile *tile, const double *v, double *room) {
    const double *value = pirls_tile_apart_value(tile);
    if (!value) return v;
    tile->kernels->multiply(v, value, tile->rows, room);
    return room;
}

void pirls_levels_add(const pirls_levels *levels, const pirls_tile *tile, const pirls_tile *columns,
                      const double *g, const double *w, pirls_partial *partial) {
    workspace *space = (workspace *)((char *)tile->scratch + levels->scratch);
    pirls_parcel *parcel = (pirls_parcel *)((char *)space + workspace_bytes(levels));
    const uint32_t *cell = pirls_tile_apart(tile);
    for (int i = 0; levels->lines && i < tile->count; i++) space->lines[i] = levels->lines[cell[i]];
    if (levels->lines) cell = space->lines;
    place_records(levels, tile, cell, levels->relay ? levels->relay->buckets : 1, space, parcel);
    g = times_value(tile, g, space->leading[1]);
    if (levels->cells) {
        w = times_value(tile, w, space->weighted);
        write_products(levels, columns, space, g, w, times_value(tile, w, space->leading[2]),
                       parcel->records);
    } else {
        write_gradients(levels, tile, cell, space, g, parcel->records);
    }
    const pirls_span all = {(const char *)parcel->records,
                            (const char *)(parcel->records + parcel->starts[1])};
    if (levels->relay)
        pirls_relay_post(levels->relay, tile->index, parcel);
    else
        tile->kernels->deposit(&levels->ledger, &all, 1, partial->sum + levels->sums);
}

bool pirls_levels_end(const pirls_levels *levels, pirls_context *context,
                      const pirls_partial *total) {
    int64_t width = levels->width;
    if (!levels->relay)
        pirls_copy(levels->cells ? levels->length : width, total->sum + levels->sums,
                   levels->cells ? levels->cells : levels->gradient);
    else if (!pirls_relay_end(levels->relay, context))
        return false;
    if (levels->cells)
        pirls_spread_pick(context, width, levels->cells + PIRLS_CELL_GRADIENT, levels->ledger.pitch,
                          levels->gradient);
    return true;
}
