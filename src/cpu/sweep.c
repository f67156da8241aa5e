#include "cpu/sweep.h"

#include <math.h>
#include <string.h>

#include "cpu/threads.h"

/* A thread takes some tens of microseconds to wake. */
static const double THREAD_SECONDS = 100e-6, CHUNK_SECONDS = 50e-6;
/* Below this the design stays in cache from pass to pass. */
static const double CACHED_BYTES = 1 << 20;

typedef struct schedule {
    const pirls_sweep *sweep;
    int rows;             /* of a full tile */
    int64_t tiles, share; /* in all, and in a chunk */
    bool prefetches;
} schedule;

/* A tile with the memory behind it. */
typedef struct loader {
    pirls_tile tile;
    const schedule *schedule;
    int64_t advance; /* the rows to the next tile if that is to be prefetched, else 0 */
    double *columns, *numbers, *response, *constants;
    uint32_t *cells;
    pirls_span *spans, *spans_end;
    int64_t lines; /* in the spans */
} loader;

/* Without a base it only measures. */
typedef struct arena {
    char *base;
    size_t used;
} arena;

static void *take(arena *arena, int64_t count, size_t size) {
    size_t at = arena->used;
    arena->used += (count * size + PIRLS_CACHE_LINE - 1) / PIRLS_CACHE_LINE * PIRLS_CACHE_LINE;
    return arena->base ? arena->base + at : NULL;
}

static void carve_entries(const pirls_plan *plan, int rows, arena *arena, pirls_entries *entries) {
    int64_t most = (int64_t)rows * (plan->cells - plan->factor_cells);
    if (most > plan->entries) most = plan->entries;
    entries->start = take(arena, rows + 2, sizeof(int));
    entries->cursor = take(arena, plan->searched_columns, sizeof(int64_t));
    entries->cursor_row = take(arena, plan->searched_columns, sizeof(int64_t));
    entries->active = take(arena, plan->searched_columns + plan->sparse_count, sizeof(int));
    entries->cell = take(arena, most, sizeof(uint32_t));
    entries->value = take(arena, most, sizeof(double));
}

static size_t carve(const schedule *schedule, void *scratch, loader *in) {
    const pirls_sweep *sweep = schedule->sweep;
    const pirls_plan *plan = sweep->plan;
    int64_t pitch = schedule->rows + 8, factors = plan->factor_count;
    int64_t spans = plan->dense + (PIRLS_MAX_FACTORS + 1) * factors + 3 + schedule->rows;
    arena arena = {scratch, 0};
    *in = (loader){.tile = {.plan = plan, .kernels = sweep->kernels, .pitch = (int)pitch},
                   .schedule = schedule};
    in->tile.x = take(&arena, plan->dense, sizeof(double *));
    in->tile.cell = take(&arena, factors, sizeof(uint32_t *));
    in->tile.number = take(&arena, factors, sizeof(double *));
    in->spans = take(&arena, spans, sizeof(pirls_span));
    in->spans_end = take(&arena, 0, 0);
    in->constants = take(&arena, 2 * pitch, sizeof(double));
    in->response = take(&arena, 3 * pitch, sizeof(double));
    in->columns = take(&arena, plan->dense * pitch, sizeof(double));
    in->numbers = take(&arena, factors * pitch, sizeof(double));
    in->cells = take(&arena, factors * (pitch + 8), sizeof(uint32_t));
    in->tile.scratch = take(&arena, 1, sweep->scratch);
    if (plan->sparse_count) carve_entries(plan, schedule->rows, &arena, &in->tile.entries);
    return arena.used;
}

/* Notes that the next tile will read `count` values from `first` on. */
static void foresee(loader *in, const pirls_array *array, int64_t first, int64_t count) {
    static const int bits[] = {64, 32, 64, 32, 16, 8, 4};
    pirls_ahead *ahead = &in->tile.ahead;
    if (!in->advance || ahead->end == in->spans_end) return;
    const char *start = (const char *)array->values + first * bits[array->type] / 8;
    int64_t bytes = count * bits[array->type] / 8;
    *ahead->end++ = (pirls_span){start, start + bytes};
    in->lines += bytes / PIRLS_CACHE_LINE + 1;
}

static void pad(const pirls_tile *tile, double *column) {
    for (int i = tile->count; i < tile->rows; i++) column[i] = 0;
}

/* The tile's rows of the column that starts at `top`: where they lie if `in_place` and they can be
 * used as they are, else in `space`. */
static const double *load_column(loader *in, const pirls_array *array, int64_t top, double scale,
                                 bool in_place, double *space) {
    const pirls_tile *tile = &in->tile;
    int64_t first = top + tile->first;
    foresee(in, array, first + in->advance, tile->rows);
    if (in_place && array->type == PIRLS_FLOAT64 && scale == 1 && tile->count == tile->rows)
        return (const double *)array->values + first;
    int whole = tile->count / PIRLS_TILE_STEP * PIRLS_TILE_STEP;
    tile->kernels->widen(array, first, whole, scale, space);
    for (int i = whole; i < tile->count; i++)
        space[i] = pirls_array_value(array, first + i) * scale;
    pad(tile, space);
    return space;
}

static void foresee_rows(loader *in, const pirls_block *block) {
    int64_t first = (in->tile.first + in->advance) * block->leading;
    int rows = in->tile.rows;
    if (block->leading <= block->width + 8)
        foresee(in, &block->values, first, (rows - 1) * block->leading + block->width);
    else
        for (int i = 0; i < rows; i++)
            foresee(in, &block->values, first + i * block->leading, block->width);
}

static void load_dense(loader *in, const pirls_part *part) {
    pirls_tile *tile = &in->tile;
    const pirls_block *block = part->block;
    const double **x = tile->x + part->at;
    int64_t pitch = tile->pitch;
    double *space = in->columns + part->at * pitch;
    bool matrix = block->kind == PIRLS_BLOCK_MATRIX;
    if (block->kind == PIRLS_BLOCK_INTERCEPT) {
        *x = tile->ones;
        return;
    }
    if (block->kind == PIRLS_BLOCK_COLUMN || (matrix && block->layout == PIRLS_COLUMN_MAJOR)) {
        for (int j = 0; j < block->width; j++)
            x[j] = load_column(in, &block->values, j * block->leading, block->scale,
                               !in->schedule->sweep->rereads, space + j * pitch);
        return;
    }
    int done = matrix ? tile->count / PIRLS_TILE_STEP * PIRLS_TILE_STEP : 0;
    if (matrix) {
        foresee_rows(in, block);
        tile->kernels->transpose(block, tile->first, done, space, tile->pitch, &tile->ahead);
    }
    if (done < tile->count)
        pirls_block_expand(block, tile->first + done, tile->count - done, space + done, pitch);
    for (int j = 0; j < block->width; j++) {
        x[j] = space + j * pitch;
        pad(tile, space + j * pitch);
    }
}

static void load_factor(loader *in, int64_t f) {
    pirls_tile *tile = &in->tile;
    const pirls_part *part = &tile->plan->factor_parts[f];
    const pirls_block *block = part->block;
    uint32_t *cell = in->cells + f * (tile->pitch + 8);
    int whole = tile->count / PIRLS_TILE_STEP * PIRLS_TILE_STEP;
    for (int k = 0; k < block->factor_count; k++)
        foresee(in, &block->factors[k].codes, tile->first + in->advance, tile->rows);
    tile->kernels->decode(block, tile->first, whole, part->at, cell);
    for (int i = whole; i < tile->rows; i++) {
        int64_t column = i < tile->count ? pirls_block_cell(block, tile->first + i) : -1;
        cell[i] = part->at + (column < 0 ? block->width : column);
    }
    tile->cell[f] = cell;
    tile->number[f] = block->values.values ? load_column(in, &block->values, 0, block->scale, true,
                                                         in->numbers + f * tile->pitch)
                                           : NULL;
}

static void load_response(loader *in) {
    pirls_tile *tile = &in->tile;
    const pirls_response *response = &in->schedule->sweep->response;
    const pirls_array *arrays[] = {&response->y, &response->weights, &response->offset};
    const double *columns[] = {tile->zeros, tile->ones, tile->zeros};
    for (int64_t k = 0; k < 3; k++)
        if (arrays[k]->values)
            columns[k] = load_column(in, arrays[k], 0, 1, true, in->response + k * tile->pitch);
    tile->y = columns[0], tile->wp = columns[1], tile->offset = columns[2];
}

static void load(loader *in, int64_t first, bool last) {
    const schedule *schedule = in->schedule;
    const pirls_sweep *sweep = schedule->sweep;
    pirls_tile *tile = &in->tile;
    int64_t left = sweep->end - first, advance = last ? 0 : schedule->rows * sweep->stride;
    tile->first = first;
    tile->count = left < schedule->rows ? (int)left : schedule->rows;
    tile->rows = (tile->count + PIRLS_TILE_STEP - 1) / PIRLS_TILE_STEP * PIRLS_TILE_STEP;
    pad(tile, in->constants); /* only the very last tile is short */

    /* The tile before tells how thinly to spread the requests. */
    int turns = tile->ahead.turns;
    tile->ahead = (pirls_ahead){in->spans, in->spans, turns ? in->lines / turns + 1 : 8, 0};
    in->lines = 0;
    in->advance = schedule->prefetches && advance + schedule->rows <= left ? advance : 0;

    for (int k = 0; k < tile->plan->dense_count; k++) load_dense(in, &tile->plan->dense_parts[k]);
    for (int f = 0; f < tile->plan->factor_count; f++) load_factor(in, f);
    if (tile->plan->sparse_count) pirls_entries_load(tile);
    load_response(in);
}

static void run_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    const schedule *schedule = argument;
    const pirls_sweep *sweep = schedule->sweep;
    loader in;
    carve(schedule, scratch, &in);
    for (int i = 0; i < in.tile.pitch; i++) in.constants[i] = 1;
    in.tile.ones = in.constants;
    in.tile.zeros = memset(in.constants + in.tile.pitch, 0, in.tile.pitch * sizeof(double));
    pirls_entries_rewind(&in.tile);
    int64_t end = (chunk + 1) * schedule->share;
    if (end > schedule->tiles) end = schedule->tiles;
    for (int64_t k = chunk * schedule->share; k < end; k++) {
        load(&in, sweep->first + k * sweep->stride * schedule->rows, k + 1 == end);
        sweep->visit(sweep->task, &in.tile, partial);
    }
}

/* A chunk must outweigh clearing and adding its sums, and finding its place in CSC columns. With
 * about as many chunks as tiles in each, rounding grows as slowly as two levels allow. */
static int64_t count_chunks(const schedule *schedule) {
    const pirls_sweep *sweep = schedule->sweep;
    double overhead = 1e-9 * sweep->sums + 5e-8 * sweep->plan->searched_columns;
    double tiles = (double)schedule->tiles, seconds = tiles * schedule->rows * sweep->row_seconds;
    double chunks = fmin(seconds / fmax(CHUNK_SECONDS, 16 * overhead), fmax(sqrt(tiles), 256));
    int64_t power = 1; /* of two, to share out evenly among the usual numbers of threads */
    while (2.0 * power <= fmin(chunks, tiles)) power *= 2;
    return power;
}

int pirls_sweep_threads(const pirls_context *context, double seconds) {
    double useful = floor(seconds / THREAD_SECONDS);
    if (useful < 2) return 1;
    return (int)fmin(useful, context->threads ? context->threads : pirls_threads_default());
}

pirls_status pirls_sweep_run(const pirls_sweep *sweep, pirls_pool *pool,
                             const pirls_problem *problem, const pirls_partial **total,
                             pirls_error *error) {
    int64_t rows = sweep->end - sweep->first;
    schedule schedule = {.sweep = sweep, .rows = PIRLS_TILE_ROWS};
    schedule.tiles = (rows - 1) / schedule.rows / sweep->stride + 1;
    int64_t chunks = count_chunks(&schedule);
    schedule.share = (schedule.tiles + chunks - 1) / chunks;
    schedule.prefetches = rows * (sweep->plan->row_bytes + 8) > CACHED_BYTES;
    loader unused;
    pirls_job job = {
        .chunks = (schedule.tiles + schedule.share - 1) / schedule.share,
        .sums = sweep->sums,
        .scratch = carve(&schedule, NULL, &unused),
        .threads = pirls_sweep_threads(problem->context, rows * sweep->row_seconds / sweep->stride),
        .run = run_chunk,
        .argument = &schedule};
    return pirls_pool_run(pool, &job, problem, total, error);
}

void pirls_tile_add_cells(const pirls_tile *tile, const double *arranged, double *out) {
    const pirls_plan *plan = tile->plan;
    const pirls_entries *entries = &tile->entries;
    const double *coefficient = arranged + plan->dense;
    tile->kernels->gather(tile->cell, tile->number, plan->factor_count, coefficient, tile->rows,
                          out);
    for (int i = 0; plan->sparse_count && i < tile->count; i++) {
        double sum = out[i];
        for (int k = entries->start[i]; k < entries->start[i + 1]; k++)
            sum += entries->value[k] * coefficient[entries->cell[k]];
        out[i] = sum;
    }
}

void pirls_tile_product(pirls_tile *tile, const double *arranged, const double *base, double *out) {
    tile->kernels->combine(tile->x, arranged, tile->plan->dense, tile->rows, base, out,
                           &tile->ahead);
    pirls_tile_add_cells(tile, arranged, out);
}
