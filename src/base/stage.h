/* What one row adds to a pass. This file is the definition: NVRTC and the reference backend compile
 * it as it stands, and the CPU backend may vectorise it. It needs only the C math functions. */
#ifndef PIRLS_STAGE_H
#define PIRLS_STAGE_H

#ifdef __CUDACC__
#define PIRLS_STAGE_FN static __device__ __forceinline__ __attribute__((unused))
#else
#include <math.h>
#define PIRLS_STAGE_FN static inline
#endif

/* The outputs of a body. */
typedef struct pirls_row {
    double mu, grad_eta, w_fisher, w_hessian, w_solver, z_f, z_h, dev;
    unsigned flags;
} pirls_row;

enum {
    /* The family at eta. */
    PIRLS_STAGE_FIT,
    /* The family at each row's own starting eta, extended as a quadratic to the eta in hand: one
     * Newton step on this is the first step of classical IRLS. */
    PIRLS_STAGE_START,
    /* No family: wp times the squared distance from eta to [lower, upper]. It serves to find a
     * feasible start and, with lower = upper = 0, to measure the design itself. */
    PIRLS_STAGE_INTERVAL
};

/* The last makes the Gram matrix the meat of a sandwich. */
enum { PIRLS_WEIGHT_FISHER, PIRLS_WEIGHT_HESSIAN, PIRLS_WEIGHT_SOLVER, PIRLS_WEIGHT_SQUARED_SCORE };

/* Beyond the flags of the row contract: eta is NaN or infinite in a row of any weight. */
enum { PIRLS_STAGE_BAD_ETA = 0x100 };

typedef struct pirls_stage {
    int mode;   /* PIRLS_STAGE_ */
    int weight; /* PIRLS_WEIGHT_, for PIRLS_STAGE_FIT */
    /* If positive, PIRLS_STAGE_FIT adds a logarithmic barrier of this strength, times wp, within
     * `reach` of each end of (lower, upper). */
    double barrier;
    double lower, upper;
    double reach;
} pirls_stage;

typedef struct pirls_term {
    double gradient, weight; /* the row's factors in X'g and X'WX */
    double deviance;
    double pearson; /* grad_eta^2 / w_fisher */
    unsigned flags;
} pirls_term;

/* -log u + (u - 1) (3 - u) / 2 for u = distance / reach, which ends smoothly at u = 1. A bare
 * logarithm would push to infinity any row whose deviance is flat that way. `side` is 1 for a lower
 * end and -1 for an upper one. Outside, the deviance becomes NaN. */
PIRLS_STAGE_FN void pirls_stage_barrier(double strength, double distance, double reach, double side,
                                        pirls_term *term) {
    if (distance >= reach) return;
    double u = distance / reach;
    term->deviance += strength * ((u - 1) * (3 - u) - 2 * log(u));
    term->gradient += side * strength * (1 - u) * (1 - u) / distance;
    term->weight += strength * (1 - u * u) / (distance * distance);
}

/* `eta` includes the offset. `row` is the body's result at `at`, which is the row's starting eta
 * under PIRLS_STAGE_START and `eta` under PIRLS_STAGE_FIT; PIRLS_STAGE_INTERVAL reads neither. */
PIRLS_STAGE_FN pirls_term pirls_stage_term(const pirls_stage *stage, double eta, double at,
                                           double wp, const pirls_row *row) {
    pirls_term term = {0, 0, 0, 0, eta - eta == 0 ? 0U : (unsigned)PIRLS_STAGE_BAD_ETA};
    if (!(wp > 0)) return term;
    if (stage->mode == PIRLS_STAGE_INTERVAL) {
        double gap = fmin(fmax(eta, stage->lower), stage->upper) - eta;
        term.gradient = wp * gap;
        term.weight = eta > stage->lower && eta < stage->upper ? 0 : wp;
        term.deviance = wp * gap * gap;
        return term;
    }
    term.flags |= row->flags;
    term.deviance = row->dev;
    if (stage->mode == PIRLS_STAGE_START) {
        term.weight = fabs(row->w_fisher);
        term.gradient = row->grad_eta + term.weight * (at - eta);
        return term;
    }
    term.gradient = row->grad_eta;
    term.weight = stage->weight == PIRLS_WEIGHT_FISHER    ? row->w_fisher
                  : stage->weight == PIRLS_WEIGHT_HESSIAN ? row->w_hessian
                  : stage->weight == PIRLS_WEIGHT_SOLVER  ? row->w_solver
                                                          : row->grad_eta * row->grad_eta;
    term.pearson = row->w_fisher > 0 ? row->grad_eta * row->grad_eta / row->w_fisher : 0;
    if (stage->barrier > 0) {
        pirls_stage_barrier(stage->barrier * wp, eta - stage->lower, stage->reach, 1, &term);
        pirls_stage_barrier(stage->barrier * wp, stage->upper - eta, stage->reach, -1, &term);
    }
    return term;
}

/* The sum `order` of a pass is that of u(i) (eta + PIRLS_ORDER_SHARE g) over the rows i, where g
 * is the gradient, or y in a row of no weight. The mark u is a factor from the row's place in its
 * run times one from the run. */
enum { PIRLS_ORDER_RUN = 512 };
#define PIRLS_ORDER_SHARE 0.618

/* Pseudo-random in [-0.5, 0.5). */
PIRLS_STAGE_FN double pirls_order_of_place(unsigned place) {
    unsigned bits = (place + 1) * 0x9e3779b1U;
    bits = (bits ^ bits >> 15) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (int)bits * (1.0 / 4294967296.0);
}

/* Never small, so that no run goes unnoticed. */
PIRLS_STAGE_FN double pirls_order_of_run(long long row) {
    double part = pirls_order_of_place((unsigned)(row / PIRLS_ORDER_RUN) + PIRLS_ORDER_RUN);
    return part + copysign(0.5, part);
}

PIRLS_STAGE_FN double pirls_order_term(long long row, double eta, double g) {
    return pirls_order_of_run(row) * pirls_order_of_place((unsigned)row % PIRLS_ORDER_RUN) *
           (eta + PIRLS_ORDER_SHARE * g);
}

#endif
