/* The terms of a panel whose effects are slopes.
 *
 * A term's kin are the earlier terms of the same factor, starting with any that has no slope. In
 * each level its values are made orthogonal to theirs under the prior weights, with a mean square
 * of 1, or zeros if the kin explain them. The same steps under the latest weights give an exact
 * factor of each level's block of the curvature, which preconditions conjugate gradients. */
#ifndef PIRLS_SLOPES_H
#define PIRLS_SLOPES_H

#include "pass/panel.h"

typedef struct pirls_slope {
    int count;                      /* of the kin */
    int8_t kin[PIRLS_MAX_ABSORBED]; /* among the panel's others, or -1 for the groups */
    /* Each has, by level, the multiples that were taken of each of the kin. Then the basis has what
     * the rest was multiplied by, and the factor has the inverse of the pivot, or 0. */
    double *basis, *factor;
} pirls_slope;

typedef struct pirls_slopes {
    const pirls_panel *panel;
    pirls_slope *terms; /* for the panel's sloped ones */
} pirls_slopes;

/* Changes the panel's values. The slopes start as zeros, and are to be freed whatever this returns.
 */
pirls_status pirls_slopes_init(pirls_slopes *slopes, const pirls_panel *panel, pirls_error *error);
void pirls_slopes_free(pirls_slopes *slopes);

static inline const pirls_slope *pirls_slopes_term(const pirls_slopes *slopes, int other) {
    return &slopes->terms[other - slopes->panel->others];
}

/* Whether one of the others belongs to the factor of the groups. */
static inline bool pirls_slopes_of_groups(const pirls_slopes *slopes, int other) {
    if (other < slopes->panel->others) return false;
    return pirls_slopes_term(slopes, other)->count > 0 &&
           pirls_slopes_term(slopes, other)->kin[0] < 0;
}

/* Factors the blocks of the latest request for a Gram matrix. */
void pirls_slopes_factor(const pirls_slopes *slopes);
/* Completes a preconditioned `z` that has only the terms without slopes. */
void pirls_slopes_precondition(const pirls_slopes *slopes, const pirls_quad *r, pirls_quad *z);

/* Turns the coefficients of all the levels into those of the design's own values. */
void pirls_slopes_restore(const pirls_slopes *slopes, double *levels);

#endif
