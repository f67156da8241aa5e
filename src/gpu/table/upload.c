/* Putting a table on the device: its layout, its numbers and their descriptors. */
#include <stdlib.h>

#include "base/error.h"
#include "base/widest.h"
#include "gpu/table/table.h"

/* The host's copy of what describes the table. */
typedef struct draft {
    pirls_gpu *gpu;
    pirls_table *table;
    pirls_table_blocks blocks;
    pirls_table_column *columns;
    pirls_table_factor *factors;
    int *places, *ranks;
    int64_t others; /* columns that are not apart */
    size_t used;    /* of the table's memory */
} draft;

static int kind_rank(const pirls_block *block) {
    return block->kind == PIRLS_BLOCK_SPARSE ? 2 : block->kind == PIRLS_BLOCK_FACTOR;
}

/* A pair of factors is summed from the lists of the later one, into a vector over the columns of
 * the earlier one. So narrow ones go first. */
static int working_order(const void *left, const void *right) {
    const pirls_block *a = *(const pirls_block *const *)left;
    const pirls_block *b = *(const pirls_block *const *)right;
    if (kind_rank(a) != kind_rank(b)) return kind_rank(a) - kind_rank(b);
    if (a->kind == PIRLS_BLOCK_FACTOR && pirls_widest_rank(a) != pirls_widest_rank(b))
        return (int)(pirls_widest_rank(a) - pirls_widest_rank(b));
    return (int)(a->first - b->first);
}

static int among_others(const draft *draft, int64_t column) {
    const pirls_block *apart = draft->blocks.apart;
    return (int)(apart && column > apart->first ? column - apart->width : column);
}

static void order_blocks(const pirls_data *data, draft *draft) {
    pirls_table_blocks *blocks = &draft->blocks;
    pirls_table_view *view = &draft->table->view;
    pirls_table_schema *schema = &draft->table->schema;
    blocks->factors = blocks->sparse = blocks->end = blocks->numeric;
    for (int64_t b = 0; b < data->block_count; b++)
        if (!blocks->apart || &data->blocks[b] != blocks->apart) *blocks->end++ = &data->blocks[b];
    qsort(blocks->numeric, blocks->end - blocks->numeric, sizeof(pirls_block *), working_order);
    schema->apart = blocks->apart != NULL;
    schema->numbered = blocks->apart && blocks->apart->values.values;
    schema->cell_bytes = 1;
    int rank = 0;
    for (const pirls_block **next = blocks->numeric; next < blocks->end; next++) {
        const pirls_block *block = *next;
        for (int j = 0; j < block->width; j++, rank++) {
            draft->places[rank] = (int)block->first + j;
            draft->ranks[among_others(draft, block->first) + j] = rank;
        }
        if (block->kind == PIRLS_BLOCK_SPARSE) {
            blocks->sparse_entries += block->values.length;
            continue;
        }
        blocks->sparse++;
        if (block->kind != PIRLS_BLOCK_FACTOR) {
            blocks->factors++;
            view->numeric = rank;
            continue;
        }
        if (block->width > UINT8_MAX) schema->cell_bytes = 2;
        schema->numbered |= block->values.values != NULL;
    }
    schema->factors = (int)(blocks->sparse - blocks->factors);
    schema->sparse = blocks->sparse < blocks->end;
    view->listed = rank - view->numeric;
    view->ones = data->blocks[0].kind == PIRLS_BLOCK_INTERCEPT && !blocks->apart;
    view->numbers = view->numeric - view->ones;
    view->sparse = data->rows * schema->factors;
}

/* The layout is gone through twice: to measure it, when this gives NULL, and then to fill it. */
static void *take(draft *draft, int64_t count, size_t size) {
    size_t offset = draft->used;
    draft->used += ((size_t)count * size + 255) / 256 * 256;
    return draft->table->memory ? (char *)draft->table->memory + offset : NULL;
}

/* Finds a home for a host array and copies it there. */
static pirls_status place(draft *draft, const void *host, size_t bytes, void **device,
                          pirls_error *error) {
    *device = take(draft, 1, bytes);
    return *device && bytes ? pirls_gpu_upload(draft->gpu, *device, host, bytes, error) : PIRLS_OK;
}

static pirls_status place_array(draft *draft, const pirls_array *array, const void **values,
                                pirls_error *error) {
    *values = array->values;
    if (!array->values || array->memory == PIRLS_DEVICE) return PIRLS_OK;
    void *device = NULL;
    PIRLS_TRY(
        place(draft, array->values, pirls_type_bytes(array->type, array->length), &device, error));
    *values = device;
    return PIRLS_OK;
}

/* A copy keeps its layout. Its columns, if they are contiguous, start on cache lines. */
static pirls_status place_matrix(draft *draft, const pirls_block *block,
                                 pirls_table_column *columns, pirls_error *error) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    int64_t rows = draft->table->rows, leading = block->leading;
    size_t size = pirls_type_bytes(block->values.type, 1);
    const char *values = block->values.values;
    if (block->values.memory == PIRLS_HOST) {
        int64_t length = by_rows ? block->width : rows, lines = by_rows ? rows : block->width;
        leading = by_rows ? length : (length + 31) / 32 * 32;
        char *copy = take(draft, lines * leading, size);
        if (!copy) return PIRLS_OK;
        PIRLS_TRY(pirls_gpu_upload_lines(draft->gpu, copy, leading * size, values,
                                         block->leading * size, length * size, lines, error));
        values = copy;
    }
    for (int64_t j = 0; j < block->width; j++)
        columns[j] = (pirls_table_column){values + j * (by_rows ? 1 : leading) * size,
                                          by_rows ? leading : 1, 1, block->values.type, 0};
    return PIRLS_OK;
}

/* An intercept takes the type of a stored column, so that it adds none to the schema. With all its
 * bits set, an integer of any width is -1. */
static pirls_status place_intercept(draft *draft, pirls_table_column *column, pirls_error *error) {
    static const double doubles[] = {1, 1};
    static const float floats[] = {1, 1, 1, 1};
    static const int64_t integers[] = {-1, -1};
    pirls_type type = PIRLS_FLOAT64;
    for (const pirls_block **next = draft->blocks.numeric; next < draft->blocks.factors; next++)
        if ((*next)->kind != PIRLS_BLOCK_INTERCEPT &&
            (type = (*next)->values.type) == PIRLS_FLOAT64)
            break;
    const void *ones = type == PIRLS_FLOAT64   ? (const void *)doubles
                       : type == PIRLS_FLOAT32 ? (const void *)floats
                                               : (const void *)integers;
    void *device = NULL;
    PIRLS_TRY(place(draft, ones, sizeof doubles, &device, error));
    *column = (pirls_table_column){device, 0, type > PIRLS_FLOAT32 ? -1 : 1, type, 0};
    return PIRLS_OK;
}

static pirls_status place_block(draft *draft, const pirls_block *block, int64_t factor,
                                pirls_error *error) {
    int rank = draft->ranks[among_others(draft, block->first)];
    if (block->kind == PIRLS_BLOCK_MATRIX)
        return place_matrix(draft, block, draft->columns + rank, error);
    if (block->kind == PIRLS_BLOCK_INTERCEPT)
        return place_intercept(draft, draft->columns + rank, error);
    const void *values = NULL;
    PIRLS_TRY(place_array(draft, &block->values, &values, error));
    if (block->kind == PIRLS_BLOCK_COLUMN)
        draft->columns[rank] = (pirls_table_column){values, 1, block->scale, block->values.type, 0};
    else
        draft->factors[factor] = (pirls_table_factor){{values, block->values.type},
                                                      block->scale,
                                                      rank - draft->table->view.numeric,
                                                      (int)block->first};
    return PIRLS_OK;
}

/* Picks the form of tile that takes the most columns as they are. */
static void describe_columns(pirls_table_column *columns, int count, pirls_table_schema *schema) {
    int strided = 0;
    schema->single = count > 0;
    for (int j = 0; j < count; j++) {
        schema->types |= 1U << columns[j].type;
        schema->single &= columns[j].type == PIRLS_FLOAT32 && columns[j].scale == 1;
        strided += columns[j].step > 1;
    }
    schema->row_major = 2 * strided > count;
    schema->plain = true;
    schema->aligned = !schema->row_major;
    for (int j = 0; j < count; j++) {
        pirls_table_column *column = &columns[j];
        column->plain = schema->single || (column->type == PIRLS_FLOAT64 && column->scale == 1);
        schema->plain &= column->plain;
        if (column->plain)
            schema->aligned &= column->step <= 1 && (uintptr_t)column->values % 16 == 0;
    }
}

/* Adds the factor apart to the view. The view of the others numbers their columns without it. */
static pirls_status place_apart(draft *draft, pirls_error *error) {
    pirls_table *table = draft->table;
    const pirls_block *block = draft->blocks.apart;
    table->others = table->view;
    table->others.apart = (pirls_table_apart){0};
    if (!block) return PIRLS_OK;
    pirls_table_apart *apart = &table->view.apart;
    *apart = (pirls_table_apart){.number.type = block->values.type,
                                 .scale = block->scale,
                                 .place = (unsigned)block->first,
                                 .width = (unsigned)block->width};
    apart->cells = take(draft, table->rows, sizeof *apart->cells);
    apart->order = take(draft, table->rows, sizeof *apart->order);
    PIRLS_TRY(place_array(draft, &block->values, &apart->number.values, error));
    for (int64_t j = 0; table->memory && j < draft->others; j++)
        draft->places[j] = among_others(draft, draft->places[j]);
    for (int f = 0; f < table->schema.factors; f++)
        draft->factors[f].place = among_others(draft, draft->factors[f].place);
    void *places = NULL, *factors = NULL;
    PIRLS_TRY(place(draft, draft->places, draft->others * sizeof(int), &places, error));
    PIRLS_TRY(place(draft, draft->factors, table->schema.factors * sizeof *draft->factors, &factors,
                    error));
    table->others.places = places;
    table->others.factors = factors;
    return PIRLS_OK;
}

static pirls_status lay_out(draft *draft, pirls_error *error) {
    pirls_table *table = draft->table;
    pirls_table_view *view = &table->view;
    const pirls_table_blocks *blocks = &draft->blocks;
    draft->used = 0;
    for (const pirls_block **next = blocks->numeric; next < blocks->sparse; next++)
        PIRLS_TRY(place_block(draft, *next, next - blocks->factors, error));
    if (table->memory) describe_columns(draft->columns, view->numeric, &table->schema);

    size_t order = (view->numeric + view->listed) * sizeof(int);
    void *columns = NULL, *factors = NULL, *places = NULL, *ranks = NULL;
    PIRLS_TRY(
        place(draft, draft->columns, view->numeric * sizeof *draft->columns, &columns, error));
    PIRLS_TRY(place(draft, draft->factors, table->schema.factors * sizeof *draft->factors, &factors,
                    error));
    PIRLS_TRY(place(draft, draft->places, order, &places, error));
    PIRLS_TRY(place(draft, draft->ranks, order, &ranks, error));
    view->columns = columns;
    view->factors = factors;
    view->places = places;
    view->ranks = ranks;
    view->cells = take(draft, view->sparse, table->schema.cell_bytes);
    view->starts = take(draft, table->schema.sparse ? table->rows + 1 : 0, sizeof *view->starts);
    view->indices = take(draft, blocks->sparse_entries, sizeof *view->indices);
    view->values = take(draft, blocks->sparse_entries, sizeof *view->values);
    view->depths = take(draft, blocks->sparse_entries, sizeof *view->depths);
    view->rows = take(draft, view->sparse + blocks->sparse_entries, sizeof *view->rows);
    PIRLS_TRY(place_apart(draft, error));
    pirls_table_rows_args reader = {.table = *view};
    void *copy = NULL;
    PIRLS_TRY(place(draft, &reader, sizeof reader, &copy, error));
    table->reader = copy;
    return PIRLS_OK;
}

static pirls_status build(const pirls_data *data, draft *draft, pirls_error *error) {
    pirls_table *table = draft->table;
    table->rows = data->rows;
    table->loan = draft->gpu->loan;
    order_blocks(data, draft);
    PIRLS_TRY(lay_out(draft, error));
    PIRLS_TRY(pirls_gpu_take(draft->gpu, draft->used, &table->memory, error));
    PIRLS_TRY(lay_out(draft, error));
    table->source = pirls_table_source(&table->schema);
    if (!table->source) return PIRLS_FAIL_MEMORY(error);
    PIRLS_TRY(pirls_table_upload_cells(draft->gpu, table, &draft->blocks, error));
    PIRLS_TRY(pirls_table_upload_sparse(draft->gpu, table, &draft->blocks, error));
    PIRLS_TRY(pirls_table_list(draft->gpu, table, &draft->blocks, error));
    return pirls_table_sort(draft->gpu, table, error);
}

pirls_status pirls_table_upload(pirls_gpu *gpu, const pirls_data *data, const pirls_block *apart,
                                void **resident, pirls_error *error) {
    int64_t others = data->columns - (apart ? apart->width : 0);
    draft draft = {
        .others = others,
        .gpu = gpu,
        .table = pirls_alloc_zeros(1, sizeof *draft.table),
        .blocks = {.numeric = pirls_alloc(data->block_count, sizeof(pirls_block *)),
                   .apart = apart},
        .columns = pirls_alloc_zeros(others, sizeof *draft.columns),
        .factors = pirls_alloc_zeros(data->block_count, sizeof *draft.factors),
        .places = pirls_alloc(others, sizeof *draft.places),
        .ranks = pirls_alloc(others, sizeof *draft.ranks),
    };
    bool allocated = draft.table && draft.blocks.numeric && draft.columns && draft.factors &&
                     draft.places && draft.ranks;
    pirls_status status = allocated ? build(data, &draft, error) : PIRLS_FAIL_MEMORY(error);
    pirls_free(draft.blocks.numeric);
    pirls_free(draft.columns);
    pirls_free(draft.factors);
    pirls_free(draft.places);
    if (draft.table)
        draft.table->ranks = draft.ranks;
    else
        pirls_free(draft.ranks);
    if (status == PIRLS_OK)
        *resident = draft.table;
    else if (draft.table)
        pirls_table_release(gpu->device, draft.table);
    return status;
}

void pirls_table_release(const pirls_gpu_device *device, void *resident) {
    pirls_table *table = resident;
    void *const parts[] = {table->memory, table->pieces, table->bundles};
    for (int k = 0; k < 3; k++)
        if ((uintptr_t)parts[k] - (uintptr_t)table->loan.memory >= table->loan.size)
            pirls_gpu_free(device, parts[k]);
    pirls_free(table->first_pieces);
    pirls_free(table->ranks);
    pirls_free(table->source);
    pirls_free(table);
}
