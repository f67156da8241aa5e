/* The system for a wide problem with a diagonal penalty, or none: Newton steps by conjugate
 * gradients. It holds nothing but vectors. An inexact solve slows Newton's method and moves no
 * optimum, since the gradient is exact. */
#ifndef PIRLS_SYSTEMS_WIDE_WIDE_H
#define PIRLS_SYSTEMS_WIDE_WIDE_H

#include "systems/model.h"
#include "systems/wide/solve.h"

typedef struct pirls_wide {
    pirls_model model;
    pirls_wide_solver solver;
    const double *ridge;
    int64_t unpenalized; /* columns */
    double tolerance;    /* the fit's */
    bool *held;          /* scratch */
    int mode;            /* the PIRLS_STAGE_ of the latest evaluation */
    double size;         /* of the gradient at the latest step, or 0 */
    bool settled;        /* the evaluations of this search keep the diagonal as it is */
    int failures;        /* successive steps whose solves fell short */
    pirls_status status; /* of a call that cannot return one, for the next that can */
} pirls_wide;

/* The doubles that it needs for p columns. */
#define PIRLS_WIDE_SIZE(p) (PIRLS_MODEL_SIZE(p) + (int64_t)(p) + (p) / 8 + 1)

/* The run is open on a wide problem, whose design has no contrasts. A solve has `limit` iterations.
 * It starts as zeros, and is to be freed whatever this returns. */
pirls_status pirls_wide_init(pirls_wide *wide, pirls_run *run, const double *ridge, int64_t limit,
                             double *memory);
void pirls_wide_free(pirls_wide *wide);

/* Readies the solver for the latest evaluation with a curvature, on the columns that are not
 * `held`. If the backend has lost that, it evaluates at the model's coefficients again. */
pirls_status pirls_wide_ready(pirls_wide *wide, const bool *held);

/* rank.c: the system's `settle_rank` and `cancel`. */
pirls_status pirls_wide_settle_rank(pirls_model *model);
pirls_status pirls_wide_cancel(pirls_wide *wide, double *v);

/* levels.c: drops aliased levels of factors, on the rows of positive weight. It may leave some. */
pirls_status pirls_wide_drop_levels(pirls_wide *wide, const double *weights);

/* charge.c: the trace of (X'WX + S)^-1 S at the latest evaluation, or NaN if that is too dear. */
pirls_status pirls_wide_charge(pirls_wide *wide, double *cost);
/* trace.c: an estimate of the same, or NaN if a solve falls short. */
pirls_status pirls_wide_estimate_charge(pirls_wide *wide, double *cost);

#endif
