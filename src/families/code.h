/* What a family compiled for the host provides, whether built in or loaded at run time. */
#ifndef PIRLS_CODE_H
#define PIRLS_CODE_H

#include "base/stage.h"
#include "families/numeric.h"

/* Kernels take exactly this many rows, so that their loops have no remainder. */
enum { PIRLS_BLOCK = 64 };

/* Running sums, one for each place in a block. */
typedef struct pirls_lanes {
    _Alignas(64) double deviance[PIRLS_BLOCK];
    double pearson[PIRLS_BLOCK], prior_weight[PIRLS_BLOCK];
} pirls_lanes;

/* The inputs of PIRLS_BLOCK rows. */
typedef struct pirls_inputs {
    const double *params, *eta, *y, *wp;
} pirls_inputs;

typedef struct pirls_host_code {
    pirls_row (*row)(const struct pirls_host_code *code, double eta, double y, double wp,
                     const double *params);
    double (*start)(const struct pirls_host_code *code, double y, double wp, const double *params);
    /* pirls_stage_term under PIRLS_STAGE_FIT without a barrier. Returns the flags. */
    unsigned (*terms)(const struct pirls_host_code *code, const pirls_inputs *in, int weight_kind,
                      double *restrict gradient, double *restrict weight,
                      pirls_lanes *restrict lanes);
    /* Adds each row's log-likelihood, saturated or whole as the family has it. */
    void (*loglik)(const struct pirls_host_code *code, const pirls_inputs *in, double dispersion,
                   double *restrict out);
    /* Adds each row's two derivatives by log theta. NULL without a theta. */
    void (*theta)(const struct pirls_host_code *code, const pirls_inputs *in,
                  double *restrict score, double *restrict slope);
    bool raw_deviance; /* `row` gives the least deviance for PIRLS_LEAST_ETA */

    int distribution, link; /* of a built-in pair */
    bool observed;          /* unless it is compiled in */
    /* Built-in pairs only: `mu` and its derivative, which is NaN where the link has limited eta. */
    void (*means)(const struct pirls_host_code *code, const pirls_inputs *in, double *restrict mu,
                  double *restrict slope);
} pirls_host_code;

#define PIRLS_EACH_ROW for (int i = 0; i < PIRLS_BLOCK; i++)

/* Narrow, so that a vector of them spans many rows. GCC then interleaves the arithmetic of as many,
 * which hides its latency. */
typedef unsigned short pirls_block_flags;

/* Adds row i of a block, with the weight `chosen`. */
PIRLS_FN void pirls_block_add(int i, double wp, pirls_row row, double chosen, double *gradient,
                              double *weight, pirls_lanes *lanes) {
    double pearson = row.grad_eta * row.grad_eta / row.w_fisher;
    gradient[i] = row.grad_eta;
    weight[i] = chosen;
    lanes->deviance[i] += row.dev;
    lanes->pearson[i] += row.w_fisher > 0 ? pearson : 0;
    lanes->prior_weight[i] += wp;
}

PIRLS_FN double pirls_if_counted(double wp, double value) { return wp > 0 ? value : 0; }

/* The same for a row whose weight may be zero. Returns its flags. */
PIRLS_FN pirls_block_flags pirls_block_add_any(int i, double eta, double wp, pirls_row row,
                                               double chosen, double *gradient, double *weight,
                                               pirls_lanes *lanes) {
    row.grad_eta = pirls_if_counted(wp, row.grad_eta);
    row.dev = pirls_if_counted(wp, row.dev);
    row.w_fisher = pirls_if_counted(wp, row.w_fisher);
    pirls_block_add(i, wp, row, pirls_if_counted(wp, chosen), gradient, weight, lanes);
    return (wp > 0 ? row.flags : 0) | (fabs(eta) < PIRLS_INFINITY ? 0 : PIRLS_STAGE_BAD_ETA);
}

/* Whether a block's every y is 0 or 1. */
PIRLS_FN bool pirls_block_is_binary(const double *y) {
    pirls_word others = 0;
    PIRLS_EACH_ROW others |= pirls_bits(y[i] * (1 - y[i]));
    return others << 1 == 0;
}

#endif
