/* What a family compiled for the host provides, whether built in or loaded at run time. */
#ifndef PIRLS_HOST_H
#define PIRLS_HOST_H

#include "families/numeric.h"
#include "families/stage.h"

/* Kernels take exactly this many rows, so that their loops have no remainder. */
enum { PIRLS_BLOCK = 64 };

/* The outputs of the row contract that a pass needs. */
typedef struct pirls_block {
    _Alignas(64) double grad_eta[PIRLS_BLOCK];
    double w_fisher[PIRLS_BLOCK], w_hessian[PIRLS_BLOCK], w_solver[PIRLS_BLOCK], dev[PIRLS_BLOCK];
    unsigned flags[PIRLS_BLOCK];
} pirls_block;

/* The inputs of PIRLS_BLOCK rows. */
typedef struct pirls_inputs {
    const double *params, *eta, *y, *wp;
} pirls_inputs;

struct pirls_host_code {
    pirls_row (*row)(const struct pirls_host_code *code, double eta, double y, double wp,
                     const double *params);
    double (*start)(const struct pirls_host_code *code, double y, double wp, const double *params);
    void (*block)(const struct pirls_host_code *code, const pirls_inputs *in,
                  pirls_block *restrict out);
    /* Each row's log-likelihood, saturated or whole as the family has it. */
    void (*loglik)(const struct pirls_host_code *code, const pirls_inputs *in, double dispersion,
                   double *restrict out);
    /* Each row's two derivatives by log theta. NULL without a theta. */
    void (*theta)(const struct pirls_host_code *code, const pirls_inputs *in,
                  double *restrict score, double *restrict slope);

    /* Built-in pairs only. */
    int distribution, link;
    bool observed;
};

#define PIRLS_EACH_ROW for (int i = 0; i < PIRLS_BLOCK; i++)

PIRLS_FN void pirls_block_set(pirls_block *block, int i, pirls_row row) {
    block->grad_eta[i] = row.grad_eta;
    block->w_fisher[i] = row.w_fisher;
    block->w_hessian[i] = row.w_hessian;
    block->w_solver[i] = row.w_solver;
    block->dev[i] = row.dev;
    block->flags[i] = row.flags;
}

/* Whether a block's every y is 0 or 1. */
PIRLS_FN bool pirls_block_is_binary(const double *y) {
    pirls_word others = 0;
    PIRLS_EACH_ROW others |= pirls_bits(y[i] * (1 - y[i]));
    return others << 1 == 0;
}

#endif
