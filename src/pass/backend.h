/* The one table of functions that a backend provides. The solver sees nothing else of the rows.
 *
 * Pointers and matrices are as in request.h. Sums are taken over fixed blocks in a fixed order, so
 * that the same call gives the same bits at any thread count. */
#ifndef PIRLS_BACKEND_H
#define PIRLS_BACKEND_H

#include "base/context.h"
#include "families/family.h"
#include "pass/request.h"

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
    /* Answers a request for which the backend has no kernel, on top of its `predict` and `rows`.
     * Given notice of a mask, it opens the problem again with the masked weights. */
    pirls_status (*by_rows)(struct pirls_problem *problem, const pirls_request *request,
                            pirls_reply *reply);
    bool calls_back; /* the family is a callback */
    /* If it is known: its Gram matrices will eliminate the widest factor, or will not. */
    bool eliminates, keeps_all;
    bool iterates; /* it wants products in place of Gram matrices: see wide.h */
    pirls_hunch hunch;
    void *state; /* the backend's */
} pirls_problem;

/* Whether the request needs a family that is a callback. */
static inline bool pirls_goes_by_rows(const pirls_problem *problem, const pirls_request *request) {
    bool terms = request->kind == PIRLS_ASK_SUMS || request->kind == PIRLS_ASK_LADDER;
    return problem->calls_back && (request->kind >= PIRLS_ASK_QUERY ||
                                   (terms && request->stage.mode != PIRLS_STAGE_INTERVAL));
}

static inline pirls_rule pirls_problem_rule(const pirls_problem *problem,
                                            const pirls_request *request) {
    const pirls_mask *mask = &request->mask;
    const pirls_query *query = &request->query;
    return (pirls_rule){mask->largest,
                        mask->relative,
                        mask->decrement,
                        query->cut,
                        query->lower,
                        query->upper,
                        problem->family && pirls_family_describe(problem->family)->raw_deviance,
                        query->beta != NULL};
}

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
    double start, upload; /* the parts of `setup` that last for any design, and for this one */
    double factor; /* what a Gram pass adds on the host, however few its rows; 0 if negligible */
    /* A pass with a rough Gram matrix, or 0 if that saves nothing. At a unit diagonal, rounding
     * adds about `rounding` squared to that, and random errors of `rounding` over the root of the
     * rows to every entry. */
    double rough_pass, rounding;
} pirls_cost;

/* The matrix of the pass with that ticket, plus `share` times any penalty. */
typedef struct pirls_kept {
    int64_t ticket;
    const double *penalty;
    double share;
    bool same_penalty; /* it has not changed since a `factor_kept` with it returned true */
} pirls_kept;

typedef struct pirls_backend_table {
    pirls_backend id;
    bool reads_device;
    bool remote;        /* the rows are elsewhere, so a query's come as a list and not as bits */
    bool takes_hunches; /* so a few rows are enough to guess a constant column from */

    /* Starts whatever the backend needs, or says why it cannot run. */
    pirls_status (*probe)(pirls_context *context, pirls_error *error);
    /* Starts nothing, and may precede `open`. The ratios of all but `setup` steer the solver, so
     * they must depend on the problem alone, not on the thread count or on timings. */
    pirls_cost (*cost)(const pirls_problem *problem);

    /* A context has one problem open at a time. `close` follows only an `open` that succeeded. */
    pirls_status (*open)(pirls_problem *problem, pirls_error *error);
    void (*close)(pirls_problem *problem);

    /* The reply starts as pirls_reply_empty, with its room given and not cleared. */
    pirls_status (*answer)(pirls_problem *problem, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error);

    /* For `count` rows from `first` on, which is a multiple of 1024: X beta without the offset and,
     * if `root` is given, x' covariance x. */
    pirls_status (*predict)(pirls_problem *problem, const double *beta, const pirls_root *root,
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
    /* As `factor`, for a matrix that the backend has kept. It writes only the diagonal of R. */
    bool (*factor_kept)(pirls_context *context, int p, const pirls_kept *kept, const double *scale,
                        double shift, double least, double *pivots);
    bool (*solve)(pirls_context *context, int p, double *x);
    bool (*root)(pirls_context *context, int p, const double *scale, double *root);

    /* Optional. Host memory that `predict` and `fetch` fill fastest, which lasts until any other
     * call but `rows`. */
    pirls_status (*room)(pirls_context *context, size_t bytes, void **memory, pirls_error *error);
    /* Optional. Writes the lines of a request for clusters, whose labels are on the host. It leaves
     * `done` false if it cannot, or meets a value that is not finite. */
    pirls_status (*clusters)(pirls_problem *problem, const pirls_request *request,
                             pirls_array labels, double *lines, bool *done, pirls_error *error);

    /* Only if `reads_device`. `fetch` copies bytes of device memory to the host. */
    pirls_status (*scan)(pirls_problem *problem, pirls_scan *scan, pirls_error *error);
    pirls_status (*fetch)(pirls_context *context, const void *device, size_t bytes, void *host,
                          pirls_error *error);
} pirls_backend_table;

extern const pirls_backend_table pirls_cpu_backend, pirls_gpu_backend, pirls_reference_backend;

#endif
