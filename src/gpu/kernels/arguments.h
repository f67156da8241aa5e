/* What the host and the kernels both know: plain C, compiled by cc and at the head of every module.
 * Pointers are to memory that the device can reach. */
#ifndef PIRLS_GPU_ARGUMENTS_H
#define PIRLS_GPU_ARGUMENTS_H

#ifndef __CUDACC__
#include "base/stage.h"
#endif

enum {
    PIRLS_GPU_RUN = 256,   /* rows in a run of a subsample */
    PIRLS_GPU_PARAMS = 16, /* PIRLS_MAX_PARAMS */
    PIRLS_GPU_RUNGS = 8    /* PIRLS_LADDER_RUNGS */
};

/* The result of a pass is these totals, then the gradient, then the Gram matrix, column-major and
 * packed, of which only the upper triangle is written. The flags are held as a double. */
enum {
    PIRLS_GPU_DEVIANCE,
    PIRLS_GPU_PEARSON,
    PIRLS_GPU_PRIOR_WEIGHT,
    PIRLS_GPU_ORDER,
    PIRLS_GPU_FLAGS,
    PIRLS_GPU_TOTALS
};

typedef struct pirls_gpu_array {
    const void *values; /* NULL if absent */
    long long type;     /* a pirls_type */
} pirls_gpu_array;

typedef struct pirls_gpu_matrix {
    const void *values;
    long long leading, columns;
    int single, row_major; /* float32; the layout */
} pirls_gpu_matrix;

/* Of the rows in every `stride`-th run, `count` from the `first` on. `first` is a multiple of the
 * run and `stride` is at least 1. Arrays that go with a span have `count` values, side by side. */
typedef struct pirls_gpu_span {
    long long first, count, stride;
} pirls_gpu_span;

/* A pirls_multiple. */
typedef struct pirls_gpu_multiple {
    long long column;
    double value;
} pirls_gpu_multiple;

/* One step of a transform: column `target` gains `value` times column `source`. */
typedef struct pirls_gpu_turn {
    int target, source;
    double value;
} pirls_gpu_turn;

/* The values that change from one call to the next. They travel through memory, not as arguments,
 * so that a graph can be replayed. */
typedef struct pirls_gpu_call {
    pirls_stage stage;
    double params[PIRLS_GPU_PARAMS];
    double step[PIRLS_GPU_RUNGS];
    double dispersion;
    double skipped; /* rows with this response count for nothing; NaN for none */
    long long
        origin; /* the first row's place in the whole problem; -1 if the order is not wanted */
} pirls_gpu_call;

/* All that a row's term needs besides X beta. */
typedef struct pirls_gpu_rows {
    pirls_gpu_array y, weights, offset;
    pirls_gpu_span span;
    const pirls_gpu_call *call;
} pirls_gpu_rows;

/* ---- The argument of each kernel ---- */

enum {
    PIRLS_GPU_TILE_ROWS = 32,
    PIRLS_GPU_PACKED_STEP = 16, /* the lines of a packed matrix are filled out to a multiple */
    PIRLS_GPU_THREADS = 256,    /* in a block of every kernel but the tile kernels */
    PIRLS_GPU_SQUARE = 64       /* rows and columns that a block of pirls_multiply writes */
};

/* pirls_triangle and pirls_rectangle. With a family, the terms come from `rows` and `beta`; without
 * one they are given, and only the span of `rows` counts. Each block writes one part: totals, then
 * a gradient and a square of the panel's width. */
typedef struct pirls_gpu_tile_args {
    pirls_gpu_matrix x;
    pirls_gpu_rows rows;
    const double *beta;
    const double *gradient, *weight;
    double *kept; /* where a cluster of panels leaves the weights, or a packed matrix goes */
    double *parts;
    long long gram;
    const pirls_gpu_turn *turns; /* made in a tile of doubles, once it has given eta */
    long long turn_count;
    long long continues; /* pirls_rough_rectangle adds to the parts */
} pirls_gpu_tile_args;

/* pirls_gather adds up `count` parts for each panel, or pair of panels, into `result`. A part is
 * `totals` values, then `width` of a gradient and `width` squared of a Gram matrix. */
typedef struct pirls_gpu_gather_args {
    const double *parts;
    double *result;
    int count, totals, width, columns;
    int with_totals, with_gram;
    int pairs; /* 1 for the pairs of different panels, and 2 if each is paired with itself too */
    int add;
    unsigned flag_totals, largest_totals; /* bit k: total k is an OR, or a maximum */
} pirls_gpu_gather_args;

typedef struct pirls_gpu_copy_args {
    double *to;
    const double *from;
    long long count;
} pirls_gpu_copy_args;

/* Totals of pirls_survey, pirls_ladder and pirls_likelihood. */
enum {
    PIRLS_GPU_POSITIVE,
    PIRLS_GPU_WEIGHT,
    PIRLS_GPU_WEIGHTED_Y,
    PIRLS_GPU_UNCLEAN,
    PIRLS_GPU_BINARY,
    PIRLS_GPU_ZEROS,
    PIRLS_GPU_ONES,
    PIRLS_GPU_SURVEY_TOTALS
};
enum {
    PIRLS_GPU_RUNG_FLAGS = PIRLS_GPU_RUNGS,
    PIRLS_GPU_MOVEMENT = 2 * PIRLS_GPU_RUNGS,
    PIRLS_GPU_LADDER_TOTALS,
    PIRLS_GPU_LADDER_FLAGS = ((1 << PIRLS_GPU_RUNGS) - 1) << PIRLS_GPU_RUNG_FLAGS /* as a mask */
};
enum { PIRLS_GPU_LIKELIHOOD_TOTALS = 3 };

/* The kernels that go row by row. X beta is `eta`, or `constant[0]` if that is NULL, and X times
 * the ladder's direction is `slope`, or `constant[1]`. */
typedef struct pirls_gpu_rowwise_args {
    pirls_gpu_rows rows;
    const double *eta, *slope, *constant;
    double *gradient, *weight; /* may be NULL */
    double *parts;
    long long rungs;
} pirls_gpu_rowwise_args;

/* pirls_product and pirls_expand; and pirls_multiply and pirls_squares, for which `x` is
 * column-major doubles and the span is its top rows. */
typedef struct pirls_gpu_matrix_args {
    pirls_gpu_matrix x;
    pirls_gpu_span span;
    const double *factor; /* beta, or an upper triangular matrix */
    double *out;
    long long leading;
} pirls_gpu_matrix_args;

/* The kernels of factor.cu. Device matrices are filled out to a `side` of whole bands. */
enum { PIRLS_GPU_BAND = 32 };
typedef struct pirls_gpu_factor_args {
    double *host; /* p by p, coming and going */
    double *weak; /* a value on the host that a weak pivot makes 1 */
    double *rest, *done, *corners;
    /* If H is not in `host`, it is `gram` plus `share` times any `penalty`, both p by p. Only the
     * diagonal of R then goes to the host. */
    const double *gram, *penalty;
    double share;
    const double *vector; /* the scale, or what is solved for */
    double shift, least;
    int p, side;
    int first;   /* row of the band */
    int inverts; /* the root is wanted, not R */
} pirls_gpu_factor_args;

/* pirls_scan. Each block writes three maxima: of -value, of value, and of -row where the value is
 * not finite. */
typedef struct pirls_gpu_scan_args {
    pirls_gpu_array values;
    long long start, down, across, rows;
    double *parts;
} pirls_gpu_scan_args;

#endif
