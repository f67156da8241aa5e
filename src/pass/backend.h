/* The one table of functions that a backend provides. The solver sees nothing else of the rows.
 *
 * All pointers here are to host memory. Matrices are column-major and packed, and of a symmetric or
 * triangular one only the upper triangle counts. Sums are taken over fixed blocks in a fixed order,
 * so that the same call gives the same bits at any thread count. */
#ifndef PIRLS_BACKEND_H
#define PIRLS_BACKEND_H

#include "base/context.h"
#include "base/pool.h"
#include "base/stage.h"
#include "base/transform.h"

/* A column of numbers that seems to hold nothing but `value`, or no column if that is 0. A backend
 * that finds this true in the course of a pass may say so, which spares the core reading the rows.
 */
typedef struct pirls_hunch {
    int64_t column;
    double value;
    bool proved;
} pirls_hunch;

/* What a call works on. The core fills all but `state`, and has checked types and lengths. */
typedef struct pirls_problem {
    pirls_context *context;
    const pirls_data *data;
    const pirls_family *family; /* NULL if only `predict` and `scan` will be called */
    pirls_curvature curvature;  /* PIRLS_FISHER or PIRLS_OBSERVED: which form of the body runs */
    pirls_response response;    /* y is absent when `family` is NULL */
    /* Optional. During a long call the backend polls it on the calling thread, about ten times a
     * second, and returns what it returns unless that is PIRLS_OK. */
    pirls_status (*poll)(void *poller, pirls_error *error);
    void *poller;
    pirls_hunch hunch;
    void *state; /* the backend's */
} pirls_problem;

/* Where the rows are evaluated: at eta = X beta + offset. Every entry of X is multiplied in, even
 * by a zero coefficient, so a NaN or an infinity shows as PIRLS_STAGE_BAD_ETA. */
typedef struct pirls_point {
    const double *beta;
    const double *params; /* PIRLS_MAX_PARAMS values, in place of the family's own */
    bool intercept_only;  /* X is one column of ones, and the design is not read */
    bool skip_offset;
    /* If above 1, only every `stride`-th run of rows counts. A run has at most 256 rows. */
    int64_t stride;
    /* Only rows whose response is not `usual` count, and the others need not be read. This is for a
     * plain pass over the design, with no Gram matrix, and of its sums only the gradient holds. */
    bool events_only;
    double usual;
} pirls_point;

/* Sums of pirls_stage_term over the rows. */
typedef struct pirls_sums {
    double deviance, pearson;
    double prior_weight; /* the sum of wp */
    unsigned flags;
    double *gradient; /* X'g */
    double *gram;     /* X'WX, for weights of either sign; NULL skips it */
    /* The sum of pirls_order_term over rows of any weight, which changes if they change places. It
     * holds for PIRLS_STAGE_FIT on all the rows of a design. Batches and parts give NaN. */
    double order;
} pirls_sums;

enum { PIRLS_LADDER_RUNGS = PIRLS_PARTIAL_FLAGS };

/* The deviance at beta + step * direction, for several steps at once. */
typedef struct pirls_ladder {
    const double *direction;
    int count;
    double step[PIRLS_LADDER_RUNGS];
    /* Outputs. */
    double deviance[PIRLS_LADDER_RUNGS];
    unsigned flags[PIRLS_LADDER_RUNGS];
    double movement; /* the largest |x direction| / (1 + |eta|) of a row of positive weight */
} pirls_ladder;

/* The response by itself. */
typedef struct pirls_survey {
    bool clean;       /* y, weights and offset are finite and no weight is negative; if so: */
    int64_t positive; /* rows of positive weight */
    double weight, weighted_y;
    int64_t zeros, ones; /* rows of positive weight with that response */
} pirls_survey;

/* Sums of the family's likelihood function over the rows of positive weight. */
typedef struct pirls_likelihood {
    double loglik;
    double theta_score, theta_curvature; /* first and second derivatives by log theta */
} pirls_likelihood;

/* The values of a block that is in device memory. */
typedef struct pirls_scan {
    int64_t block;
    int64_t first_column, columns; /* within the block */
    int64_t rows;                  /* from the top */
    /* Outputs. */
    double *low, *high;          /* for each of the columns, before the block's scale */
    int64_t bad_row, bad_column; /* the first row with a value that is not finite, or -1 */
} pirls_scan;

/* Expected seconds, from sizes and from what is already started, compiled or resident. */
typedef struct pirls_cost {
    double setup; /* once: start-up, compilation, upload */
    double gram_pass, gradient_pass;
    double factor; /* what a Gram pass adds on the host, however few its rows; 0 if negligible */
} pirls_cost;

typedef struct pirls_backend_table {
    pirls_backend id;
    bool reads_device;

    /* Starts whatever the backend needs, or says why it cannot run. */
    pirls_status (*probe)(pirls_context *context, pirls_error *error);
    /* Starts nothing, and may precede `open`. The ratios of all but `setup` steer the solver, so
     * they must depend on the problem alone, not on the thread count or on timings. */
    pirls_cost (*cost)(const pirls_problem *problem);

    /* A context has one problem open at a time. `close` follows only an `open` that succeeded. */
    pirls_status (*open)(pirls_problem *problem, pirls_error *error);
    void (*close)(pirls_problem *problem);

    /* With a `transform` T, the gradient and the Gram matrix are those of X T, formed row by row
     * before anything is added up. Eta still comes from X. A point that is `intercept_only` or
     * `events_only` has none. */
    pirls_status (*pass)(pirls_problem *problem, const pirls_point *point, const pirls_stage *stage,
                         const pirls_transform *transform, pirls_sums *sums, pirls_error *error);
    /* The stage is never PIRLS_STAGE_START. */
    pirls_status (*ladder)(pirls_problem *problem, const pirls_point *point,
                           const pirls_stage *stage, pirls_ladder *ladder, pirls_error *error);
    pirls_status (*survey)(pirls_problem *problem, pirls_survey *survey, pirls_error *error);
    /* `part` is a PIRLS_LIKELIHOOD_ of families/traits.h. The point has no stride. */
    pirls_status (*likelihood)(pirls_problem *problem, const pirls_point *point, int part,
                               double dispersion, pirls_likelihood *sums, pirls_error *error);

    /* For `count` rows from `first` on, which is a multiple of 1024: X beta without the offset and,
     * if `root` is given, |x root|^2 for that upper triangular matrix. */
    pirls_status (*predict)(pirls_problem *problem, const double *beta, const double *root,
                            int64_t first, int64_t count, double *eta, double *square,
                            pirls_error *error);
    /* pirls_family_rows with `params`; `weights` is never NULL. It may be called while a problem is
     * open, and leaves that intact. */
    pirls_status (*rows)(pirls_context *context, const pirls_family *family,
                         pirls_curvature curvature, const double *params, int64_t count,
                         const double *eta, const double *y, const double *weights,
                         const pirls_rows *out, pirls_error *error);

    /* Optional, for p by p matrices and D = diag(scale). Each returns false, with nothing written,
     * to leave the work to the host. `factor` replaces H by the R for which R'R is D H D with a
     * diagonal of 1 + `shift`, or of 1 where the scale is 0, if every squared pivot is above
     * `least`. The others are for the R of the context's latest `factor`, which must have returned
     * true: `solve` replaces x by (R'R)^-1 x, and `root` writes all of D R^-1. */
    bool (*factor)(pirls_context *context, int p, double *matrix, const double *scale, double shift,
                   double least);
    bool (*solve)(pirls_context *context, int p, double *x);
    bool (*root)(pirls_context *context, int p, const double *scale, double *root);

    /* Only if `reads_device`. `fetch` copies bytes of device memory to the host. */
    pirls_status (*scan)(pirls_problem *problem, pirls_scan *scan, pirls_error *error);
    pirls_status (*fetch)(pirls_context *context, const void *device, size_t bytes, void *host,
                          pirls_error *error);
} pirls_backend_table;

extern const pirls_backend_table pirls_cpu_backend, pirls_gpu_backend, pirls_reference_backend;

#endif
