/* A system turns a gradient into a step. It owns the curvature and the penalty, and whatever it
 * does about rank, whitening and old factors. The loop sees nothing of it but this table. */
#ifndef PIRLS_SYSTEM_H
#define PIRLS_SYSTEM_H

#include <stdbool.h>

#include "pirls.h"

typedef struct pirls_model pirls_model;

/* What an evaluation is for. */
typedef enum pirls_next_pass {
    PIRLS_NEXT_GRAM,     /* the curvature, and a new factor from it */
    PIRLS_NEXT_GRADIENT, /* that alone, for a step on the old factor */
    PIRLS_NEXT_LAST /* a step on the old factor, and the Fisher Gram matrix for the covariance */
} pirls_next_pass;

/* What is known of the step in the model. The loop sets the first two, and the system the rest. */
typedef struct pirls_step {
    pirls_next_pass plan; /* of the evaluation that it starts from */
    bool damped;          /* the last one did badly; a singular curvature is damped too */

    double decrement;  /* the fall in the objective that it predicts */
    double least_left; /* the part of the error that it leaves, however short it is in all */
    bool exact;        /* its curvature is good enough for its length to be the error */
    bool rough;        /* that was not formed in doubles, so it tells nothing but the step */
    bool singular;     /* the curvature left some direction undetermined */
    bool partial;      /* however short it is, the fit cannot end on it */
    bool may_grow;     /* a longer one may be tried */
    bool wary;         /* far along it, the objective may be lost in rounding and seem low */
    bool lost;         /* the system cannot resolve this problem */
} pirls_step;

/* How the iteration is going, for the choice of the next plan. */
typedef struct pirls_outlook {
    const pirls_step *step;
    double previous, target; /* the decrement before the step's, and the one to reach */
    bool wants_fisher;       /* the covariance comes next */
} pirls_outlook;

typedef struct pirls_system {
    /* The objective. `evaluate` sets the model's sums, objective and `finite` at `beta`, and
     * measures the curvature there if `gram`, which ends a factor with eliminated levels unless
     * the plan was PIRLS_NEXT_LAST. `penalty` is the objective less the deviance. */
    pirls_status (*evaluate)(pirls_model *model, const double *beta, bool gram);
    pirls_status (*penalty)(pirls_model *model, const double *beta, double *value);

    /* The step, from an evaluation at the model's coefficients, which it may repeat. */
    pirls_status (*step)(pirls_model *model, pirls_step *step);
    /* Writes the coefficients after `length` times the step. `out` may be the model's own. */
    void (*move)(const pirls_model *model, double length, double *out);
    /* How fast the objective falls along the step at the latest evaluation: at first, the
     * decrement. */
    double (*slope)(const pirls_model *model);
    /* Plans the evaluation at the end of the step, and sets the stage's weights for it. */
    pirls_next_pass (*plan)(pirls_model *model, const pirls_outlook *outlook);
    /* Learns from the evaluation, made to `plan`, after `length` times the step. The loop ends with
     * a length of 0. */
    void (*arrive)(pirls_model *model, pirls_next_pass plan, double length);

    /* The rest serve starts, barriers, separation and inference. A system that only goes on from
     * another's optimum leaves them NULL. */

    /* Factors the latest evaluation, which has its curvature. On the way it may settle the rank,
     * whiten, and replace observed weights that are not positive definite by safe ones, each with a
     * new evaluation. Columns that stay weak are left out. */
    pirls_status (*refresh)(pirls_model *model);
    /* Factors it as it stands, and returns whether it is positive definite. */
    bool (*factor)(pirls_model *model);
    /* Goes back to the design's own coordinates. Evaluate again after it. */
    void (*reset)(pirls_model *model);
    /* Decides from the design alone which columns are dropped, beside those that already are. It
     * resets too. */
    pirls_status (*settle_rank)(pirls_model *model);

    /* From the factor, in which the columns that it left out count for nothing: an estimate of its
     * least eigenvalue at a unit diagonal, or 0 if a column was weak; its log determinant; and the
     * upper triangular L for which the inverse of the curvature is L L' in the other columns. */
    double (*least)(const pirls_model *model);
    double (*log_det)(const pirls_model *model);
    void (*invert)(const pirls_model *model, double *root);
    /* The rest of that inverse, as a fit has it. `work` is as large as L. */
    void (*invert_levels)(const pirls_model *model, double *work, double *level_root,
                          double *level_variance);
    /* For a `v` with entries in dropped columns alone, sets the others so that X v is least. */
    void (*cancel)(pirls_model *model, double *v);
} pirls_system;

#endif
