/* What is asked about the rows, and the reply, which adds over rows.
 *
 * Pointers are to host memory. Matrices are column-major and packed, and of a symmetric or
 * triangular one only the upper triangle counts. Both structs travel to other processes as they
 * are, so their flags are whole words, which leaves no padding. */
#ifndef PIRLS_REQUEST_H
#define PIRLS_REQUEST_H

#include "base/memory.h"
#include "base/pool.h"
#include "base/stage.h"
#include "base/transform.h"
#include "pass/root.h"
#include "pass/rule.h"

/* Where the rows are evaluated: at eta = X beta + offset. Every entry of X is multiplied in, even
 * by a zero coefficient, so a NaN or an infinity shows as PIRLS_STAGE_BAD_ETA. */
typedef struct pirls_point {
    const double *beta;
    const double *params;    /* PIRLS_MAX_PARAMS values, in place of the family's own */
    uint64_t intercept_only; /* X is one column of ones, or see joint.h; the design is not read */
    uint64_t skip_offset;
    /* If above 1, only every `stride`-th run of rows counts. A run has at most 256 rows. */
    int64_t stride;
    /* Only rows whose response is not `usual` count, and the others need not be read. This is for a
     * plain pass over the design, with no Gram matrix, and of its sums only the gradient holds. */
    uint64_t events_only;
    double usual;
} pirls_point;

/* The point of a request about the response alone. */
static inline pirls_point pirls_point_zero(const double *params) {
    static const double zero = 0;
    return (pirls_point){.beta = &zero, .params = params, .intercept_only = true};
}

/* Rows that are left out of a fit for a while. A mask is a rule, not a list, so that it takes no
 * room by row and can be applied wherever the rows are. All zero leaves out nothing. */
typedef struct pirls_mask {
    /* A cut is a direction d followed by a number. It separates the rows with |x d| above that. */
    const double *cuts;
    int64_t cut_count;
    /* If `step` is given, suspects are left out too: rows that it still moves from `beta`, and
     * those with next to no curvature left there. */
    const double *step, *beta;
    double largest, relative; /* the step's, as PIRLS_QUERY_SLOPES gives them */
    double decrement;
    /* If positive, a whole number under 2^30 that replaces the other positive weights: its lowest
     * bit if the response is not 0, plus the rest of it if that is not 1. If it has both parts, the
     * only request is for sums at eta = 0 of the interval [1, 1], and only their X'wp holds. */
    double census;
} pirls_mask;

static inline bool pirls_mask_has_marks(const pirls_mask *mask) {
    return mask->cut_count > 0 || mask->step;
}

static inline bool pirls_mask_is_empty(const pirls_mask *mask) {
    return !pirls_mask_has_marks(mask) && mask->census == 0;
}

typedef struct pirls_row_list {
    pirls_buffer storage;
    int64_t count;
} pirls_row_list;

pirls_status pirls_row_list_add(pirls_row_list *list, int64_t row, pirls_error *error);

/* A question about single rows. pass/rule.h describes the kinds. */
typedef struct pirls_query {
    int64_t kind; /* PIRLS_QUERY_ */
    const double *beta, *v;
    double cut, lower, upper;
    const double *w;
    uint64_t lists; /* the reply's `rows` are wanted */
    /* If so, and the backend is not remote: a bit for each row, for it to set in their place. */
    uint8_t *listed;
} pirls_query;

/* Each kind fills the member of the reply that has its name. */
enum {
    PIRLS_ASK_SURVEY, /* at pirls_point_zero */
    PIRLS_ASK_SUMS,
    PIRLS_ASK_LADDER,
    PIRLS_ASK_LIKELIHOOD,
    PIRLS_ASK_QUERY,
    /* Gives notice of the mask that the requests to come will have. It has no reply. */
    PIRLS_ASK_MASK,
    PIRLS_ASK_CLUSTERS
};

/* Asks for the sums of the design's widest factor block cell by cell, as base/widest.h has them,
 * so that no matrix has a row and a column for each level. All zero asks for the whole matrix.
 *
 * The other columns, Z, are numbered in the design's order with the block cut out. The transform
 * and the Gram matrix are then of Z alone. The gradient keeps the design's order and length. */
typedef struct pirls_elimination {
    int64_t first, width; /* the block's columns */
    /* After the transform, and row by row, column `columns[k]` of Z loses the row's value in its
     * cell times centres[cell * centred + k]. This whitens one that the levels nearly explain. */
    int64_t centred;
    const int64_t *columns; /* increasing */
    const double *centres;
    /* Optional, for rows that lie in few of the cells. The reply is then that of a block of `kept`
     * columns, in which each cell is number lines[cell]. The array is whole words of 8 bytes. */
    const uint32_t *lines;
    int64_t kept;
} pirls_elimination;

/* The columns that a reply has for a block of that width. */
static inline int64_t pirls_kept_levels(const pirls_elimination *eliminated, int64_t width) {
    return eliminated->lines ? eliminated->kept : width;
}

/* A cell's sums, for rows whose value in it is v: of g v, of w v v, and of w v z for each of Z. */
enum { PIRLS_CELL_GRADIENT, PIRLS_CELL_DIAGONAL, PIRLS_CELL_PRODUCTS };

/* The design's column for column j of Z. */
static inline int64_t pirls_other_column(const pirls_elimination *eliminated, int64_t j) {
    return j < eliminated->first ? j : j + eliminated->width;
}

/* What a sandwich asks, at the fit's coefficients, with its separated rows as the mask's one cut.
 * rows/scorer.h answers such requests, on top of any backend. */
typedef struct pirls_scoring {
    pirls_root root; /* with the arrays that the request needs */
    /* For sums with PIRLS_WEIGHT_SQUARED_SCORE: each weight is divided by this power of 1 less the
     * row's leverage, which must be `no_rest` at least. */
    int64_t power;
    double no_rest;
    /* For clusters: `count` of them from `first` on. */
    int64_t first, count;
    int64_t picked;
    const int64_t *picks; /* if any are: each level's place among those, or -1 */
} pirls_scoring;

/* A cluster's line starts with 1 more than its place among those asked for, or with 0 if none of
 * its rows has weight. Then come the sums of the score times each of the root's q others. If it has
 * levels, q sums of the score times the levels' part of F'x follow, and those of the picked. */
static inline int64_t pirls_cluster_width(const pirls_scoring *scoring, int64_t columns) {
    int64_t q = columns - scoring->root.levels;
    return 1 + q + (scoring->root.levels ? q + scoring->picked : 0);
}

enum { PIRLS_LADDER_RUNGS = PIRLS_PARTIAL_FLAGS };

/* Members that its kind does not use are zero. */
typedef struct pirls_request {
    int64_t kind; /* PIRLS_ASK_ */
    pirls_point point;
    pirls_mask mask;
    pirls_stage stage; /* for sums, and for a ladder, where it is never PIRLS_STAGE_START */

    /* Sums. With a `transform` T, the gradient and the Gram matrix are those of X T, formed row by
     * row before anything is added up. Eta still comes from X. A point that is `intercept_only` or
     * `events_only` has none, and eliminates nothing. */
    const pirls_transform *transform;
    pirls_elimination eliminated;
    uint64_t gram;
    uint64_t unordered; /* the reply's `order` is not wanted */
    /* The Gram matrix, and nothing else, may be as far off as the cost's `rounding` says. Where
     * that cannot be, as with a negative weight or a column beyond the range of singles, its
     * diagonal is not finite, or is tiny. */
    uint64_t rough;
    /* Only for a backend that has `factor_kept`: it may keep the Gram matrix for that. Of a rough
     * one that it keeps, it writes only the diagonal. */
    uint64_t keeps;

    /* A ladder: the deviance at beta + step * direction, for several steps at once. */
    const double *direction;
    int64_t rungs;
    double step[PIRLS_LADDER_RUNGS];

    /* A likelihood. `part` is a PIRLS_LIKELIHOOD_ of families/traits.h. The point has no stride,
     * and for the saturated part it is pirls_point_zero. */
    int64_t part;
    double dispersion;

    pirls_query query;
    pirls_scoring scoring;
} pirls_request;

static inline bool pirls_request_is_scored(const pirls_request *request) {
    return request->kind == PIRLS_ASK_CLUSTERS ||
           request->stage.weight == PIRLS_WEIGHT_SQUARED_SCORE;
}

/* The response by itself. */
typedef struct pirls_survey {
    uint64_t clean;   /* y, weights and offset are finite and no weight is negative; if so: */
    int64_t positive; /* rows of positive weight */
    double weight, weighted_y;
    int64_t zeros, ones; /* rows of positive weight with that response */
} pirls_survey;

/* Sums of pirls_stage_term over the rows. */
typedef struct pirls_sums {
    double deviance, pearson;
    double prior_weight; /* the sum of wp */
    uint64_t flags;
    double *gradient; /* X'g */
    double *gram;     /* X'WX, for weights of either sign; NULL if it is not asked for */
    /* With a Gram matrix and an eliminated block, the sums of each of its `width` + 1 cells, one
     * after another. Otherwise NULL. */
    double *cells;
    /* The sum of pirls_order_term over rows of any weight, which changes if they change places. It
     * holds for PIRLS_STAGE_FIT on all the rows of one design. */
    double order;
    int64_t ticket; /* names the Gram matrix if the backend has kept it, and is otherwise 0 */
} pirls_sums;

typedef struct pirls_rungs {
    double deviance[PIRLS_LADDER_RUNGS];
    unsigned flags[PIRLS_LADDER_RUNGS];
    double movement; /* the largest |x direction| / (1 + |eta|) of a row of positive weight */
} pirls_rungs;

/* Sums of the family's likelihood function over the rows of positive weight. */
typedef struct pirls_likelihood {
    double loglik;
    double theta_score, theta_curvature; /* first and second derivatives by log theta */
} pirls_likelihood;

typedef struct pirls_cluster_sums {
    double *lines;
    int64_t count;        /* of the lines; in one that is added to another, any may be left out */
    int64_t labels, rows; /* 1 more than the largest label, and the rows of any weight */
} pirls_cluster_sums;

typedef struct pirls_answer {
    int64_t count, surprises;
    double now, limit;
    double largest, relative, least;
} pirls_answer;

/* From the totals of pass/rule.h. */
pirls_answer pirls_answer_of(const double *totals);

/* The vectors of a query, those of a mask's suspects, and then each cut. */
enum {
    PIRLS_VECTOR_V,
    PIRLS_VECTOR_BETA,
    PIRLS_VECTOR_W,
    PIRLS_VECTOR_STEP,
    PIRLS_VECTOR_FROM,
    PIRLS_VECTOR_CUTS
};

/* The one of that number, or NULL if it is not given. */
const double *pirls_request_vector(const pirls_request *request, int64_t vector, int64_t columns);

/* The caller gives the room for the arrays of the sums, and any list. */
typedef struct pirls_reply {
    pirls_survey survey;
    pirls_sums sums;
    pirls_rungs ladder;
    pirls_likelihood likelihood;
    pirls_answer query;
    pirls_cluster_sums clusters;
    pirls_row_list *rows; /* those that a query lists are added to it, in increasing order */
} pirls_reply;

/* The columns that the request's point has, in a design of so many. */
static inline int64_t pirls_request_width(const pirls_request *request, int64_t columns) {
    return request->point.intercept_only ? (int64_t)request->point.intercept_only : columns;
}

/* Those of them that its Gram matrix has. */
static inline int64_t pirls_request_others(const pirls_request *request, int64_t columns) {
    return pirls_request_width(request, columns) - request->eliminated.width;
}

/* Whether it needs a matrix that has the widest factor's columns like any others. */
static inline bool pirls_request_is_whole(const pirls_request *request) {
    return (request->gram || request->transform) && request->eliminated.width == 0;
}

/* The values in the `cells` of its reply. */
static inline int64_t pirls_request_cells(const pirls_request *request, int64_t columns) {
    int64_t width = request->gram ? request->eliminated.width : 0;
    int64_t cells = width ? pirls_kept_levels(&request->eliminated, width) + 1 : 0;
    return cells * (PIRLS_CELL_PRODUCTS + columns - width);
}

/* The reply of no rows, with no room. */
static inline pirls_reply pirls_reply_empty(void) {
    return (pirls_reply){.survey.clean = true, .query.least = INFINITY};
}

/* The values of room that the reply to a request needs, and giving it those. */
int64_t pirls_reply_length(const pirls_request *request, int64_t columns);
void pirls_reply_place(pirls_reply *reply, const pirls_request *request, int64_t columns,
                       double *room);

/* Zeroes its room. */
void pirls_reply_clear(pirls_reply *reply, const pirls_request *request, int64_t columns);

/* Adds the reply of some more rows. What `part` calls row 0 is row `first` of all. */
pirls_status pirls_reply_add(pirls_reply *total, const pirls_reply *part,
                             const pirls_request *request, int64_t columns, int64_t first,
                             pirls_error *error);

#endif
