/* What a fit keeps of its random effects: one block of 64-bit words, which is stored as it is. */
#ifndef PIRLS_MIXED_RECORD_H
#define PIRLS_MIXED_RECORD_H

#include "results/results.h"

struct pirls_fit_mixed {
    int64_t words; /* of the whole record */
    pirls_mixture about;
    int64_t sloped[PIRLS_MAX_RANDOM];
    uint64_t marks[PIRLS_MAX_RANDOM]; /* of each term's rows, from pirls_random_mark */
    double values[];                  /* each term's modes, and then their standard errors */
};

/* A record for the design's terms, with their levels and marks. NULL if there is no memory. */
pirls_fit_mixed *pirls_mixed_allocate(const pirls_data *data);
/* Whether the sizes in a record that was loaded agree with its length. */
bool pirls_mixed_is_whole(const pirls_fit_mixed *record, int64_t words);

/* A term's modes. Their standard errors follow them. */
double *pirls_mixed_modes(const pirls_fit_mixed *record, int64_t term);

/* A hash of the levels and slopes of a term's rows, in their order. */
uint64_t pirls_random_mark(const pirls_random *term, int64_t rows);

#endif
