#include "cpu/sweep.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/team.h"

static const double CHUNK_SECONDS = 50e-6;
/* Below this the design stays in cache from pass to pass. */
static const double CACHED_BYTES = 1 << 20;
static const double ROW_TILE_BYTES = 1 << 16;

enum { STRIDE_ROWS = 256 }; /* the longest run that a stride allows */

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

    pirls_span *spans, *spans_end;
    int64_t bytes; /* in the spans */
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

static void carve_entries(const pirls_lineup *lineup, int rows, arena *arena,
                          pirls_entries *entries) {
    int64_t most = (int64_t)rows * (lineup->cells - lineup->factor_cells);
    if (most > lineup->entries) most = lineup->entries;
    entries->start = take(arena, rows + 2, sizeof(int));
    entries->cursor = take(arena, lineup->searched_columns, sizeof(int64_t));
    entries->cursor_row = take(arena, lineup->searched_columns, sizeof(int64_t));
    entries->active = take(arena, lineup->searched_columns + lineup->sparse_count, sizeof(int));
    entries->cell = take(arena, most, sizeof(uint32_t));
    entries->value = take(arena, most, sizeof(double));
}

static size_t carve(const schedule *schedule, void *scratch, loader *in) {
    const pirls_sweep *sweep = schedule->sweep;
    const pirls_lineup *lineup = sweep->lineup;
    int64_t pitch = schedule->rows + 8, factors = lineup->factor_count + (sweep->apart != NULL);
    int64_t spans = lineup->dense + (PIRLS_MAX_FACTORS + 1) * factors + 3 + schedule->rows;
    arena arena = {scratch, 0};
    *in = (loader){.tile = {.lineup = lineup, .kernels = sweep->kernels, .pitch = (int)pitch},
                   .schedule = schedule};
    in->tile.x = take(&arena, lineup->dense, sizeof(double *));
    in->tile.cell = take(&arena, factors, sizeof(pirls_cells));
    in->tile.number = take(&arena, factors, sizeof(double *));
    in->spans = take(&arena, spans, sizeof(pirls_span));
    in->spans_end = take(&arena, 0, 0);
    in->constants = take(&arena, 2 * pitch, sizeof(double));
    in->response = take(&arena, 3 * pitch, sizeof(double));
    in->columns = take(&arena, lineup->dense * pitch, sizeof(double));
    in->numbers = take(&arena, factors * pitch, sizeof(double));

    in->tile.scratch = take(&arena, 1, sweep->scratch);
    if (lineup->sparse_count) carve_entries(lineup, schedule->rows, &arena, &in->tile.entries);
    return arena.used;
}

/* Notes that the next tile will read `count` values from `first` on. */
static void foresee(loader *in, const pirls_array *array, int64_t first, int64_t count) {
    static const int bits[] = {64, 32, 64, 32, 16, 8, 4};
    pirls_ahead *ahead = &in->tile.ahead;
    if (!in->advance || ahead->end == in->spans_end) return;
    const char *start = (const char *)array->values + first * bits[array->type] / 8;
    int64_t bytes = count * bits[array->type] / 8;
    /* A line that is only partly this span's came with the tile before. */
    start += -(uintptr_t)start % PIRLS_CACHE_LINE;
    *ahead->end++ = (pirls_span){start, start + bytes};
    in->bytes += bytes;
}

/* The rows that kernels can read from the caller's arrays. */
static int whole_steps(const pirls_tile *tile) {
    return tile->count / PIRLS_TILE_STEP * PIRLS_TILE_STEP;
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
    int whole = whole_steps(tile);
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

/* Takes as many leading columns of a row-major matrix as can be used without transposing. */
static int point_at_rows(loader *in, const pirls_lineup_part *part) {
    pirls_tile *tile = &in->tile;
    const pirls_block *block = part->block;
    if (in->schedule->sweep->rereads || tile->strip.width || block->values.type != PIRLS_FLOAT64 ||
        tile->count < tile->rows)
        return 0;
    int width = (int)block->width / PIRLS_TILE_STEP * PIRLS_TILE_STEP;
    if (width == 0) return 0;
    tile->across = part->at;
    tile->strip = (pirls_strip){(const double *)block->values.values + tile->first * block->leading,
                                block->leading, width};
    return width;
}

/* The block's columns from `from` on, of which the kernel has already done `done` rows. */
static void expand_rest(loader *in, const pirls_block *block, int at, int done) {
    pirls_tile *tile = &in->tile;
    double *space = in->columns + (int64_t)at * tile->pitch;
    if (done < tile->count)
        pirls_block_expand(block, tile->first + done, tile->count - done, space + done,
                           tile->pitch);
    for (int j = 0; j < block->width; j++, space += tile->pitch) {
        tile->x[at + j] = space;
        pad(tile, space);
    }
}

static void load_rows(loader *in, const pirls_lineup_part *part) {
    pirls_tile *tile = &in->tile;
    pirls_block rest = *part->block;
    foresee_rows(in, &rest);
    int taken = point_at_rows(in, part), at = part->at + taken;
    if (taken == rest.width) return;
    rest.values.values = (const double *)rest.values.values + taken;
    rest.width -= taken;
    tile->kernels->transpose(&rest, tile->first, whole_steps(tile),
                             in->columns + (int64_t)at * tile->pitch, tile->pitch, &tile->ahead);
    expand_rest(in, &rest, at, whole_steps(tile));
}

/* Columns that are read many times are worth a copy that is aligned and spread over the cache. */
static void load_columns(loader *in, const pirls_lineup_part *part) {
    const pirls_block *block = part->block;
    bool in_place = !in->schedule->sweep->rereads || in->tile.lineup->dense <= 32;
    for (int64_t j = 0, at = part->at; j < block->width; j++, at++)
        in->tile.x[at] = load_column(in, &block->values, j * block->leading, block->scale, in_place,
                                     in->columns + at * in->tile.pitch);
}

static void load_dense(loader *in, const pirls_lineup_part *part) {
    const pirls_block *block = part->block;
    if (block->kind == PIRLS_BLOCK_INTERCEPT)
        in->tile.x[part->at] = in->tile.ones;
    else if (block->kind == PIRLS_BLOCK_FACTOR || block->kind == PIRLS_BLOCK_SPARSE)
        expand_rest(in, block, part->at, 0);
    else if (block->layout == PIRLS_ROW_MAJOR)
        load_rows(in, part);
    else
        load_columns(in, part);
}

static void load_factor(loader *in, int64_t f, const pirls_lineup_part *part) {
    pirls_tile *tile = &in->tile;
    const pirls_block *block = part->block;
    uint32_t *cell = tile->cell[f];
    int whole = whole_steps(tile);
    for (int k = 0; k < block->factor_count; k++)
        foresee(in, &block->factors[k].codes, tile->first + in->advance, tile->rows);
    tile->kernels->decode(block, tile->first, whole, part->at, cell);
    for (int i = whole; i < tile->rows; i++) {
        int64_t column = i < tile->count ? pirls_block_cell(block, tile->first + i) : -1;
        cell[i] = part->at + (column < 0 ? block->width : column);
    }

    tile->number[f] = block->values.values ? load_column(in, &block->values, 0, block->scale, true,
                                                         in->numbers + f * tile->pitch)
                                           : NULL;
}

static void apply_mask(loader *in) {
    pirls_tile *tile = &in->tile;
    const double census = in->schedule->sweep->masking.census, *y = tile->y, *wp = tile->wp;
    const uint8_t *marks = in->schedule->sweep->masking.marks;
    bool marked = marks && pirls_any_marked(marks += tile->first, tile->count);
    if (!marked && census == 0) return;
    double *weights = in->response + tile->pitch;
    for (int i = 0; i < tile->count; i++)
        weights[i] = pirls_rule_weight(marked ? marks[i] : PIRLS_UNMARKED, census, y[i], wp[i]);
    pad(tile, weights);
    tile->wp = weights;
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
    tile->across = 0;
    tile->strip.width = 0;
    tile->count = left < schedule->rows ? (int)left : schedule->rows;
    tile->rows = (tile->count + PIRLS_TILE_STEP - 1) / PIRLS_TILE_STEP * PIRLS_TILE_STEP;
    pad(tile, in->constants); /* only the very last tile is short */

    /* The tile before tells how thinly to spread the requests. */
    int64_t step = tile->ahead.turns ? in->bytes * 9 / 8 / tile->ahead.turns + 1 : PIRLS_CACHE_LINE;
    tile->ahead = (pirls_ahead){.next = in->spans,
                                .end = in->spans,
                                .step = step < PIRLS_CACHE_LINE ? step : PIRLS_CACHE_LINE};
    in->bytes = 0;
    in->advance = schedule->prefetches && advance + schedule->rows <= left ? advance : 0;

    for (int k = 0; k < tile->lineup->dense_count; k++)
        load_dense(in, &tile->lineup->dense_parts[k]);
    for (int f = 0; f < tile->lineup->factor_count; f++)
        load_factor(in, f, &tile->lineup->factor_parts[f]);
    if (sweep->apart)
        load_factor(in, tile->lineup->factor_count, &(pirls_lineup_part){.block = sweep->apart});
    if (tile->lineup->sparse_count) pirls_entries_load(tile);
    load_response(in);
    apply_mask(in);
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
    if (sweep->relay) pirls_relay_enter(sweep->relay, chunk);
    for (int64_t k = chunk * schedule->share; k < end; k++) {
        in.tile.index = k;
        load(&in, sweep->first + k * sweep->stride * schedule->rows, k + 1 == end);
        sweep->visit(sweep->task, &in.tile, partial);
    }
    if (sweep->relay) pirls_relay_leave(sweep->relay, chunk);
}

/* A chunk must outweigh clearing and adding its sums, and finding its place in CSC columns. With
 * about as many chunks as tiles in each, rounding grows as slowly as two levels allow. A relay
 * wants small chunks, whose parcels stay in the cache. Without one, the sums of a factor apart are
 * worth clearing a few more times so that threads can share the rows. */
static int64_t count_chunks(const schedule *schedule) {
    const pirls_sweep *sweep = schedule->sweep;
    double overhead = 1e-9 * sweep->sums + 5e-8 * sweep->lineup->searched_columns;
    double tiles = (double)schedule->tiles, seconds = tiles * schedule->rows * sweep->row_seconds;
    double wanted = fmax(sqrt(tiles), fmin(fmax(tiles / 16, 32), 512));
    if (sweep->relay) wanted = 64 * sqrt(tiles);
    double chunks = fmin(wanted, seconds / fmax(CHUNK_SECONDS, 16 * overhead));
    if (sweep->apart)
        chunks = fmax(chunks, fmin(fmin(sqrt(seconds / overhead), seconds / CHUNK_SECONDS), 8));
    int64_t power = 1; /* of two, to share out evenly among the usual numbers of threads */
    while (2.0 * power <= fmin(chunks, tiles)) power *= 2;
    return power;
}

/* Columns stream from memory best in long runs, and with no help. Rows are one stream whatever the
 * tile, so it may as well be small. */
static schedule shape_tiles(const pirls_sweep *sweep) {
    const pirls_lineup *lineup = sweep->lineup;
    bool large = (double)(sweep->end - sweep->first) * (lineup->row_bytes + 8) > CACHED_BYTES;
    schedule schedule = {.sweep = sweep, .rows = STRIDE_ROWS, .prefetches = large};
    if (sweep->stride > 1) return schedule; /* every kind of pass must see the same rows */
    if (lineup->dense <= 8) schedule.rows = PIRLS_TILE_ROWS;
    if (sweep->rereads) return schedule;
    if (2 * lineup->row_major > lineup->dense) {
        while (schedule.rows > 32 && schedule.rows * lineup->row_bytes > ROW_TILE_BYTES)
            schedule.rows /= 2;
    } else {
        schedule.rows = PIRLS_TILE_ROWS;
        schedule.prefetches = false;
    }
    return schedule;
}

pirls_status pirls_sweep_run(const pirls_sweep *sweep, const pirls_problem *problem,
                             const pirls_partial **total, pirls_error *error) {
    int64_t rows = sweep->end - sweep->first;
    schedule schedule = shape_tiles(sweep);
    schedule.tiles = (rows - 1) / schedule.rows / sweep->stride + 1;
    int64_t chunks = count_chunks(&schedule);
    schedule.share = (schedule.tiles + chunks - 1) / chunks;

    loader unused;
    pirls_job job = {
        .chunks = (schedule.tiles + schedule.share - 1) / schedule.share,
        .sums = sweep->sums,
        .scratch = carve(&schedule, NULL, &unused),
        .threads = pirls_team_threads(problem->context, rows * sweep->row_seconds / sweep->stride),
        .run = run_chunk,
        .argument = &schedule,
        .poll = problem->poll,
        .poller = problem->poller};
    if (sweep->relay &&
        !pirls_relay_begin(sweep->relay, schedule.tiles, schedule.share, job.threads))
        return PIRLS_FAIL_MEMORY(error);
    return pirls_pool_run(problem->context->pool, &job, total, error);
}

void pirls_tile_add_cells(const pirls_tile *tile, const double *arranged, double *out) {
    const pirls_lineup *lineup = tile->lineup;
    const pirls_entries *entries = &tile->entries;
    const double *coefficient = arranged + lineup->dense;
    tile->kernels->gather((const pirls_cells *)tile->cell, lineup->plain_count, coefficient,
                          tile->rows, out);
    for (int f = lineup->plain_count; f < lineup->factor_count; f++)
        for (int i = 0; i < tile->count; i++)
            out[i] += tile->number[f][i] * coefficient[tile->cell[f][i]];
    const pirls_listed listed = pirls_entries_listed(entries);
    if (entries->banded) tile->kernels->band_products(&listed, tile->count, coefficient, out);
    for (int i = 0; lineup->sparse_count && !entries->banded && i < tile->count; i++) {
        double sum = out[i];
        for (int k = entries->start[i]; k < entries->start[i + 1]; k++)
            sum += entries->value[k] * coefficient[entries->cell[k]];
        out[i] = sum;
    }
}

void pirls_tile_product(pirls_tile *tile, const double *arranged, const double *base, double *out) {
    const pirls_tile_kernels *kernels = tile->kernels;
    int from = tile->across, to = from + (int)tile->strip.width;
    kernels->combine(tile->x + to, arranged + to, tile->lineup->dense - to, tile->rows, base, out,
                     &tile->ahead);
    if (to) {
        kernels->combine(tile->x, arranged, from, tile->rows, out, out, &tile->ahead);
        kernels->row_products(&tile->strip, tile->rows, arranged + from, out, &tile->ahead);
    }
    pirls_tile_add_cells(tile, arranged, out);
}

void pirls_tile_add_apart(const pirls_tile *tile, const pirls_block *apart, const double *beta,
                          double *out) {
    enum { LOOKAHEAD = 64 };
    static const double zero = 0;
    const uint32_t *cell = pirls_tile_apart(tile), width = (uint32_t)apart->width;
    const double *value = pirls_tile_apart_value(tile), *own = beta + apart->first;
    if (!value) value = tile->ones;
    for (int i = -LOOKAHEAD, rows = tile->rows; i < rows; i++) {
        if (i + LOOKAHEAD < rows) __builtin_prefetch(own + cell[i + LOOKAHEAD], 0, 2);
        if (i >= 0) out[i] += value[i] * *(cell[i] < width ? own + cell[i] : &zero);
    }
}

void pirls_tile_dots(pirls_tile *tile, const double *v, double *out) {
    const pirls_tile_kernels *kernels = tile->kernels;
    int from = tile->across, to = from + (int)tile->strip.width;
    kernels->dots(tile->x + to, tile->lineup->dense - to, tile->rows, v, out + to, &tile->ahead);
    if (!to) return;
    kernels->dots(tile->x, from, tile->rows, v, out, &tile->ahead);
    kernels->row_sums(&tile->strip, tile->rows, v, out + from, &tile->ahead);
}
