/* A fit with random effects and a design, put as ordinary ones for the results by row. */
#ifndef PIRLS_MIXED_VIEW_H
#define PIRLS_MIXED_VIEW_H

#include "results/results.h"

typedef struct pirls_mixed_view {
    pirls_fit fit;
    pirls_data data;
    pirls_response response; /* whose offset has the effects of the design's terms, if it has any */
    double *offset;          /* for pirls_free, whatever making the view returns */
} pirls_mixed_view;

/* Whether a call with these is one for random effects, if only to be refused. */
static inline bool pirls_mixed_takes(const pirls_fit *fit, const pirls_data *data) {
    return fit && data && (fit->mixed || data->random_count > 0);
}

/* The fit as if it had no effects. It shares the other's memory. */
static inline pirls_fit pirls_mixed_fixed(const pirls_fit *fit) {
    pirls_fit fixed = *fit;
    fixed.mixed = NULL;
    return fixed;
}

pirls_status pirls_mixed_view_make(pirls_mixed_view *view, const pirls_fit *fit,
                                   const pirls_data *data, const pirls_response *response,
                                   pirls_error *error);

/* Whether the design's terms have the rows that were fitted. */
bool pirls_mixed_recognise(const pirls_fit *fit, const pirls_data *data);

/* Fails unless the likelihoods are of one kind, and the larger fit has the smaller's terms. */
pirls_status pirls_mixed_check_nesting(const pirls_fit *smaller, const pirls_fit *larger,
                                       pirls_error *error);

#endif
