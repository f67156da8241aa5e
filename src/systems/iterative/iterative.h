/* The system for absorbed factors. Its model has a panel's coefficients, and its run must have
 * that panel answer the requests.
 *
 * The groups are eliminated exactly, and the other levels by conjugate gradients. Those also keep
 * up the panel's centres, so that the regressors Z are what the levels do not explain, and have a
 * small dense curvature of their own. An inexact solve slows Newton's method and moves no optimum,
 * since the gradient is exact. */
#ifndef PIRLS_ITERATIVE_H
#define PIRLS_ITERATIVE_H

#include "systems/iterative/conjugate.h"
#include "systems/model.h"
#include "systems/penalty.h"

typedef struct pirls_iterative {
    pirls_model model;
    pirls_panel *panel;
    pirls_conjugate conjugate;
    const pirls_penalty *penalty; /* on the regressors, or NULL */
    double *pull;                 /* its gradient */

    /* From the latest evaluation, once it is `solved`. */
    bool solved, reached; /* whether the solves reached their accuracy */
    bool stranded;        /* some level has a pull, and weights that have underflowed */
    int mode;             /* its PIRLS_STAGE_ */
    double left;          /* of the gradient, as in pirls_accuracy */
    double gain;          /* what the rest's own step takes off the objective */
    pirls_quad *moves;    /* that step, and then how the centres moved */
    pirls_quad *residuals;
    double *upper, *pivots; /* the curvature of Z is U' diag(pivots) U; a pivot of 0 is left out */
    double *gradient, *slopes; /* of Z, and the step in its coordinates */
    double *sizes;             /* for each of Z, the length of its terms */

    double part;      /* that the next solve for a step leaves */
    double decrement; /* of the latest step */
    bool settled;     /* that changed the weights too little for new factors of the graphs */
    int steps;        /* since the last reset */
    int failures;     /* successive steps whose solves fell short */
    bool unsure;      /* so did one that the rank or the covariance rests on */
    double *memory;
} pirls_iterative;

/* It starts as zeros, and is to be freed whatever this returns. A solve has `limit` iterations. */
pirls_status pirls_iterative_init(pirls_iterative *system, pirls_run *run, pirls_panel *panel,
                                  int64_t limit);
void pirls_iterative_free(pirls_iterative *system);

/* Solves the latest evaluation closely, and writes the upper triangular L for which the regressors'
 * part of the inverse curvature is L L'. */
pirls_status pirls_iterative_invert(pirls_iterative *system, double *root);
/* After that: writes regressor j's regression on the levels to their part of a vector. */
pirls_status pirls_iterative_centres(pirls_iterative *system, int j, double *v);

/* After `refresh`: completes a step of the regressors alone with the best one of the levels. */
pirls_status pirls_iterative_follow(pirls_model *model, double *step);

/* After `settle_rank`: a generic v with X v = 0 that is not zero in the dropped regressors, whose
 * terms are near 1 in a row. */
pirls_status pirls_iterative_alias(pirls_iterative *system, double *v);

#endif
