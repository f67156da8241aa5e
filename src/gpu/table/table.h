/* The design that serves every mix of blocks. kernels/table.h describes its form on the device. */
#ifndef PIRLS_GPU_TABLE_H
#define PIRLS_GPU_TABLE_H

#include "gpu/design.h"
#include "gpu/driver/module.h"
#include "gpu/kernels/table.h"

/* What decides the kernels' source. kernels/table.cuh explains the members. */
typedef struct pirls_table_schema {
    int factors, cell_bytes;
    bool numbered, sparse;
    unsigned types;
    bool plain, aligned;
    bool single, row_major; /* the form of a tile */
    bool apart;
} pirls_table_schema;

typedef struct pirls_table {
    pirls_table_view view;
    pirls_table_view others; /* the same for the design without its factor apart */
    pirls_table_schema schema;
    char *source;                        /* from pirls_table_source */
    void *memory;                        /* on the device, with all that `view` points to */
    const pirls_table_rows_args *reader; /* on the device, holding `view` alone */
    int *ranks;                          /* those of `view`, on the host */
    int64_t rows;
    pirls_gpu_loan loan; /* the session's, of which it may hold a part */

    /* Set only if not all columns are numeric: a pass then takes the rows a panel at a time. */
    int64_t panel_rows, panels;
    int64_t panel_entries;       /* the most sparse ones in a panel */
    int64_t *first_pieces;       /* by panel, and one for the end */
    pirls_table_piece *pieces;   /* on the device */
    pirls_table_bundle *bundles; /* on the device: by panel, then listed column */
    int64_t partials;            /* the most doubles that a panel's pieces write */
    int room;                    /* the most doubles of shared memory that a piece needs */
} pirls_table;

/* The blocks in working order. */
typedef struct pirls_table_blocks {
    const pirls_block **numeric, **factors, **sparse, **end; /* each kind ends at the next */
    const pirls_block *apart;                                /* or NULL */
    int64_t sparse_entries;
} pirls_table_blocks;

static inline bool pirls_table_is_numeric(const pirls_table *table) {
    return table->view.listed == 0 && !table->schema.apart;
}

static inline int pirls_table_record_length(const pirls_table_view *view) {
    return (PIRLS_RECORD_NUMBERS + view->numbers + 1) / 2 * 2;
}

static inline unsigned pirls_table_blocks_for(int64_t items, int64_t each) {
    return (unsigned)((items + each - 1) / each);
}

/* The schema's macros, kernels/table.h and kernels/table.cuh, for pirls_free. NULL without memory.
 */
char *pirls_table_source(const pirls_table_schema *schema);
/* The module of the table's own kernels, which need no family. */
pirls_gpu_source pirls_table_module(const char *source);
/* The same with those for a transform, in which the lists take their values from the pass. */
pirls_gpu_source pirls_table_turned_module(const char *source);
/* The numeric columns for the tile kernels. `rows` is on the device. */
pirls_gpu_columns pirls_table_columns(const pirls_table *table, const pirls_table_rows_args *rows);

/* These queue a kernel of the one module or the other. */
pirls_status pirls_table_launch(pirls_gpu *gpu, const pirls_table *table, const char *name,
                                pirls_gpu_shape shape, const void *arguments, size_t bytes,
                                pirls_error *error);
pirls_status pirls_table_launch_turned(pirls_gpu *gpu, const pirls_table *table, const char *name,
                                       pirls_gpu_shape shape, const void *arguments, size_t bytes,
                                       pirls_error *error);

/* The design's `upload` and `release`, and the stages of the first. */
pirls_status pirls_table_upload(pirls_gpu *gpu, const pirls_data *data, const pirls_block *apart,
                                void **resident, pirls_error *error);
void pirls_table_release(const pirls_gpu_device *device, void *resident);
pirls_status pirls_table_upload_cells(pirls_gpu *gpu, const pirls_table *table,
                                      const pirls_table_blocks *blocks, pirls_error *error);
pirls_status pirls_table_upload_sparse(pirls_gpu *gpu, const pirls_table *table,
                                       const pirls_table_blocks *blocks, pirls_error *error);
/* Makes the lists and cuts them into pieces. */
pirls_status pirls_table_list(pirls_gpu *gpu, pirls_table *table, const pirls_table_blocks *blocks,
                              pirls_error *error);
/* Makes the list of any factor apart. */
pirls_status pirls_table_sort(pirls_gpu *gpu, const pirls_table *table, pirls_error *error);

/* ---- The parts of the pass that the pass under a transform shares ---- */

typedef struct pirls_table_pass {
    const pirls_gpu_problem *problem;
    const pirls_table *table;
    const pirls_gpu_pass *pass;
    bool fused, gram;
    int width; /* the columns of `numeric` */
    int record_length;
    int64_t pitch; /* of `sums` */
    /* Scratch memory. */
    double *numeric, *picked; /* the numeric columns' result and coefficients */
    double *sums, *records;
    double *eta, *gradient, *weight; /* unless fused */
    double *levels, *values;         /* NULL, or a panel's listed entries in place of the table's */
} pirls_table_pass;

/* Takes the design's own slots of scratch memory, and queues the clearing of `sums`. */
pirls_status pirls_table_pass_begin(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                    bool fused, int width, pirls_table_pass *work,
                                    pirls_error *error);

/* The panel's part of the pass's span, whose count is not positive if it has none. */
pirls_gpu_span pirls_table_panel(const pirls_table_pass *work, int64_t panel);
pirls_table_rows_args pirls_table_rows_of(const pirls_table_pass *work, pirls_gpu_span span);
/* All but what a transform adds. */
pirls_table_turn_args pirls_table_turn_of(const pirls_table_pass *work, int64_t panel,
                                          pirls_gpu_span span);

/* Without fusing: the terms of the span's rows, their totals, and their records. */
pirls_status pirls_table_pass_terms(const pirls_table_pass *work, pirls_gpu_span span,
                                    pirls_error *error);
/* Adds a panel's records to the listed columns' sums. */
pirls_status pirls_table_pass_listed(const pirls_table_pass *work, int64_t panel,
                                     pirls_gpu_span span, pirls_error *error);
/* And to those of any factor apart. `turn` is NULL without a transform. */
pirls_status pirls_table_pass_levels(const pirls_table_pass *work, int64_t panel,
                                     pirls_gpu_span span, const pirls_table_turn_args *turn,
                                     pirls_error *error);

/* The design's `transformed`. */
pirls_status pirls_table_transformed(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                     const pirls_transform *transform, pirls_error *error);

#endif
