/* The limits of profile intervals. The signed root of the rise is nearly linear in the coefficient,
 * so secants find each in a few fits. */
#include "base/algebra.h"
#include "fit/held/held.h"

enum { MOST_WIDENINGS = 20, MOST_FITS = 80 };

/* A value of the coefficient, and by how much its root is above the target. */
typedef struct point {
    double value, miss;
} point;

typedef struct search {
    const pirls_holder *holder;
    int64_t column;
    double z;
    pirls_fit *latest;
} search;

/* A value that allows no valid means is beyond the limit. */
static pirls_status visit(search *s, double value, point *at) {
    const pirls_holder *h = s->holder;
    double side = copysign(1, value - h->fit->coef[s->column]);
    pirls_fit *fit = NULL;
    h->held[s->column] = value;
    pirls_status status = pirls_holder_fit(h, s->latest ? s->latest : h->free, &fit);
    *at = (point){value, side * INFINITY};
    if (status != PIRLS_OK) return status == PIRLS_ERROR_START ? PIRLS_OK : status;
    pirls_fit_destroy(s->latest);
    s->latest = fit;
    at->miss = side * sqrt(pirls_holder_rise(h, fit, true)) - s->z;
    return PIRLS_OK;
}

static double secant(point a, point b) {
    return b.value - b.miss * (b.value - a.value) / (b.miss - a.miss);
}

/* The limit lies between `below` and `above`, of which one may not have been found yet. */
static double next_value(point before, point at, double below, double above, double reach) {
    double value = secant(before, at);
    if (isfinite(below) && isfinite(above))
        return value > below && value < above ? value : (below + above) / 2;
    double side = isfinite(below) ? 1 : -1, step = side * (value - at.value);
    return at.value + side * (step > 0 && step < reach ? step : reach);
}

static pirls_status find_limit(search *s, double *limit) {
    const pirls_holder *h = s->holder;
    double coef = h->fit->coef[s->column], se = h->fit->se[s->column];
    double lower = pirls_array_value_or(&h->options.lower, s->column, -INFINITY);
    double upper = pirls_array_value_or(&h->options.upper, s->column, INFINITY);
    double reach = se > 0 && se < INFINITY ? fabs(s->z) * se : 1;
    double close = fmax(1e-9, 1e-13 * fabs(h->free->objective) / pirls_holder_scale(h->fit));
    double below = s->z > 0 ? coef : -INFINITY, above = s->z > 0 ? INFINITY : coef;
    double value = isinf(coef) ? 0 : coef + copysign(reach, s->z);
    point at = {coef, -s->z};
    *limit = NAN;
    for (int fits = 0, widenings = 0; fits < MOST_FITS; fits++) {
        point before = at;
        PIRLS_TRY(visit(s, value = fmin(fmax(value, lower), upper), &at));
        if (isnan(at.miss)) return PIRLS_OK;
        *(at.miss < 0 ? &below : &above) = value;
        if (fabs(at.miss) <= close || below >= upper || above <= lower ||
            above - below <= 1e-10 * reach) {
            *limit = value;
            return PIRLS_OK;
        }
        bool is_open = isinf(below) || isinf(above);
        if (is_open && ++widenings > MOST_WIDENINGS) {
            *limit = copysign(INFINITY, -at.miss);
            return PIRLS_OK;
        }
        value = next_value(before, at, below, above, is_open ? reach *= 3 : reach);
    }
    return PIRLS_OK;
}

static void write_coef(const search *s, double *coef) {
    const pirls_holder *h = s->holder;
    for (int64_t j = 0, k = 0; j < h->fit->columns; j++) {
        bool is_free = isnan(h->held[j]);
        coef[j] = !s->latest || isnan(h->fit->coef[j]) ? h->fit->coef[j]
                  : is_free                            ? s->latest->coef[k]
                                                       : h->held[j];
        k += is_free || !pirls_holder_removes(h->fit);
    }
}

/* A tied coefficient has its value only while aliased ones are zero. Holding those would put them
 * into Firth's penalty. */
static pirls_status profile(const pirls_holder *h, int64_t column, double z, double *limit,
                            double *coef) {
    const pirls_fit *fit = h->fit;
    PIRLS_TRY(pirls_holder_check_column(h, column));
    if (!isfinite(z))
        return PIRLS_FAIL(h->error, PIRLS_ERROR_ARGUMENT, "a z is %g. Fix: make it finite.", z);
    bool is_tied = fit->tied[column] != 0;
    for (int64_t j = 0; j < fit->columns; j++)
        h->held[j] = is_tied && isnan(fit->coef[j]) ? 0 : NAN;
    search s = {h, column, z, NULL};
    pirls_status status = PIRLS_OK;
    *limit = fit->coef[column];
    if (pirls_holder_is_threshold(h, column))
        *limit = NAN;
    else if (!isnan(*limit) && z != 0 && *limit != copysign(INFINITY, z))
        status = find_limit(&s, limit);
    if (coef) write_coef(&s, coef);
    pirls_fit_destroy(s.latest);
    return status;
}

pirls_status pirls_fit_profile(pirls_context *context, const pirls_refit *refit,
                               const int64_t *columns, const double *z, int64_t count,
                               double *limits, double *coef, pirls_error *error) {
    PIRLS_REQUIRE(columns, error);
    PIRLS_REQUIRE(z, error);
    PIRLS_REQUIRE(limits, error);
    pirls_holder holder;
    pirls_status status = pirls_holder_open(&holder, context, refit, error);
    for (int64_t k = 0; status == PIRLS_OK && k < count; k++)
        status = profile(&holder, columns[k], z[k], &limits[k],
                         coef ? coef + k * holder.fit->columns : NULL);
    pirls_holder_close(&holder);
    return status;
}
