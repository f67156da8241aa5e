/* The passes over a panel that eliminate its groups. */
#include "cpu/panel/panel.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/isa.h"

enum { DEVIANCE, PEARSON, PRIOR_WEIGHT, SCALARS = 2 * PIRLS_QUAD };

/* Rows whose levels are fetched early, and those whose own values are. The processor would fetch
 * those by itself, but not while it waits for levels. */
enum { AHEAD = 24, FAR_AHEAD = 256, LINE_ROWS = 8 };

/* GCC drops calls to a function that only fetches, unless it is inlined first. */
#define FETCHING __attribute__((always_inline)) static inline void

FETCHING fetch(const void *address) { __builtin_prefetch(address, 0, 2); }

/* For the loops that read only weights and codes. */
FETCHING fetch_group(const pirls_panel *panel, int terms, int64_t group) {
    int64_t end = MIN(panel->starts[group + 1] + FAR_AHEAD, panel->rows);
    int64_t later = MIN(group + FAR_AHEAD / 4, panel->groups - 1);
    for (int64_t i = panel->starts[group] + FAR_AHEAD; i < end; i += LINE_ROWS) {
        fetch(panel->w + i);
        for (int k = 0; k < terms; k++) fetch(pirls_panel_codes(panel, k) + i);
    }
    fetch(panel->starts + later);
    fetch(panel->sums.diagonal + panel->q + later);
}

/* The lanes of a level's own sums. */
enum { WEIGHT, GRADIENT, SIZE, REDUCED };

/* A visitor is compiled again for registers that hold a whole quad. The arithmetic is the same. */
#if PIRLS_X86
#define DEFINE_WIDE(visit)                                                                         \
    __attribute__((target("avx2"), flatten)) static void visit##_wide(                             \
        const pirls_panel *panel, const void *task, const pirls_slab *slab, void *scratch,         \
        pirls_partial *partial) {                                                                  \
        visit(panel, task, slab, scratch, partial);                                                \
    }
#define WIDEST(visit) (pirls_isa_get() >= PIRLS_ISA_AVX2 && !panel->plain ? visit##_wide : (visit))
#else
#define DEFINE_WIDE(visit)
#define WIDEST(visit) (visit)
#endif

static double inverse_of(double weight) { return weight > 1e-290 ? 1 / weight : 0; }

/* Where things are in a partial. A level of the rest has its own sums and then its blocks of pulls
 * together, so that a row touches few cache lines. `products` has, for the gradient and then each
 * regressor, its blocks of products with Z. */
typedef struct totals {
    pirls_quad *levels, *shifts, *products;
    double *squares; /* of X, and then X'g */
} totals;

static totals totals_of(const pirls_panel *panel, double *sum) {
    pirls_quad *levels = (pirls_quad *)(sum + SCALARS);
    pirls_quad *shifts = levels + (1 + panel->blocks) * panel->rest,
               *products = shifts + panel->blocks;
    return (totals){levels, shifts, products,
                    (double *)(products + (int64_t)(panel->q + 1) * panel->blocks)};
}

/* Writes one block of X T - D C. */
static void load_block(const pirls_panel *panel, const pirls_slab *slab, int block,
                       pirls_quad *restrict z) {
    int64_t count = slab->count, q = panel->q;
    const pirls_quad *centres = panel->sums.centres + block * panel->rest;
    const double *x[PIRLS_QUAD];
    pirls_quad used = {0};
    for (int64_t lane = 0, j = block * PIRLS_QUAD - 1; lane < PIRLS_QUAD; lane++, j++) {
        used[lane] = j >= 0 && j < q;
        x[lane] = panel->x + (used[lane] != 0 ? j : 0) * panel->rows + slab->first;
    }
    for (int64_t i = 0; i < count; i++)
        z[i] = used * (pirls_quad){x[0][i], x[1][i], x[2][i], x[3][i]};
    for (int64_t lane = 0, j = block * PIRLS_QUAD - 1; lane < PIRLS_QUAD && j < q; lane++, j++)
        for (int64_t k = 0; k < j; k++) {
            const double *earlier = panel->x + k * panel->rows + slab->first;
            double times = panel->sums.transform[j * q + k];
            for (int64_t i = 0; times != 0 && i < count; i++)
                ((double *)z)[i * PIRLS_QUAD + lane] += times * earlier[i];
        }
    for (int k = 0; k < panel->others; k++) {
        const int32_t *codes = pirls_panel_codes(panel, k) + slab->first;
        for (int64_t i = 0; i < count; i++) {
            __builtin_prefetch(centres + codes[i + AHEAD < count ? i + AHEAD : i]);
            z[i] -= centres[codes[i]];
        }
    }
    for (int k = panel->others; k < pirls_panel_terms(panel); k++) {
        const int32_t *codes = pirls_panel_codes(panel, k) + slab->first;
        const double *values = pirls_panel_values(panel, k) + slab->first;
        for (int64_t i = 0; i < count; i++) z[i] -= values[i] * centres[codes[i]];
    }
}

/* Fetches the levels of the largest of the others, during a loop that has no need of memory. */
typedef struct errand {
    const int32_t *codes;
    const pirls_quad *levels;
    int64_t stride;
} errand;

static errand errand_for(const pirls_panel *panel, int64_t first, const pirls_quad *levels,
                         int64_t stride) {
    const int32_t *firsts = panel->firsts;
    int largest = 0;
    for (int k = 1; k < panel->others; k++)
        if (firsts[k + 1] - firsts[k] > firsts[largest + 1] - firsts[largest]) largest = k;
    return (errand){panel->rest ? pirls_panel_codes(panel, largest) + first : NULL, levels, stride};
}

FETCHING run_errand(errand e, int64_t row) {
    if (e.codes) fetch(e.levels + e.codes[row] * e.stride);
}

/* Takes the groups' means off a block, and writes it times the weights. In the first block the
 * gradient's lane comes as zeros, and leaves as minus the group's own step. `own` gets what each
 * row adds to its levels' own sums. */
static void centre_block(const pirls_panel *panel, const pirls_slab *slab, int block,
                         const double *g, double *gradient, pirls_quad *restrict z,
                         pirls_quad *restrict weighted, pirls_quad *restrict own, totals t) {
    const double *w = panel->w + slab->first;
    double *diagonal = panel->sums.diagonal + panel->q;
    const errand levels = errand_for(panel, slab->first, t.levels + block, 1 + panel->blocks);
    pirls_quad shift = {0};
    for (int64_t group = slab->group, from = 0, end; group < slab->end; group++, from = end) {
        pirls_quad mean = {0};
        double weight = 0, pull = 0;
        end = panel->starts[group + 1] - slab->first;
        for (int64_t i = from; i < end; i++) mean += w[i] * z[i], weight += w[i], pull += g[i];
        if (block == 0)
            mean += (pirls_quad){pull}, gradient[group] = pull, diagonal[group] = weight;
        double inverse = inverse_of(weight);
        mean *= inverse;
        panel->sums.means[block * panel->groups + group] = mean;
        shift += pull * mean;
        for (int64_t i = from; i < end; i++) {
            z[i] -= mean;
            weighted[i] = w[i] * z[i] + (pirls_quad){block == 0 ? g[i] : 0};
            if (block == 0)
                own[i] = (pirls_quad){w[i], g[i], fabs(g[i]), w[i] * (1 - w[i] * inverse)};
            run_errand(levels, i);
        }
    }
    t.shifts[block] += shift;
}

/* Adds a block to the levels' pulls, and with the first their own sums. */
static void scatter(const pirls_panel *panel, const pirls_slab *slab, int block,
                    const pirls_quad *own, const pirls_quad *weighted,
                    pirls_quad *restrict levels) {
    int64_t count = slab->count, stride = 1 + panel->blocks;
    for (int k = 0; k < panel->others; k++) {
        const int32_t *codes = pirls_panel_codes(panel, k) + slab->first;
        for (int64_t i = 0; i < count; i++) {
            pirls_quad *level = levels + codes[i] * stride;
            __builtin_prefetch(levels + codes[i + AHEAD < count ? i + AHEAD : i] * stride + block,
                               1);
            if (block == 0) *level += own[i];
            level[1 + block] += weighted[i];
        }
    }
    for (int k = panel->others; k < pirls_panel_terms(panel); k++) {
        const int32_t *codes = pirls_panel_codes(panel, k) + slab->first;
        const double *v = pirls_panel_values(panel, k) + slab->first;
        for (int64_t i = 0; i < count; i++) {
            pirls_quad *level = levels + codes[i] * stride;
            if (block == 0) *level += own[i] * (pirls_quad){v[i] * v[i], v[i], fabs(v[i])};
            level[1 + block] += v[i] * weighted[i];
        }
    }
}

/* Adds the products of the lanes of `weighted` with a block of Z. */
static void multiply(int64_t count, const pirls_quad *weighted, const pirls_quad *z, int lanes,
                     int64_t stride, pirls_quad *products, errand next) {
    pirls_quad a = {0}, b = {0}, c = {0}, d = {0};
    for (int64_t i = 0; i < count; i++) {
        const double *u = (const double *)&weighted[i];
        a += u[0] * z[i], b += u[1] * z[i], c += u[2] * z[i], d += u[3] * z[i];
        run_errand(next, i);
    }
    const pirls_quad sums[] = {a, b, c, d};
    for (int k = 0; k < lanes && k < PIRLS_QUAD; k++) products[k * stride] += sums[k];
}

/* See PIRLS_PANEL_STRAIGHT. `work` has two doubles a row. */
static void mend_weights(const pirls_panel *panel, const pirls_request *request,
                         const pirls_slab *slab, const double *eta, double *work) {
    const double *wp = panel->wp + slab->first;
    double *w = panel->w + slab->first;
    pirls_stage stage = request->stage;
    bool lacks = false;
    if (stage.mode == PIRLS_STAGE_FIT && stage.weight == PIRLS_WEIGHT_HESSIAN)
        for (int64_t i = 0; i < slab->count; i++)
            lacks |= (w[i] <= 0 || stage.barrier > 0) && wp[i] > 0;
    if (lacks) {
        const double part = PIRLS_PANEL_STRAIGHT;
        stage.weight = PIRLS_WEIGHT_SOLVER;
        pirls_host_terms(panel->code, request->point.params, &stage, slab->count, eta,
                         panel->y + slab->first, wp, work + slab->count, work, &(pirls_totals){0});
        for (int64_t i = 0; i < slab->count; i++)
            if (w[i] <= part * work[i]) w[i] = (w[i] > -part * work[i] ? part : 1) * work[i];
    }
    for (int64_t i = 0; panel->sums.damping > 0 && i < slab->count; i++)
        w[i] += panel->sums.damping * wp[i];
}

FETCHING fetch_rows(const pirls_panel *panel, int64_t first, int64_t count) {
    for (int64_t i = first; i < first + MIN(count, 2 * (int64_t)FAR_AHEAD); i += LINE_ROWS) {
        fetch(panel->y + i), fetch(panel->wp + i), fetch(panel->w + i);
        for (int j = 0; j < MIN(panel->q, PIRLS_QUAD); j++) fetch(panel->x + j * panel->rows + i);
        for (int k = 0; k < panel->others; k++) fetch(pirls_panel_codes(panel, k) + i);
    }
}

typedef struct adding {
    const pirls_request *request;
    double *gradient;
} adding;

static void visit_sums(const pirls_panel *panel, const void *task, const pirls_slab *slab,
                       void *scratch, pirls_partial *partial) {
    const pirls_request *request = ((const adding *)task)->request;
    int64_t first = slab->first, count = slab->count, blocks = panel->blocks;
    pirls_quad *z = scratch, *weighted = z + blocks * count, *own = weighted + count;
    double *eta = (double *)(own + count), *g = eta + count, *w = panel->w + first;
    const totals t = totals_of(panel, partial->sum);
    pirls_totals rows = {0};
    pirls_panel_eta(panel, slab, request->point.beta, !request->point.skip_offset, eta);
    pirls_host_terms(panel->code, request->point.params, &request->stage, count, eta,
                     panel->y + first, panel->wp + first, g, request->gram ? w : g + count, &rows);
    partial->sum[DEVIANCE] += rows.deviance;
    partial->sum[PEARSON] += rows.pearson;
    partial->sum[PRIOR_WEIGHT] += rows.prior_weight;
    partial->flags[0] |= rows.flags;
    if (request->gram) mend_weights(panel, request, slab, eta, g + count);

    for (int64_t j = 0; j < panel->q; j++) {
        const double *x = panel->x + j * panel->rows + first;
        double squares[PIRLS_QUAD] = {0}, pulls[PIRLS_QUAD] = {0};
        int64_t i = 0;
        for (; i + PIRLS_QUAD <= count; i += PIRLS_QUAD)
            for (int k = 0; k < PIRLS_QUAD; k++)
                squares[k] += w[i + k] * x[i + k] * x[i + k], pulls[k] += g[i + k] * x[i + k];
        for (; i < count; i++) squares[0] += w[i] * x[i] * x[i], pulls[0] += g[i] * x[i];
        for (int k = 0; k < PIRLS_QUAD; k++)
            t.squares[j] += squares[k], t.squares[panel->q + j] += pulls[k];
    }
    errand next = {0};
    if (first + 2 * count <= panel->rows) {
        next =
            errand_for(panel, first + count, panel->sums.centres + (blocks - 1) * panel->rest, 1);
        fetch_rows(panel, first + count, count);
    }
    for (int b = panel->blocks - 1; b >= 0; b--) {
        load_block(panel, slab, b, z + b * count);
        centre_block(panel, slab, b, g, ((const adding *)task)->gradient + panel->q, z + b * count,
                     weighted, own, t);
        scatter(panel, slab, b, own, weighted, t.levels);
        for (int64_t later = b; later < blocks; later++)
            multiply(count, weighted, z + later * count, panel->q + 1 - b * PIRLS_QUAD, blocks,
                     t.products + (int64_t)b * PIRLS_QUAD * blocks + later,
                     later == 0 ? next : (errand){0});
    }
}

DEFINE_WIDE(visit_sums)

pirls_status pirls_panel_add_up(pirls_panel *panel, const pirls_request *request, pirls_sums *sums,
                                pirls_error *error) {
    int64_t q = panel->q, blocks = panel->blocks, rest = panel->rest;
    pirls_panel_sums *own = &panel->sums;
    const pirls_partial *total = NULL;
    const pirls_panel_pass pass = {WIDEST(visit_sums), &(adding){request, sums->gradient},
                                   SCALARS + PIRLS_QUAD * (rest + blocks * (rest + q + 2)) + 2 * q,
                                   PIRLS_QUAD * (blocks + 2) + 4};
    PIRLS_TRY(pirls_panel_run(panel, pass, &total, error));
    const totals t = totals_of(panel, (double *)total->sum);
    sums->deviance = total->sum[DEVIANCE];
    sums->pearson = total->sum[PEARSON];
    sums->prior_weight = total->sum[PRIOR_WEIGHT];
    sums->flags = total->flags[0];
    pirls_copy(q, t.squares, own->diagonal);
    for (int j = 0; j < q; j++) {
        sums->gradient[j] = t.squares[q + j];
        own->shifts[j] = *pirls_panel_lane(t.shifts, 1, 0, j);
        own->gradient[j] = *pirls_panel_lane(t.products, 1, 0, j);
        for (int k = 0; k <= j; k++)
            own->gram[j * q + k] = *pirls_panel_lane(t.products + (k + 1) * blocks, 1, 0, j);
    }
    own->noise = 0;
    for (int64_t l = 0, at = q + panel->groups; l < rest; l++, at++) {
        const pirls_quad *level = t.levels + l * (1 + blocks);
        for (int64_t b = 0; b < blocks; b++) own->pulls[b * rest + l] = level[1 + b];
        own->diagonal[at] = level[0][WEIGHT];
        own->reduced[l] = pirls_greater(level[0][REDUCED], level[0][WEIGHT] / 2);
        sums->gradient[at] = level[0][GRADIENT];
        own->noise += level[0][SIZE] * (level[0][SIZE] * inverse_of(level[0][WEIGHT]));
    }
    return PIRLS_OK;
}

static inline void multiply_groups(const pirls_panel *panel, int others, int sloped,
                                   const pirls_quad *v, const pirls_slab *slab,
                                   pirls_quad *restrict t, pirls_quad *restrict out) {
    const double *w = panel->w, *diagonal = panel->sums.diagonal + panel->q;
    const int32_t *codes = panel->codes;
    const int64_t *starts = panel->starts, rows = panel->rows, last = slab->end;
    for (int64_t group = slab->group; group < last; group++) {
        int64_t from = starts[group], end = starts[group + 1];
        fetch_group(panel, others + sloped, group);
        pirls_quad mean = {0};
        for (int64_t i = from; i < end; i++) {
            int32_t ahead = codes[i + AHEAD < rows ? i + AHEAD : i];
            __builtin_prefetch(v + ahead);
            __builtin_prefetch(out + ahead, 1);
            pirls_quad sum = others ? v[codes[i]] : (pirls_quad){0};
            for (int k = 1; k < others; k++) sum += v[codes[k * rows + i]];
            for (int k = 0; k < sloped; k++)
                sum += panel->values[k * rows + i] * v[codes[(others + k) * rows + i]];
            mean += w[i] * (t[i - from] = sum);
        }
        mean *= inverse_of(diagonal[group]);
        for (int64_t i = from; i < end; i++) {
            pirls_quad pull = w[i] * (t[i - from] - mean);
            for (int k = 0; k < others; k++) out[codes[k * rows + i]] += pull;
            for (int k = 0; k < sloped; k++)
                out[codes[(others + k) * rows + i]] += panel->values[k * rows + i] * pull;
        }
    }
}

/* The usual numbers of factors get loops of their own. */
static void visit_product(const pirls_panel *panel, const void *task, const pirls_slab *slab,
                          void *scratch, pirls_partial *partial) {
    pirls_quad *out = (pirls_quad *)partial->sum;
    if (panel->others == 1 && !panel->sloped)
        multiply_groups(panel, 1, 0, task, slab, scratch, out);
    else if (panel->others == 2 && !panel->sloped)
        multiply_groups(panel, 2, 0, task, slab, scratch, out);
    else
        multiply_groups(panel, panel->others, panel->sloped, task, slab, scratch, out);
}

DEFINE_WIDE(visit_product)

pirls_status pirls_cpu_panel_product(const pirls_panel *panel, const pirls_quad *v, pirls_quad *out,
                                     pirls_error *error) {
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_panel_run(
        panel, (pirls_panel_pass){WIDEST(visit_product), v, PIRLS_QUAD * panel->rest, PIRLS_QUAD},
        &total, error));
    memcpy(out, total->sum, panel->rest * sizeof *out);
    return PIRLS_OK;
}

typedef struct substitution {
    const double *v;
    int64_t stride;
    double *out;
} substitution;

static void visit_groups(const pirls_panel *panel, const void *task, const pirls_slab *slab,
                         void *scratch, pirls_partial *partial) {
    (void)scratch, (void)partial;
    const substitution *s = task;
    for (int64_t group = slab->group; group < slab->end; group++) {
        double sum = 0;
        fetch_group(panel, pirls_panel_terms(panel), group);
        for (int k = 0; k < pirls_panel_terms(panel); k++) {
            const int32_t *codes = pirls_panel_codes(panel, k);
            const double *values = pirls_panel_values(panel, k);
            for (int64_t i = panel->starts[group]; i < panel->starts[group + 1]; i++)
                sum += panel->w[i] * s->v[codes[i]] * (values ? values[i] : 1);
        }
        s->out[group * s->stride] -= sum * inverse_of(panel->sums.diagonal[panel->q + group]);
    }
}

pirls_status pirls_cpu_panel_substitute(const pirls_panel *panel, const double *v, int stride,
                                        double *out, pirls_error *error) {
    const pirls_panel_pass pass = {visit_groups, &(substitution){v, stride, out}, 0, 0};
    return pirls_panel_run(panel, pass, NULL, error);
}

static void visit_step(const pirls_panel *panel, const void *task, const pirls_slab *slab,
                       void *scratch, pirls_partial *partial) {
    const pirls_panel_step *step = task;
    for (int64_t g = slab->group; g < slab->end; g++) {
        double move = step->moves ? panel->sums.means[g][0] : 0;
        step->groups[g] = step->closed && move > -0.999 ? log1p(move) : move;
        partial->sum[0] += move * panel->sums.diagonal[panel->q + g] * step->groups[g];
        for (int j = 0; j < panel->q; j++)
            if (step->slopes[j] != 0)
                step->groups[g] -=
                    step->slopes[j] * *pirls_panel_lane(panel->sums.means, panel->groups, g, j);
    }
    if (panel->rest)
        visit_groups(panel, &(substitution){step->rest, 1, step->groups}, slab, scratch, partial);
}

pirls_status pirls_cpu_panel_complete(const pirls_panel *panel, pirls_panel_step *step,
                                      pirls_error *error) {
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_panel_run(panel, (pirls_panel_pass){visit_step, step, 1, 0}, &total, error));
    step->gain = total->sum[0];
    return PIRLS_OK;
}
