/* The dense system's state, and the algebra of its matrix: the Gram matrix plus the penalty. Every
 * model here is that of a pirls_dense.
 *
 * Where the model has eliminated levels, the matrices, the penalty and the transform are those of
 * the other columns. The vectors that these functions take still have a value for every column. */
#ifndef PIRLS_SYSTEMS_DENSE_MATRIX_H
#define PIRLS_SYSTEMS_DENSE_MATRIX_H

#include "linalg/cholesky.h"
#include "linalg/secant.h"
#include "linalg/whiten.h"
#include "systems/eliminated/growth.h"
#include "systems/model.h"
#include "systems/penalty.h"

/* A column is aliased if the others leave no more than this part of its length. */
#define PIRLS_ALIASED 1e-11

enum { PIRLS_DENSE_SLOTS = 4 };

typedef struct pirls_dense {
    pirls_model model; /* whose gradient includes the penalty */
    const pirls_penalty *penalty;
    const double *linear; /* optional: the family's objective gains 2 linear'beta too */
    double *gram;         /* without the others' penalty */
    pirls_kept kept;   /* its ticket is that of `gram`, which if rough then has only a diagonal */
    bool sent_penalty; /* the latest factor was of a kept matrix */
    double damping;    /* the multiple of the metric that counts as part of the matrix */
    pirls_levels levels;
    pirls_growth growth;
    double *slots; /* for the others' part of some vectors */

    /* NULL, or the T for which X T is well conditioned. With the levels' centres, which end with
     * it, it gives the system's coordinates. */
    const pirls_transform *transform;
    pirls_basis basis;
    double *first_diagonal; /* of the Gram matrix when the transform was made, over the share */
    bool sample_whitened;   /* a subsample has had its one try at a transform */
    double *turned;         /* the step in those coordinates */

    pirls_cholesky factor; /* of the complement; it counts the weak levels too */
    pirls_secant secant;   /* the steps since the factor was made */
} pirls_dense;

static inline pirls_dense *pirls_dense_of(const pirls_model *model) { return (pirls_dense *)model; }

/* The others' items of x, which may be NULL: a copy in the slot, or without levels x itself. */
static inline void *pirls_dense_gather(const pirls_model *model, const void *x, size_t size,
                                       size_t slot) {
    if (model->levels == 0 || !x) return (void *)x;
    double *room = pirls_dense_of(model)->slots + slot * pirls_model_others(model);
    return pirls_model_gather(model, x, size, room);
}

/* Sets the model's sums and diagonal from a pass, before any penalty. The model says whether the
 * Gram matrix is rough. */
pirls_status pirls_dense_pass(pirls_model *model, bool gram);
/* Adds the levels' penalty to the matrix of that pass, once its share is known. */
void pirls_dense_penalize_levels(pirls_model *model);
/* The quadratic penalty for the rows that count. Writes half its gradient unless `slope` is NULL.
 */
double pirls_dense_quadratic(const pirls_model *model, const double *beta, double *slope);
/* Takes coefficients to the design's coordinates, and a gradient from them. */
void pirls_dense_turn(const pirls_model *model, double *x);
void pirls_dense_turn_gradient(const pirls_model *model, double *x);
/* The diagonal that braces aliased columns under bounds, or NULL. */
const double *pirls_dense_brace(const pirls_model *model);
/* out = the matrix times v. */
void pirls_dense_times(const pirls_model *model, const double *v, double *out);

/* Copies the others' block of the matrix into the factor, and turns that into the complement. */
void pirls_dense_assemble(pirls_model *model);
pirls_pivots pirls_dense_eliminate(pirls_model *model, const bool *dropped, double shift);
/* Under a transform, the square of the `part` of each of the others' lengths, and otherwise NULL.
 * They take the place of the step. */
const double *pirls_dense_floors(pirls_model *model, double part);
/* Whether the factor left the column out. */
static inline bool pirls_dense_leaves_out(const pirls_model *model, int j) {
    const pirls_dense *dense = pirls_dense_of(model);
    int past = j - model->first_level;
    if (past >= 0 && past < model->levels) return dense->levels.inverse[past] == 0;
    return dense->factor.scale[past < 0 ? j : j - model->levels] == 0;
}
/* As pirls_cholesky_solve and pirls_cholesky_explain. */
void pirls_dense_divide(const pirls_model *model, double *x);
void pirls_dense_explain(const pirls_model *model, const double *mix, double *x);
/* Sets the step from the factor and the gradient, and returns the fall it predicts. If it `grows`,
 * it is corrected as growth.h says, and must be the step that is taken. */
double pirls_dense_solve(pirls_model *model, bool grows);

#endif
