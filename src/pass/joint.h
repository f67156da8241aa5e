/* The design of a likelihood with K linear predictors, as pirls_data_join makes it.
 *
 * Its handle is an ordinary one with a column for each coefficient: the blocks of the first
 * predictor, then those of the second, and so on, so a shared block is listed more than once. That
 * serves whatever looks at columns. A pass reads `base`, which has each of them once.
 *
 * The ordinal shape is passed in other terms than the caller's. Mu ends with a column of ones,
 * threshold 0 is 0, and the second predictor's coefficients are the later thresholds. So whatever
 * mu's columns share with a constant is settled within mu.
 *
 * Requests and replies are those of any design, with these meanings:
 *
 * - Predictor k is the product with its own coefficients plus its offset. The offset of the first
 *   is the response's. `skip_offset` skips them all.
 * - `intercept_only` is 0 or `constants`. Each predictor is then one column of ones, except that
 *   thresholds stay as they are.
 * - Under PIRLS_STAGE_FIT the deviance is -2 times the log-likelihood, and block (j, k) of the Gram
 *   matrix is X_j' diag(w_jk) X_k over the row's etas. With g their slopes, w_jk is for
 *     PIRLS_WEIGHT_HESSIAN  the curvature;
 *     PIRLS_WEIGHT_SOLVER   |w_kk|, or g_k^2 / wp if that is 0, on the diagonal, and 0 off it;
 *     PIRLS_WEIGHT_FISHER   g_j g_k, which gives the meat of a sandwich.
 * - PIRLS_STAGE_INTERVAL has lower = upper = 0. The deviance is the sum of wp eta_k^2, g_k is
 *   -wp eta_k, and w_jk is wp on the diagonal and 0 off it. A threshold without a coefficient is 0.
 * - PIRLS_STAGE_START is the check of the rows, and comes first. It is `intercept_only`, with no
 *   Gram matrix. `pearson` is the sum of wp l and `deviance` that of wp l^2, for the location l.
 *   Entry c of the gradient is the weight of class c + 1, or 0 in the plain shape. A row of
 *   positive weight whose l is NaN raises PIRLS_FLAG_INVALID_RESPONSE. In other stages `pearson`
 *   is 0, and rows of weight 0 may hold any y, so a class must be clamped before it is an index.
 * - A ladder's movement, and PIRLS_STAGE_BAD_ETA, are over all the etas.
 * - A column of a transform has its sources in its own predictor. Thresholds have none.
 * - `order` is 0. No request has a barrier, a mask, `events_only` or an eliminated block, and none
 *   is for a likelihood. The survey is the usual one. */
#ifndef PIRLS_JOINT_H
#define PIRLS_JOINT_H

#include "base/data.h"
#include "families/likelihood.h"

enum { PIRLS_MAX_ETAS = PIRLS_MAX_CLASSES };

/* Sources that are no column of the base. */
enum { PIRLS_SOURCE_ONES = -1, PIRLS_SOURCE_THRESHOLD = -2 };

struct pirls_joint {
    pirls_shape shape;
    int count;     /* K */
    int constants; /* K, or for the ordinal shape the classes less one */
    /* A path's multinomial has a predictor for class 0 too. The family gets the others less that
     * one, whose slope is minus the sum of theirs and whose probability is what they leave. */
    bool symmetric;
    const int64_t *first; /* coefficient of each predictor, and the end of the last */

    /* One of the caller's designs, with whatever is kept on a device for it, if that has every
     * block but the intercepts. */
    const pirls_data *base;
    const int64_t *source; /* each coefficient's column of the base */
    const int *alike;      /* for each predictor, the first that has the same sources */

    const pirls_array *offsets; /* of each predictor; the first is absent */
    int column_count;
    const pirls_array *columns; /* that the family reads; only a prediction may lack some */

    /* Only in the outline of rows that are elsewhere: for each coefficient the value of its column
     * if that is constant, and otherwise 0. */
    const double *constant_values;
};

/* What a pass reads of any design. */
static inline const pirls_data *pirls_data_base(const pirls_data *data) {
    return data->joint ? data->joint->base : data;
}

/* The coefficients of predictor k. */
static inline int64_t pirls_joint_width(const pirls_joint *joint, int k) {
    return joint->first[k + 1] - joint->first[k];
}

/* Turn `count` thresholds into the coefficient of mu's ones and the later thresholds. */
static inline void pirls_thresholds_convert(int count, double *thresholds) {
    thresholds[0] = -thresholds[0];
    for (int c = 1; c < count; c++) thresholds[c] += thresholds[0];
}

/* The same for all the coefficients, of any shape. The change is its own inverse. */
static inline void pirls_joint_convert(const pirls_joint *joint, double *beta) {
    if (joint->shape == PIRLS_SHAPE_ORDINAL)
        pirls_thresholds_convert(joint->constants, beta + joint->first[1] - 1);
}

/* A joint without its rows: no base, sources, offsets or columns. It borrows `first`. */
pirls_joint pirls_joint_outline(const pirls_likelihood_traits *likelihood, int count,
                                const int64_t *first);
/* Makes a joint design of one that has the blocks of `count` predictors, each from its entry of
 * `first` on. `predictors` and `columns` may be NULL. */
pirls_status pirls_joint_attach(pirls_data *data, const pirls_family *family, int count,
                                const int64_t *first, const pirls_predictor *predictors,
                                const pirls_array *columns, pirls_error *error);
/* Joins `count` predictors that all have this design. */
pirls_status pirls_joint_share(const pirls_family *family, const pirls_data *design, int64_t count,
                               pirls_data **data, pirls_error *error);

/* Fails unless a design that is joined is so for a family like this. If its rows are `fitted`, it
 * must be joined where the family needs that, and have all the columns. */
pirls_status pirls_joint_check(const pirls_data *data, const pirls_family *family, bool fitted,
                               pirls_error *error);

#endif
