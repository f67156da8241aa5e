/* Each task has some lines of the copy, and reads the blocks for those twice: to count their
 * entries, and to place them. */
#include "base/compress.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/team.h"

typedef struct copying {
    const pirls_data *data;
    const int32_t *places;
    bool by_rows;
    int tasks;
    int64_t *cuts; /* the lines of each task */
    int64_t *next; /* by line: its count, or its next place */
    atomic_bool weighted;
    pirls_compressed *out;
} copying;

/* What a task has of a block: these rows, and these of its own columns. */
typedef struct window {
    int64_t top, bottom, left, right;
    int64_t shift; /* the block's first column */
    const int32_t *places;
    bool by_rows, weighted;
    int64_t *next;
    uint32_t *indices; /* NULL while counting */
    double *values;
} window;

static inline void put(window *w, int64_t row, int64_t column, double value) {
    column += w->shift;
    if (w->places && (column = w->places[column]) < 0) return;
    int64_t at = w->next[w->by_rows ? row : column]++;
    w->weighted |= value != 1;
    if (w->indices) w->indices[at] = (uint32_t)(w->by_rows ? column : row);
    if (w->values) w->values[at] = value;
}

static void read_sparse(const pirls_block *given, window *out) {
    const pirls_block block = *given;
    window w = *out;
    bool by_rows = block.layout == PIRLS_ROW_MAJOR;
    int64_t low = by_rows ? w.left : w.top, high = by_rows ? w.right : w.bottom;
    for (int64_t line = by_rows ? w.top : w.left; line < (by_rows ? w.bottom : w.right); line++) {
        int64_t end = pirls_array_integer(&block.starts, line + 1), index = 0;
        int64_t k =
            low > 0 ? pirls_block_seek(given, line, low) : pirls_array_integer(&block.starts, line);
        for (; k < end && (index = pirls_array_integer(&block.indices, k)) < high; k++)
            put(&w, by_rows ? line : index, by_rows ? index : line,
                w.indices && !w.values ? 1 : pirls_array_value(&block.values, k));
    }
    *out = w;
}

static void read_other(const pirls_block *block, window *w) {
    bool by_rows = block->kind == PIRLS_BLOCK_MATRIX && block->layout == PIRLS_ROW_MAJOR;
    int64_t down = by_rows ? block->leading : 1, across = by_rows ? 1 : block->leading;
    for (int64_t i = w->top; i < w->bottom; i++) {
        bool factor = block->kind == PIRLS_BLOCK_FACTOR;
        int64_t cell = factor ? pirls_block_cell(block, i) : 0;
        for (int64_t j = MAX(w->left, cell); j < (factor ? MIN(cell + 1, w->right) : w->right); j++)
            put(w, i, j,
                block->values.values
                    ? block->scale *
                          pirls_array_value(&block->values, factor ? i : i * down + j * across)
                    : 1);
    }
}

static void run_task(void *argument, int task) {
    copying *c = argument;
    int64_t low = c->cuts[task], high = c->cuts[task + 1];
    for (const pirls_block *block = c->data->blocks; block < c->data->blocks + c->data->block_count;
         block++) {
        int64_t shift = block->first;
        window w = {.top = c->by_rows ? low : 0,
                    .bottom = c->by_rows ? high : c->data->rows,
                    .left = c->by_rows ? 0 : MAX(low - shift, 0),
                    .right = c->by_rows ? block->width : MIN(high - shift, block->width),
                    .shift = shift,
                    .places = c->places,
                    .by_rows = c->by_rows,
                    .next = c->next,
                    .indices = c->out->indices,
                    .values = c->out->values};
        if (w.left >= w.right) continue;
        (block->kind == PIRLS_BLOCK_SPARSE ? read_sparse : read_other)(block, &w);
        if (w.weighted) c->weighted = true;
    }
}

pirls_status pirls_compress(pirls_context *context, const pirls_data *data, pirls_layout layout,
                            const int32_t *places, pirls_compressed *out, pirls_error *error) {
    bool by_rows = layout == PIRLS_ROW_MAJOR;
    int64_t rows = data->rows, lines = by_rows ? rows : data->columns;
    *out = (pirls_compressed){.lines = lines};
    if (!by_rows && rows > UINT32_MAX)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "this needs a copy of the sparse columns, which may have 2^32 rows and "
                          "not %" PRId64 ". Fix: use fewer rows.",
                          rows);
    double seconds = 4e-9 * (double)rows * pirls_data_row_entries(data);
    int64_t cuts[PIRLS_MAX_THREADS + 1];
    if (!(out->starts = pirls_alloc_zeros(lines + 2, sizeof *out->starts)))
        return PIRLS_FAIL_MEMORY(error);
    /* Placing a line moves the start of the next from this one's start to its end. */
    copying c = {data, places,          by_rows, pirls_team_threads(context, seconds),
                 cuts, out->starts + 2, false,   out};
    for (int k = 0; k <= c.tasks; k++) cuts[k] = lines * k / c.tasks;
    pirls_team_run(context, seconds, c.tasks, run_task, &c);
    for (int64_t line = 0; line < lines; line++) c.next[line] += c.next[line - 1];
    int64_t entries = c.next[lines - 1];
    c.next--;
    for (int64_t k = 1, line = 0; k < c.tasks; cuts[k++] = line)
        while (line < lines && c.next[line] < entries / c.tasks * k) line++;
    out->indices = pirls_alloc(entries, sizeof *out->indices);
    if (c.weighted) out->values = pirls_alloc(entries, sizeof *out->values);
    if (!out->indices || (c.weighted && !out->values)) return PIRLS_FAIL_MEMORY(error);
    pirls_team_run(context, seconds, c.tasks, run_task, &c);
    return PIRLS_OK;
}

void pirls_compressed_free(pirls_compressed *matrix) {
    pirls_free(matrix->starts);
    pirls_free(matrix->indices);
    pirls_free(matrix->values);
    *matrix = (pirls_compressed){0};
}

pirls_status pirls_data_write_out(const pirls_data *data, pirls_data **plain, pirls_error *error) {
    *plain = NULL;
    if (!data->has_contrasts) return PIRLS_OK;
    PIRLS_TRY(pirls_data_create(data->rows, plain, error));
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        if (block->kind != PIRLS_BLOCK_CONTRASTS) {
            PIRLS_TRY(pirls_data_append(*plain, *block, error));
            continue;
        }
        int64_t length = data->rows * block->width;
        double *values = pirls_data_own(*plain, length * sizeof *values);
        if (!values) return PIRLS_FAIL_MEMORY(error);
        pirls_block_expand(block, 0, data->rows, values, data->rows);
        PIRLS_TRY(pirls_data_add_matrix(*plain, (pirls_array){.values = values, .length = length},
                                        block->width, PIRLS_COLUMN_MAJOR, 0, error));
    }
    return PIRLS_OK;
}
