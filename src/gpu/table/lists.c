/* Listing the rows of each factor level and sparse column, and cutting the lists into pieces.
 * Nothing here depends on the device, so neither does the order of any sum. */
#include <math.h>

#include "base/error.h"
#include "gpu/driver/watchdog.h"
#include "gpu/table/table.h"

/* Work is counted in products. */
enum {
    VISIT_WORK = 8, /* of fetching a row */
    PIECE_WORK = 8192,
    PANEL_WORK = 1 << 29,
    PANEL_ROWS = 1 << 22,
    PANEL_RECORDS = 1 << 25, /* doubles */
    CHAPTER_ROWS = 1024,
    ROOM = 768,   /* doubles of shared memory that a warp's groups may have together */
    WINDOW = 2815 /* and that a warp may have if it is one group */
};

/* One listed column: how its list is cut, and how far that has got in the panel. */
typedef struct cutter {
    int factor, sums; /* as in a piece; the length of its vector of sums */
    int length, lanes;
    long long begin, entries; /* of its list */
    long long seen, cut;      /* entries */
} cutter;

typedef struct lister {
    pirls_gpu *gpu;
    pirls_table *table;
    cutter *cutters;
    int64_t chapter;
    long long *cursors, *device_cursors;
    long long ends[2]; /* of the lists so far: the factors', and the others' */
    pirls_table_bundle *bundles;
    pirls_buffer pieces;
    int64_t piece_count;
} lister;

static int window_of(const cutter *column) { return column->sums < WINDOW ? column->sums : WINDOW; }

/* `before` listed columns have products with this one, and `sparse` of a row's sparse entries. */
static cutter plan_column(const pirls_table_view *view, int factor, int before, double sparse) {
    cutter column = {.factor = factor, .sums = PIRLS_SUM_PRODUCTS + view->numbers + before};
    /* Long enough that writing its sums is a small part of its work. */
    double work = VISIT_WORK + view->numbers + factor + sparse;
    column.length = 32 * (int)ceil(fmax(PIECE_WORK, 8.0 * column.sums) / work / 32);
    /* Fewer lanes to a row waste fewer, but each group needs a window of its own. */
    double most = fmax(fmax(view->numbers, factor), sparse);
    column.lanes = PIRLS_TABLE_ROWS_AT_ONCE;
    while (column.lanes < 32 &&
           (2 * column.lanes <= most || 32 / column.lanes * window_of(&column) > ROOM))
        column.lanes *= 2;
    return column;
}

static void plan_columns(lister *lister, const pirls_table_blocks *blocks) {
    pirls_table *table = lister->table;
    int j = 0, factors = table->schema.factors;
    for (int f = 0; f < factors; f++)
        for (int first = j; j < first + blocks->factors[f]->width; j++)
            lister->cutters[j] = plan_column(&table->view, f, first, 0);
    double density = (double)blocks->sparse_entries / table->rows / fmax(table->view.listed - j, 1);
    for (int first = j; j < table->view.listed; j++)
        lister->cutters[j] = plan_column(&table->view, factors, j, density * (j - first));
    for (j = 0; j < table->view.listed; j++) {
        int room = 32 / lister->cutters[j].lanes * (window_of(&lister->cutters[j]) | 1);
        if (room > table->room) table->room = room;
    }
}

/* A panel bounds the scratch memory: its records, and the partial sums, which follow its work. */
static int64_t panel_rows(const pirls_gpu *gpu, const pirls_table *table, int64_t sparse_entries) {
    double visits = table->schema.factors + (double)sparse_entries / table->rows;
    double work = 1 + visits * (VISIT_WORK + table->view.numbers + visits);
    double rows = fmin(PANEL_ROWS, PANEL_WORK / work);
    rows = fmin(rows, (double)PANEL_RECORDS / pirls_table_record_length(&table->view));
    double operations = PIRLS_GPU_ROW_OPERATIONS + work + pow(table->view.numeric, 2);
    rows = fmin(rows, (double)pirls_gpu_launch_rows(gpu, operations, PANEL_ROWS));
    double even = (double)table->rows / ceil((double)table->rows / rows);
    return PIRLS_GPU_RUN * (int64_t)ceil(even / PIRLS_GPU_RUN);
}

/* Gives each column its list and its partial sums. */
static void allot(lister *lister, int64_t chapters, pirls_table_bundle *bundles) {
    pirls_table *table = lister->table;
    int listed = table->view.listed;
    for (int j = 0; j < listed; j++) lister->cutters[j].entries = 0;
    for (int64_t c = 0; c < chapters; c++)
        for (int j = 0; j < listed; j++)
            lister->cutters[j].entries += lister->cursors[c * listed + j];
    long long partials = 0, before = lister->ends[1];
    for (int j = 0; j < listed; j++) {
        cutter *column = &lister->cutters[j];
        long long *end = &lister->ends[column->factor == table->schema.factors];
        column->begin = *end;
        column->seen = column->cut = 0;
        *end += column->entries;
        int count = (int)pirls_table_blocks_for(column->entries, column->length);
        bundles[j] = (pirls_table_bundle){partials, count, column->sums};
        partials += (long long)count * column->sums;
    }
    if (lister->ends[1] - before > table->panel_entries)
        table->panel_entries = lister->ends[1] - before;
    if (partials > table->partials) table->partials = partials;
}

/* Cuts off the pieces that the entries seen so far complete: one for each window of the sums. */
static bool cut(lister *lister, cutter *column, const pirls_table_bundle *bundle) {
    while (column->cut < column->entries) {
        int length = (int)fmin(column->length, (double)(column->entries - column->cut));
        if (column->cut + length > column->seen) break;
        long long out = bundle->first + column->cut / column->length * column->sums;
        for (int low = 0, width = window_of(column); low < column->sums; low += width) {
            pirls_table_piece *pieces =
                pirls_buffer_reserve(&lister->pieces, lister->piece_count + 1, sizeof *pieces);
            if (!pieces) return false;
            pieces[lister->piece_count++] = (pirls_table_piece){
                .begin = column->begin + column->cut,
                .out = out + low,
                .length = length,
                .factor = column->factor,
                .low = (unsigned short)low,
                .width = (unsigned short)(column->sums - low < width ? column->sums - low : width),
                .lanes = column->lanes};
        }
        column->cut += length;
    }
    return true;
}

/* Turns counts into places in the lists. Pieces come out in the order of their last rows, so warps
 * that run together read the same records and find them in the L2 cache. */
static bool cut_panel(lister *lister, int64_t chapters, const pirls_table_bundle *bundles) {
    long long *cursor = lister->cursors;
    for (int64_t c = 0; c < chapters; c++)
        for (int j = 0; j < lister->table->view.listed; j++, cursor++) {
            cutter *column = &lister->cutters[j];
            long long count = *cursor;
            *cursor = column->begin + column->seen;
            column->seen += count;
            if (count > 0 && !cut(lister, column, &bundles[j])) return false;
        }
    return true;
}

static pirls_status list_panel(lister *lister, int64_t panel, pirls_error *error) {
    pirls_gpu *gpu = lister->gpu;
    pirls_table *table = lister->table;
    int64_t first = panel * table->panel_rows, left = table->rows - first;
    pirls_table_walk_args args = {.table = table->view,
                                  .first = first,
                                  .rows = left < table->panel_rows ? left : table->panel_rows,
                                  .chapter = lister->chapter,
                                  .cursors = lister->device_cursors};
    int64_t chapters = pirls_table_blocks_for(args.rows, args.chapter);
    int64_t count = chapters * table->view.listed;
    size_t bytes = count * sizeof *args.cursors;
    pirls_gpu_shape shape = {(unsigned)chapters, 1, 32, 0};
    pirls_gpu_copy(gpu, (double *)args.cursors, NULL, count);
    PIRLS_TRY(pirls_table_launch(gpu, table, "pirls_table_walk", shape, &args, sizeof args, error));
    PIRLS_TRY(pirls_gpu_download(gpu, lister->cursors, args.cursors, bytes, error));

    pirls_table_bundle *bundles = lister->bundles + panel * table->view.listed;
    allot(lister, chapters, bundles);
    if (!cut_panel(lister, chapters, bundles)) return PIRLS_FAIL_MEMORY(error);
    table->first_pieces[panel + 1] = lister->piece_count;

    PIRLS_TRY(pirls_gpu_upload(gpu, args.cursors, lister->cursors, bytes, error));
    args.write = true;
    return pirls_table_launch(gpu, table, "pirls_table_walk", shape, &args, sizeof args, error);
}

static pirls_status list_panels(lister *lister, int64_t cursors, pirls_error *error) {
    pirls_gpu *gpu = lister->gpu;
    pirls_table *table = lister->table;
    void *memory = NULL;
    PIRLS_TRY(
        pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS, cursors * sizeof(long long), &memory, error));
    lister->device_cursors = memory;
    for (int64_t panel = 0; panel < table->panels; panel++)
        PIRLS_TRY(list_panel(lister, panel, error));

    size_t bytes = table->panels * table->view.listed * sizeof *table->bundles;
    PIRLS_TRY(pirls_gpu_take(gpu, bytes, &memory, error));
    table->bundles = memory;
    PIRLS_TRY(pirls_gpu_upload(gpu, memory, lister->bundles, bytes, error));
    if (lister->piece_count == 0) return PIRLS_OK;
    bytes = lister->piece_count * sizeof *table->pieces;
    PIRLS_TRY(pirls_gpu_take(gpu, bytes, &memory, error));
    table->pieces = memory;
    return pirls_gpu_upload(gpu, memory, lister->pieces.memory, bytes, error);
}

pirls_status pirls_table_list(pirls_gpu *gpu, pirls_table *table, const pirls_table_blocks *blocks,
                              pirls_error *error) {
    int listed = table->view.listed;
    if (pirls_table_is_numeric(table)) return PIRLS_OK;
    table->panel_rows = panel_rows(gpu, table, blocks->sparse_entries);
    table->panels = pirls_table_blocks_for(table->rows, table->panel_rows);
    table->first_pieces = pirls_alloc_zeros(table->panels + 1, sizeof *table->first_pieces);
    if (!table->first_pieces) return PIRLS_FAIL_MEMORY(error);
    if (listed == 0) return PIRLS_OK;

    /* A chapter has a cursor for each column, so it has at least as many rows. */
    int64_t chapter = listed > CHAPTER_ROWS ? listed : CHAPTER_ROWS;
    int64_t cursors = (int64_t)pirls_table_blocks_for(table->panel_rows, chapter) * listed;
    lister lister = {.gpu = gpu,
                     .table = table,
                     .cutters = pirls_alloc(listed, sizeof *lister.cutters),
                     .chapter = chapter,
                     .cursors = pirls_alloc(cursors, sizeof *lister.cursors),
                     .ends = {0, table->view.sparse},
                     .bundles = pirls_alloc(table->panels * listed, sizeof *lister.bundles)};
    bool allocated = lister.cutters && lister.cursors && lister.bundles;
    if (allocated) plan_columns(&lister, blocks);
    pirls_status status =
        allocated ? list_panels(&lister, cursors, error) : PIRLS_FAIL_MEMORY(error);
    pirls_free(lister.cutters);
    pirls_free(lister.cursors);
    pirls_free(lister.bundles);
    pirls_buffer_free(&lister.pieces);
    return status;
}
