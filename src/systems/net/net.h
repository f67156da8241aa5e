/* The system for an L1 penalty, a ridge and bounds: proximal Newton steps. With the vectors of `q`,
 * its objective is D + sum_j (2 l1_j |beta_j| + l2_j beta_j^2).
 *
 * A narrow design keeps the Gram matrix of all its columns, from step to step and from penalty to
 * penalty, and every evaluation is a pass. A wide one is evaluated from the columns of a working
 * set, outside which the coefficients are zero and the gradient is not kept up.
 *
 * It does not whiten. Where the Gram matrix cannot resolve its columns, its step is `lost`. */
#ifndef PIRLS_SYSTEMS_NET_NET_H
#define PIRLS_SYSTEMS_NET_NET_H

#include "systems/model.h"
#include "systems/net/quadratic.h"

typedef struct pirls_net {
    pirls_model model;
    pirls_columns columns;
    pirls_quadratic q; /* holds the penalty, the bounds and the working set */
    double deviance;   /* at the origin of the latest step */
    double gram_cost;  /* in passes without a Gram matrix */
    double waste;      /* the passes that an ageing Gram matrix has cost */
    double tolerance;  /* Newton's, if `q` has its rows */
    double *rows;      /* scratch of a wide design */
    void *memory;
} pirls_net;

/* The run is open. Free the net whatever this returns. */
pirls_status pirls_net_init(pirls_net *net, pirls_run *run);
void pirls_net_free(pirls_net *net);

static inline bool pirls_net_is_wide(const pirls_net *net) { return !net->q.gram; }

/* Half the penalty. */
double pirls_net_penalty(const pirls_net *net, const double *beta);

/* Puts the model back at the origin of its latest step, under the penalty as it is now. That takes
 * no pass, so a narrow design goes on to a new penalty from there. */
void pirls_net_resume(pirls_net *net);

#endif
