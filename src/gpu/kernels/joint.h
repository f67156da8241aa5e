/* The arguments of the kernels for several predictors. pass/joint.h defines what they compute.
 *
 * They work on a spread: the columns of the base, and then extra ones. Every eta is a combination
 * of those, and each pair of etas has one weight, and so one symmetric matrix of their products. */
#ifndef PIRLS_GPU_KERNELS_JOINT_H
#define PIRLS_GPU_KERNELS_JOINT_H

#ifndef __CUDACC__
#include "gpu/kernels/arguments.h"
#endif

/* From one line of a tile of slopes or weights to the next. */
enum { PIRLS_GPU_LINE = PIRLS_GPU_TILE_ROWS + 4 };

/* The extra columns are any ones, the indicators of an ordinal response's classes from 1 on, and
 * then the columns that a transform changes. */
typedef struct pirls_gpu_extras {
    int base, first_class, first_changed, width; /* ones lie between the first two */
    const pirls_gpu_turn *turns;                 /* for tiles: what the changed columns gain */
    long long turn_count;
} pirls_gpu_extras;

/* pirls_joint_pass and pirls_joint_ladder. A row's values are its slopes and then its weights: one
 * for each eta if the matrix is `diagonal`, and otherwise one for each pair, in the plain order. */
typedef struct pirls_gpu_joint_args {
    pirls_gpu_matrix x;
    pirls_gpu_extras extras;
    pirls_gpu_rows rows;
    const pirls_gpu_array *offsets, *columns; /* the first may be NULL */
    /* Of each eta, for each column of the spread. For tiles, each four columns have those of all
     * the etas together. */
    const double *beta, *direction;
    const double *products; /* without tiles: the base's part of each eta, and of each slope */
    double *values;         /* those from `low` up to `high` */
    long long leading;      /* of both, a multiple of a tile's rows */
    double *parts;
    int low, high, diagonal, rungs;
    /* What pirls_joint_keep finds for them: each kept value, for each rung, for each of so many
     * responses. It reads the etas that are constant, and then their slopes, from `constants`. */
    double *kept;
    long long responses;
    const double *constants;
} pirls_gpu_joint_args;

/* pirls_joint_products. A part has, for each weight, the packed upper triangle of the spread. */
typedef struct pirls_gpu_products_args {
    pirls_gpu_matrix x;
    pirls_gpu_extras extras;
    pirls_gpu_rows rows;
    const double *weights;
    long long leading;
    double *parts;
    int weight_count, shares; /* so many blocks share the products of the same weights */
} pirls_gpu_products_args;

/* pirls_joint_fill completes the extra columns, of which the changed ones have the base's part. */
typedef struct pirls_gpu_fill_args {
    pirls_gpu_extras extras;
    pirls_gpu_rows rows;
    const double *changes; /* the multiples in each changed column, a spread's width apart */
    double *out;
    long long leading;
} pirls_gpu_fill_args;

/* pirls_tally adds to zeros: the rows that have each response, and in `top` 1 more than the
 * largest. That passes PIRLS_GPU_TALLIED if a response is no whole number from 0 up to it. */
enum { PIRLS_GPU_TALLIED = 1 << 16 };
typedef struct pirls_gpu_tally_args {
    pirls_gpu_rows rows;
    unsigned long long *counts, *top;
    int *numbers; /* each is set to its own place */
} pirls_gpu_tally_args;

typedef struct pirls_gpu_times_args {
    const double *left, *right;
    double *out;
    long long count;
} pirls_gpu_times_args;

/* A coefficient multiplies a column of the spread in one eta, or as a threshold in two. */
typedef struct pirls_gpu_seat {
    int eta, column; /* an eta of -1 is none */
} pirls_gpu_seat;

typedef struct pirls_gpu_range {
    int first, end;
} pirls_gpu_range;

/* pirls_place_gradient and pirls_place_gram take sums over the spread to those of the coefficients
 * in `rows`, or in `rows` by `columns`. The sums are those of its columns `down`, or of `down` by
 * `across`, for the etas `j` and `k`, and are added to `out`. If `j` is -1 they are for all the
 * etas or weights, `pitch` apart and packed, and replace what `out` has. */
typedef struct pirls_gpu_place_args {
    const pirls_gpu_seat (*seats)[2];
    const double *sums;
    double *out;
    long long pitch, p;
    pirls_gpu_range rows, columns, down, across;
    int j, k;
    long long diagonal;
} pirls_gpu_place_args;

#endif
