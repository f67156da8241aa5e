/* A table on the device, as both the host and the kernels see it.
 *
 * Its columns are put in working order: the numeric ones, then the factors from the narrowest to
 * the widest, then the CSR and CSC blocks. The last two kinds are the "listed" columns: each has a
 * list of the rows in which it is not zero.
 *
 * The widest factor may be apart from all those. Its rows then have one list, in order of cell. */
#ifndef PIRLS_GPU_KERNELS_TABLE_H
#define PIRLS_GPU_KERNELS_TABLE_H

#ifndef __CUDACC__
#include "gpu/kernels/arguments.h"
#endif

/* Row i holds `scale` times value i * step. An intercept is 16 constant bytes with a step of 0. */
typedef struct pirls_table_column {
    const void *values;
    long long step;
    double scale;
    int type;  /* a pirls_type */
    int plain; /* a tile can take its bytes as they are */
} pirls_table_column;

typedef struct pirls_table_factor {
    pirls_gpu_array number; /* if present, this times `scale` stands for the ones */
    double scale;
    int first, place; /* its first column, among the listed ones and in the design */
} pirls_table_factor;

typedef struct pirls_table_apart {
    unsigned *cells; /* by row, as base/widest.h has them; NULL if there is no such factor */
    unsigned *order; /* the rows of each panel, counted within it, by cell and then by row */
    pirls_gpu_array number;
    double scale;
    unsigned place, width; /* its columns of the design */
} pirls_table_apart;

typedef struct pirls_table_view {
    pirls_table_column *columns; /* the numeric ones */
    pirls_table_factor *factors;
    void *cells; /* by row, then factor: the column within the factor, or all ones for none */
    /* The sparse blocks as one CSR matrix, whose indices count among the listed columns. */
    long long *starts;
    unsigned short *indices;
    double *values;
    int *places, *ranks; /* from working order to the design's, and back from that less `apart` */
    /* The lists, panel after panel: those of the factors, then from `sparse` on the others. */
    unsigned *rows;         /* within the panel, increasing */
    unsigned short *depths; /* from `sparse` on: how many entries of the CSR row come before */
    long long sparse;
    pirls_table_apart apart;
    int numeric, listed;
    int ones;    /* 1 if the design starts with an intercept, and has no factor apart */
    int numbers; /* numeric - ones */
} pirls_table_view;

/* A row's record is its two factors in X'g and X'WX, then its numbers, padded to an even length.
 * For the gradient alone it is the first of these. */
enum { PIRLS_RECORD_GRADIENT, PIRLS_RECORD_WEIGHT, PIRLS_RECORD_NUMBERS };

/* A listed column's sums are its gradient, its diagonal, its weighted sum, and then its products
 * with the columns before it, less the intercept and its own factor. */
enum { PIRLS_SUM_GRADIENT, PIRLS_SUM_DIAGONAL, PIRLS_SUM_ONES, PIRLS_SUM_PRODUCTS };

/* The sums of a cell of the factor apart, as in pass/request.h. */
enum { PIRLS_LEVEL_GRADIENT, PIRLS_LEVEL_DIAGONAL, PIRLS_LEVEL_PRODUCTS };

/* The work of one warp: a stretch of one column's list, and a window of that column's sums. */
typedef struct pirls_table_piece {
    long long begin;
    long long out; /* where the window goes among the partial sums */
    int length;
    int factor; /* the column's, or the number of factors for a sparse column */
    unsigned short low, width;
    int lanes; /* that share a row: a power of two from PIRLS_TABLE_ROWS_AT_ONCE to 32 */
} pirls_table_piece;

/* The partial sums of one column in one panel: `count` vectors of `length`, from `first` on. */
typedef struct pirls_table_bundle {
    long long first;
    int count, length;
} pirls_table_bundle;

enum {
    PIRLS_TABLE_THREADS = 256,
    PIRLS_TABLE_STRETCH = 16, /* values of a record that one thread writes */
    PIRLS_TABLE_CROSS_WARPS = 2,
    PIRLS_TABLE_ROWS_AT_ONCE = 4,
    PIRLS_TABLE_COLLECT_THREADS = 512,
    PIRLS_TABLE_SPILL_THREADS = 128
};

/* ---- The arguments of the kernels ---- */

typedef struct pirls_table_encode_args {
    pirls_table_view table;
    pirls_gpu_array codes;
    long long rows, first_code, levels, reference;
    int factor; /* or -1 for the one apart */
    int fresh;  /* for the first codes of a factor */
} pirls_table_encode_args;

typedef struct pirls_table_walk_args {
    pirls_table_view table;
    long long first, rows, chapter; /* the panel, and the rows that a warp walks */
    long long *cursors;             /* by chapter, then listed column */
    long long write;
} pirls_table_walk_args;

/* The tile kernels find one of these behind their matrix's `values`. */
typedef struct pirls_table_rows_args {
    pirls_table_view table;
    pirls_gpu_span span;
    const double *beta, *gradient, *weight;
    double *out;
    long long leading; /* of expanded columns, or the length of a record */
} pirls_table_rows_args;

typedef struct pirls_table_cross_args {
    pirls_table_view table;
    const pirls_table_piece *pieces;
    long long count, first;        /* of the pieces; the panel's first row */
    const double *records;         /* of the panel's rows that count, side by side */
    const double *levels, *values; /* as in pirls_table_turn_args, if PIRLS_TABLE_TURNED */
    double *partials;
    int record_length;
    int room;               /* doubles of shared memory for each warp */
    unsigned stride, phase; /* run r of the panel counts if r % stride == phase */
} pirls_table_cross_args;

typedef struct pirls_table_collect_args {
    const pirls_table_bundle *bundles;
    const double *partials;
    double *sums; /* by listed column, `pitch` apart: 1 for the gradient alone */
    long long pitch;
} pirls_table_collect_args;

typedef struct pirls_table_publish_args {
    pirls_table_view table;
    const double *numeric; /* the result of a pass over the numeric columns */
    const double *sums;
    long long pitch;
    double *result;
    /* Under a transform, for which `numeric` has `width` columns. */
    const long long *which;
    const double *pulls;
    long long width;
} pirls_table_publish_args;

typedef struct pirls_table_filled {
    long long column;
    long long centre; /* among a cell's centres, or -1 */
} pirls_table_filled;

/* A transform, split as pass/split.h says. Its design is that without any factor apart. */
typedef struct pirls_table_turn_args {
    pirls_table_rows_args rows;
    const long long *which;     /* by column of the design: its number among the filled, or -1 */
    const double *coefficients; /* of each filled column, in the design's order */
    const long long *starts;    /* of the gains from each column of the design */
    const pirls_gpu_multiple *gains;
    double *dense; /* the numeric columns, then the filled listed ones */
    long long leading;
    long long first;         /* row of the panel */
    double *levels, *values; /* the panel's listed entries: by row and factor, and as CSR */
    long long pulled;
    const pirls_table_filled *filled;
    pirls_table_apart apart;
    const double *centres; /* as in pirls_elimination */
    long long centred;
} pirls_table_turn_args;

typedef struct pirls_table_levels_args {
    pirls_table_turn_args turn; /* of which only `rows`, `first` and `apart` are needed */
    double *sums, *spills;      /* by cell and by piece, `pitch` apart: 1 for the gradient alone */
    const unsigned *lines;      /* NULL, or each cell's place among the sums */
    long long rows, length;     /* of the panel and of a piece */
    long long pitch;
    int items, extra;       /* of a row, and those of them that are filled listed columns */
    unsigned stride, phase; /* as in pirls_table_cross_args */
} pirls_table_levels_args;

#endif
