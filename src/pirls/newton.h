/* The PIRLS loop: Newton's method on the model's objective. */
#ifndef PIRLS_NEWTON_H
#define PIRLS_NEWTON_H

#include "systems/model.h"

typedef enum pirls_ending {
    PIRLS_END_CONVERGED,
    PIRLS_END_DIVERGING, /* the objective has settled, but the model's step still moves eta */
    PIRLS_END_BLOCKED,   /* steps keep leaving the link's domain */
    PIRLS_END_LIMIT,
    PIRLS_END_STALLED
} pirls_ending;

typedef struct pirls_newton {
    double tolerance;  /* on the step, in standard errors */
    double enough;     /* or a decrement that is small enough whatever the tolerance */
    int64_t *taken;    /* counts the iterations */
    int64_t limit;     /* on that count */
    int patience;      /* blocked steps that end the run; 0 for no limit */
    bool wants_fisher; /* the covariance comes next, so a last pass may as well serve it */
    /* Divergence is looked for under this decrement, and reported once each time it is set. Zero
     * says that it has been ruled out, so a step that keeps moving eta is followed to its end. With
     * a negative one, a small decrement is convergence whatever eta does. */
    double watch;

    /* Outputs. */
    pirls_ending ending;
    double decrement; /* the fall in the objective that the last step predicts */
    double previous;  /* that of the step before; infinite if there was none */
    bool factored;    /* the factor is that of the latest evaluation, undamped */
} pirls_newton;

/* The model must be evaluated, and finite, at its coefficients: with a Gram matrix, or else with a
 * factor to go on from. On convergence the last, tiny step is taken without a pass, so the deviance
 * is updated and the other sums are not. */
pirls_status pirls_newton_run(pirls_model *model, pirls_newton *newton);

/* Moves the kept entries of `v` to put X v as near as can be to [lower, upper]; the offset and the
 * bounds count only `as_start`. The model's coefficients are kept; evaluate again after it. */
pirls_status pirls_newton_project(pirls_model *model, double lower, double upper, bool as_start,
                                  double *v);

#endif
