/* The aliased levels of several factors, all at once.
 *
 * The weak columns of their complement give a basis of the v with X v = 0. Going back from the last
 * column, one is aliased if some v is not zero there. That v then clears it in the rest. The
 * entries are ratios of small counts, so a value that is neither rounding nor clearly more ends the
 * search, and leaves the columns to the solves. */
#include "systems/wide/wide.h"

static const double WEAK = 1e-9, ROUNDING = 1e-7, CLEAR = 1e-4;

typedef struct levels {
    pirls_complement c;
    double *w;     /* 1 for a row that counts */
    int count;     /* the vectors that are left */
    double *basis; /* a row for each of the other levels, with a value for each weak one */
} levels;

static double *row_of(const levels *s, size_t k) { return s->basis + k * s->c.gram.weak; }

static void find_basis(levels *s) {
    const pirls_complement *c = &s->c;
    double *mix = c->room, *x = mix + c->q;
    for (int j = 0; j < c->q; j++) {
        if (c->gram.scale[j] != 0 || c->held[j]) continue;
        mix[j] = 1;
        pirls_cholesky_explain(&c->gram, mix, x);
        mix[j] = 0, x[j] = -1;
        for (int i = 0; i < c->q; i++) row_of(s, i)[s->count] = x[i];
        s->count++;
    }
}

/* Whether the rows cancel a generic combination of the vectors. `effects` is scratch by level. */
static bool is_null(const levels *s, double *effects) {
    const pirls_complement *c = &s->c;
    double *mix = c->room, *v = mix + c->q;
    for (int k = 0; k < s->count; k++) mix[k] = pirls_generic(k);
    for (int j = 0; j < c->q; j++) v[j] = pirls_dot(s->count, row_of(s, j), mix);
    for (int64_t l = 0; l < c->sums.lines; l++) effects[l] = pirls_complement_response(c, l, v);
    for (int64_t i = 0; i < c->x.lines; i++) {
        int64_t level = pirls_block_cell(c->widest, i);
        double sum = level < 0 ? 0 : effects[level];
        for (int64_t k = c->x.starts[i]; k < c->x.starts[i + 1]; k++) sum += v[c->x.indices[k]];
        if (s->w[i] > 0 && !(fabs(sum) <= ROUNDING)) return false;
    }
    return true;
}

/* The entries of all the vectors at a column. */
static void values_at(const levels *s, int64_t j, double *out) {
    const pirls_complement *c = &s->c;
    int64_t level = j - c->widest->first;
    pirls_clear(s->count, out);
    if (c->places[j] >= 0) pirls_copy(s->count, row_of(s, c->places[j]), out);
    if (level < 0 || level >= c->widest->width) return;
    for (int64_t k = c->sums.starts[level]; k < c->sums.starts[level + 1]; k++)
        pirls_axpy(s->count, c->shares[level] * c->sums.values[k], row_of(s, c->sums.indices[k]),
                   out);
}

static void drop_from_last(levels *s, pirls_model *model) {
    double *values = s->c.room;
    for (int64_t j = model->p - 1; j >= 0 && s->count > 0; j--) {
        int best = 0;
        values_at(s, j, values);
        for (int k = 1; k < s->count; k++)
            if (fabs(values[k]) > fabs(values[best])) best = k;
        if (fabs(values[best]) <= ROUNDING) continue;
        if (!(fabs(values[best]) >= CLEAR)) return;
        model->dropped[j] = true;
        for (int k = 0; k < s->c.q; k++) {
            double *row = row_of(s, k);
            if (row[best] != 0) pirls_axpy(s->count, -row[best] / values[best], values, row);
            row[best] = row[s->count - 1];
        }
        s->count--;
    }
}

static pirls_status search(levels *s, pirls_wide *wide, const double *weights) {
    pirls_model *model = &wide->model;
    int64_t rows = model->run->problem.data->rows;
    PIRLS_TRY(pirls_complement_init(&s->c, model->run, PIRLS_GRAM_SIDE));
    if (s->c.q == 0) return PIRLS_OK;
    if (!(s->w = pirls_alloc(rows + model->p, sizeof *s->w)))
        return PIRLS_FAIL_MEMORY(model->run->error);
    double *counts = s->w + rows;
    for (int64_t i = 0; i < rows; i++) s->w[i] = weights[i] > 0;
    for (int j = 0; j < model->p; j++) counts[j] = !model->dropped[j] && wide->ridge[j] == 0;
    if (!pirls_complement_factor(&s->c, s->w, wide->ridge, counts, 0, WEAK)) return PIRLS_OK;
    if (!(s->basis = pirls_alloc((int64_t)s->c.q * s->c.gram.weak + 1, sizeof *s->basis)))
        return PIRLS_FAIL_MEMORY(model->run->error);
    find_basis(s);
    if (is_null(s, counts)) drop_from_last(s, model);
    return PIRLS_OK;
}

pirls_status pirls_wide_drop_levels(pirls_wide *wide, const double *weights) {
    levels s = {0};
    pirls_status status = search(&s, wide, weights);
    pirls_complement_free(&s.c);
    pirls_free(s.w);
    pirls_free(s.basis);
    return status;
}
