/* Problems whose curvature is never formed. A backend answers their requests without Gram matrices,
 * and gives products with X'WX in place of those. Vectors are on the host, with a value a column.
 */
#ifndef PIRLS_PASS_WIDE_H
#define PIRLS_PASS_WIDE_H

#include "base/error.h"
#include "base/widest.h"
#include "pass/backend.h"

static inline bool pirls_problem_is_wide(const pirls_problem *problem) {
    const pirls_data *data = problem->data;
    if (data->joint) return false;
    return problem->iterates || pirls_data_is_wide(data) ||
           (problem->keeps_all && data->columns > PIRLS_MAX_COLUMNS);
}

/* Fails at a request, or a root, that needs a matrix with a row and a column for each column. */
static inline pirls_status pirls_wide_check(const pirls_request *request, const pirls_root *root,
                                            pirls_error *error) {
    if (!root && (request->point.intercept_only || !(request->gram || request->transform)))
        return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                      "this needs the products of all pairs of columns, of which there may be %d "
                      "beside the widest factor. Fix: use fewer columns.",
                      PIRLS_MAX_COLUMNS);
}

/* A residual's square under the preconditioner, and a bound on that of the error which it leaves.
 * The bound adds up r^2 / ridge, or without a ridge PIRLS_WIDE_DOUBT times the part of the size. */
typedef struct pirls_residual {
    double size, bound;
} pirls_residual;

#define PIRLS_WIDE_DOUBT 1e6

typedef struct pirls_wide_table {
    /* Takes the weights of the latest sums over the design as W, and writes the diagonal of X'WX
     * unless that is NULL.
     */
    pirls_status (*keep)(pirls_problem *problem, double *diagonal, pirls_error *error);
    /* Whether it has a W, which lasts until the problem is closed. The rest need one. */
    bool (*holds)(const pirls_problem *problem);
    pirls_status (*weights)(pirls_problem *problem, double *by_row, pirls_error *error);
    /* out = X'WX v */
    pirls_status (*multiply)(pirls_problem *problem, const double *v, double *out,
                             pirls_error *error);

    /* Optional: the vectors of conjugate gradients on X'WX + diag(ridge), preconditioned by
     * `scale`, kept where the rows are. `begin` sets x = d = 0. `curve` sets d = scale r + turn d
     * and measures the curvature along it, `advance` moves x and r that way, and `finish` writes x.
     */
    pirls_status (*begin)(pirls_problem *problem, const double *r, const double *scale,
                          const double *ridge, pirls_residual *left, pirls_error *error);
    pirls_status (*curve)(pirls_problem *problem, double turn, double *curvature,
                          pirls_error *error);
    pirls_status (*advance)(pirls_problem *problem, double length, pirls_residual *left,
                            pirls_error *error);
    pirls_status (*finish)(pirls_problem *problem, double *x, pirls_error *error);
} pirls_wide_table;

extern const pirls_wide_table pirls_cpu_wide_table, pirls_gpu_wide_table;

/* The passes that a Newton step's products typically amount to. */
enum { PIRLS_WIDE_STEP_PASSES = 12 };

#endif
