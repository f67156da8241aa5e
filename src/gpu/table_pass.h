/* The parts of the pass over a table that the pass over its transform shares. */
#ifndef PIRLS_GPU_TABLE_PASS_H
#define PIRLS_GPU_TABLE_PASS_H

#include "gpu/table.h"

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

/* Without fusing: the terms of the span's rows, their totals, and their records. */
pirls_status pirls_table_pass_terms(const pirls_table_pass *work, pirls_gpu_span span,
                                    pirls_error *error);
/* Adds a panel's records to the listed columns' sums. */
pirls_status pirls_table_pass_listed(const pirls_table_pass *work, int64_t panel,
                                     pirls_gpu_span span, pirls_error *error);

/* The design's `transformed`. */
pirls_status pirls_table_transformed(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                     const pirls_transform *transform, pirls_error *error);

#endif
