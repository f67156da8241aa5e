/* A walk at the coefficients of a finished fit, over rows that have not been checked. */
#ifndef PIRLS_FITTED_H
#define PIRLS_FITTED_H

#include "rows/walk.h"

/* It separates the rows in which |x direction| is above `size`, or none if that is NULL. */
typedef struct pirls_cut {
    const double *direction;
    double size;
} pirls_cut;

enum { PIRLS_PRODUCT_CUT = 1 };

/* Fails at a bad value of the response or the design. The visitor finds eta infinite in separated
 * rows, and any square NaN there. This takes the walk's `sum` and its vector PIRLS_PRODUCT_CUT. */
pirls_status pirls_walk_fitted(pirls_run *run, pirls_walk walk, pirls_cut cut);

#endif
