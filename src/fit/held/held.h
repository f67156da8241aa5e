/* Making a fit again with some of its coefficients held. */
#ifndef PIRLS_FIT_HELD_H
#define PIRLS_FIT_HELD_H

#include "results/results.h"

typedef struct pirls_holder {
    pirls_context *context;
    pirls_refit refit;
    pirls_options options; /* with the selected penalties among the fixed one */
    pirls_error *error;
    const pirls_fit *fit;
    pirls_fit *free; /* made again with nothing held, which the others are measured from */
    double *held;    /* the value of each column, or NaN if it is free */
    double *lower, *upper, *start;
    void *penalty;
} pirls_holder;

/* Close it whatever this returns. */
pirls_status pirls_holder_open(pirls_holder *holder, pirls_context *context,
                               const pirls_refit *refit, pirls_error *error);
void pirls_holder_close(pirls_holder *holder);

pirls_status pirls_holder_check_column(const pirls_holder *holder, int64_t column);
bool pirls_holder_is_threshold(const pirls_holder *holder, int64_t column);
void pirls_holder_release(const pirls_holder *holder);

/* Absorbed and random effects take no bounds, so held columns go into the offset. */
static inline bool pirls_holder_removes(const pirls_fit *fit) {
    return fit->absorbed || fit->mixed;
}

/* What a rise is divided by. A mixed fit's likelihood has its dispersion in it. */
static inline double pirls_holder_scale(const pirls_fit *fit) {
    return fit->mixed ? 1 : fit->dispersion;
}

/* Fits at the `held` values, from near another fit. The result lacks any columns that it removes.
 */
pirls_status pirls_holder_fit(const pirls_holder *holder, const pirls_fit *near, pirls_fit **fit);
/* The rise in -2 log-likelihood from the free fit, with or without the penalty, over the
 * dispersion. NaN if this one is not at its optimum. */
double pirls_holder_rise(const pirls_holder *holder, const pirls_fit *fit, bool penalized);

#endif
