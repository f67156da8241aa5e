/* The host's passes over a roster. A chunk has whole groups, so it writes their sums in place.
 * Those of the other terms go to its partial. */
#include <sys/param.h>

#include "base/error.h"
#include "base/isa.h"
#include "base/quad.h"
#include "base/spread.h"
#include "cpu/roster/make.h"
#include "jit/module.h"
#include "pass/gap.h"

enum { TILE_ROWS = 256, CHUNK_ROWS = 16384, MOST_CHUNKS = 128, TILE_ARRAYS = 8 };
enum { DEVIANCE, PEARSON, PRIOR_WEIGHT, SCALARS = 8 };

/* A quad at any address. */
typedef double loose __attribute__((vector_size(sizeof(pirls_quad)), aligned(8), may_alias));

typedef struct tile {
    int64_t first;
    int count;
    const double *x, *y, *wp;
    double *eta, *spare[TILE_ARRAYS - 1];
} tile;

typedef struct pass {
    const pirls_roster *roster;
    const pirls_host_code *code;
    const pirls_request *request;
    const pirls_drift_request *drift;
    double *gradient; /* or NULL */
    bool gram;
    int64_t chunks, grouped; /* the latter of the effects */
    /* Places in a partial. */
    int64_t gram_at, cross_at, columns_at, effects_at, products_at, length;
} pass;

static inline double sum_of(const pirls_quad *q) {
    return ((*q)[0] + (*q)[2]) + ((*q)[1] + (*q)[3]);
}

static inline double times(const double *slope, int64_t row, double value) {
    return slope ? slope[row] * value : value;
}

static inline void find_eta(const pirls_roster *roster, const tile *t, const double *beta,
                            bool offset, double *restrict eta) {
    int64_t quads = roster->width / PIRLS_QUAD;
    const loose *x = (const loose *)t->x, *coef = (const loose *)beta;
    for (int i = 0; i < t->count; i++, x += quads) {
        pirls_quad sum = x[0] * coef[0];
        for (int j = 1; j < quads; j++) sum += x[j] * coef[j];
        eta[i] = sum_of(&sum);
    }
    for (const pirls_roster_term *term = roster->term; term < roster->term + roster->terms;
         term++) {
        const double *effects = beta + roster->width + term->first, *slope = term->slope;
        const int32_t *codes = term->codes + t->first;
        for (int i = 0; i < t->count; i++) eta[i] += times(slope, t->first + i, effects[codes[i]]);
    }
    for (int i = 0; offset && i < t->count; i++) eta[i] += roster->offset[t->first + i];
}

/* Adds [X Z]'g. */
static inline void add_gradient(const pass *p, const tile *t, const double *g, double *sum) {
    const pirls_roster *roster = p->roster;
    int64_t quads = roster->width / PIRLS_QUAD;
    for (int j = 0; j < quads; j++) {
        const loose *x = (const loose *)t->x + j;
        pirls_quad even = {0}, odd = {0};
        int64_t i = 0;
        for (; i + 1 < t->count; i += 2)
            even += g[i] * x[i * quads], odd += g[i + 1] * x[(i + 1) * quads];
        if (i < t->count) even += g[i] * x[i * quads];
        ((loose *)(sum + p->columns_at))[j] += even + odd;
    }
    for (int k = 0; k < roster->terms; k++) {
        const pirls_roster_term *term = &roster->term[k];
        const int32_t *codes = term->codes + t->first;
        const double *slope = term->slope;
        double *out = k < roster->leading ? p->gradient + roster->width + term->first
                                          : sum + p->effects_at + (term->first - p->grouped);
        for (int i = 0; i < t->count; i++) out[codes[i]] += times(slope, t->first + i, g[i]);
    }
}

/* Adds X'WX to the blocks of four by four that reach its upper triangle. */
static inline void add_gram(int64_t width, const tile *t, const double *w, double *gram) {
    for (int64_t right = 0; right < width; right += PIRLS_QUAD)
        for (int64_t top = 0; top <= right; top += PIRLS_QUAD) {
            pirls_quad a = {0}, b = {0}, c = {0}, d = {0};
            const double *x = t->x;
            for (int i = 0; i < t->count; i++, x += width) {
                pirls_quad u = w[i] * *(const loose *)(x + top);
                a += x[right] * u, b += x[right + 1] * u;
                c += x[right + 2] * u, d += x[right + 3] * u;
            }
            const pirls_quad sums[] = {a, b, c, d};
            for (int k = 0; k < PIRLS_QUAD; k++)
                *(loose *)(gram + (right + k) * width + top) += sums[k];
        }
}

static inline void add_curvature(const pass *p, const tile *t, const double *w, double *sum) {
    const pirls_roster *roster = p->roster;
    int64_t width = roster->width, quads = width / PIRLS_QUAD;
    if (roster->wants_gram) add_gram(width, t, w, sum + p->gram_at);
    for (int k = 0; k < roster->terms; k++) {
        const pirls_roster_term *term = &roster->term[k];
        const int32_t *codes = term->codes + t->first;
        const double *slope = term->slope;
        const loose *x = (const loose *)t->x;
        loose *out =
            (loose *)(k < roster->leading ? roster->cross + term->first * width
                                          : sum + p->cross_at + (term->first - p->grouped) * width);
        for (int i = 0; i < t->count; i++, x += quads) {
            double weight = times(slope, t->first + i, w[i]);
            loose *line = out + codes[i] * quads;
            for (int j = 0; j < quads; j++) line[j] += weight * x[j];
        }
    }
    for (const pirls_pairing *q = roster->pairing; q < roster->pairing + roster->pairings; q++) {
        const double *one = roster->term[q->one].slope, *other = roster->term[q->other].slope;
        const int32_t *places = q->places + t->first;
        double *out = q->one < roster->leading
                          ? roster->products + q->first
                          : sum + p->products_at + (q->first - roster->grouped_products);
        for (int i = 0; i < t->count; i++)
            out[places[i]] += times(one, t->first + i, times(other, t->first + i, w[i]));
    }
}

static inline void visit_sums(const pass *p, const tile *t, pirls_partial *partial) {
    const pirls_request *request = p->request;
    pirls_totals totals = {0};
    pirls_host_terms(p->code, request->point.params, &request->stage, t->count, t->eta, t->y, t->wp,
                     t->spare[0], t->spare[1], &totals);
    partial->sum[DEVIANCE] += totals.deviance;
    partial->sum[PEARSON] += totals.pearson;
    partial->sum[PRIOR_WEIGHT] += totals.prior_weight;
    partial->flags[0] |= totals.flags;
    add_gradient(p, t, t->spare[0], partial->sum);
    if (p->gram) add_curvature(p, t, t->spare[1], partial->sum);
}

static inline void visit_ladder(const pass *p, const tile *t, pirls_partial *partial) {
    const pirls_request *request = p->request;
    double *slope = t->spare[0], *trial = t->spare[1];
    find_eta(p->roster, t, request->direction, false, slope);
    for (int i = 0; i < t->count; i++)
        if (t->wp[i] > 0)
            partial->peak = fmax(partial->peak, fabs(slope[i]) / (1 + fabs(t->eta[i])));
    for (int k = 0; k < request->rungs; k++) {
        pirls_totals totals = {0};
        for (int i = 0; i < t->count; i++) trial[i] = t->eta[i] + request->step[k] * slope[i];
        pirls_host_terms(p->code, request->point.params, &request->stage, t->count, trial, t->y,
                         t->wp, t->spare[2], t->spare[3], &totals);
        partial->sum[k] += totals.deviance;
        partial->flags[k] |= totals.flags;
    }
}

/* The part of row i's leverage that comes from the columns. */
static inline double column_leverage(const pass *p, const tile *t, int i) {
    const pirls_roster *roster = p->roster;
    int64_t width = roster->width, row = t->first + i;
    const double *x = t->x + i * width;
    pirls_quad square = {0};
    for (int64_t left = 0; left < width; left += PIRLS_QUAD) {
        pirls_quad sum = {0};
        for (int64_t j = 0; j < left + PIRLS_QUAD; j++)
            sum += x[j] * *(const loose *)(p->drift->root + j * width + left);
        for (const pirls_roster_term *k = roster->term; k < roster->term + roster->terms; k++)
            sum -= times(k->slope, row, 1) *
                   *(const loose *)(p->drift->spread + (k->first + k->codes[row]) * width + left);
        square += sum * sum;
    }
    return sum_of(&square);
}

static inline void find_leverages(const pass *p, const tile *t, double *restrict h) {
    const pirls_roster *roster = p->roster;
    for (int i = 0; i < t->count; i++) h[i] = p->drift->root ? column_leverage(p, t, i) : 0;
    for (const pirls_pairing *q = roster->pairing; q < roster->pairing + roster->pairings; q++) {
        const double *one = roster->term[q->one].slope, *other = roster->term[q->other].slope;
        const double *inverse = p->drift->inverse + q->first;
        const int32_t *places = q->places + t->first;
        double count = q->one == q->other ? 1 : 2;
        for (int i = 0; i < t->count; i++)
            h[i] +=
                times(one, t->first + i, times(other, t->first + i, count * inverse[places[i]]));
    }
}

static inline void visit_drift(const pass *p, const tile *t, pirls_partial *partial) {
    const pirls_drift_request *drift = p->drift;
    double *const *g = t->spare, *const *w = t->spare + 2;
    double *h = t->spare[4], *gaps = t->spare[5], *at = t->spare[6], params[PIRLS_MAX_PARAMS];
    bool by_eta = drift->param < 0;
    for (int i = 0; i < t->count; i++)
        gaps[i] = pirls_drift_gap(&drift->stage, drift->gap, t->eta[i], by_eta);
    for (int k = 0; k < 2; k++) {
        double side = k ? 1 : -1;
        pirls_copy(PIRLS_MAX_PARAMS, drift->params, params);
        if (!by_eta) params[drift->param] *= exp(side * drift->gap);
        for (int i = 0; by_eta && i < t->count; i++) at[i] = t->eta[i] + side * gaps[i];
        pirls_host_terms(p->code, params, &drift->stage, t->count, by_eta ? at : t->eta, t->y,
                         t->wp, g[k], w[k], &(pirls_totals){0});
    }
    find_leverages(p, t, h);
    double trace = 0;
    for (int i = 0; i < t->count; i++) {
        double inverse = t->wp[i] > 0 ? 0.5 / gaps[i] : 0;
        trace += h[i] *= (w[1][i] - w[0][i]) * inverse;
        if (!by_eta) h[i] = (g[1][i] - g[0][i]) * inverse;
    }
    partial->sum[0] += trace;
    add_gradient(p, t, h, partial->sum);
}

static int64_t first_row(const pass *p, int64_t chunk) {
    const pirls_roster *roster = p->roster;
    if (chunk == p->chunks) return roster->rows;
    return roster->starts[roster->term[0].codes[roster->rows * chunk / p->chunks]];
}

static void run_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    const pass *p = argument;
    const pirls_roster *roster = p->roster;
    const pirls_request *request = p->request;
    tile t = {.first = first_row(p, chunk), .eta = scratch};
    for (int64_t k = 1; k < TILE_ARRAYS; k++) t.spare[k - 1] = t.eta + k * TILE_ROWS;
    for (int64_t end = first_row(p, chunk + 1); t.first < end; t.first += TILE_ROWS) {
        t.count = (int)MIN(TILE_ROWS, end - t.first);
        t.x = roster->x + t.first * roster->width;
        t.y = roster->y + t.first;
        t.wp = roster->wp + t.first;
        find_eta(roster, &t, request ? request->point.beta : p->drift->beta, true, t.eta);
        if (!request)
            visit_drift(p, &t, partial);
        else if (request->kind == PIRLS_ASK_SUMS)
            visit_sums(p, &t, partial);
        else if (request->kind == PIRLS_ASK_LADDER)
            visit_ladder(p, &t, partial);
        else
            pirls_host_likelihood(p->code, request->point.params, (int)request->part,
                                  request->dispersion, t.count, t.eta, t.y, t.wp, partial->sum);
    }
}

#if PIRLS_X86
/* For registers that hold a whole quad. The arithmetic is the same. */
__attribute__((target("avx2"), flatten)) static void
run_wide_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    run_chunk(argument, chunk, scratch, partial);
}
#endif

static void lay_out(pass *p) {
    const pirls_roster *roster = p->roster;
    int64_t width = roster->width;
    p->grouped = roster->leading * roster->groups;
    int64_t rest = roster->effects - p->grouped;
    p->gram_at = SCALARS;
    p->cross_at = p->gram_at + (p->gram && roster->wants_gram ? width * width : 0);
    p->columns_at = p->cross_at + (p->gram ? rest * width : 0);
    p->effects_at = p->columns_at + width;
    p->products_at = p->effects_at + (p->gradient ? rest : 0);
    p->length = p->products_at + (p->gram ? roster->product_count - roster->grouped_products : 0);
    /* A chunk clears and adds its own sums, so it has some rows for each. */
    int64_t most = MIN(MOST_CHUNKS, roster->rows / CHUNK_ROWS);
    p->chunks = 1;
    while (2 * p->chunks <= most && (p->chunks == 1 || p->chunks * p->length <= roster->rows))
        p->chunks *= 2;
}

static pirls_status run_pass(pass *p, const pirls_partial **total, pirls_error *error) {
    const pirls_roster *roster = p->roster;
    const pirls_problem *problem = roster->problem;
    pirls_context *context = problem->context;
    int64_t width = roster->width;
    PIRLS_TRY(pirls_host_code_get(context, problem->family, problem->curvature, !roster->plain,
                                  &p->code, error));
    lay_out(p);
    if (p->gradient) pirls_spread_clear(context, p->grouped, p->gradient + width);
    if (p->gram) pirls_spread_clear(context, p->grouped * width, roster->cross);
    if (p->gram) pirls_spread_clear(context, roster->grouped_products, roster->products);
    pirls_job job = {.chunks = p->chunks,
                     .sums = p->length,
                     .scratch = sizeof(double[TILE_ARRAYS][TILE_ROWS]),
                     .run = run_chunk,
                     .argument = p};
#if PIRLS_X86
    if (pirls_isa_get() >= PIRLS_ISA_AVX2 && !roster->plain) job.run = run_wide_chunk;
#endif
    PIRLS_TRY(pirls_roster_run(roster, job, total, error));
    const double *sum = (*total)->sum;
    if (!p->gradient) return PIRLS_OK;
    pirls_copy(width, sum + p->columns_at, p->gradient);
    pirls_copy(p->products_at - p->effects_at, sum + p->effects_at,
               p->gradient + width + p->grouped);
    if (!p->gram) return PIRLS_OK;
    pirls_copy(p->columns_at - p->cross_at, sum + p->cross_at, roster->cross + p->grouped * width);
    pirls_copy(p->length - p->products_at, sum + p->products_at,
               roster->products + roster->grouped_products);
    return PIRLS_OK;
}

static pirls_status answer(pirls_roster *roster, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error) {
    pass p = {.roster = roster,
              .request = request,
              .gradient = reply->sums.gradient,
              .gram = request->gram};
    const pirls_partial *total = NULL;
    PIRLS_TRY(run_pass(&p, &total, error));
    const double *sum = total->sum;
    if (request->kind == PIRLS_ASK_SUMS) {
        reply->sums.deviance = sum[DEVIANCE];
        reply->sums.pearson = sum[PEARSON];
        reply->sums.prior_weight = sum[PRIOR_WEIGHT];
        reply->sums.flags = total->flags[0];
        if (p.gram) pirls_copy(p.cross_at - p.gram_at, sum + p.gram_at, reply->sums.gram);
    }
    for (int k = 0; k < request->rungs; k++) {
        reply->ladder.deviance[k] = sum[k];
        reply->ladder.flags[k] = total->flags[k];
    }
    reply->ladder.movement = total->peak;
    if (request->kind == PIRLS_ASK_LIKELIHOOD)
        reply->likelihood = (pirls_likelihood){sum[0], sum[1], sum[2]};
    return PIRLS_OK;
}

static pirls_status drift(pirls_roster *roster, pirls_drift_request *request, pirls_error *error) {
    pass p = {.roster = roster, .drift = request, .gradient = request->pull};
    const pirls_partial *total = NULL;
    PIRLS_TRY(run_pass(&p, &total, error));
    request->trace = total->sum[0];
    return PIRLS_OK;
}

const pirls_roster_table pirls_cpu_roster = {.answer = answer, .drift = drift};
