/* When Newton's method ends, and how. */
#ifndef PIRLS_JUDGE_H
#define PIRLS_JUDGE_H

#include "pirls/census.h"
#include "pirls/search.h"

typedef enum pirls_ending {
    PIRLS_END_CONVERGED,
    PIRLS_END_DIVERGING, /* the objective has settled, but the model's step still moves eta */
    PIRLS_END_DRIFTING,  /* it has not settled, but some rows seem bound for infinity */
    PIRLS_END_BLOCKED,   /* steps keep leaving the link's domain */
    PIRLS_END_LIMIT,
    PIRLS_END_STALLED
} pirls_ending;

/* What to do about a step that gains next to nothing and yet moves eta, as under separation. */
typedef enum pirls_drift {
    PIRLS_DRIFT_IGNORE, /* a small decrement is convergence whatever eta does */
    PIRLS_DRIFT_REPORT, /* end as diverging, once the decrement is under `watch` */
    PIRLS_DRIFT_FOLLOW  /* the optimum is known to be finite, so go on to it */
} pirls_drift;

/* Why a run ended as drifting. */
typedef enum pirls_sign {
    PIRLS_SIGN_LEVEL,  /* the steps of some level do not shrink */
    PIRLS_SIGN_ONWARD, /* a few times the step gains more than it predicts */
    PIRLS_SIGN_FAR     /* so many times the step still gain that the other rows are at rest */
} pirls_sign;

typedef struct pirls_newton {
    double tolerance;  /* on the step, in standard errors */
    double enough;     /* or a decrement that is small enough whatever the tolerance */
    int64_t *taken;    /* counts the iterations */
    int64_t limit;     /* on that count */
    int patience;      /* blocked steps that end the run; 0 for no limit */
    bool wants_fisher; /* the covariance comes next, so a last pass may as well serve it */
    int64_t effects;   /* so many of the last coefficients add to eta as they are */
    pirls_drift drift; /* a report from rows too far out to steer turns this into following */
    double watch;
    /* Optional signs of drift: in these levels, and in a look along the step after so many steps of
     * a crawl. Each look doubles that number. */
    const pirls_census *census;
    int look;
    bool looks_onward; /* and not only far */

    /* Outputs. */
    pirls_ending ending;
    double decrement; /* the fall in the objective that the last step predicts */
    double previous;  /* that of the step before; infinite if there was none */
    bool factored;    /* the factor is that of the latest evaluation, undamped and in doubles */
    pirls_sign sign;
    double movement; /* of the latest look, as in its ladder */
} pirls_newton;

/* What the steps so far have shown. */
typedef struct pirls_history {
    double least, objective; /* the least decrement, and the latest objective */
    double pace;             /* of the levels in the latest step on its own factor, or 0 */
    int slow;                /* successive steps that converged only linearly */
    int crawl;               /* those that gained about as little as under separation */
    int idle;                /* steps since either of those two fell */
    int blocked;             /* steps that left the domain */
    bool reused;             /* the latest step was on an old factor */
    bool whole;              /* it was Newton's own, and not cut short */
    bool flat; /* no separation was found, yet steps that gain next to nothing go on and on */
} pirls_history;

/* The decrement at which to stop. */
double pirls_judge_target(const pirls_model *model, const pirls_newton *newton);
/* Sets the outputs, with PIRLS_END_LIMIT if the iteration should go on. A step on which it
 * converges is taken. */
pirls_status pirls_judge_step(pirls_model *model, pirls_newton *newton, const pirls_step *step,
                              pirls_history *past);
/* Returns whether the search for that step has ended the iteration, and then sets the ending. */
bool pirls_judge_search(const pirls_model *model, pirls_newton *newton, const pirls_step *step,
                        const pirls_search *search, pirls_history *past);

#endif
