/* The objective at the coefficients in hand: what the loop and a system share. It holds vectors
 * only. A system's own state is a struct whose first member this is. */
#ifndef PIRLS_MODEL_H
#define PIRLS_MODEL_H

#include "base/spread.h"
#include "rows/run.h"
#include "systems/system.h"

typedef struct pirls_bounds pirls_bounds;

/* The bend is half of how fast the log of a weight changes with eta: 0.5 for a log link, and less
 * for a logit. */
#define PIRLS_USUAL_BEND 0.4

/* A linear term that gives a subsample its true share of the events' pull: see rare.c. */
typedef struct pirls_tilt {
    bool on;
    double *whole, *part; /* the events' gradient in all the rows, and in the subsample */
    double noise; /* the variance of what it leaves of a row's score, over the row's information */
    double skew;  /* the mean square of the weights over their squared mean */
    double offset_variance;
} pirls_tilt;

struct pirls_model {
    const pirls_system *system;
    pirls_run *run;
    int p;
    int first_level, levels; /* the columns of an eliminated factor; the rest are the others */
    pirls_bounds *bounds;    /* or NULL */
    pirls_point point;       /* which rows and columns count */
    pirls_stage stage;       /* and what each row adds */
    double *ridge;           /* a diagonal penalty that only a subsample has */
    pirls_tilt tilt;         /* likewise */
    double *beta, *step;

    /* The latest evaluation, which is at `beta` except during a line search. The gradient, and the
     * diagonal of the latest X'WX, are in the system's coordinates. */
    pirls_sums sums;
    double *diagonal;
    double objective;
    double blur;  /* the rounding in it that is the system's own, and not the rows' */
    double share; /* of the prior weight, and so of the penalty, in the rows that counted */
    bool finite;
    bool has_gram;
    bool whitened; /* those coordinates are not the design's own */

    bool *dropped;   /* aliased columns, whose coefficients no step moves */
    bool rank_known; /* those are all; if not, the next factor of all the rows looks for more */
    double *lengths; /* the root diagonal of X'WX + S, as last seen in the design's coordinates */
    double *metric;  /* the diagonal under the prior weights, if `has_metric` */
    bool has_metric;
    double offset_length; /* as those lengths are, once it has been measured */

    /* What a step on the old factor is expected to leave of the error; 1 if it is of no use. */
    double contraction;
    double bend;  /* how far the objective is from quadratic; see schedule.c */
    bool renewed; /* the latest step was on a Gram matrix of its own */

    /* Rough Gram matrices: whether the latest is one, and whether those of all the rows are to be
     * until the step ends. `roughness` is what a step on one leaves of the error: 0 until that is
     * known, and 1 once they have been given up. */
    bool rough, wants_rough;
    double roughness;

    double *trial, *work;
    double *spare; /* for the layers above Newton's method */
};

/* The doubles that a model of p coefficients needs. */
#define PIRLS_MODEL_SIZE(p) (13 * (int64_t)(p))

/* Starts at beta = 0 on all the rows, in the family's own stage. */
void pirls_model_init(pirls_model *model, const pirls_system *system, pirls_run *run, int p,
                      double *memory);

static inline int pirls_model_others(const pirls_model *model) { return model->p - model->levels; }

/* The column that is number k among the others. */
static inline int pirls_model_column(const pirls_model *model, int k) {
    return k < model->first_level ? k : k + model->levels;
}

/* The work of base/spread.h, on vectors with a value for each column. */
static inline pirls_context *pirls_model_context(const pirls_model *model) {
    return model->run->problem.context;
}

static inline void pirls_model_copy(const pirls_model *model, const double *from, double *to) {
    pirls_spread_copy(pirls_model_context(model), model->p, from, to);
}

static inline void pirls_model_clear(const pirls_model *model, double *x) {
    pirls_spread_clear(pirls_model_context(model), model->p, x);
}

static inline void pirls_model_add(const pirls_model *model, const double *y, double alpha,
                                   const double *x, double *out) {
    pirls_spread_add(pirls_model_context(model), model->p, y, alpha, x, out);
}

static inline double pirls_model_dot(const pirls_model *model, const double *x, const double *y) {
    return pirls_spread_dot(pirls_model_context(model), model->p, x, y);
}

/* Whether it has eliminated levels, whose coefficients add to eta as they are. */
bool pirls_model_has_plain_levels(const pirls_model *model);

/* Copies the others' items, of `size` bytes, out of x, and returns the copy. And back again. */
void *pirls_model_gather(const pirls_model *model, const void *x, size_t size, void *others);
void pirls_model_scatter(const pirls_model *model, const double *others, double *x);

/* The stage that measures the design: the deviance is the sum of wp eta^2. */
#define PIRLS_DESIGN_STAGE ((pirls_stage){.mode = PIRLS_STAGE_INTERVAL})

/* The weights that the fit's curvature calls for. */
int pirls_model_weight(const pirls_model *model);
/* The mean prior weight of a row. */
double pirls_model_mean_weight(const pirls_model *model);

/* Whether a point with this objective, and these flags from its pass, is in the domain. */
bool pirls_model_is_valid(double objective, unsigned flags);
pirls_status pirls_model_evaluate(pirls_model *model, const double *beta, bool gram);
/* Evaluates the design itself, with its curvature, and leaves the stage as it was. */
pirls_status pirls_model_evaluate_design(pirls_model *model);
/* The same in the design's own coordinates, which sets the metric. */
pirls_status pirls_model_measure(pirls_model *model);
/* Fills the ladder from `beta`, adding the penalty. A rung outside the domain gets infinity. */
pirls_status pirls_model_ladder(pirls_model *model, const double *beta, pirls_ladder *ladder);

/* From the factor, without a pass: a generic v with X v = 0, in which empty columns have no part.
 * `v` must be zeros. */
void pirls_model_guess_alias(pirls_model *model, double *v);

/* The rounding of X v, in the norm of the Gram matrix. */
double pirls_model_rounding(const pirls_model *model, const double *v);
/* That of the coefficients: how long a step rounding alone can call for. */
double pirls_model_noise(const pirls_model *model);
/* Measures the offset, so that its rounding counts in that too. */
pirls_status pirls_model_measure_offset(pirls_model *model);
/* The deviance that one standard error is worth. */
double pirls_model_unit(const pirls_model *model);
/* Fails over a column whose sum of squares is not finite. */
pirls_status pirls_model_overflow(const pirls_model *model, int column);

#endif
