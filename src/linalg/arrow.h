/* A positive definite matrix that is block diagonal but for a border of dense rows and columns,
 * which come first. Nested factors make many small blocks, and crossed ones a single large one. */
#ifndef PIRLS_ARROW_H
#define PIRLS_ARROW_H

#include "linalg/cholesky.h"

/* The entries that may be other than zero. */
typedef struct pirls_arrow_values {
    double *side;   /* for each row, its entries in the border's columns */
    double *blocks; /* each is square */
} pirls_arrow_values;

typedef struct pirls_arrow {
    int size, border, count; /* the last is of the blocks */
    int *starts;             /* of each block, and the end */
    int64_t *lines;          /* entry (j, l) of a block is at lines[j] + l */
    int64_t stored;
    pirls_arrow_values matrix, inverse;
    double *explained; /* the blocks' solutions for the border's columns, laid out as `side` */
    double *scale, *work;
    bool *none;
    pirls_context *context;
    const pirls_backend_table *table;
    bool offloaded; /* the only block's factor */
} pirls_arrow;

/* Entry (j, l) for l <= j. */
static inline double *pirls_arrow_at(const pirls_arrow *arrow, const pirls_arrow_values *values,
                                     int64_t j, int64_t l) {
    return l < arrow->border ? values->side + j * arrow->border + l
                             : values->blocks + (arrow->lines[j] + l);
}

/* Takes over `starts`. The arrow has its sizes, context and any table, and is to be freed whatever
 * this returns, which is false if there is no memory. */
bool pirls_arrow_allocate(pirls_arrow *arrow, int *starts);
void pirls_arrow_free(pirls_arrow *arrow);

void pirls_arrow_clear(pirls_arrow *arrow);
/* Replaces the matrix by its factor. Returns its log determinant, or NaN if it has none. */
double pirls_arrow_factor(pirls_arrow *arrow);
void pirls_arrow_solve(const pirls_arrow *arrow, double *x);
/* Writes those entries of the inverse. */
void pirls_arrow_invert(pirls_arrow *arrow);
/* After that, any entry of the inverse. */
double pirls_arrow_covariance(const pirls_arrow *arrow, int64_t j, int64_t l);

#endif
