/* Sums of one-way sandwiches, and their factors for small samples. */
#ifndef PIRLS_ADJUST_H
#define PIRLS_ADJUST_H

#include "results/results.h"

/* The caller sets the first five, and leaves the rest zero. */
typedef struct pirls_combination {
    const pirls_fit *fit;
    pirls_sandwich kind;
    int64_t ways, side;
    double *total; /* side by side */
    pirls_adjusted adjusted;
    uint64_t nested;
} pirls_combination;

/* Checks the kind, the ways and the adjustment. */
pirls_status pirls_combination_begin(pirls_combination *sum, pirls_adjustment adjustment,
                                     pirls_error *error);
/* Adds a sandwich without any factor, whose clusters are the intersection of so many `ways`. */
void pirls_combination_add(pirls_combination *sum, int ways, const double *term,
                           pirls_clustering clustering);
pirls_status pirls_combination_finish(pirls_combination *sum, pirls_error *error);

#endif
