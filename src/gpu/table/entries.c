/* Uploading the entries of the listed columns: factors as cells, and sparse blocks as one CSR. */
#include "base/error.h"
#include "gpu/table/table.h"

/* Codes pass through the memory of the lists, which are not yet made and have 4 bytes a row. */
pirls_status pirls_table_upload_cells(pirls_gpu *gpu, const pirls_table *table,
                                      const pirls_table_blocks *blocks, pirls_error *error) {
    pirls_gpu_shape shape = {pirls_table_blocks_for(table->rows, PIRLS_TABLE_THREADS), 1,
                             PIRLS_TABLE_THREADS, 0};
    for (int f = blocks->apart ? -1 : 0; f < table->schema.factors; f++) {
        const pirls_block *block = f < 0 ? blocks->apart : blocks->factors[f];
        unsigned *room = f < 0 ? table->view.apart.order : table->view.rows;
        for (int k = block->factor_count - 1; k >= 0; k--) {
            const pirls_factor *factor = &block->factors[k];
            PIRLS_TRY(pirls_gpu_upload(gpu, room, factor->codes.values,
                                       pirls_type_bytes(factor->codes.type, table->rows), error));
            pirls_table_encode_args args = {.table = table->view,
                                            .codes = {room, factor->codes.type},
                                            .rows = table->rows,
                                            .first_code = factor->first_code,
                                            .levels = factor->levels,
                                            .reference = factor->reference,
                                            .factor = f,
                                            .fresh = k == block->factor_count - 1};
            PIRLS_TRY(pirls_table_launch(gpu, table, "pirls_table_encode", shape, &args,
                                         sizeof args, error));
        }
    }
    return PIRLS_OK;
}

typedef struct merged {
    long long *starts;
    unsigned short *indices;
    double *values;
} merged;

/* Steps each row's cursor past its entries in the block, and writes them unless `out` is NULL.
 * `first` is the block's first column among the listed ones. */
static void deal(const pirls_block *block, int64_t first, long long *cursors, const merged *out) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    int64_t k = 0;
    for (int64_t line = 0; line + 1 < block->starts.length; line++)
        for (int64_t end = pirls_array_integer(&block->starts, line + 1); k < end; k++) {
            int64_t index = pirls_array_integer(&block->indices, k);
            long long at = cursors[by_rows ? line : index]++;
            if (!out) continue;
            out->indices[at] = (unsigned short)(first + (by_rows ? index : line));
            out->values[at] = pirls_array_value(&block->values, k);
        }
}

static pirls_status merge(pirls_gpu *gpu, const pirls_table *table,
                          const pirls_table_blocks *blocks, const merged *csr, pirls_error *error) {
    int64_t first = table->view.listed, entries = blocks->sparse_entries;
    long long *cursors = csr->starts + 1, total = 0;
    for (const pirls_block **next = blocks->sparse; next < blocks->end; next++) {
        deal(*next, 0, cursors, NULL);
        first -= (*next)->width;
    }
    for (int64_t i = 0; i < table->rows; i++) {
        long long count = cursors[i];
        cursors[i] = total;
        total += count;
    }
    for (const pirls_block **next = blocks->sparse; next < blocks->end; next++) {
        PIRLS_TRY(pirls_gpu_poll(gpu, error));
        deal(*next, first, cursors, csr);
        first += (*next)->width;
    }
    const pirls_table_view *view = &table->view;
    PIRLS_TRY(pirls_gpu_upload(gpu, view->starts, csr->starts,
                               (table->rows + 1) * sizeof *csr->starts, error));
    if (entries == 0) return PIRLS_OK;
    PIRLS_TRY(
        pirls_gpu_upload(gpu, view->indices, csr->indices, entries * sizeof *csr->indices, error));
    return pirls_gpu_upload(gpu, view->values, csr->values, entries * sizeof *csr->values, error);
}

pirls_status pirls_table_upload_sparse(pirls_gpu *gpu, const pirls_table *table,
                                       const pirls_table_blocks *blocks, pirls_error *error) {
    if (!table->schema.sparse) return PIRLS_OK;
    merged csr = {pirls_alloc_zeros(table->rows + 1, sizeof *csr.starts),
                  pirls_alloc(blocks->sparse_entries, sizeof *csr.indices),
                  pirls_alloc(blocks->sparse_entries, sizeof *csr.values)};
    pirls_status status = csr.starts && csr.indices && csr.values
                              ? merge(gpu, table, blocks, &csr, error)
                              : PIRLS_FAIL_MEMORY(error);
    pirls_free(csr.starts);
    pirls_free(csr.indices);
    pirls_free(csr.values);
    return status;
}
