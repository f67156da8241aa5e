/* Rows that are left out of a fit for a while. A mask is a rule, not a list, so that it takes no
 * room by row and can be applied wherever the rows are. */
#ifndef PIRLS_MASK_H
#define PIRLS_MASK_H

#include <stdint.h>

/* All zero leaves out nothing. */
typedef struct pirls_mask {
    /* A cut is a direction d followed by a number. It separates the rows with |x d| above that. */
    const double *cuts;
    int64_t cut_count;
    /* If `step` is given, suspects are left out too: rows that it still moves from `beta`, and
     * those with next to no curvature left there. */
    const double *step, *beta;
    double largest, relative; /* the step's, as PIRLS_QUERY_SLOPES gives them */
    double decrement;
} pirls_mask;

#endif
