/* Shifted Cholesky QR within each group of kin. With X = Q R for equilibrated columns, column j is
 * troubled if column j of R^-1 is long. A few probes estimate those lengths from left to right,
 * which lets each column be judged after those before it have been mended. */
#include "linalg/whiten.h"

#include <float.h>

#include "base/algebra.h"
#include "base/error.h"

enum { PROBES = 8 };

/* The squared cosine from which columns are nearly parallel. */
static const double PARALLEL = 0.99;
/* By kin, the squared length from which a column is troubled. Mending among all columns tends to
 * fill one, so it waits for longer. */
static const double TROUBLED[] = {1e3, 1e3, 1e5};
/* A part of a column stays if it adds no more than this to that length. */
static const double HARMLESS = 3;

typedef struct whitener {
    const pirls_whitening *job;
    const pirls_transform *old;
    int64_t p;
    double *gram; /* a changed column's place is taken by that column of the new transform */
    int *leader;  /* of each column's group, which is its first column */
    bool *changed;
    double *spare;

    /* The group in hand. Its arrays follow its members, not the design. */
    int *members;
    pirls_cholesky factor;
    pirls_buffer matrix;
    bool *left_out;
    double *floors, *lengths, *probes;
} whitener;

static bool is_apart(const whitener *w, int j) { return w->job->apart && w->job->apart[j]; }

static bool takes_part(const whitener *w, int j) {
    double diagonal = w->gram[j * w->p + j];
    return !(w->job->dropped && w->job->dropped[j]) && diagonal > 1e-300 && isfinite(diagonal);
}

static int lead(int *leader, int j) {
    while (leader[j] != j) j = leader[j] = leader[leader[j]];
    return j;
}

/* Columns get the same mark if their products are zero with the same others. */
static void mark_zeros(const whitener *w, double *marks) {
    double *generic = w->lengths;
    for (int j = 0; j < w->p; j++) {
        marks[j] = generic[j] = pirls_generic(j);
        for (int i = 0; i < j; i++)
            if (w->gram[j * w->p + i] != 0) marks[j] += generic[i], marks[i] += generic[j];
    }
}

static void find_groups(const whitener *w, pirls_kin kin) {
    double *key = w->spare;
    if (kin == PIRLS_KIN_ALIKE) mark_zeros(w, key);
    for (int j = 0; j < w->p; j++) {
        const double *column = w->gram + j * w->p;
        if (kin != PIRLS_KIN_ALIKE) key[j] = kin == PIRLS_KIN_ALL ? 0 : sqrt(PARALLEL * column[j]);
        if (!takes_part(w, j)) key[j] = NAN;
        w->leader[j] = j;
        for (int i = 0; i < j; i++) {
            if (!(kin == PIRLS_KIN_PARALLEL ? fabs(column[i]) > key[i] * key[j] : key[i] == key[j]))
                continue;
            int a = lead(w->leader, i), b = lead(w->leader, j);
            w->leader[a < b ? b : a] = a < b ? a : b;
        }
    }
    for (int j = 0; j < w->p; j++) w->leader[j] = lead(w->leader, j);
}

static double *column_of(const whitener *w, int k) { return w->factor.r + (size_t)k * w->factor.p; }

/* Gives a member that was left out of the factor the column of R that it would have had. */
static void project_apart(const whitener *w, int k, const double *products) {
    double *column = column_of(w, k), scale = 1 / sqrt(products[w->members[k]]);
    for (int i = 0; i < k; i++) {
        if (w->left_out[i] || w->factor.scale[i] == 0) continue;
        const double *earlier = column_of(w, i);
        double product = products[w->members[i]] * scale * w->factor.scale[i];
        column[i] = (product - pirls_dot(i, earlier, column)) / earlier[i];
    }
    column[k] = sqrt(fmax(1 - pirls_dot(k, column, column), 0) + w->factor.shift);
    w->factor.scale[k] = scale;
}

static bool factor_group(whitener *w, int count) {
    w->factor.p = count;
    w->factor.r = pirls_buffer_reserve(&w->matrix, count, count * sizeof(double));
    if (!w->factor.r) return false;
    for (int k = 0; k < count; k++) {
        int j = w->members[k];
        for (int i = 0; i <= k; i++) column_of(w, k)[i] = w->gram[j * w->p + w->members[i]];
        w->left_out[k] = is_apart(w, j);
        if (w->job->floors) w->floors[k] = w->job->floors[j];
    }
    pirls_cholesky_factor(&w->factor, w->left_out, 1e-12 + 16 * DBL_EPSILON * count, 0,
                          w->job->floors ? w->floors : NULL);
    for (int k = 0; k < count; k++)
        if (w->left_out[k]) project_apart(w, k, w->gram + w->members[k] * w->p);
    return true;
}

/* Solves row k of R'y = r for each probe r, and estimates the length of column k of R^-1. */
static double probe(const whitener *w, int k) {
    const double *column = column_of(w, k);
    double sum = 0;
    for (int64_t q = 0; q < PROBES; q++) {
        double *y = w->probes + q * w->p;
        y[k] = (pirls_generic(PROBES * k + (int)q) / 1.5 - pirls_dot(k, column, y)) / column[k];
        sum += y[k] * y[k];
    }
    return w->lengths[k] = sqrt(sum / PROBES);
}

/* out += factor times column j of the transform as it now stands. */
static void add_column(const whitener *w, int j, double factor, double *out) {
    out[j] += factor;
    if (w->changed[j])
        pirls_axpy(j, factor, w->gram + j * w->p, out);
    else if (w->old)
        PIRLS_EACH_SOURCE (source, w->old, j) out[source->column] += factor * source->value;
}

/* Back substitution that passes over the harmless parts. What it leaves is the new column of R. */
static void mend(const whitener *w, int k) {
    int j = w->members[k];
    double *column = column_of(w, k), *scale = w->factor.scale, *sources = w->spare;
    bool any = false;
    pirls_clear(j, sources);
    add_column(w, j, 1, sources);
    for (int i = k - 1; i >= 0; i--) {
        if (!(fabs(column[i]) * w->lengths[i] > HARMLESS * column[k])) continue;
        double multiple = column[i] / column_of(w, i)[i];
        pirls_axpy(i + 1, -multiple, column_of(w, i), column);
        add_column(w, w->members[i], -multiple * scale[i] / scale[k], sources);
        any = true;
    }
    if (!any) return;
    pirls_copy(j, sources, w->gram + j * w->p);
    w->changed[j] = true;
    double length = sqrt(pirls_dot(k + 1, column, column));
    for (int i = 0; i <= k; i++) column[i] /= length;
    scale[k] /= length;
    (void)probe(w, k);
}

/* Rows of R that belong to members left out are zero, so those are never sources. */
static bool whiten_groups(whitener *w, pirls_kin kin) {
    find_groups(w, kin);
    for (int first = 0; first < w->p; first++) {
        int count = 0;
        for (int j = first; w->leader[first] == first && j < w->p; j++)
            if (w->leader[j] == first) w->members[count++] = j;
        if (count < 2) continue;
        if (!factor_group(w, count)) return false;
        for (int k = 0; k < count; k++) {
            double length = probe(w, k);
            if (length * length > TROUBLED[kin] && w->factor.scale[k] != 0) mend(w, k);
        }
    }
    return true;
}

static bool collect(const whitener *w, pirls_basis *basis) {
    pirls_buffer storage = {0};
    int64_t p = w->p, count = w->old ? pirls_transform_size(w->old) : 0;
    for (int64_t j = 0; j < p; j++)
        for (int64_t i = 0; w->changed[j] && i < j; i++) count += w->gram[j * p + i] != 0;
    pirls_multiple *sources = pirls_buffer_reserve(&storage, count + p, sizeof *sources);
    if (!sources) return false;
    int64_t *starts = (int64_t *)(sources + count);
    starts[0] = count = 0;
    for (int64_t j = 0; j < p; j++) {
        const double *column = w->gram + j * p;
        for (int64_t i = 0; w->changed[j] && i < j; i++)
            if (column[i] != 0) sources[count++] = (pirls_multiple){i, column[i]};
        if (w->old && !w->changed[j])
            PIRLS_EACH_SOURCE (source, w->old, j) sources[count++] = *source;
        starts[j + 1] = count;
    }
    pirls_buffer_free(&basis->storage);
    *basis = (pirls_basis){{p, starts, sources}, storage};
    return true;
}

static bool whiten_kin(whitener *w, bool *changed) {
    for (pirls_kin kin = w->job->nearest; kin <= w->job->furthest && !*changed; kin++) {
        if (!whiten_groups(w, kin)) return false;
        for (int j = 0; j < w->p; j++) *changed |= w->changed[j];
        if (w->factor.p == w->p) break; /* there are no more to look among */
    }
    return true;
}

pirls_status pirls_whiten(const pirls_whitening *job, pirls_basis *basis,
                          const pirls_transform **transform, bool *changed, pirls_error *error) {
    int64_t p = job->factor->p;
    double *memory = pirls_alloc_zeros((7 + PROBES) * p, sizeof *memory);
    *changed = false;
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    whitener w = {.job = job,
                  .old = *transform,
                  .p = p,
                  .gram = job->factor->r,
                  .factor = {.scale = memory,
                             .work = memory + p,
                             .context = job->factor->context,
                             .table = job->factor->table},
                  .spare = memory + 2 * p,
                  .floors = memory + 3 * p,
                  .lengths = memory + 4 * p,
                  .leader = (int *)(memory + 5 * p),
                  .changed = (bool *)(memory + 6 * p),
                  .probes = memory + 7 * p};
    w.members = w.leader + p;
    w.left_out = w.changed + p;
    bool done = whiten_kin(&w, changed);
    if (done && (*changed || job->apart)) {
        done = collect(&w, basis);
        if (done) *transform = &basis->transform;
    }
    pirls_buffer_free(&w.matrix);
    pirls_free(memory);
    return done ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
}
