/* The whole fit of a small, well-behaved model, in the common subset of C and CUDA C.
 *
 * It is Newton's method with step halving and nothing else. At any sign of bad input, aliasing,
 * poor conditioning, separation, an edge or a choice of minima it gives up, and the full solver
 * takes the model. So it never has to say what is wrong. */
#ifndef PIRLS_SMALL_H
#define PIRLS_SMALL_H

#ifndef __CUDACC__
#include "base/stage.h"
#include "fit/many/rules.h"
#include "fit/theta.h"
#include "pirls/tolerance.h"
#endif

typedef struct pirls_small_survey {
    double unclean, positive; /* rows */
    double weight, weighted_y;
} pirls_small_survey;

typedef struct pirls_small_sums {
    double deviance, pearson;
    double least, most; /* of eta in the rows that count; needed only if its domain has an edge */
    unsigned flags;
} pirls_small_sums;

typedef struct pirls_small_step {
    double decrement; /* NaN if a pivot is too small */
    double length;    /* the sum of |beta| times the root diagonal of the Hessian */
    double movement;  /* the sum of |step|, over 1 + that of |beta|, each times its column's peak */
} pirls_small_step;

typedef struct pirls_small_inverse {
    double inflation; /* the largest product of a diagonal entry with the Hessian's own */
    double charge;    /* the trace of its product with the penalty */
} pirls_small_inverse;

/* The includer defines the work space, whose coefficients start at zero, and these. */
typedef struct pirls_small pirls_small;
/* Leaves the gradient and the Gram matrix in the work space. Unless `measured`, it may give zero
 * for the deviance and Pearson's statistic, whose logarithms are a third of a pass, and for the
 * flags if the domain has no edge. The start is never measured, and Fisher's weights for the
 * covariance always are. */
PIRLS_FN pirls_small_sums pirls_small_pass(pirls_small *work, const pirls_stage *stage,
                                           bool measured);
/* Returns beta' S beta, and takes S beta from the gradient. */
PIRLS_FN double pirls_small_penalize(pirls_small *work);
PIRLS_FN pirls_small_step pirls_small_solve(pirls_small *work);
PIRLS_FN void pirls_small_move(pirls_small *work, double length);
/* Leaves the diagonal of the inverse Hessian in the work space. */
PIRLS_FN pirls_small_inverse pirls_small_invert(pirls_small *work);
/* The log-likelihood's first and second derivatives by log theta. */
PIRLS_FN void pirls_small_slopes(pirls_small *work, double *score, double *curvature);
/* The sum of PIRLS_LIKELIHOOD_SATURATED at unit dispersion. */
PIRLS_FN double pirls_small_saturated(pirls_small *work);

enum { PIRLS_SMALL_SLOW_STEPS = 12, PIRLS_SMALL_DOUBTFUL = 0x43, PIRLS_SMALL_INVALID = 0x128 };

/* Where a descent at one theta stands. */
typedef struct pirls_small_descent {
    double floor, ceiling; /* on the next objective */
    double first;          /* objective */
    double previous;       /* decrement */
    double length;         /* of the step on trial, or 0 if there is none to shorten */
    int slow;              /* successive steps that converged only linearly */
} pirls_small_descent;

PIRLS_FN pirls_small_descent pirls_small_afresh(void) {
    pirls_small_descent descent = {-PIRLS_INFINITY, PIRLS_INFINITY, 0, PIRLS_INFINITY, 0, 0};
    return descent;
}

/* Where there may be several minima, the full solver's line search must choose among them. So every
 * step has to be a whole one that falls about as far as predicted, as it would be there. */
PIRLS_FN void pirls_small_expect(pirls_small_descent *descent, const pirls_small_rules *rules,
                                 double objective, double decrement, double noise) {
    double slack = 1e-10 * fabs(objective) + noise * (noise + sqrt(fabs(objective)));
    descent->floor = rules->convex ? -PIRLS_INFINITY : objective - 1.5 * decrement - slack;
    descent->ceiling = objective - (rules->convex ? 0 : 0.5 * decrement) + slack;
    descent->previous = decrement;
    descent->length = rules->convex ? 1 : 0;
}

/* The deviance that one standard error is worth. */
PIRLS_FN double pirls_small_unit(const pirls_small_rules *rules, pirls_small_sums sums,
                                 double rows) {
    bool pearson = sums.pearson > 0 && !(sums.deviance > 0 && sums.deviance < sums.pearson);
    double unit = (pearson ? sums.pearson : sums.deviance) / rows;
    return rules->estimates_dispersion ? unit : fmin(unit, 1.0);
}

/* Whether a row is near the edge of the domain. `span` remembers the furthest that any has been. */
PIRLS_FN bool pirls_small_near_edge(const pirls_small_rules *rules, pirls_small_sums sums,
                                    double *span) {
    if (isinf(rules->eta_lower) && isinf(rules->eta_upper)) return false;
    *span = fmax(*span, fmin(sums.most - rules->eta_lower, rules->eta_upper - sums.least));
    return !(fmin(sums.least - rules->eta_lower, rules->eta_upper - sums.most) > 1e-4 * *span);
}

/* `objective` is that after the last step, which has been taken. */
PIRLS_FN bool pirls_small_finish(pirls_small *work, const pirls_small_rules *rules,
                                 pirls_small_sums sums, double objective, double df,
                                 pirls_small_result *result) {
    pirls_small_inverse inverse = pirls_small_invert(work);
    df += inverse.charge;
    result->deviance = objective - pirls_small_penalize(work);
    if (sums.deviance >= 0) result->deviance = fmax(result->deviance, 0.0);
    result->dispersion = rules->estimates_dispersion ? sums.pearson / df : 1;
    result->df_test = rules->estimates_dispersion ? df : PIRLS_INFINITY;
    return df > 0 && inverse.inflation * PIRLS_SMALL_PIVOT < 1 &&
           !(sums.flags & PIRLS_SMALL_DOUBTFUL);
}

/* `theta` points into the work space's parameters, and is used only if `searching`. `least` is
 * taken off every deviance. Each function of the work space that reads the rows is called in one
 * place, which keeps a kernel short. */
PIRLS_FN int pirls_small_fit(pirls_small *work, const pirls_small_rules *rules, int columns,
                             pirls_small_survey survey, double least, bool searching, double *theta,
                             pirls_small_result *result) {
    double mean = survey.weighted_y / survey.weight, span = 0, unit = 1;
    bool measured = false, wary = !rules->convex, hasty = rules->convex && rules->exact;
    double off = hasty; /* a guess at theta's error, in standard errors */
    if (survey.unclean != 0 || !isfinite(mean) || !isfinite(survey.weight)) return PIRLS_SMALL_HARD;
    double tolerance =
        rules->tolerance > 0 ? rules->tolerance : pirls_default_tolerance(survey.positive);
    pirls_theta_search search = pirls_theta_begin(mean, rules->theta_may_diverge, tolerance);
    if (searching) *theta = PIRLS_FIRST_THETA;
    /* Other curvature leaves a part of the last step as error. */
    if (!rules->exact) tolerance = fmin(tolerance, fmax(1e-3 * tolerance, 1e-10));
    pirls_stage stage = {PIRLS_STAGE_START, PIRLS_WEIGHT_FISHER, 0, 0, 0, 0};
    pirls_small_descent descent = pirls_small_afresh();
    for (long long taken = -1; taken <= rules->limit; taken++) {
        pirls_small_sums sums = pirls_small_pass(work, &stage, measured);
        if (isfinite(least)) sums.deviance -= least;
        double objective = sums.deviance + pirls_small_penalize(work);
        if (sums.flags & PIRLS_SMALL_INVALID ||
            !(objective > descent.floor && isfinite(objective) && objective <= descent.ceiling)) {
            if (descent.length < 0.1) break;
            descent.length /= 2;
            pirls_small_move(work, -descent.length);
            continue;
        }
        pirls_small_step step = pirls_small_solve(work);
        if (!isfinite(step.decrement)) break;
        pirls_small_move(work, 1);
        if (stage.mode == PIRLS_STAGE_START) {
            stage.mode = PIRLS_STAGE_FIT;
            stage.weight = rules->weight;
            measured = wary || rules->estimates_dispersion;
            continue;
        }

        bool near_edge = pirls_small_near_edge(rules, sums, &span);
        if (measured) unit = pirls_small_unit(rules, sums, survey.positive);
        double noise = 0x1p-50 * step.length, rate = step.decrement / descent.previous;
        double target = fmax(tolerance * tolerance * unit, noise * noise);
        /* The score by theta is taken after the step, which squares the error. */
        double enough = searching && rules->exact ? fmax(target, 1e-9 * unit) : target;
        /* Under separation the decrement vanishes too, but eta goes on moving. */
        bool settled = step.decrement <= enough && step.movement < 1e-5;
        /* The full solver drops a start that is worse than the null model. */
        if (descent.previous == PIRLS_INFINITY) descent.first = objective;
        if (!rules->convex && descent.first - objective > fmax(0.5 * fabs(objective), 100 * target))
            break;
        /* While theta is far off, two digits of its score are enough. */
        if (searching && (settled || step.decrement < 0.01 * off)) {
            double score = 0, curvature = 0;
            pirls_small_slopes(work, &score, &curvature);
            double errors = fabs(score) / sqrt(fabs(curvature));
            off = 0;
            if (settled || step.decrement < 0.01 * errors) {
                if (!pirls_theta_advance(&search, score, curvature, theta)) break;
                if (hasty) off = fmin(1.0, errors * fabs(score / curvature));
                searching = !search.done;
                if (search.done) stage.weight = PIRLS_WEIGHT_FISHER;
                descent = pirls_small_afresh();
                measured = wary || search.done;
                continue;
            }
        }
        if (settled && measured && stage.weight == PIRLS_WEIGHT_FISHER) {
            if (near_edge || !pirls_small_finish(work, rules, sums, objective - step.decrement,
                                                 survey.positive - columns, result))
                break;
            return search.done && isinf(*theta) ? PIRLS_SMALL_BOUNDARY : PIRLS_SMALL_CONVERGED;
        }

        descent.slow = rate > (rules->exact ? 0.05 : 0.3) ? descent.slow + 1 : 0;
        if (descent.slow == PIRLS_SMALL_SLOW_STEPS) break;
        /* Standard errors need Fisher's weights, so the pass that should be the last has them. */
        bool closing = settled || (rate > 0 && stage.weight == rules->weight &&
                                   step.decrement * rate * rate <= target);
        stage.weight = closing && !searching ? PIRLS_WEIGHT_FISHER : rules->weight;
        /* With one minimum to find, steps go unchecked for as long as they converge fast. */
        wary |= rate > 0.05;
        pirls_small_expect(&descent, rules, measured ? objective : PIRLS_INFINITY, step.decrement,
                           noise);
        measured = wary || closing;
    }
    return PIRLS_SMALL_HARD;
}

/* Whether the finished fit, of this `deviance` at an estimated theta, is sure to be no worse than
 * the Poisson limit. It spoils the work space, but for theta. */
PIRLS_FN bool pirls_small_beats_limit(pirls_small *work, double deviance, double *theta) {
    double estimate = *theta, saturated[2], loss = deviance + pirls_small_penalize(work);
    for (int k = 0; k < 2; k++, *theta = PIRLS_INFINITY) saturated[k] = pirls_small_saturated(work);
    const pirls_stage stage = {PIRLS_STAGE_FIT, PIRLS_WEIGHT_FISHER, 0, 0, 0, 0};
    bool sure = false;
    for (int k = 0; k < PIRLS_SMALL_SLOW_STEPS && !sure; k++) {
        pirls_small_sums sums = pirls_small_pass(work, &stage, true);
        double there = sums.deviance + pirls_small_penalize(work) - 2 * saturated[1];
        double decrement = pirls_small_solve(work).decrement;
        if (sums.flags & PIRLS_SMALL_INVALID || !isfinite(there + decrement)) break;
        sure = pirls_theta_rules_out(there, decrement, loss - 2 * saturated[0]);
        pirls_small_move(work, 1);
    }
    *theta = estimate;
    return sure;
}

#endif
