/* An elastic net on its way down a path. Its penalty is multiplied by the total prior weight, so
 * that gradients are the sums of a pass as they come.
 *
 * The net system goes from lambda to lambda. The two ends of the path, where no L1 penalty acts,
 * are ordinary fits, and so is any lambda that the net cannot resolve or that ends on a boundary.
 */
#ifndef PIRLS_FIT_PATH_TRACE_H
#define PIRLS_FIT_PATH_TRACE_H

#include "fit/path/centre.h"
#include "fit/path/working.h"
#include "results/results.h"

typedef struct pirls_trace {
    pirls_run *run;
    const pirls_path_options *options;
    const pirls_centring *centring;
    int p;
    pirls_net net;
    pirls_working working;
    double *factor; /* of each column's penalty */
    double *scale;  /* its standard deviation, or 1 */
    double top, null_deviance;

    /* The latest solution, with the gradient in every column at or beside it. */
    double lambda, *beta, *gradient, deviance;
    pirls_outcome outcome;
    pirls_stage stage; /* with the barrier that it ended under, whose pull is in the gradient */
    bool whitened;     /* it came from a fit that had to whiten its columns */
    bool resumes;      /* the latest evaluation of the net, or the working set's, is beside it */
    bool is_hard;      /* the unpenalized columns alone are beyond the net */

    /* Only unpenalized columns can separate, and then do at every lambda. The path goes on without
     * those rows, and without the columns that are aliased on the others. */
    bool *pinned;
    double *alias, alias_cut; /* as in a fit, for those that are aliased on all the rows */
    double *push;             /* added to a solution, it takes the separated rows far out */
    double limit;             /* their deviance */
    pirls_array all_weights;  /* the run's, while it has `weights` in their place */
    pirls_buffer weights;
    bool separated;
    bool diverges; /* the same with several predictors, where the rows stay, far out */
} pirls_trace;

/* Without an l1 part no lambda zeroes anything, and `top` is that of this ratio. */
#define PIRLS_LEAST_L1_RATIO 1e-3

/* trace.c. The run is open and the options are checked. Free the trace whatever this returns. */
pirls_status pirls_trace_init(pirls_trace *trace, pirls_run *run, const pirls_path_options *options,
                              const pirls_centring *centring);
void pirls_trace_free(pirls_trace *trace);
/* Starts a path under the run's weights. It sets `top` to the least lambda that holds every
 * penalized coefficient, or to NaN if the fit there has no valid means. */
pirls_status pirls_trace_begin(pirls_trace *trace);
/* Goes on to a lambda no greater than the last, and writes its coefficients. */
pirls_status pirls_trace_advance(pirls_trace *trace, double lambda, double *coef);
/* Gives the run back its weights. */
pirls_status pirls_trace_end(pirls_trace *trace);

/* scales.c. Sets `scale` under the run's weights. */
pirls_status pirls_trace_measure(pirls_trace *trace);

/* subset.c. An ordinary fit within the net's bounds, to the columns whose `side` is not NaN,
 * becomes the latest solution, but for its gradient. If it is `penalized` it starts from there, and
 * keeps each coefficient to the given side of zero, on which the L1 penalty is linear. `data` is
 * the run's design, or another with its columns if all are fitted. The caller destroys `fit`, whose
 * columns are those that were fitted. */
pirls_status pirls_trace_fit(pirls_trace *trace, const pirls_data *data, const double *side,
                             bool penalized, pirls_fit **fit);
/* Writes one of that fit's vectors with an entry for every column, which is 0 for the others. */
void pirls_trace_spread(int p, const double *side, const double *values, double *out);

/* screen.c. The optimum under the net's penalty, from the latest solution: by the net, or else by
 * ordinary fits. Columns whose gradient is above `share` of their l1 penalty are tried first. */
pirls_status pirls_trace_settle(pirls_trace *trace, double share);
/* Sets the gradient of the latest solution by a pass, and its deviance unless it has a barrier. */
pirls_status pirls_trace_evaluate(pirls_trace *trace);
/* That gradient in column j, in the directions in which it may leave its place. */
double pirls_trace_pull(const pirls_trace *trace, int j);

#endif
