/* An elastic net on its way down a path. It minimizes D / 2 plus the penalty times the total prior
 * weight, so that gradients are the sums of a pass as they come.
 *
 * A narrow design keeps the Gram matrix of all its columns, and every evaluation is a pass. A wide
 * one is evaluated from the columns of a working set, and a pass only checks the others. */
#ifndef PIRLS_PATH_NET_H
#define PIRLS_PATH_NET_H

#include "systems/net/quadratic.h"

typedef struct pirls_probe {
    double *beta, *gradient;
    double deviance;
    bool valid;
} pirls_probe;

typedef struct pirls_net {
    pirls_run *run;
    const pirls_path_options *options;
    int p;
    double *factor; /* of each column's penalty */
    double *scale;  /* its standard deviation, or 1 */
    pirls_columns columns;
    pirls_quadratic q; /* holds the penalty and the bounds in force */
    pirls_stage stage;

    pirls_probe here, there; /* the point in hand, and a trial */
    bool fresh;              /* H was measured at the point in hand */
    double gram_cost;        /* in passes without a Gram matrix */
    double waste;            /* the passes that an ageing Gram matrix has cost */
    int64_t iterations_left;

    /* The latest solution, with the gradient in every column at or beside it. */
    pirls_probe answer;
    double lambda;
    pirls_outcome outcome;

    double *inside; /* the start, which is well within the link's domain */
    double start_deviance, null_deviance;
    double *start_diagonal;
    bool separated; /* by the unpenalized columns, and so at every lambda */

    double *rows; /* scratch of a wide design */
    void *memory;
} pirls_net;

/* net.c. The run is open and the options are checked. Free the net whatever this returns. */
pirls_status pirls_net_init(pirls_net *net, pirls_run *run, const pirls_path_options *options);
void pirls_net_free(pirls_net *net);
/* An infinite lambda holds each penalized coefficient as near to zero as its bounds allow. */
void pirls_net_set_lambda(pirls_net *net, double lambda);
double pirls_net_penalty(const pirls_net *net, const double *beta);
/* Fills the probe from its coefficients by a pass, and `gram` unless that is NULL. */
pirls_status pirls_net_pass(pirls_net *net, pirls_probe *probe, double *gram);
/* Fills the probe in the working set. H is measured there if `gram`, or if the design is wide. */
pirls_status pirls_net_evaluate(pirls_net *net, pirls_probe *probe, bool gram);
/* Fails over a column whose sum of squares is not finite. */
pirls_status pirls_net_overflow(const pirls_net *net, int j);
/* The deviance that one standard error is worth. */
double pirls_net_unit(const pirls_net *net);
/* The length, in the norm of H, under which a step is lost in rounding. */
double pirls_net_noise(const pirls_net *net);

static inline bool pirls_net_has_edge(const pirls_net *net) {
    return isfinite(net->run->traits->eta_lower) || isfinite(net->run->traits->eta_upper);
}

/* scales.c. Sets `scale` under the run's weights. */
pirls_status pirls_net_measure(pirls_net *net);

typedef struct pirls_goal {
    double tolerance; /* on the step, in standard errors */
    bool exact;       /* measure H at every step */
    bool watch;       /* for separation */
} pirls_goal;

/* descent.c. Proximal Newton steps in the working set, from a valid point in hand. Sets `outcome`,
 * and the coefficients and deviance of `answer`. */
pirls_status pirls_net_descend(pirls_net *net, pirls_goal goal);

/* screen.c. The same over all the columns, from the coefficients in hand, with the whole of
 * `answer` set. Columns whose gradient is above `share` of their l1 penalty are tried first. */
pirls_status pirls_net_settle(pirls_net *net, pirls_goal goal, double share);
/* The gradient of `answer` in column j, in the directions in which it may leave its place. */
double pirls_net_pull(const pirls_net *net, int j);
/* Evaluates the coefficients in hand after the stage or they have changed. */
pirls_status pirls_net_restart(pirls_net *net);

/* trace.c. Starts a path under the run's weights. `top` is the least lambda that holds every
 * penalized coefficient, and `answer` the fit there; NaN if that fit has no valid means. */
pirls_status pirls_net_begin(pirls_net *net, double *top);
/* Goes on to a lambda no greater than the last. */
pirls_status pirls_net_advance(pirls_net *net, double lambda);

/* Without an l1 part no lambda zeroes anything, and `top` is that of this ratio. */
#define PIRLS_LEAST_L1_RATIO 1e-3

#endif
