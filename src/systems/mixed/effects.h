/* The curvature of the random effects alone: Z'WZ plus each term's multiplier on its diagonal.
 *
 * A group's own block is L L', and U is L^-1 times its products with the rest. What that leaves of
 * the rest is an arrow. So the determinant is exact, as are the entries of the inverse that a row
 * can meet. */
#ifndef PIRLS_MIXED_EFFECTS_H
#define PIRLS_MIXED_EFFECTS_H

#include "systems/mixed/pattern.h"

typedef struct pirls_effects {
    const pirls_roster *roster;
    pirls_context *context;
    pirls_pattern pattern;
    pirls_arrow arrow;
    double lambda[PIRLS_MAX_RANDOM];
    double log_det;  /* less that of the multipliers */
    double *roots;   /* each group's L^-1, packed by rows */
    double *turned;  /* U: for each entry, a value for each leading term */
    double *pulled;  /* likewise */
    double *inverse; /* laid out as the roster's products */
    double *rest;    /* room for a solve */
} pirls_effects;

/* It starts as zeros, and is to be freed whatever this returns. `table` may be NULL. */
pirls_status pirls_effects_init(pirls_effects *effects, const pirls_roster *roster,
                                const pirls_backend_table *table, pirls_error *error);
void pirls_effects_free(pirls_effects *effects);

/* From the roster's products. Returns whether it is positive definite. */
bool pirls_effects_factor(pirls_effects *effects);
/* Solves for `width` vectors that lie side by side, which are the roster's at most. */
void pirls_effects_solve(const pirls_effects *effects, int width, double *x);
void pirls_effects_invert(pirls_effects *effects);
/* After that, the inverse's entry for any two effects, whether or not they met in a row. */
double pirls_effects_covariance(const pirls_effects *effects, int64_t one, int64_t other);

/* Where a term's own diagonal starts among the products. */
int64_t pirls_effects_diagonal(const pirls_roster *roster, int term);

#endif
