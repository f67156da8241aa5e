/* The problem that one Newton step solves. With d = x - origin it minimizes, within bounds,
 *
 *   -gradient'd + d'H d / 2 + sum_j (l1_j |x_j| + l2_j x_j^2 / 2)
 *
 * over the columns of a working set. Vectors have an entry for every column of the design. */
#ifndef PIRLS_SYSTEMS_NET_QUADRATIC_H
#define PIRLS_SYSTEMS_NET_QUADRATIC_H

#include "families/numeric.h"
#include "systems/net/columns.h"
#include "systems/net/rows.h"

typedef struct pirls_quadratic {
    pirls_run *run;
    int p;
    int *set, count;
    /* H is `gram`, with both triangles, or if that is NULL X'WX from `columns` and `weight`. */
    double *gram;
    const pirls_columns *columns;
    double *weight;
    /* Optional without `gram`: the same design by rows, which is faster for products. */
    const pirls_compressed *rows;
    double *diagonal; /* of H */
    bool blurred;     /* rounding could hide the slope along columns that are nearly aliased */
    bool doubtful;    /* W may have negative entries */
    double *origin, *gradient;
    double *l1, *l2, *lower, *upper;

    /* Outputs. */
    double *target; /* x */
    double square;  /* d'H d */
    bool solved;
    bool unresolved; /* the last face was too ill conditioned for its matrix to give the step */
    bool unbounded;  /* a doubtful H was found not to curve upwards, and the search given up */

    /* H d under `gram` and otherwise W X d, with scratch of the same length. */
    double *image, *spare;
    int64_t length;
    /* The columns that are off zero and their bounds, and vectors with an entry for each. */
    int *face, size;
    double *slope, *step, *work[4];
    pirls_buffer block;
} pirls_quadratic;

/* Ends when no one coefficient calls for a move longer than `accuracy`, in the norm of H. Without
 * `gram` it may end sooner, at a small part of the longest move that the origin calls for. */
pirls_status pirls_quadratic_solve(pirls_quadratic *q, double accuracy);

/* A Newton step on the face, cut short where it leaves that. `whole` says that it was not. */
pirls_status pirls_quadratic_face_step(pirls_quadratic *q, double accuracy, bool *whole);

/* Adds to an image that of `delta` in column j. */
static inline void pirls_quadratic_add(const pirls_quadratic *q, int j, double delta,
                                       double *image) {
    if (delta == 0) return;
    if (q->gram)
        pirls_column_add(&(pirls_column){.values = q->gram + (size_t)j * q->p, .count = q->p},
                         delta, NULL, image);
    else
        pirls_column_add(&q->columns->column[j], delta, q->weight, image);
}

/* Entry j of H d, from the image of d. */
static inline double pirls_quadratic_read(const pirls_quadratic *q, int j, const double *image) {
    return q->gram ? image[j] : pirls_column_dot(&q->columns->column[j], image);
}

/* Minus the derivative at the target, without the l1 term. */
static inline double pirls_quadratic_slope(const pirls_quadratic *q, int j) {
    return q->gradient[j] - pirls_quadratic_read(q, j, q->image) - q->l2[j] * q->target[j];
}

/* The second derivative, kept above zero. */
static inline double pirls_quadratic_curvature(const pirls_quadratic *q, int j) {
    double curvature = q->diagonal[j] + q->l2[j];
    return curvature > 1e-300 ? curvature : 1e-300;
}

/* Whether the objective is smooth in coefficient j at `x`. */
static inline bool pirls_quadratic_is_free(const pirls_quadratic *q, int j, double x) {
    return x > q->lower[j] && x < q->upper[j] && (x != 0 || q->l1[j] == 0);
}

#endif
