/* The search for a family's theta: a safeguarded secant method on the profile score in log theta.
 * The caller refits the coefficients after each move. */
#ifndef PIRLS_THETA_H
#define PIRLS_THETA_H

#include "pirls/run.h"

#define PIRLS_FIRST_THETA 2.0

typedef struct pirls_theta_search {
    double tolerance;
    double ceiling; /* a log theta past which the family is its own limit */
    bool may_diverge;
    double low, high; /* brackets on log theta */
    double at, score; /* the previous point; NaN before the first */
    double stride;    /* the longest move allowed next */
    int moves;
    bool done;
} pirls_theta_search;

void pirls_theta_begin(pirls_theta_search *search, const pirls_run *run, double tolerance);
/* Moves `theta`, given the derivatives there, and sets `done` on the last move. False if there is
 * no maximum to be found. */
bool pirls_theta_advance(pirls_theta_search *search, const pirls_likelihood *slopes, double *theta);

#endif
