/* The argument of the kernels of sort.cu. */
#ifndef PIRLS_GPU_KERNELS_SORT_H
#define PIRLS_GPU_KERNELS_SORT_H

enum {
    PIRLS_SORT_CHAPTER = 1024,
    PIRLS_SORT_DIGIT_BITS = 8,
    PIRLS_SORT_DIGITS = 1 << PIRLS_SORT_DIGIT_BITS
};

typedef struct pirls_sort_args {
    const unsigned *cells;
    const unsigned *from;      /* the rows in the order so far, or NULL for their own */
    unsigned *to;              /* NULL to count */
    unsigned *totals, *counts; /* by digit, and by digit and then chapter */
    unsigned rows, shift;
} pirls_sort_args;

#endif
