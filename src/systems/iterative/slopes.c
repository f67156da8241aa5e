#include "systems/iterative/slopes.h"

#include "base/algebra.h"
#include "base/error.h"

/* Parts of a squared length, under which what the kin leave of it is nothing. The second is for a
 * difference of sums. */
static const double ALIASED = 1e-20, CANCELLED = 1e-12;

static int64_t levels_of(const pirls_panel *panel, int k) {
    return panel->firsts[k + 1] - panel->firsts[k];
}

/* Of a term's levels among all. */
static int64_t place_of(const pirls_panel *panel, int k) {
    return k < 0 ? 0 : panel->groups + panel->firsts[k];
}

/* Writes, by level of term k, the weighted products of two of its factor's terms. */
static void add_up(const pirls_panel *panel, int k, const double *weights, int one, int other,
                   double *sums) {
    const int32_t *codes = pirls_panel_codes(panel, k), first = panel->firsts[k];
    const double *a = pirls_panel_values(panel, one), *b = pirls_panel_values(panel, other);
    pirls_clear(levels_of(panel, k), sums);
    for (int64_t i = 0; i < panel->rows; i++)
        sums[codes[i] - first] += weights[i] * (a ? a[i] : 1) * (b ? b[i] : 1);
}

/* `work` has three doubles a level. Returns whether the squares are finite. */
static bool orthogonalize(const pirls_panel *panel, int k, const pirls_slope *term, double *work) {
    const int32_t *codes = pirls_panel_codes(panel, k), first = panel->firsts[k];
    int64_t levels = levels_of(panel, k);
    double *v = pirls_panel_values(panel, k), *scales = term->basis + term->count * levels;
    double *before = work, *times = before + levels, *squares = times + levels, total = 0;
    add_up(panel, k, panel->wp, k, k, before);
    for (int round = 0; round < 2 * term->count; round++) {
        int j = round % term->count;
        const double *other = pirls_panel_values(panel, term->kin[j]);
        add_up(panel, k, panel->wp, k, term->kin[j], times);
        add_up(panel, k, panel->wp, term->kin[j], term->kin[j], squares);
        for (int64_t l = 0; l < levels; l++)
            term->basis[j * levels + l] += times[l] = squares[l] > 0 ? times[l] / squares[l] : 0;
        for (int64_t i = 0; i < panel->rows; i++)
            v[i] -= times[codes[i] - first] * (other ? other[i] : 1);
    }
    add_up(panel, k, panel->wp, k, k, squares);
    add_up(panel, k, panel->wp, -1, -1, times);
    for (int64_t l = 0; l < levels; l++) {
        bool counts = squares[l] > ALIASED * before[l];
        scales[l] = before[l] > 0 ? sqrt(times[l] / (counts ? squares[l] : before[l])) : 1;
        times[l] = counts ? scales[l] : 0;
        total += before[l] + scales[l];
    }
    for (int64_t i = 0; i < panel->rows; i++) v[i] *= times[codes[i] - first];
    return isfinite(total);
}

static bool same_factor(const pirls_factor *a, const pirls_factor *b) {
    return a->codes.values == b->codes.values && a->codes.type == b->codes.type &&
           a->levels == b->levels && a->first_code == b->first_code;
}

static pirls_status begin_term(const pirls_panel *panel, int k, pirls_slope *term,
                               pirls_error *error) {
    for (int j = -1; j < k; j++)
        if (same_factor(j < 0 ? panel->grouped : panel->factors[j], panel->factors[k]) &&
            (j >= panel->others || term->count == 0))
            term->kin[term->count++] = (int8_t)j;
    for (int64_t i = 0; i < panel->rows; i++)
        if (!isfinite(pirls_array_value(panel->slopes[k], i)))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the variable of an absorbed slope is not finite. Fix: drop the "
                                 "row, or give it a value.");
    int64_t levels = levels_of(panel, k), size = (term->count + 1) * levels;
    term->basis = pirls_alloc_zeros(2 * size, sizeof *term->basis);
    double *work = term->basis ? pirls_alloc(3 * levels, sizeof *work) : NULL;
    if (!work) return PIRLS_FAIL_MEMORY(error);
    term->factor = term->basis + size;
    bool finite = orthogonalize(panel, k, term, work);
    pirls_free(work);
    return finite ? PIRLS_OK
                  : PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                               "the squares of an absorbed slope's variable overflow or underflow. "
                               "Fix: rescale it.");
}

pirls_status pirls_slopes_init(pirls_slopes *slopes, const pirls_panel *panel, pirls_error *error) {
    slopes->panel = panel;
    if (!panel->sloped) return PIRLS_OK;
    slopes->terms = pirls_alloc_zeros(panel->sloped, sizeof *slopes->terms);
    if (!slopes->terms) return PIRLS_FAIL_MEMORY(error);
    for (int s = 0; s < panel->sloped; s++)
        PIRLS_TRY(begin_term(panel, panel->others + s, &slopes->terms[s], error));
    return PIRLS_OK;
}

void pirls_slopes_free(pirls_slopes *slopes) {
    for (int s = 0; slopes->terms && s < slopes->panel->sloped; s++)
        pirls_free(slopes->terms[s].basis);
    pirls_free(slopes->terms);
}

/* The kin of a term's kin number j are the first j of its own. */
static void factor_level(const pirls_slopes *slopes, int k, int64_t l) {
    const pirls_panel *panel = slopes->panel;
    const pirls_slope *term = pirls_slopes_term(slopes, k);
    const double *diagonal = panel->sums.diagonal + panel->q + l;
    int64_t levels = levels_of(panel, k);
    double left[PIRLS_MAX_ABSORBED], own = diagonal[place_of(panel, k)], pivot = own;
    for (int j = 0; j < term->count; j++) {
        double inverse = diagonal[place_of(panel, term->kin[j])];
        left[j] = term->factor[j * levels + l];
        inverse = inverse > 1e-290 ? 1 / inverse : 0;
        if (term->kin[j] >= panel->others) {
            const double *earlier = pirls_slopes_term(slopes, term->kin[j])->factor + l;
            for (int i = 0; i < j; i++) left[j] -= left[i] * earlier[i * levels];
            inverse = earlier[j * levels];
        }
        pivot -= left[j] * (term->factor[j * levels + l] = left[j] * inverse);
    }
    term->factor[term->count * levels + l] = pivot > CANCELLED * own + 1e-290 ? 1 / pivot : 0;
}

void pirls_slopes_factor(const pirls_slopes *slopes) {
    const pirls_panel *panel = slopes->panel;
    for (int k = panel->others; k < pirls_panel_terms(panel); k++) {
        const pirls_slope *term = pirls_slopes_term(slopes, k);
        int64_t levels = levels_of(panel, k);
        for (int j = 0; j < term->count; j++)
            add_up(panel, k, panel->w, k, term->kin[j], term->factor + j * levels);
        for (int64_t l = 0; l < levels; l++) factor_level(slopes, k, l);
    }
}

static void subtract(int64_t count, const double *times, const pirls_quad *x, pirls_quad *y) {
    for (int64_t l = 0; l < count; l++) y[l] -= times[l] * x[l];
}

/* The groups are eliminated already, so they have no residual. */
void pirls_slopes_precondition(const pirls_slopes *slopes, const pirls_quad *r, pirls_quad *z) {
    const pirls_panel *panel = slopes->panel;
    const int32_t *firsts = panel->firsts;
    for (int k = panel->others; k < pirls_panel_terms(panel); k++) {
        const pirls_slope *term = pirls_slopes_term(slopes, k);
        int64_t levels = levels_of(panel, k);
        memcpy(z + firsts[k], r + firsts[k], levels * sizeof *z);
        for (int j = pirls_slopes_of_groups(slopes, k); j < term->count; j++)
            subtract(levels, term->factor + j * levels,
                     (term->kin[j] < panel->others ? r : z) + firsts[term->kin[j]], z + firsts[k]);
    }
    for (int k = panel->others; k < pirls_panel_terms(panel); k++) {
        const pirls_slope *term = pirls_slopes_term(slopes, k);
        int64_t levels = levels_of(panel, k);
        for (int64_t l = 0; l < levels; l++)
            z[firsts[k] + l] *= term->factor[term->count * levels + l];
    }
    for (int k = pirls_panel_terms(panel) - 1; k >= panel->others; k--) {
        const pirls_slope *term = pirls_slopes_term(slopes, k);
        int64_t levels = levels_of(panel, k);
        for (int j = pirls_slopes_of_groups(slopes, k); j < term->count; j++)
            subtract(levels, term->factor + j * levels, z + firsts[k], z + firsts[term->kin[j]]);
    }
}

void pirls_slopes_restore(const pirls_slopes *slopes, double *levels) {
    const pirls_panel *panel = slopes->panel;
    for (int k = pirls_panel_terms(panel) - 1; k >= panel->others; k--) {
        const pirls_slope *term = pirls_slopes_term(slopes, k);
        double *own = levels + place_of(panel, k);
        for (int64_t l = 0, count = levels_of(panel, k); l < count; l++) {
            own[l] *= term->basis[term->count * count + l];
            for (int j = 0; j < term->count; j++)
                levels[place_of(panel, term->kin[j]) + l] -= term->basis[j * count + l] * own[l];
        }
    }
}
