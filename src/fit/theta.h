/* The search for a family's theta: a safeguarded secant method on the profile score in log theta.
 * The caller refits the coefficients after each move. NVRTC compiles this too. */
#ifndef PIRLS_THETA_H
#define PIRLS_THETA_H

#ifndef __CUDACC__
#include "families/numeric.h"
#endif

#define PIRLS_FIRST_THETA 2.0

enum { PIRLS_THETA_MOVES = 80 };

typedef struct pirls_theta_search {
    double tolerance;
    double ceiling; /* a log theta past which the family is its own limit */
    bool may_diverge;
    double low, high;       /* brackets on log theta */
    double at, score;       /* the previous point; NaN before the first */
    double stride, longest; /* the longest move allowed next, and ever */
    int moves;
    bool done;
} pirls_theta_search;

/* `mean` is the weighted mean of the responses. */
PIRLS_FN pirls_theta_search pirls_theta_begin(double mean, bool may_diverge, double tolerance) {
    /* A negative binomial's variance is the Poisson's times 1 + mu / theta. */
    double ceiling = log(1e9 * (1 + fabs(mean)));
    pirls_theta_search search = {
        tolerance, ceiling, may_diverge, -PIRLS_INFINITY, PIRLS_INFINITY, PIRLS_NAN, 0, 2,
        6,         0,       false};
    return search;
}

/* The profile is flatter than the curvature at fixed coefficients says, which a secant sees once
 * the moves are short, and sooner where it is far flatter. */
PIRLS_FN double pirls_theta_newton(const pirls_theta_search *search, double score, double curvature,
                                   double at) {
    double secant = (score - search->score) / (at - search->at);
    double reach = secant > 0.5 * curvature ? 0.25 : 0.02;
    if (fabs(at - search->at) < reach && secant < 1e-4 * curvature && secant > 2 * curvature)
        curvature = secant;
    return curvature < 0 ? -score / curvature : copysign(PIRLS_INFINITY, score);
}

/* Moves `theta`, given the log-likelihood's derivatives by log theta there, and sets `done` on the
 * last move. False if there is no maximum to be found. */
PIRLS_FN bool pirls_theta_advance(pirls_theta_search *search, double score, double curvature,
                                  double *theta) {
    double at = log(*theta);
    if (!isfinite(score) || search->moves++ == PIRLS_THETA_MOVES || at < -search->ceiling)
        return false;
    if (score >= 0 && at > search->ceiling) {
        if (search->may_diverge) *theta = PIRLS_INFINITY;
        return search->done = search->may_diverge;
    }
    double move = score == 0 ? 0 : pirls_theta_newton(search, score, curvature, at);
    double errors = fabs(move) * sqrt(fabs(curvature));
    search->done = fabs(move) < 1e-10 || (errors <= search->tolerance && fabs(move) < 1e-6) ||
                   search->high - search->low < 1e-10;
    *(score > 0 ? &search->low : &search->high) = at;

    /* Far out, the score decays as an exponential and Newton's moves stay near 1. */
    bool open = isinf(score > 0 ? search->high : search->low);
    if (open && search->moves > 2 && fabs(move) > 0.5) move = copysign(PIRLS_INFINITY, score);
    if (fabs(move) > search->stride) {
        move = copysign(search->stride, move);
        search->stride = fmin(2 * search->stride, search->longest);
    }
    if (!search->done && (at + move <= search->low || at + move >= search->high))
        move = (search->low + search->high) / 2 - at;
    search->at = at;
    search->score = score;
    if (!search->done || fabs(move) < 1e-6) *theta *= exp(move);
    return true;
}

/* Whether a Poisson fit, whose loss is `there` with this Newton decrement to go, cannot end under
 * `loss`. Where the step changes no mean by more than all of it, convex duality lets the loss fall
 * by twice the decrement at most. */
PIRLS_FN bool pirls_theta_rules_out(double there, double decrement, double loss) {
    return there - 4 * decrement >= loss - (1e-9 + 1e-13 * fabs(loss));
}

#endif
