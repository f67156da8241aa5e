#include "cpu/moments.h"

#include <string.h>

typedef double items[4 * PIRLS_MAX_PITCH];

typedef struct workspace {
    _Alignas(64) double panel[PIRLS_PANEL * PIRLS_TILE_ROWS];
    pirls_scatters scatters;
    items shared[PIRLS_SCATTERS]; /* quads of the rows, for any number of the scatters */
    items own[PIRLS_SCATTERS];    /* for each scatter that has a number to multiply in */
} workspace;

/* A tile on its way into the sums. */
typedef struct adder {
    const pirls_moments *moments;
    pirls_tile *tile;
    const double *g, *w;
    workspace *space;
    int crossed; /* the factors that are left to the cross kernel */
                 /* The scatters that are queued go here. */
    void (*scatter)(const pirls_scatters *scatters, int rows, double *table);
    double *table;
} adder;

static int64_t whole_lines(int64_t count) { return (count + 7) / 8 * 8; }

pirls_moments pirls_moments_lay_out(const pirls_lineup *lineup, bool has_gram) {
    pirls_moments moments = {.lineup = lineup, .has_gram = has_gram, .scratch = sizeof(workspace)};
    moments.quads = has_gram ? lineup->dense / 4 + 1 : 1;
    moments.vectors = whole_lines(lineup->dense);
    moments.triangle = moments.vectors + whole_lines((int64_t)4 * moments.quads * lineup->cells);
    moments.tables = moments.triangle + (has_gram ? pirls_packed_length(lineup->dense) : 0);
    moments.length = moments.tables + (has_gram ? lineup->tables_length : 0);
    if (lineup->sparse_count) moments.length += 3; /* which the kernel for bands adds zeros to */
    return moments;
}

void pirls_moments_roughen(pirls_moments *moments) {
    moments->rough = true;
    moments->scratch += sizeof(float[PIRLS_SINGLES_PITCH]) * (moments->lineup->dense + 4);
}

static void flush(const adder *adder) {
    pirls_ahead_turn(&adder->tile->ahead, 8);
    adder->scatter(&adder->space->scatters, adder->tile->count, adder->table);
    adder->space->scatters.count = 0;
}

/* Queues the adding of `source` at base + step line + place. */
static void enqueue(const adder *adder, const double *source, int64_t base, int step,
                    const uint32_t *line, const uint32_t *place) {
    pirls_scatters *scatters = &adder->space->scatters;
    adder->tile->kernels->locate(base, step, line, place, adder->tile->rows,
                                 scatters->index[scatters->count]);
    scatters->source[scatters->count++] = source;
    if (scatters->count == PIRLS_SCATTERS) flush(adder);
}

/* Quad `quad` of each row's (g, w x[0], w x[1], ...), times `number` unless that is NULL. */
static const double *make_quads(const adder *adder, int quad, const double *number, double *out) {
    const pirls_tile *tile = adder->tile;
    int dense = adder->moments->has_gram ? adder->moments->lineup->dense : 0;
    const double *w = adder->w, *a[4], *b[4];
    if (number) {
        tile->kernels->multiply(w, number, tile->rows, adder->space->panel);
        w = adder->space->panel;
    }
    for (int k = 0, j = 4 * quad - 1; k < 4; k++, j++) {
        a[k] = j < 0 ? adder->g : j < dense ? tile->x[j] : tile->zeros;
        b[k] = j >= 0 ? w : number ? number : tile->ones;
    }
    tile->kernels->interleave(a, b, tile->rows, out);
    return out;
}

static void add_sparse_quads(const pirls_tile *tile, const double *quads, double *table) {
    const pirls_entries *entries = &tile->entries;
    const pirls_listed listed = pirls_entries_listed(entries);
    if (entries->banded) tile->kernels->band_quads(&listed, tile->count, quads, table);
    for (int64_t i = 0; !entries->banded && i < tile->count; i++) {
        double item[4];
        memcpy(item, quads + 4 * i, sizeof item);
        for (int k = entries->start[i]; k < entries->start[i + 1]; k++) {
            double value = entries->value[k], *target = table + (size_t)4 * entries->cell[k];
            for (int lane = 0; lane < 4; lane++) target[lane] += value * item[lane];
        }
    }
}

/* Where the line of a factor's cell would start, less its step times that cell. */
static int64_t table_base(const pirls_lineup_part *part) {
    return part->table - (int64_t)part->at * (part->at + 1);
}

/* One quad of the first few factors and, if `tables` is given, their products with each other. */
static void add_crossed(const adder *adder, const double *quads, double *vectors, double *tables) {
    pirls_tile *tile = adder->tile;
    pirls_cross cross = {adder->crossed,
                         (const pirls_cells *)tile->cell,
                         quads,
                         adder->w,
                         vectors,
                         tables,
                         {0},
                         {0}};
    for (int f = 0; f < cross.count; f++) {
        cross.base[f] = table_base(&tile->lineup->factor_parts[f]);
        cross.step[f] = tile->lineup->factor_parts[f].at + 1;
    }
    pirls_ahead_turn(&tile->ahead, 8);
    tile->kernels->cross(&cross, tile->count);
}

/* Given a factor, every quad but the last queues a scatter, so the queue is emptied before a shared
 * buffer comes round again. */
static void add_vectors(const adder *adder, double *tables) {
    const pirls_tile *tile = adder->tile;
    const pirls_lineup *lineup = adder->moments->lineup;
    workspace *space = adder->space;
    for (int quad = 0, last = adder->moments->quads - 1; quad <= last; quad++) {
        int64_t base = (int64_t)4 * quad * lineup->cells;
        const double *plain = make_quads(adder, quad, NULL, space->shared[quad % PIRLS_SCATTERS]);
        if (quad == last) add_crossed(adder, plain, adder->table + base, tables);
        for (int f = quad == last ? adder->crossed : 0; f < lineup->factor_count; f++) {
            const double *number = tile->number[f];
            double *own = space->own[space->scatters.count];
            enqueue(adder, number ? make_quads(adder, quad, number, own) : plain, base, 4,
                    tile->cell[f], NULL);
        }
        if (lineup->sparse_count) add_sparse_quads(tile, plain, adder->table + base);
    }
    flush(adder);
}

/* w times the numbers of two factors, for the next scatter. */
static const double *pair_weight(const adder *adder, int f, int e) {
    const pirls_tile *tile = adder->tile;
    const double *product = adder->w, *numbers[] = {tile->number[f], tile->number[e]};
    double *own = adder->space->own[adder->space->scatters.count];
    for (int k = 0; k < 2; k++) {
        if (!numbers[k]) continue;
        tile->kernels->multiply(product, numbers[k], tile->rows, own);
        product = own;
    }
    return product;
}

static void add_factor_tables(const adder *adder) {
    const pirls_tile *tile = adder->tile;
    for (int f = 0; f < tile->lineup->factor_count; f++) {
        const pirls_lineup_part *part = &tile->lineup->factor_parts[f];
        int step = part->at + 1;
        int64_t base = table_base(part); /* negative or not, indices wrap back into range */
        for (int e = 0; e < f && f >= adder->crossed; e++)
            enqueue(adder, pair_weight(adder, f, e), base, step, tile->cell[f], tile->cell[e]);
        if (part->own_diagonal)
            enqueue(adder, pair_weight(adder, f, f), base + part->at, step, tile->cell[f], NULL);
    }
    flush(adder);
}

/* The products of factor f with entries in runs of four. Each line is one longer than the last. */
static void add_band_factor(const adder *adder, int f, double *table) {
    const pirls_tile *tile = adder->tile;
    const pirls_listed x = pirls_entries_listed(&tile->entries);
    const double *number = tile->number[f] ? tile->number[f] : tile->ones;
    for (int64_t i = 0, rows = tile->count, shift = pirls_lineup_sparse_line(tile->lineup, 0);
         i < rows; i++) {
        double weighted = adder->w[i] * number[i];
        int64_t own = shift + tile->cell[f][i];
        for (int64_t k = x.start[i], end = x.start[i + 1]; k < end; k += 4) {
            int64_t cell = x.place[k];
            double *target = table + (own + pirls_bundle_line(0, cell));
            target[0] += weighted * x.value[k];
            target[cell + 1] += weighted * x.value[k + 1];
            target[2 * cell + 3] += weighted * x.value[k + 2];
            target[3 * cell + 6] += weighted * x.value[k + 3];
        }
    }
}

static void add_band_tables(const adder *adder) {
    const pirls_tile *tile = adder->tile;
    const pirls_listed listed = pirls_entries_listed(&tile->entries);
    tile->kernels->band_gram(&listed, tile->count, adder->w, adder->table,
                             pirls_lineup_sparse_line(tile->lineup, 0));
    for (int f = 0; f < tile->lineup->factor_count; f++) add_band_factor(adder, f, adder->table);
}

static void add_sparse_tables(const adder *adder) {
    const pirls_tile *tile = adder->tile;
    const pirls_lineup *lineup = tile->lineup;
    const uint32_t *cell = tile->entries.cell;
    const double *value = tile->entries.value;
    for (int i = 0; i < tile->count; i++)
        for (int first = tile->entries.start[i], k = first; k < tile->entries.start[i + 1]; k++) {
            double *line = adder->table + pirls_lineup_sparse_line(lineup, cell[k]);
            double weighted = adder->w[i] * value[k];
            for (int f = 0; f < lineup->factor_count; f++)
                line[tile->cell[f][i]] +=
                    tile->number[f] ? weighted * tile->number[f][i] : weighted;
            for (int other = first; other <= k; other++)
                line[cell[other]] += weighted * value[other];
        }
}

void pirls_moments_add(const pirls_moments *moments, pirls_tile *tile, const double *g,
                       const double *w, void *scratch, double *sums) {
    const pirls_lineup *lineup = moments->lineup;
    const pirls_tile_kernels *kernels = tile->kernels;
    workspace *space = scratch;
    pirls_tile_dots(tile, g, sums);
    if (moments->rough)
        kernels->rough_gram(tile->x, lineup->dense, tile->rows, w, (float *)(space + 1),
                            sums + moments->triangle, &tile->ahead);
    else if (moments->has_gram)
        kernels->gram(tile->x, lineup->dense, tile->rows, w, space->panel, sums + moments->triangle,
                      &tile->ahead);
    if (lineup->cells == 0) return;
    int crossed = lineup->plain_count < PIRLS_CROSSED ? lineup->plain_count : PIRLS_CROSSED;
    adder adder = {
        moments, tile, g, w, space, crossed, kernels->scatter_quads, sums + moments->vectors};
    space->scatters.count = 0;
    add_vectors(&adder, moments->has_gram ? sums + moments->tables : NULL);
    if (!moments->has_gram) return;
    adder.scatter = kernels->scatter;
    adder.table = sums + moments->tables;
    add_factor_tables(&adder);
    if (lineup->sparse_count) (tile->entries.banded ? add_band_tables : add_sparse_tables)(&adder);
}

/* Sets the entry of the lineup's columns j and k, unless one of them is spare. */
static void put(const pirls_lineup *lineup, int j, int k, double value, double *gram) {
    int64_t a = lineup->column[j], b = lineup->column[k];
    if (a >= 0 && b >= 0) gram[a < b ? a + b * lineup->columns : b + a * lineup->columns] = value;
}

/* A cell's product with dense column j, or for -1 its gradient. */
static double vector_entry(const pirls_moments *moments, const double *sums, int cell, int j) {
    int64_t quad = (j + 1) / 4;
    return sums[moments->vectors + 4 * (quad * moments->lineup->cells + cell) + (j + 1) % 4];
}

/* A cell's products with the dense columns, and from `line` with the first `count` cells. */
static void write_line(const pirls_moments *moments, const double *sums, int cell,
                       const double *line, int count, double *gram) {
    const pirls_lineup *lineup = moments->lineup;
    int own = lineup->dense + cell;
    for (int j = 0; j < lineup->dense; j++)
        put(lineup, j, own, vector_entry(moments, sums, cell, j), gram);
    for (int k = 0; k < count; k++) put(lineup, lineup->dense + k, own, line[k], gram);
}

static void write_factor(const pirls_moments *moments, const double *sums,
                         const pirls_lineup_part *part, double *gram) {
    const pirls_lineup *lineup = moments->lineup;
    for (int level = 0; level < part->block->width; level++) {
        const double *line = sums + moments->tables + part->table + (int64_t)level * (part->at + 1);
        int cell = part->at + level;
        write_line(moments, sums, cell, line, part->at, gram);
        double own = part->own_diagonal ? line[part->at]
                                        : vector_entry(moments, sums, cell, lineup->intercept);
        put(lineup, lineup->dense + cell, lineup->dense + cell, own, gram);
    }
}

/* A factor's levels share no rows. This comes first, as a transform may have made one dense. */
static void clear_factor(const pirls_lineup *lineup, const pirls_block *block, double *gram) {
    for (int64_t level = 0; level < block->width; level++)
        memset(gram + (block->first + level) * lineup->columns + block->first, 0,
               level * sizeof *gram);
}

void pirls_moments_write(const pirls_moments *moments, const double *sums, double *gradient,
                         double *gram) {
    const pirls_lineup *lineup = moments->lineup;
    for (int k = 0; k < lineup->dense + lineup->cells; k++)
        if (lineup->column[k] >= 0)
            gradient[lineup->column[k]] =
                k < lineup->dense ? sums[k] : vector_entry(moments, sums, k - lineup->dense, -1);
    if (!moments->has_gram) return;
    for (int f = 0; f < lineup->factor_count; f++)
        clear_factor(lineup, lineup->factor_parts[f].block, gram);
    for (int k = 0; k < lineup->dense; k++)
        for (int j = 0; j <= k; j++)
            put(lineup, j, k, sums[moments->triangle + pirls_packed_index(lineup->dense, j, k)],
                gram);
    for (int f = 0; f < lineup->factor_count; f++)
        write_factor(moments, sums, &lineup->factor_parts[f], gram);
    for (int cell = lineup->factor_cells; cell < lineup->cells; cell++)
        write_line(moments, sums, cell,
                   sums + moments->tables + pirls_lineup_sparse_line(lineup, cell), cell + 1, gram);
}
