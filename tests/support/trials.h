/* Random problems that are awkward on purpose. */
#ifndef PIRLS_TEST_TRIALS_H
#define PIRLS_TEST_TRIALS_H

#include "support/simulate.h"

typedef struct trial {
    sample s; /* with weights, an offset and a diagonal penalty, each perhaps trivial */
    double *lower, *upper; /* mostly infinite */
    pirls_curvature curvature;
    const double *start; /* or NULL */
    bool convex;         /* so that it has one optimum */
    const char *label;   /* the seed, the family and what is awkward */
} trial;

/* How many each property is tried on, which PIRLS_TEST_SEEDS sets. */
int trial_count(void);
/* Counts whether a property could judge its trial `index`. At the last, it must have judged this
 * `share` of them. */
void trial_tally(int index, bool judged, double share);
trial trial_draw(int index);
/* A copy of the listed rows, or of all if `rows` is NULL, and of the first `columns` columns. */
trial trial_copy(const trial *t, const int64_t *rows, int64_t count, int64_t columns);
/* Scales a column, with its penalty and bounds. */
void trial_scale(trial *t, int64_t column, double factor);
/* The largest size of a value in the column. */
double trial_largest(const trial *t, int64_t column);
/* Lets no coefficient move any row's eta by more than `width`. */
void trial_box(trial *t, double width);

pirls_options trial_options(const trial *t, pirls_backend on);

#endif
