/* The arguments of wide.cu. */
#ifndef PIRLS_GPU_KERNELS_WIDE_H
#define PIRLS_GPU_KERNELS_WIDE_H

/* A few lanes of a warp add up a line. A long one is first cut into pieces, which take a warp each.
 */
enum { PIRLS_WIDE_LANES = 8, PIRLS_WIDE_LONG = 256, PIRLS_WIDE_PIECE = 512 };

/* The rows of a design, or its columns. */
typedef struct pirls_gpu_lines {
    const long long *starts;
    const unsigned *indices;
    const double *values;        /* NULL if all are 1 */
    const unsigned *first_piece; /* of each line that is long */
    const long long *pieces;     /* the start and the end of each */
    long long piece_count;
} pirls_gpu_lines;

/* The products of `count` lines with `in`, from line `first` on, each times any `weight`. */
typedef struct pirls_gpu_lines_args {
    pirls_gpu_lines lines;
    const double *in, *weight;
    double *partial, *out;
    long long first, count;
    long long squares; /* of the entries, in their place */
} pirls_gpu_lines_args;

/* The vectors of conjugate gradients. Each block writes two sums to `parts`. */
typedef struct pirls_gpu_conjugate_args {
    double *x, *r, *direction, *image;
    const double *scale, *ridge;
    double *parts;
    long long count;
    double by, doubt;
} pirls_gpu_conjugate_args;

#endif
