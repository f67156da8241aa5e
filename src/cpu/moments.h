/* The gradient X'g and the Gram matrix X'WX, added up in a form that follows the design's structure
 * and written out once at the end. */
#ifndef PIRLS_MOMENTS_H
#define PIRLS_MOMENTS_H

#include "cpu/sweep.h"

/* Where things lie among the sums, which start with the gradient of the dense columns. */
typedef struct pirls_moments {
    const pirls_lineup *lineup;
    bool has_gram;
    bool rough; /* the dense columns are multiplied in singles */
    /* Each cell has a short vector: its gradient, then its products with the dense columns. These
     * are kept four entries at a time: a quad for every cell, then the next. */
    int quads;
    int64_t vectors, triangle, tables;
    int64_t length;
    size_t scratch; /* bytes that adding needs */
} pirls_moments;

pirls_moments pirls_moments_lay_out(const pirls_lineup *lineup, bool has_gram);

void pirls_moments_roughen(pirls_moments *moments);

/* Adds the rows of a tile. `g` and `w` are zero past its count. */
void pirls_moments_add(const pirls_moments *moments, pirls_tile *tile, const double *g,
                       const double *w, void *scratch, double *sums);

/* Writes the gradient and, if there is one, the upper triangle of the Gram matrix. */
void pirls_moments_write(const pirls_moments *moments, const double *sums, double *gradient,
                         double *gram);

#endif
