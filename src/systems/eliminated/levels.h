/* The columns of a large factor, eliminated from a system.
 *
 * Their own block of the curvature is a diagonal D, and C holds their products with the q other
 * columns, whose block is G. What is left for the others is the Schur complement G - C'D^-1 C. The
 * work here is linear in the levels, and is shared out in tasks that depend on the sizes alone.
 *
 * An argument named `own` has a value a level, and one named `others` a value for each other
 * column. With no levels, each function does nothing. */
#ifndef PIRLS_SYSTEMS_ELIMINATED_LEVELS_H
#define PIRLS_SYSTEMS_ELIMINATED_LEVELS_H

#include "pass/backend.h"

typedef struct pirls_levels {
    pirls_elimination request; /* which columns they are, and the centres of the others */
    int q;
    pirls_context *context;
    /* D and C, as a reply has them: those that the factor reads in place, and those of the latest
     * pass for a Gram matrix. That pass ends the factor, unless it was sent to the `spare` room. */
    double *cells, *latest, *spare;
    double *inverse; /* of each pivot, or 0 for a level that is left out */
    double gain;     /* the multiple of this factor's inverse that stands for more rows */

    int tasks;
    double *rooms; /* one for each task */
    pirls_buffer centring;
} pirls_levels;

/* The doubles that so many levels need. */
int64_t pirls_levels_size(int64_t count, int q);
void pirls_levels_init(pirls_levels *levels, int64_t first, int64_t count, int q,
                       pirls_context *context, double *memory);

static inline double *pirls_levels_cell(const pirls_levels *levels, int64_t l) {
    return levels->cells + l * (PIRLS_CELL_PRODUCTS + levels->q);
}

static inline double *pirls_levels_latest(const pirls_levels *levels, int64_t l) {
    return levels->latest + l * (PIRLS_CELL_PRODUCTS + levels->q);
}

/* Has the next pass leave the factor as it is. */
void pirls_levels_keep_factor(pirls_levels *levels);

/* Copies the latest D. */
void pirls_levels_diagonal(const pirls_levels *levels, double *own);

/* The pivots are (D + brace + damping metric) (1 + shift). The arrays have a value a level. */
typedef struct pirls_pivots {
    const bool *dropped;
    const double *brace; /* or NULL */
    const double *metric;
    double damping, shift;
    /* Outputs. */
    double *lengths; /* NULL, or the roots of D + brace */
    int weak;        /* the levels that are left out, though not dropped */
    bool indefinite;
} pirls_pivots;

/* Sets `inverse`, and turns the upper triangle of G into that of the complement. */
void pirls_levels_eliminate(pirls_levels *levels, pirls_pivots *pivots, double *matrix);

/* The two halves of a solve, between which the complement's goes: others -= C'D^-1 own, and then
 * own = D^-1 (`times` own - C others). */
void pirls_levels_forward(const pirls_levels *levels, const double *own, double *others);
void pirls_levels_back(const pirls_levels *levels, double times, double *own, const double *others);

/* Adds the product with v of all the latest matrix but G. */
void pirls_levels_times(const pirls_levels *levels, const double *v_own, const double *v_others,
                        double *own, double *others);

/* Writes how level l's coefficient follows each of the others' as they move, centres included. */
void pirls_levels_response(const pirls_levels *levels, int64_t l, double *others);

/* Writes `level_root` and `level_variance`, as a fit has them, from the root of the complement's
 * inverse. It spoils that. */
void pirls_levels_invert(const pirls_levels *levels, double *root, double *level_root,
                         double *level_variance);

double pirls_levels_log_det(const pirls_levels *levels);

#endif
