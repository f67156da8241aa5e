#include "pirls/theta.h"

enum { MAX_MOVES = 80 };

void pirls_theta_begin(pirls_theta_search *search, const pirls_run *run, double tolerance) {
    /* A negative binomial's variance is the Poisson's times 1 + mu / theta. */
    double mean = fabs(run->survey.weighted_y / run->survey.weight);
    *search = (pirls_theta_search){.tolerance = tolerance,
                                   .ceiling = log(1e9 * (1 + mean)),
                                   .may_diverge = run->traits->theta_may_diverge,
                                   .low = -INFINITY,
                                   .high = INFINITY,
                                   .at = NAN,
                                   .stride = 2};
}

/* The profile is flatter than the curvature at fixed coefficients says, which a secant sees once
 * the moves are short. */
static double newton_move(const pirls_theta_search *search, const pirls_likelihood *slopes,
                          double at) {
    double score = slopes->theta_score, curvature = slopes->theta_curvature;
    double secant = (score - search->score) / (at - search->at);
    if (fabs(at - search->at) < 0.02 && secant < 0.1 * curvature && secant > 2 * curvature)
        curvature = secant;
    return curvature < 0 ? -score / curvature : copysign(INFINITY, score);
}

bool pirls_theta_advance(pirls_theta_search *search, const pirls_likelihood *slopes,
                         double *theta) {
    double at = log(*theta), score = slopes->theta_score;
    if (!isfinite(score) || search->moves++ == MAX_MOVES || at < -search->ceiling) return false;
    if (score >= 0 && at > search->ceiling) {
        if (search->may_diverge) *theta = INFINITY;
        return search->done = search->may_diverge;
    }
    double move = score == 0 ? 0 : newton_move(search, slopes, at);
    double errors = fabs(move) * sqrt(fabs(slopes->theta_curvature));
    search->done = fabs(move) < 1e-10 || (errors <= search->tolerance && fabs(move) < 1e-6) ||
                   search->high - search->low < 1e-10;
    *(score > 0 ? &search->low : &search->high) = at;

    /* Far out, the score decays as an exponential and Newton's moves stay near 1. */
    bool open = isinf(score > 0 ? search->high : search->low);
    if (open && search->moves > 2 && fabs(move) > 0.5) move = copysign(INFINITY, score);
    if (fabs(move) > search->stride) {
        move = copysign(search->stride, move);
        search->stride = fmin(2 * search->stride, 6);
    }
    if (!search->done && (at + move <= search->low || at + move >= search->high))
        move = (search->low + search->high) / 2 - at;
    search->at = at;
    search->score = score;
    if (!search->done || fabs(move) < 1e-6) *theta *= exp(move);
    return true;
}
