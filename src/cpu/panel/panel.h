/* A copy of the rows of a design with absorbed factors, sorted by the factor with the most levels.
 *
 * That factor's levels are the groups, and those of the other factors, one after another, are the
 * rest. A vector of coefficients has the q regressors, then the groups, then the rest. Since a
 * group's rows lie together, a pass can take their weighted mean off any column as it goes, which
 * eliminates the groups exactly. */
#ifndef PIRLS_PANEL_H
#define PIRLS_PANEL_H

#include "base/quad.h"
#include "families/host.h"
#include "pass/backend.h"

/* Some whole groups, which have `count` rows from `first` on. */
typedef struct pirls_slab {
    int64_t group, end;
    int64_t first, count;
} pirls_slab;

/* What the latest request for sums leaves beside its reply. With T for the `transform`, C for the
 * `centres` and D for the indicators of the rest, Z is X T - D C less its means in the groups.
 *
 * Arrays of quads have a lane for the gradient and then one for each regressor, and come in
 * `blocks` of four lanes, one after another. */
typedef struct pirls_panel_sums {
    double *transform;   /* an input: q by q, upper triangular with a unit diagonal */
    pirls_quad *centres; /* an input: by level of the rest, with a first lane of zeros */
    double damping;      /* an input: this multiple of the prior weights is added to W */

    double *gradient;  /* Z'g */
    double *gram;      /* Z'WZ, of which the upper triangle counts */
    pirls_quad *pulls; /* D'WZ, after D'g with the groups eliminated */
    pirls_quad *means; /* by group: those that Z lost, after the group's own Newton step */
    double *diagonal;  /* of the whole curvature, for X as it is */
    double noise;      /* the square of each level's sum of |g|, over its diagonal, in total */
} pirls_panel_sums;

typedef struct pirls_panel {
    const pirls_problem *problem;
    const pirls_host_code *code;
    bool plain; /* one thread and scalar code */
    int q, blocks;
    int others; /* the factors of the rest */
    int64_t rows, groups, rest;
    int64_t places[PIRLS_MAX_ABSORBED]; /* of each of the design's factors among the levels */
    int32_t firsts[PIRLS_MAX_ABSORBED]; /* of each of the others within the rest, and the end */

    int64_t *starts; /* each group's first row, and the end */
    int64_t *order;  /* each row's number in the design */
    int32_t *codes;  /* for each of the others, each row's level within the rest */
    double *x;       /* column-major */
    double *y, *wp, *offset;
    double *w;    /* of the latest request for a Gram matrix */
    double limit; /* the deviance of the rows that have been given a weight of zero */

    pirls_slab *slabs;
    int64_t slab_count, longest;
    pirls_panel_sums sums;
} pirls_panel;

/* Copies the problem's host rows, with the absorbed factors of `data`. `finite` says whether the
 * regressors are. The panel starts as zeros, and is to be freed whatever this returns. */
pirls_status pirls_panel_make(pirls_panel *panel, const pirls_problem *problem,
                              const pirls_data *data, bool plain, bool *finite, pirls_error *error);
void pirls_panel_free(pirls_panel *panel);

static inline int64_t pirls_panel_levels(const pirls_panel *panel) {
    return panel->groups + panel->rest;
}

static inline const int32_t *pirls_panel_codes(const pirls_panel *panel, int other) {
    return panel->codes + other * panel->rows;
}

/* Regressor j's lane at one of `count` levels. */
static inline double *pirls_panel_lane(pirls_quad *quads, int64_t count, int64_t level, int j) {
    return (double *)&quads[(j + 1) / PIRLS_QUAD * count + level] + (j + 1) % PIRLS_QUAD;
}

/* A pass: `visit` adds each slab to a partial with so many `sums`, and has `scratch` doubles for
 * each of its rows. The order of the additions does not depend on the threads. */
typedef struct pirls_panel_pass {
    void (*visit)(const pirls_panel *panel, const void *task, const pirls_slab *slab, void *scratch,
                  pirls_partial *partial);
    const void *task;
    int64_t sums, scratch;
} pirls_panel_pass;

pirls_status pirls_panel_run(const pirls_panel *panel, pirls_panel_pass pass,
                             const pirls_partial **total, pirls_error *error);

/* Writes the slab's eta, with the offset if that is wanted. */
void pirls_panel_eta(const pirls_panel *panel, const pirls_slab *slab, const double *beta,
                     bool offset, double *eta);
/* The same for all the rows. */
pirls_status pirls_panel_predict(const pirls_panel *panel, const double *beta, bool offset,
                                 double *eta, pirls_error *error);

/* Answers a request for sums, a ladder, a likelihood or the rows at an edge. Sums without a Gram
 * matrix keep the weights of the last that had one. */
pirls_status pirls_panel_answer(pirls_panel *panel, const pirls_request *request,
                                pirls_reply *reply, pirls_error *error);
pirls_status pirls_panel_add_up(pirls_panel *panel, const pirls_request *request, pirls_sums *sums,
                                pirls_error *error);

/* out = S v, where S is the curvature of the rest once the groups are eliminated. */
pirls_status pirls_panel_product(const pirls_panel *panel, const pirls_quad *v, pirls_quad *out,
                                 pirls_error *error);
/* Takes each group's weighted mean of D v off `out`, whose values are `stride` apart. */
pirls_status pirls_panel_substitute(const pirls_panel *panel, const double *v, int stride,
                                    double *out, pirls_error *error);

#endif
