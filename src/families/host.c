#include "families/host.h"

#include <pthread.h>
#include <string.h>

#include "base/isa.h"
#include "families/handle.h"
#include "families/kernels.h"

static void bind_tuned(pirls_host_code *code) {
    switch (pirls_isa_get()) {
#if PIRLS_X86
    case PIRLS_ISA_AVX512: pirls_bind_avx512(code); break;
    case PIRLS_ISA_AVX2: pirls_bind_avx2(code); break;
#endif
    default: pirls_bind_portable(code);
    }
}

/* By distribution, link, whether observed and whether tuned. */
static pirls_host_code builtins[PIRLS_DISTRIBUTION_COUNT][PIRLS_LINK_POWER + 1][2][2];

static void bind_builtins(void) {
    for (int distribution = 0; distribution < PIRLS_DISTRIBUTION_COUNT; distribution++)
        for (int link = 0; link <= PIRLS_LINK_POWER; link++)
            for (int observed = 0; observed < 2; observed++) {
                pirls_host_code *forms = builtins[distribution][link][observed];
                forms[0] = forms[1] = (pirls_host_code){
                    .distribution = distribution,
                    .link = link,
                    .observed =
                        observed && !(pirls_distributions[distribution].canonical >> link & 1)};
                pirls_bind_plain(&forms[0]);
                bind_tuned(&forms[1]);
            }
}

const pirls_host_code *pirls_host_builtin(const pirls_family *family, pirls_curvature curvature,
                                          bool vector) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_builtins);
    ptrdiff_t distribution = family->pair.distribution - pirls_distributions;
    return &builtins[distribution][family->pair.link][curvature != PIRLS_FISHER][vector];
}

double pirls_host_row_cost(const pirls_family *family) {
    const pirls_distribution *d = family->pair.distribution;
    return d && d->row_seconds > 0 ? d->row_seconds : family->traits.canonical ? 3e-9 : 6e-9;
}

void pirls_host_rows(const pirls_host_code *code, const double *params, int64_t count,
                     const double *eta, const double *y, const double *wp, const pirls_rows *out) {
    for (int64_t i = 0; i < count; i++) {
        pirls_row row = code->row(code, eta[i], y[i], wp[i], params);
        pirls_rows_put(out, i, &row);
    }
}

/* Responses repeat, so each start is remembered in a small table, by the row that had it. */
void pirls_host_start(const pirls_host_code *code, const double *params, int64_t count,
                      const double *y, const double *wp, double *eta) {
    int64_t seen[64] = {0};
    for (int64_t i = 0; i < count; i++) {
        int64_t *slot =
            &seen[(pirls_bits(y[i]) + (pirls_bits(wp[i]) >> 7)) * 0x9e3779b97f4a7c15ULL >> 58];
        if (i > 0 && y[*slot] == y[i] && wp[*slot] == wp[i]) {
            eta[i] = eta[*slot];
        } else {
            eta[i] = code->start(code, y[i], wp[i], params);
            *slot = i;
        }
    }
}

/* Room to fill out a short last block. */
typedef struct padding {
    double eta[PIRLS_BLOCK], y[PIRLS_BLOCK], wp[PIRLS_BLOCK];
} padding;

static int rows_from(int64_t first, int64_t count) {
    return count - first < PIRLS_BLOCK ? (int)(count - first) : PIRLS_BLOCK;
}

/* The block that starts at row `first`. A short one repeats its last row at weight zero. */
static pirls_inputs block_at(const pirls_inputs *all, int64_t first, int rows, padding *room) {
    pirls_inputs in = {all->params, all->eta + first, all->y + first, all->wp + first};
    if (rows == PIRLS_BLOCK) return in;
    PIRLS_EACH_ROW {
        room->eta[i] = in.eta[i < rows ? i : rows - 1];
        room->y[i] = in.y[i < rows ? i : rows - 1];
        room->wp[i] = i < rows ? in.wp[i] : 0;
    }
    return (pirls_inputs){all->params, room->eta, room->y, room->wp};
}

static void put_block(const double *block, int64_t first, int rows, double *out) {
    if (out) memcpy(out + first, block, (size_t)rows * sizeof *out);
}

void pirls_host_means(const pirls_host_code *code, const double *params, int64_t count,
                      const double *eta, double *mu, double *slope) {
    padding room;
    double means[PIRLS_BLOCK], slopes[PIRLS_BLOCK];
    bool known = code && code->means;
    for (int64_t i = 0; !known && i < count; i++) slope[i] = NAN;
    for (int64_t first = 0; known && first < count; first += PIRLS_BLOCK) {
        int rows = rows_from(first, count);
        pirls_inputs in = block_at(&(pirls_inputs){params, eta, eta, eta}, first, rows, &room);
        code->means(code, &in, means, slopes);
        put_block(means, first, rows, mu);
        put_block(slopes, first, rows, slope);
    }
}

void pirls_host_counted_rows(const pirls_host_code *code, const double *params, int64_t count,
                             const double *eta, const double *y, const double *wp,
                             const pirls_rows *out) {
    if (out->w_hessian || out->w_solver || out->z_f || out->z_h || out->flags ||
        (out->mu && !code->means) || pirls_bits(eta[0]) == PIRLS_LEAST_ETA) {
        pirls_host_rows(code, params, count, eta, y, wp, out);
        return;
    }
    if (out->mu) pirls_host_means(code, params, count, eta, out->mu, NULL);
    pirls_lanes lanes = {0};
    padding room;
    double gradient[PIRLS_BLOCK], weight[PIRLS_BLOCK];
    for (int64_t first = 0; first < count && (out->grad_eta || out->w_fisher || out->dev);
         first += PIRLS_BLOCK) {
        int rows = rows_from(first, count);
        pirls_inputs in = block_at(&(pirls_inputs){params, eta, y, wp}, first, rows, &room);
        PIRLS_EACH_ROW lanes.deviance[i] = 0;
        (void)code->terms(code, &in, PIRLS_WEIGHT_FISHER, gradient, weight, &lanes);
        put_block(gradient, first, rows, out->grad_eta);
        put_block(weight, first, rows, out->w_fisher);
        put_block(lanes.deviance, first, rows, out->dev);
    }
}

_Static_assert(PIRLS_BLOCK == 64, "sum_lanes adds that many");

static double sum_lanes(const double *lanes) {
    double sums[8];
    for (int k = 0; k < 8; k++)
        sums[k] = ((lanes[k] + lanes[k + 8]) + (lanes[k + 16] + lanes[k + 24])) +
                  ((lanes[k + 32] + lanes[k + 40]) + (lanes[k + 48] + lanes[k + 56]));
    return ((sums[0] + sums[2]) + (sums[4] + sums[6])) +
           ((sums[1] + sums[3]) + (sums[5] + sums[7]));
}

/* The other stages start from the family's own terms and amend them, a row at a time. */
static unsigned block_terms(const pirls_host_code *code, const pirls_stage *stage,
                            const pirls_inputs *in, double *gradient, double *weight,
                            pirls_lanes *lanes) {
    double starts[PIRLS_BLOCK];
    pirls_inputs at = *in;
    unsigned flags = 0;
    bool uses_family = stage->mode != PIRLS_STAGE_INTERVAL;
    if (stage->mode == PIRLS_STAGE_FIT) {
        bool squares = stage->weight == PIRLS_WEIGHT_SQUARED_SCORE;
        flags = code->terms(code, in, squares ? PIRLS_WEIGHT_FISHER : stage->weight, gradient,
                            weight, lanes);
        if (squares) PIRLS_EACH_ROW weight[i] = gradient[i] * gradient[i];
        if (!(stage->barrier > 0)) return flags;
    } else if (uses_family) {
        pirls_host_start(code, in->params, PIRLS_BLOCK, in->y, in->wp, starts);
        at.eta = starts;
        flags = code->terms(code, &at, PIRLS_WEIGHT_FISHER, gradient, weight, lanes) &
                ~(unsigned)PIRLS_STAGE_BAD_ETA;
    }
    PIRLS_EACH_ROW {
        pirls_row row = {0};
        if (uses_family) {
            row.grad_eta = gradient[i];
            row.w_fisher = row.w_hessian = row.w_solver = weight[i];
        } else {
            lanes->prior_weight[i] += in->wp[i];
        }
        pirls_term term = pirls_stage_term(stage, in->eta[i], at.eta[i], in->wp[i], &row);
        gradient[i] = term.gradient;
        weight[i] = term.weight;
        lanes->deviance[i] += term.deviance;
        flags |= term.flags;
    }
    return flags;
}

void pirls_host_terms(const pirls_host_code *code, const double *params, const pirls_stage *stage,
                      int64_t count, const double *eta, const double *y, const double *wp,
                      double *gradient, double *weight, pirls_totals *totals) {
    const pirls_inputs all = {params, eta, y, wp};
    pirls_lanes lanes = {0};
    padding room;
    double last_gradient[PIRLS_BLOCK], last_weight[PIRLS_BLOCK];
    for (int64_t first = 0; first < count; first += PIRLS_BLOCK) {
        int rows = rows_from(first, count);
        bool whole = rows == PIRLS_BLOCK;
        pirls_inputs in = block_at(&all, first, rows, &room);
        totals->flags |= block_terms(code, stage, &in, whole ? gradient + first : last_gradient,
                                     whole ? weight + first : last_weight, &lanes);
        if (whole) continue;
        memcpy(gradient + first, last_gradient, (size_t)rows * sizeof *gradient);
        memcpy(weight + first, last_weight, (size_t)rows * sizeof *weight);
    }
    totals->deviance += sum_lanes(lanes.deviance);
    if (stage->mode == PIRLS_STAGE_FIT) totals->pearson += sum_lanes(lanes.pearson);
    totals->prior_weight += sum_lanes(lanes.prior_weight);
}

/* Under the identity or the log link most rows are least where the mean is y, which one run of the
 * vector code confirms. Writes those rows' weighted values, and NaN for the others. */
static void guess_least(const pirls_host_code *code, pirls_inputs in, double *least) {
    double eta[PIRLS_BLOCK], pull[PIRLS_BLOCK], weight[PIRLS_BLOCK], y = in.y[0];
    PIRLS_EACH_ROW least[i] = NAN;
    if (y == floor(y)) return; /* counts are sooner remembered */
    bool linear = code->row(code, y, y, 1, in.params).mu == y;
    if (!linear && !(fabs(code->row(code, log(y), y, 1, in.params).mu - y) <= 1e-13 * y)) return;
    PIRLS_EACH_ROW eta[i] = linear ? in.y[i] : in.y[i] > 0 ? log(in.y[i]) : 0;
    in.eta = eta;
    pirls_lanes lanes = {0};
    unsigned flags = code->terms(code, &in, PIRLS_WEIGHT_HESSIAN, pull, weight, &lanes);
    if (flags & ~(unsigned)PIRLS_FLAG_NOT_SMOOTH) return;
    PIRLS_EACH_ROW {
        if (weight[i] > 0 && fabs(pull[i]) <= 1e-13 * (fabs(eta[i]) + !linear) * weight[i])
            least[i] = lanes.deviance[i];
    }
}

/* Responses repeat, so each value that takes a search is remembered in a small table. */
static double sum_least(const pirls_host_code *code, const pirls_inputs *all, int64_t count) {
    double seen[64], found[64] = {0}, least[PIRLS_BLOCK], sum = 0;
    padding room;
    for (int k = 0; k < 64; k++) seen[k] = NAN;
    for (int64_t first = 0; first < count; first += PIRLS_BLOCK) {
        pirls_inputs in = block_at(all, first, rows_from(first, count), &room);
        guess_least(code, in, least);
        PIRLS_EACH_ROW {
            if (!(in.wp[i] > 0)) least[i] = 0;
            if (!isnan(least[i])) continue;
            pirls_word k = pirls_bits(in.y[i]) * 0x9e3779b97f4a7c15ULL >> 58;
            if (seen[k] != in.y[i])
                found[k] = code->row(code, pirls_from_bits(PIRLS_LEAST_ETA), seen[k] = in.y[i], 1,
                                     in.params)
                               .dev;
            least[i] = in.wp[i] * found[k];
        }
        sum += sum_lanes(least);
    }
    return sum;
}

void pirls_host_likelihood(const pirls_host_code *code, const double *params, int part,
                           double dispersion, int64_t count, const double *eta, const double *y,
                           const double *wp, double sums[3]) {
    if (part == PIRLS_LIKELIHOOD_SATURATED && code->raw_deviance) {
        sums[0] -= sum_least(code, &(pirls_inputs){params, eta, y, wp}, count) / 2;
        return;
    }
    bool theta = part == PIRLS_LIKELIHOOD_THETA;
    if (theta ? !code->theta : !code->loglik) return;
    const pirls_inputs all = {params, eta, y, wp};
    padding room;
    double lanes[2][PIRLS_BLOCK] = {{0}};
    for (int64_t first = 0; first < count; first += PIRLS_BLOCK) {
        pirls_inputs in = block_at(&all, first, rows_from(first, count), &room);
        if (theta)
            code->theta(code, &in, lanes[0], lanes[1]);
        else
            code->loglik(code, &in, dispersion, lanes[0]);
    }
    sums[theta ? 1 : 0] += sum_lanes(lanes[0]);
    if (theta) sums[2] += sum_lanes(lanes[1]);
}
