/* What a fit with absorbed effects has beyond any other. It is one run of 64-bit words, and is
 * stored as such. Its levels are those of each factor in turn. The kept rows are those of positive
 * weight that are not separated. */
#ifndef PIRLS_ABSORBED_RECORD_H
#define PIRLS_ABSORBED_RECORD_H

#include "base/mix.h"
#include "results/results.h"

struct pirls_fit_absorbed {
    int64_t words; /* of all this */
    pirls_absorption about;
    int64_t columns, levels, sizes[PIRLS_MAX_ABSORBED];
    uint64_t sloped; /* as pirls_data_sloped; if 0, the null vectors are modulo PIRLS_PRIME */
    double cut;      /* as a fit's, for the direction here */
    double values[];
};

/* Vectors of the regressors and then the levels. The aliases are generic combinations, with some
 * regressor in them, that are zero in the kept rows and in all the rows. */
enum {
    PIRLS_VECTOR_FINITE,
    PIRLS_VECTOR_DIRECTION,
    PIRLS_VECTOR_ALIAS,
    PIRLS_ABSORBED_VECTORS = 4
};

/* Values by level. The nulls are like the aliases, of the levels alone. A level is kept if it has
 * kept rows that are not singletons. The centres are each regressor's regression on the levels,
 * under the weights of the covariance. */
enum { PIRLS_LEVELS_EFFECTS, PIRLS_LEVELS_KEPT, PIRLS_LEVELS_NULL, PIRLS_LEVELS_CENTRES = 4 };

static inline double *pirls_absorbed_vector(const pirls_fit_absorbed *record, int which) {
    return (double *)record->values + which * (record->columns + record->levels);
}

static inline double *pirls_absorbed_levels(const pirls_fit_absorbed *record, int64_t which) {
    return pirls_absorbed_vector(record, PIRLS_ABSORBED_VECTORS) + which * record->levels;
}

/* Two sums of each regressor, factor and array of the response, by which to know the rows again.
 * A fit to batches or parts has NaN for the first. */
static inline double *pirls_absorbed_marks(const pirls_fit_absorbed *record) {
    return pirls_absorbed_levels(record, PIRLS_LEVELS_CENTRES + record->columns);
}

static inline int64_t pirls_absorbed_mark_count(int64_t columns, int64_t factors) {
    return 2 * (columns + factors + 3);
}

/* The last words are keys for all the separated rows, or for none. A key comes from the sum of
 * pirls_mix over the row's levels, slopes apart. */
static inline double *pirls_absorbed_lost(const pirls_fit_absorbed *record) {
    return pirls_absorbed_marks(record) +
           pirls_absorbed_mark_count(record->columns, record->about.factors);
}

static inline int64_t pirls_absorbed_lost_count(const pirls_fit_absorbed *record) {
    return record->words - (pirls_absorbed_lost(record) - (const double *)record);
}

static inline double pirls_absorbed_key(uint64_t sum) { return (double)(sum >> 11); }

void pirls_absorbed_sort_lost(pirls_fit_absorbed *record);
/* Whether a key is among those, once they are sorted. */
bool pirls_absorbed_has_lost(const pirls_fit_absorbed *record, double key);

/* One of zeros for the design, to be freed with pirls_free, or NULL. A context, if given, lends
 * its threads. */
pirls_fit_absorbed *pirls_absorbed_allocate(pirls_context *context, const pirls_data *data,
                                            int64_t lost);
/* Whether a record that was loaded has the sizes that it claims, in `words`. */
bool pirls_absorbed_is_whole(const pirls_fit_absorbed *record, int64_t columns, int64_t words);
/* Makes the nulls and aliases of all the rows those of the kept ones. */
void pirls_absorbed_copy_nulls(pirls_context *context, pirls_fit_absorbed *record);

/* The parameters of PIRLS_ADJUST_FULL, without the factors whose bits are in `nested`. */
double pirls_absorbed_parameters(const pirls_fit *fit, uint64_t nested);
/* The `small_sample` of a fit that has all else. */
double pirls_absorbed_small_sample(const pirls_fit *fit);

#endif
