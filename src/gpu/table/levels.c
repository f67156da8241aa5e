/* A table's factor apart: sorting its rows, and queueing the sums of its cells. */
#include <sys/param.h>

#include "base/error.h"
#include "gpu/sort.h"
#include "gpu/table/table.h"

_Static_assert((int)PIRLS_LEVEL_GRADIENT == PIRLS_CELL_GRADIENT &&
                   (int)PIRLS_LEVEL_DIAGONAL == PIRLS_CELL_DIAGONAL &&
                   (int)PIRLS_LEVEL_PRODUCTS == PIRLS_CELL_PRODUCTS,
               "the kernels write a cell's sums as a reply has them");

/* The rows of a piece. It has more than its spill has values. */
enum { LEAST_PIECE = 128 };

static int64_t rows_of(const pirls_table *table, int64_t panel) {
    return MIN(table->panel_rows, table->rows - panel * table->panel_rows);
}

pirls_status pirls_table_sort(pirls_gpu *gpu, const pirls_table *table, pirls_error *error) {
    const pirls_table_apart *apart = &table->view.apart;
    if (!table->schema.apart) return PIRLS_OK;
    for (int64_t panel = 0, first = 0; panel < table->panels; panel++, first += table->panel_rows)
        PIRLS_TRY(pirls_gpu_sort(gpu, apart->cells + first, rows_of(table, panel), apart->width,
                                 apart->order + first, error));
    return pirls_gpu_flush(gpu, error);
}

pirls_status pirls_table_pass_levels(const pirls_table_pass *work, int64_t panel,
                                     pirls_gpu_span span, const pirls_table_turn_args *turn,
                                     pirls_error *error) {
    const pirls_table *table = work->table;
    const pirls_table_view *others = &table->others;
    pirls_gpu *gpu = work->problem->gpu;
    if (!table->schema.apart) return PIRLS_OK;
    int64_t first = panel * table->panel_rows;
    pirls_table_levels_args args = {
        .turn = turn ? *turn : pirls_table_turn_of(work, panel, span),
        .sums = work->pass->levels,
        .lines = work->pass->lines,
        .rows = rows_of(table, panel),
        .pitch = work->gram ? PIRLS_CELL_PRODUCTS + others->numeric + others->listed : 1,
        .extra = work->width - others->numeric,
        .stride = (unsigned)MIN(span.stride, UINT32_MAX),
        .phase = (unsigned)((span.first * span.stride - first) / PIRLS_GPU_RUN)};
    args.items = !work->gram ? 1
                             : PIRLS_CELL_PRODUCTS + work->width + table->schema.factors +
                                   table->schema.sparse;
    args.length = MAX(LEAST_PIECE, args.pitch);
    int64_t pieces = pirls_table_blocks_for(args.rows, args.length);
    void *spills = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS, pieces * args.pitch * sizeof(double),
                                &spills, error));
    pirls_gpu_copy(gpu, args.spills = spills, NULL, pieces * args.pitch);
    pirls_gpu_shape shape = {pirls_table_blocks_for(pieces * args.items, PIRLS_TABLE_THREADS), 1,
                             PIRLS_TABLE_THREADS, 0};
    PIRLS_TRY((turn ? pirls_table_launch_turned : pirls_table_launch)(
        gpu, table, "pirls_table_levels", shape, &args, sizeof args, error));
    shape = (pirls_gpu_shape){pieces - 1, 1, PIRLS_TABLE_SPILL_THREADS, 0};
    return pirls_table_launch(gpu, table, "pirls_table_spills", shape, &args, sizeof args, error);
}
