/* Each weak column gives a vector v with X v = 0. From left to right, the aliased columns are those
 * in which some such vector ends, and so the pivots of an echelon form from the right. A weak
 * column after the factor ends its own vector. The others' vectors are held by their entries in the
 * other columns, from which those in any level follow. */
#include "systems/eliminated/order.h"

#include <float.h>

#include "base/algebra.h"
#include "base/error.h"

/* A weak column has a part in a vector from this share of its part in its own. */
static const double SHARE = 1e-7;

typedef struct echelon {
    const pirls_levels *levels;
    int q, count;
    double *vectors; /* `count` that have no pivot yet, whose largest term was of length 1 */
    double *first;   /* each weak column's entry in its own */
    double *mix;     /* a generic sum of them */
    double *entries; /* theirs in the column at hand */
    double *root, *response;
    double noise; /* in an entry of the mix, in standard errors */
} echelon;

static double *vector_of(const echelon *e, int k) { return e->vectors + (size_t)k * e->q; }

static void add_vector(echelon *e, const pirls_cholesky *factor, const pirls_transform *transform,
                       const double *lengths, int j) {
    double *v = vector_of(e, e->count++), *terms = e->mix, largest = 0;
    pirls_clear(e->q, terms);
    terms[j] = -1;
    pirls_cholesky_explain(factor, terms, v);
    v[j] = 1;
    pirls_copy(e->q, v, terms);
    pirls_transform_times(transform, terms);
    for (int i = 0; i <= j; i++) largest = fmax(largest, fabs(terms[i]) * lengths[i]);
    for (int i = 0; i <= j; i++) v[i] /= largest;
    e->first[j] = v[j];
}

static void mix_vectors(const echelon *e) {
    pirls_clear(e->q, e->mix);
    for (int k = 0; k < e->count; k++) pirls_axpy(e->q, pirls_generic(k), vector_of(e, k), e->mix);
}

/* The vector with the largest of the entries takes the column, and clears it from the rest. */
static void pivot(echelon *e) {
    int best = 0;
    for (int k = 0; k < e->count; k++)
        if (fabs(e->entries[k]) > fabs(e->entries[best])) best = k;
    for (int k = 0; k < e->count; k++)
        if (k != best)
            pirls_axpy(e->q, -e->entries[k] / e->entries[best], vector_of(e, best),
                       vector_of(e, k));
    memmove(vector_of(e, best), vector_of(e, --e->count), e->q * sizeof(double));
    mix_vectors(e);
}

/* A level's standard error takes longer to find than the root of `inverse`, which is less. */
static bool takes_level(echelon *e, int64_t l) {
    double variance = e->levels->inverse[l];
    if (variance == 0) return false;
    pirls_levels_response(e->levels, l, e->response);
    double size = fabs(pirls_dot(e->q, e->response, e->mix)) / e->noise;
    if (!(size * size > variance)) return false;
    for (int k = 0; k < e->count; k++)
        e->entries[k] = pirls_dot(e->q, e->response, vector_of(e, k));
    pirls_upper_transposed_times(e->q, e->root, e->response);
    return size * size > variance + pirls_dot(e->q, e->response, e->response);
}

static bool takes_column(echelon *e, int j) {
    bool any = false;
    for (int k = 0; k < e->count; k++) {
        e->entries[k] = vector_of(e, k)[j];
        any |= fabs(e->entries[k]) > SHARE * e->first[j];
    }
    return any;
}

pirls_status pirls_order_aliases(const pirls_levels *levels, const pirls_cholesky *factor,
                                 const pirls_transform *transform, const bool *weak,
                                 const double *lengths, bool *dropped, bool *changed,
                                 pirls_error *error) {
    int64_t q = levels->q, first = levels->request.first, count = 0;
    for (int j = 0; j < first; j++) count += weak[j] && lengths[j] > 0;
    *changed = false;
    if (count == 0) return PIRLS_OK;
    double *memory = pirls_alloc_zeros((4 + q + count) * q, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    echelon e = {.levels = levels,
                 .q = levels->q,
                 .first = memory,
                 .mix = memory + q,
                 .entries = memory + 2 * q,
                 .response = memory + 3 * q,
                 .root = memory + 4 * q,
                 .vectors = memory + (4 + q) * q};
    double least = fmax(pirls_cholesky_least(factor), PIRLS_LOST_PIVOT);
    e.noise = sqrt((double)count) * fmax(1e-10, 1e3 * DBL_EPSILON / sqrt(least));
    pirls_cholesky_root(factor, e.root);
    for (int j = 0; j < first; j++)
        if (weak[j] && lengths[j] > 0) add_vector(&e, factor, transform, lengths, j);
    mix_vectors(&e);

    for (int64_t l = levels->request.width - 1; l >= 0 && e.count > 0; l--) {
        if (!takes_level(&e, l)) continue;
        pivot(&e);
        dropped[first + l] = *changed = true;
    }
    for (int j = (int)first - 1; j >= 0 && *changed; j--) {
        if (e.first[j] == 0) continue;
        dropped[j] = takes_column(&e, j);
        if (dropped[j]) pivot(&e);
    }
    pirls_free(memory);
    return PIRLS_OK;
}
