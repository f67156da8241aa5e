/* A copy of the rows of a design with absorbed factors, sorted by the factor with the most levels.
 *
 * That factor's levels are the groups, and those of the other factors, one after another, are the
 * rest. A vector of coefficients has the q regressors, then the groups, then the rest. Since a
 * group's rows lie together, a pass can take their weighted mean off any column as it goes, which
 * eliminates the groups exactly. Terms with slopes come last in the rest, and D has their values.
 */
#ifndef PIRLS_PANEL_H
#define PIRLS_PANEL_H

#include "base/quad.h"
#include "families/host.h"
#include "pass/backend.h"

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
    pirls_quad *means; /* the host's own, by group: the group's Newton step, then what Z lost */
    double *shifts;    /* for each of Z, the sum of the groups' means times their gradients */
    double *diagonal;  /* of the whole curvature, for X as it is */
    double *reduced;   /* optional: nearer that of the rest once the groups are eliminated */
    double noise;      /* the square of each level's sum of |g|, over its diagonal, in total */
} pirls_panel_sums;

typedef struct pirls_panel_table pirls_panel_table;
typedef struct pirls_panel_scans pirls_panel_scans;
typedef struct pirls_panel_solver pirls_panel_solver;

typedef struct pirls_panel {
    const pirls_panel_table *table;
    const pirls_panel_scans *scans; /* these two are optional: see scans.h */
    const pirls_panel_solver *solver;
    const pirls_problem *problem;
    const pirls_host_code *code;
    bool plain; /* one thread and scalar code */
    int q, blocks;
    int others, sloped; /* the terms of the rest: factors, and after them slopes */
    int64_t rows, groups, rest;
    int64_t places[PIRLS_MAX_ABSORBED]; /* of each of the design's factors among the levels */
    int32_t firsts[PIRLS_MAX_ABSORBED]; /* of each of the others within the rest, and the end */
    const pirls_factor *grouped, *factors[PIRLS_MAX_ABSORBED]; /* the design's, and the others */
    const pirls_array *slopes[PIRLS_MAX_ABSORBED]; /* the variable of each of those that has one */

    /* The rows in host memory. Outside a backend, read them only after pirls_panel_show. */
    int64_t *starts; /* each group's first row, and the end */
    int64_t *order;  /* each row's number in the design */
    int32_t *codes;  /* for each term of the rest, each row's level within that */
    double *values;  /* for each of the sloped, what that level's effect multiplies */
    double *x;       /* column-major */
    double *y, *wp, *offset;
    double *w; /* of the latest request for a Gram matrix */

    double limit;  /* the deviance of the rows that have been given a weight of zero */
    double *marks; /* those of results/absorbed/record.h, if the backend has found them */
    pirls_panel_sums sums;
    char *room; /* from the table, of which so many bytes are `taken` */
    size_t room_bytes, taken;
    void *state; /* the backend's */
} pirls_panel;

/* Parts of the rows. A panel with slopes shows all but w from the start, and their values may be
 * changed until its first request. */
enum {
    PIRLS_PANEL_LEVELS = 1,   /* starts and codes */
    PIRLS_PANEL_RESPONSE = 2, /* y and wp */
    PIRLS_PANEL_WEIGHTS = 4,  /* w, until the next request for a Gram matrix */
    PIRLS_PANEL_DESIGN = 8,   /* x and order */
    PIRLS_PANEL_ALL = 15
};
enum { PIRLS_PANEL_PARTS = 4 };

/* The groups' part of a step. It is their own steps, less their means of Z times the `slopes` and
 * their weighted means of D times the `rest`. */
typedef struct pirls_panel_step {
    const double *slopes, *rest;
    bool moves;  /* otherwise their own steps are left out */
    bool closed; /* those go to each group's optimum: the curvature is the mean, and eta its log */
    /* Outputs. */
    double *groups;
    double gain; /* their own steps times their gradients */
} pirls_panel_step;

/* What a backend does with a panel. The functions of the same names below describe the entries. */
struct pirls_panel_table {
    /* The panel has its sizes and the room for its sums. `free` follows whatever this returns. */
    pirls_status (*make)(pirls_panel *panel, bool *finite, pirls_error *error);
    void (*free)(pirls_panel *panel);
    pirls_status (*answer)(pirls_panel *panel, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error);
    pirls_status (*product)(const pirls_panel *panel, const pirls_quad *v, pirls_quad *out,
                            pirls_error *error);
    pirls_status (*substitute)(const pirls_panel *panel, const double *v, int stride, double *out,
                               pirls_error *error);
    pirls_status (*complete)(const pirls_panel *panel, pirls_panel_step *step, pirls_error *error);
    pirls_status (*predict)(const pirls_panel *panel, const double *beta, bool offset, double *eta,
                            pirls_error *error);

    /* Only if the rows are not in host memory. `room` gives host memory that the backend reads and
     * writes fastest, which lasts as long as the panel, or NULL. */
    void *(*room)(const pirls_problem *problem, size_t bytes);
    pirls_status (*show)(pirls_panel *panel, unsigned parts, pirls_error *error);
    void (*reweigh)(pirls_panel *panel);
};

extern const pirls_panel_table pirls_cpu_panel, pirls_gpu_panel_table;

/* Copies the rows of an open problem, with the absorbed factors of `data`. `finite` says whether
 * the regressors are. The panel starts as zeros, and is to be freed whatever this returns. */
pirls_status pirls_panel_make(pirls_panel *panel, const pirls_panel_table *table,
                              const pirls_problem *problem, const pirls_data *data, bool plain,
                              bool *finite, pirls_error *error);
void pirls_panel_free(pirls_panel *panel);

/* Memory for vectors that go to or from the backend, to be released before the panel is freed. */
void *pirls_panel_alloc(pirls_panel *panel, int64_t count, size_t size);
void pirls_panel_release(const pirls_panel *panel, void *memory);

static inline int64_t pirls_panel_levels(const pirls_panel *panel) {
    return panel->groups + panel->rest;
}

static inline int pirls_panel_terms(const pirls_panel *panel) {
    return panel->others + panel->sloped;
}

/* NULL for a term without slopes. */
static inline double *pirls_panel_values(const pirls_panel *panel, int other) {
    return other < panel->others ? NULL : panel->values + (other - panel->others) * panel->rows;
}

static inline const int32_t *pirls_panel_codes(const pirls_panel *panel, int other) {
    return panel->codes + other * panel->rows;
}

/* Regressor j's lane at one of `count` levels. */
static inline double *pirls_panel_lane(pirls_quad *quads, int64_t count, int64_t level, int j) {
    return (double *)&quads[(j + 1) / PIRLS_QUAD * count + level] + (j + 1) % PIRLS_QUAD;
}

/* Conjugate gradients need positive weights, and a level with a pull needs some to be moved at all.
 * So the safe weight replaces an observed one that is not positive. If that is within this part of
 * the safe one from zero, even with a barrier's, the row's deviance is a straight line, and it gets
 * this part. */
#define PIRLS_PANEL_STRAIGHT 1e-4

/* Answers a request for sums, a ladder, a likelihood or the rows at an edge. Sums without a Gram
 * matrix keep the weights of the last that had one. */
pirls_status pirls_panel_answer(pirls_panel *panel, const pirls_request *request,
                                pirls_reply *reply, pirls_error *error);

/* out = S v, where S is the curvature of the rest once the groups are eliminated. */
static inline pirls_status pirls_panel_product(const pirls_panel *panel, const pirls_quad *v,
                                               pirls_quad *out, pirls_error *error) {
    return panel->table->product(panel, v, out, error);
}

/* Takes each group's weighted mean of D v off `out`, whose values are `stride` apart. */
static inline pirls_status pirls_panel_substitute(const pirls_panel *panel, const double *v,
                                                  int stride, double *out, pirls_error *error) {
    return panel->rest ? panel->table->substitute(panel, v, stride, out, error) : PIRLS_OK;
}

/* Writes every row's eta, with the offset if that is wanted. */
static inline pirls_status pirls_panel_predict(const pirls_panel *panel, const double *beta,
                                               bool offset, double *eta, pirls_error *error) {
    return panel->table->predict(panel, beta, offset, eta, error);
}

/* Brings those parts of the rows to host memory. */
static inline pirls_status pirls_panel_show(pirls_panel *panel, unsigned parts,
                                            pirls_error *error) {
    return panel->table->show ? panel->table->show(panel, parts, error) : PIRLS_OK;
}

/* Follows any change to `wp` or its values. */
static inline void pirls_panel_reweigh(pirls_panel *panel) {
    if (panel->table->reweigh) panel->table->reweigh(panel);
}

#endif
