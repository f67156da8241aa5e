/* The penalized objective and its quadratic model at the coefficients in hand. All that the solver
 * knows of the rows comes through pirls_model_evaluate and pirls_model_ladder. */
#ifndef PIRLS_MODEL_H
#define PIRLS_MODEL_H

#include "linalg/cholesky.h"
#include "linalg/secant.h"
#include "linalg/whiten.h"
#include "rows/run.h"
#include "systems/penalty.h"

typedef struct pirls_bounds pirls_bounds;

/* The bend is half of how fast the log of a weight changes with eta: 0.5 for a log link, and less
 * for a logit. */
#define PIRLS_USUAL_BEND 0.4

/* A column is aliased if the others leave no more than this part of its length. */
#define PIRLS_ALIASED 1e-11

/* A linear term that gives a subsample its true share of the events' pull: see rare.c. */
typedef struct pirls_tilt {
    bool on;
    double *whole, *part; /* the events' gradient in all the rows, and in the subsample */
    double noise; /* the variance of what it leaves of a row's score, over the row's information */
    double skew;  /* the mean square of the weights over their squared mean */
    double offset_variance;
} pirls_tilt;

typedef struct pirls_model {
    pirls_run *run;
    int p;
    const pirls_penalty *penalty;
    pirls_bounds *bounds; /* or NULL */
    pirls_point point;    /* which rows and columns count */
    pirls_stage stage;    /* and what each row adds */
    double *ridge;        /* a diagonal penalty that only a subsample has */
    pirls_tilt tilt;      /* likewise */
    double *beta;

    /* The latest evaluation, which is at `beta` except during a line search. The gradient includes
     * the penalty and the Gram matrix does not; both are in the coordinates of `transform`. */
    pirls_sums sums;
    double objective;
    double share; /* of the prior weight, and so of the penalty, in the rows that counted */
    bool finite;
    bool has_gram;

    /* Aliased columns, whose coefficients no step moves. */
    bool *dropped;
    bool rank_known;

    /* NULL, or the T for which X T is well conditioned. */
    const pirls_transform *transform;
    pirls_basis basis;
    double *whitened;     /* the Gram diagonal when the transform was made, over the share */
    bool sample_whitened; /* a subsample has had its one try at a transform */

    pirls_cholesky factor;
    pirls_secant secant; /* the steps since the factor was made */
    /* What a step on `factor` is expected to leave of the error; 1 if it is of no use. */
    double contraction;
    double bend;     /* how far the objective is from quadratic; see schedule.c */
    double *step;    /* from pirls_model_solve, in coefficients */
    double *turned;  /* the same in the coordinates of `transform` */
    double *lengths; /* the root diagonal of X'WX + S, as last seen without a transform */
    double *metric;  /* the diagonal under the prior weights, if `has_metric` */
    bool has_metric;
    double damping; /* the multiple of the metric that counts as part of the Hessian */

    double *gram, *trial, *work;
    double *spare; /* for the layers above Newton's method */
} pirls_model;

/* The doubles that a model of p coefficients needs. */
#define PIRLS_MODEL_SIZE(p) (2 * (int64_t)(p) * (p) + (16 + PIRLS_SECANT_VECTORS) * (int64_t)(p))

/* Starts at beta = 0 on all the rows, in the family's own stage. */
void pirls_model_init(pirls_model *model, pirls_run *run, int p, const pirls_penalty *penalty,
                      double *memory);
void pirls_model_free(pirls_model *model);

/* The stage that measures the design: the deviance is the sum of wp eta^2. */
#define PIRLS_DESIGN_STAGE ((pirls_stage){.mode = PIRLS_STAGE_INTERVAL})

/* The weights that the fit's curvature calls for. */
int pirls_model_weight(const pirls_model *model);
/* The mean prior weight of a row. */
double pirls_model_mean_weight(const pirls_model *model);

/* The penalty at `beta`, for the rows that count. Writes half its gradient unless `slope` is NULL.
 */
double pirls_model_penalty(const pirls_model *model, const double *beta, double *slope);
pirls_status pirls_model_evaluate(pirls_model *model, const double *beta, bool gram);
/* Evaluates the design itself, with its Gram matrix, and leaves the stage as it was. */
pirls_status pirls_model_measure(pirls_model *model);
/* Fills the ladder from `beta`, adding the penalty. A rung outside the domain gets infinity. */
pirls_status pirls_model_ladder(pirls_model *model, const double *beta, pirls_ladder *ladder);

/* Copies the Gram matrix plus the penalty into the factor, ready to be factored. */
void pirls_model_assemble(pirls_model *model);
/* out = that matrix times v. */
void pirls_model_times(const pirls_model *model, const double *v, double *out);
/* From the factor: the log determinant of that matrix in the design's own coordinates, and the
 * upper triangular L for which its inverse is L L'. Columns left out count for nothing. */
double pirls_model_log_det(const pirls_model *model);
void pirls_model_root(const pirls_model *model, double *root);
/* The square of the `part` of each column's length, as floors for a factor. They take the place of
 * the step. */
const double *pirls_model_floors(pirls_model *model, double part);
/* A round of pirls_whiten on the latest Gram matrix, which spoils the factor. The columns `apart`,
 * which may be NULL, keep their coefficients. Evaluate again if the transform has `changed`. */
pirls_status pirls_model_whiten(pirls_model *model, pirls_kin nearest, pirls_kin furthest,
                                const bool *apart, bool *changed);
/* Sets the step from the factor and the gradient, and returns the fall it predicts. */
double pirls_model_solve(pirls_model *model);
/* The rounding of X v, in the norm of the Gram matrix. */
double pirls_model_rounding(const pirls_model *model, const double *v);
/* That of the coefficients: how long a step rounding alone can call for. */
double pirls_model_noise(const pirls_model *model);
/* The deviance that one standard error is worth. */
double pirls_model_unit(const pirls_model *model);

#endif
