/* The dense system's state, and the algebra of its matrix: the Gram matrix plus the penalty. Every
 * model here is that of a pirls_dense. */
#ifndef PIRLS_SYSTEMS_DENSE_MATRIX_H
#define PIRLS_SYSTEMS_DENSE_MATRIX_H

#include "linalg/cholesky.h"
#include "linalg/secant.h"
#include "linalg/whiten.h"
#include "systems/model.h"
#include "systems/penalty.h"

/* A column is aliased if the others leave no more than this part of its length. */
#define PIRLS_ALIASED 1e-11

typedef struct pirls_dense {
    pirls_model model; /* whose gradient includes the penalty */
    const pirls_penalty *penalty;
    const double *linear; /* optional: the family's objective gains 2 linear'beta too */
    double *gram;         /* without the penalty */
    double damping;       /* the multiple of the metric that counts as part of the matrix */
    bool rank_known;

    /* NULL, or the T for which X T is well conditioned. It gives the system's coordinates. */
    const pirls_transform *transform;
    pirls_basis basis;
    double *first_diagonal; /* of the Gram matrix when the transform was made, over the share */
    bool sample_whitened;   /* a subsample has had its one try at a transform */
    double *turned;         /* the step in those coordinates */

    pirls_cholesky factor;
    pirls_secant secant; /* the steps since the factor was made */
} pirls_dense;

static inline pirls_dense *pirls_dense_of(const pirls_model *model) { return (pirls_dense *)model; }

/* The quadratic penalty for the rows that count. Writes half its gradient unless `slope` is NULL.
 */
double pirls_dense_quadratic(const pirls_model *model, const double *beta, double *slope);
/* Copies the matrix into the factor, ready to be factored. */
void pirls_dense_assemble(pirls_model *model);
/* out = the matrix times v. */
void pirls_dense_times(const pirls_model *model, const double *v, double *out);
/* The square of the `part` of each column's length, as floors for a factor. They take the place of
 * the step. */
const double *pirls_dense_floors(pirls_model *model, double part);
/* A round of pirls_whiten on the matrix, which spoils the factor. The columns `apart`, which may be
 * NULL, keep their coefficients. Evaluate again if the transform has `changed`. */
pirls_status pirls_dense_whiten(pirls_model *model, pirls_kin nearest, pirls_kin furthest,
                                const bool *apart, bool *changed);
/* Sets the step from the factor and the gradient, and returns the fall it predicts. */
double pirls_dense_solve(pirls_model *model);

#endif
