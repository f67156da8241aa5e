/* What some rows of a joint design add to a pass, on the host. joint.h defines the stages. */
#ifndef PIRLS_TERMS_H
#define PIRLS_TERMS_H

#include "base/stage.h"
#include "pass/joint.h"

/* Arrays are laid out as those of `rows`. */
typedef struct pirls_terms {
    const pirls_joint *joint;
    const pirls_likelihood_code *code;
    const pirls_stage *stage;
    pirls_likelihood_rows rows;
    double *values; /* each row's deviance over -2 */
    double *slopes, *curvatures;
} pirls_terms;

/* The etas of a row, and the predictor that one of them comes from. */
static inline int pirls_joint_etas(const pirls_joint *joint) {
    return joint->shape == PIRLS_SHAPE_ORDINAL ? 3 : joint->count;
}

static inline int pirls_joint_owner(const pirls_joint *joint, int eta) {
    return eta < joint->count ? eta : joint->count - 1;
}

/* Which of the thresholds' coefficients is eta 1 or 2 of an ordinal row, or -1 if none is. */
static inline int pirls_joint_threshold(const pirls_joint *joint, int eta, double y) {
    double index = y + eta - 3;
    return (int)((index >= 0) & (index < joint->constants - 1) ? index : -1);
}

/* Whether the Gram matrix has nothing between the etas. */
static inline bool pirls_stage_is_by_blocks(const pirls_stage *stage) {
    return stage->mode == PIRLS_STAGE_INTERVAL || stage->weight == PIRLS_WEIGHT_SOLVER;
}

/* Sets the values, and with `slopes` all the rest. */
void pirls_terms_find(const pirls_terms *terms, bool slopes);
/* Writes w_jk for j <= k, or returns false if it is zero in every row. */
bool pirls_terms_weight(const pirls_terms *terms, int j, int k, double *w);
/* Adds the sums of PIRLS_STAGE_START, with the values as scratch, and returns its flags. */
unsigned pirls_terms_check(const pirls_terms *terms, double *sum, double *squares, double *classes);

#endif
