/* A copy of the rows of a design with random terms, sorted by the factor with the most effects, and
 * the requests that a backend answers about it.
 *
 * That factor's levels are the groups, and its terms come first. A vector of coefficients has
 * `width` for the columns X, and then the effects Z, term by term. Z'WZ is held as its `products`:
 * for each pair of terms, a value for each combination of their levels that occurs. */
#ifndef PIRLS_ROSTER_H
#define PIRLS_ROSTER_H

#include "pass/backend.h"

typedef struct pirls_roster pirls_roster;

typedef struct pirls_roster_term {
    int given;  /* its number in the design */
    int factor; /* the first term with the same levels */
    int64_t first, levels;
    int32_t *codes;
    double *slope; /* NULL for intercepts */
} pirls_roster_term;

/* The terms `one` <= `other` have `count` products from `first` on, and row i adds to number
 * places[i] of them. If they are of different factors, `cells` has the two levels of each. */
typedef struct pirls_pairing {
    int one, other;
    int64_t first, count;
    int32_t *places;
    int32_t (*cells)[2];
} pirls_pairing;

/* How log det H changes through the weights. A row's leverage h is z'Kz + |x root - z spread|^2,
 * where z and x are its values in Z and X. Derivatives are central differences over `gap`. */
typedef struct pirls_drift_request {
    const double *beta, *params;
    pirls_stage stage;
    const double *inverse; /* K, laid out as the products */
    const double *root;    /* optional: upper triangular and row-major */
    const double *spread;  /* with that: `width` for each effect */
    double gap;
    /* If negative, `pull` is [X Z]' (h dw / d eta). Otherwise it is the parameter whose logarithm
     * is varied, `pull` is [X Z]' dg and `trace` is the sum of h dw. */
    int param;
    double *pull, trace;
} pirls_drift_request;

typedef struct pirls_roster_table {
    /* Optional. `close` follows whatever `open` returns. */
    pirls_status (*open)(pirls_roster *roster, pirls_error *error);
    void (*close)(pirls_roster *roster);
    /* For sums, a ladder or a likelihood. Sums with a Gram matrix write the roster's `products` and
     * `cross`, and X'WX only if it `wants_gram`. */
    pirls_status (*answer)(pirls_roster *roster, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error);
    pirls_status (*drift)(pirls_roster *roster, pirls_drift_request *request, pirls_error *error);
} pirls_roster_table;

extern const pirls_roster_table pirls_cpu_roster, pirls_gpu_roster;

struct pirls_roster {
    const pirls_problem *problem;
    const pirls_roster_table *table;
    void *state; /* the backend's */
    bool plain;  /* one thread and scalar code */

    int64_t rows;
    int columns, width; /* of X, and that padded with zeros to whole quads */
    double *x;          /* row-major */
    double *y, *wp, *offset;

    int terms, leading; /* all of them, and those of the groups */
    pirls_roster_term term[PIRLS_MAX_RANDOM];
    int64_t groups, effects;
    int64_t *starts; /* each group's first row, and the end */

    /* The pairings of two leading terms come first, then those with one, and then the rest. Both
     * of the first kinds are in the order of (one, other), and their cells in that of the groups.
     */
    int pairings;
    pirls_pairing *pairing;
    int64_t product_count, grouped_products; /* all of them, and those of the first two kinds */

    bool wants_gram;
    double *products;
    double *cross; /* Z'WX: `width` for each effect */
};

#endif
