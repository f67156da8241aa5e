/* Runs a family's host code over any number of rows. */
#include <pthread.h>
#include <string.h>

#include "cpu/isa.h"
#include "families/handle.h"
#include "families/kernels.h"
#include "jit/module.h"

static const pirls_kernels *tuned_kernels(void) {
#if PIRLS_X86
    if (pirls_isa_get() == PIRLS_ISA_AVX512) return &pirls_kernels_avx512;
    if (pirls_isa_get() == PIRLS_ISA_AVX2) return &pirls_kernels_avx2;
#endif
    return &pirls_kernels_portable;
}

/* By distribution, link, whether observed and whether tuned. */
static pirls_host_code builtins[PIRLS_DISTRIBUTION_COUNT][PIRLS_LINK_COUNT][2][2];

static void bind_builtins(void) {
    for (int distribution = 0; distribution < PIRLS_DISTRIBUTION_COUNT; distribution++)
        for (int link = 0; link < PIRLS_LINK_COUNT; link++)
            for (int observed = 0; observed < 2; observed++) {
                pirls_host_code *forms = builtins[distribution][link][observed];
                forms[0] = forms[1] = (pirls_host_code){
                    .distribution = distribution,
                    .link = link,
                    .observed = observed && !pirls_is_canonical(distribution, link)};
                pirls_kernels_plain.bind(&forms[0]);
                tuned_kernels()->bind(&forms[1]);
            }
}

pirls_status pirls_host_code_get(pirls_context *context, const pirls_family *family,
                                 pirls_curvature curvature, bool vector,
                                 const pirls_host_code **code, pirls_error *error) {
    if (family->custom) return pirls_module_get(context, family, curvature, vector, code, error);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_builtins);
    *code = &builtins[family->entry->distribution][family->link][curvature != PIRLS_FISHER][vector];
    return PIRLS_OK;
}

double pirls_host_setup_cost(const pirls_family *family) {
    bool ready = !family->custom || pirls_module_find(family, PIRLS_OBSERVED, true) ||
                 pirls_module_find(family, PIRLS_FISHER, true);
    return ready ? 0 : 0.3;
}

double pirls_host_row_cost(const pirls_family *family) {
    if (!family->entry) return 6e-9;
    switch (family->entry->distribution) {
    case PIRLS_DISTRIBUTION_beta: return 300e-9;
    case PIRLS_DISTRIBUTION_tweedie: return 12e-9;
    default: return family->traits.canonical ? 3e-9 : 6e-9;
    }
}

void pirls_host_rows(const pirls_host_code *code, const double *params, int64_t count,
                     const double *eta, const double *y, const double *wp, const pirls_rows *out) {
    for (int64_t i = 0; i < count; i++) {
        pirls_row row = code->row(code, eta[i], y[i], wp[i], params);
        if (out->mu) out->mu[i] = row.mu;
        if (out->grad_eta) out->grad_eta[i] = row.grad_eta;
        if (out->w_fisher) out->w_fisher[i] = row.w_fisher;
        if (out->w_hessian) out->w_hessian[i] = row.w_hessian;
        if (out->w_solver) out->w_solver[i] = row.w_solver;
        if (out->z_f) out->z_f[i] = row.z_f;
        if (out->z_h) out->z_h[i] = row.z_h;
        if (out->dev) out->dev[i] = row.dev;
        if (out->flags) out->flags[i] = row.flags;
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

static double sum_lanes(const double *lanes) {
    double sums[4] = {0};
    for (int i = 0; i < PIRLS_BLOCK; i += 4)
        for (int k = 0; k < 4; k++) sums[k] += lanes[i + k];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Any stage, a row at a time once the family has been evaluated. */
static unsigned general_terms(const pirls_host_code *code, const pirls_stage *stage,
                              const pirls_inputs *in, double *gradient, double *weight,
                              pirls_lanes *lanes) {
    double starts[PIRLS_BLOCK];
    pirls_inputs at = *in;
    if (stage->mode == PIRLS_STAGE_START) {
        pirls_host_start(code, in->params, PIRLS_BLOCK, in->y, in->wp, starts);
        at.eta = starts;
    }
    pirls_block block;
    if (stage->mode == PIRLS_STAGE_INTERVAL)
        memset(&block, 0, sizeof block);
    else
        code->block(code, &at, &block);
    unsigned flags = 0;
    PIRLS_EACH_ROW {
        pirls_row row = {.grad_eta = block.grad_eta[i],
                         .w_fisher = block.w_fisher[i],
                         .w_hessian = block.w_hessian[i],
                         .w_solver = block.w_solver[i],
                         .dev = block.dev[i],
                         .flags = block.flags[i]};
        pirls_term term = pirls_stage_term(stage, in->eta[i], at.eta[i], in->wp[i], &row);
        gradient[i] = term.gradient;
        weight[i] = term.weight;
        lanes->deviance[i] += term.deviance;
        lanes->pearson[i] += term.pearson;
        lanes->prior_weight[i] += in->wp[i];
        flags |= term.flags;
    }
    return flags;
}

static unsigned block_terms(const pirls_kernels *kernels, const pirls_host_code *code,
                            const pirls_stage *stage, const pirls_inputs *in, double *gradient,
                            double *weight, pirls_lanes *lanes) {
    if (stage->mode != PIRLS_STAGE_FIT || stage->barrier > 0)
        return general_terms(code, stage, in, gradient, weight, lanes);
    pirls_block block;
    code->block(code, in, &block);
    const double *chosen = stage->weight == PIRLS_WEIGHT_FISHER    ? block.w_fisher
                           : stage->weight == PIRLS_WEIGHT_HESSIAN ? block.w_hessian
                                                                   : block.w_solver;
    return kernels->terms(in, &block, chosen, gradient, weight, lanes);
}

void pirls_host_terms(const pirls_host_code *code, const double *params, const pirls_stage *stage,
                      int64_t count, const double *eta, const double *y, const double *wp,
                      double *gradient, double *weight, pirls_totals *totals) {
    const pirls_kernels *kernels = tuned_kernels();
    const pirls_inputs all = {params, eta, y, wp};
    pirls_lanes lanes = {0};
    padding room;
    double last_gradient[PIRLS_BLOCK], last_weight[PIRLS_BLOCK];
    for (int64_t first = 0; first < count; first += PIRLS_BLOCK) {
        int rows = rows_from(first, count);
        bool whole = rows == PIRLS_BLOCK;
        pirls_inputs in = block_at(&all, first, rows, &room);
        totals->flags |=
            block_terms(kernels, code, stage, &in, whole ? gradient + first : last_gradient,
                        whole ? weight + first : last_weight, &lanes);
        if (whole) continue;
        memcpy(gradient + first, last_gradient, (size_t)rows * sizeof *gradient);
        memcpy(weight + first, last_weight, (size_t)rows * sizeof *weight);
    }
    totals->deviance += sum_lanes(lanes.deviance);
    totals->pearson += sum_lanes(lanes.pearson);
    totals->prior_weight += sum_lanes(lanes.prior_weight);
}

static void add_counted(const double *wp, const double *values, double *restrict lanes) {
    PIRLS_EACH_ROW lanes[i] += pirls_from_bits(pirls_bits(values[i]) & (wp[i] > 0 ? ~0ULL : 0));
}

void pirls_host_likelihood(const pirls_host_code *code, const double *params, int part,
                           double dispersion, int64_t count, const double *eta, const double *y,
                           const double *wp, double sums[3]) {
    bool theta = part == PIRLS_LIKELIHOOD_THETA;
    if (theta ? !code->theta : !code->loglik) return;
    const pirls_inputs all = {params, eta, y, wp};
    padding room;
    double values[3][PIRLS_BLOCK], lanes[3][PIRLS_BLOCK] = {{0}};
    int low = theta ? 1 : 0, high = theta ? 2 : 0;
    for (int64_t first = 0; first < count; first += PIRLS_BLOCK) {
        pirls_inputs in = block_at(&all, first, rows_from(first, count), &room);
        if (theta)
            code->theta(code, &in, values[1], values[2]);
        else
            code->loglik(code, &in, dispersion, values[0]);
        for (int k = low; k <= high; k++) add_counted(in.wp, values[k], lanes[k]);
    }
    for (int k = low; k <= high; k++) sums[k] += sum_lanes(lanes[k]);
}
