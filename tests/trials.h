/* Random problems that are awkward on purpose, and a judge of their fits that shares no algebra
 * with the solver. */
#ifndef PIRLS_TEST_TRIALS_H
#define PIRLS_TEST_TRIALS_H

#include "simulate.h"

typedef struct trial {
    sample s; /* with weights, an offset and a diagonal penalty, each perhaps trivial */
    double *lower, *upper; /* mostly infinite */
    pirls_curvature curvature;
    bool convex;       /* so that it has one optimum */
    const char *label; /* the seed, the family and what is awkward */
} trial;

/* On the GPU there are few families and one width, since each costs a compilation. */
trial trial_draw(int seed);
/* A copy of the listed rows, or of all if `rows` is NULL, and of the first `columns` columns. */
trial trial_copy(const trial *t, const int64_t *rows, int64_t count, int64_t columns);
/* Scales a column, with its penalty and bounds. */
void trial_scale(trial *t, int64_t column, double factor);
/* Lets no coefficient move any row's eta by more than `width`. */
void trial_box(trial *t, double width);

/* The fit must succeed, and end in a way that the problem allows. If it says that it converged, it
 * must meet the optimality conditions. */
pirls_fit *trial_fit(const trial *t, pirls_backend on);

/* How far rounding eta alone can move a converged fit, in roots of the deviance. */
double trial_noise(const trial *t, const pirls_fit *fit);

#endif
