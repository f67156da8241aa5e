/* x' covariance x for the rows of a tile, from the covariance's root. */
#ifndef PIRLS_SQUARES_H
#define PIRLS_SQUARES_H

#include "cpu/sweep.h"

typedef struct pirls_squares {
    const pirls_root *root;
    /* For a design that is taken a row at a time: the others' rows of the root, `pitch` apart and
     * filled out with zeros. They are for pirls_free. */
    double *lines;
    int others, pitch;
    size_t scratch; /* bytes that a tile needs */
    double row_seconds;
} pirls_squares;

/* False if there is no memory. */
bool pirls_squares_make(const pirls_lineup *lineup, const pirls_root *root, pirls_squares *squares);

/* The tile comes from a sweep that `rereads`. `out` has room for all its `rows`. */
void pirls_squares_write(const pirls_squares *squares, pirls_tile *tile, void *scratch,
                         double *out);

#endif
