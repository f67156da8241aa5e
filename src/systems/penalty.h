/* The quadratic penalty beta' S beta, held as S = E'E so that it is never negative. */
#ifndef PIRLS_PENALTY_H
#define PIRLS_PENALTY_H

#include "base/transform.h"
#include "pirls.h"

/* All zero is no penalty. */
typedef struct pirls_penalty {
    int p, rank;
    const double *matrix; /* the caller's S */
    double *root;         /* E, rank by p */
    double *work;         /* rank by p */
    /* With an eliminated factor, the above and the functions below are for the other columns. */
    int first_level, levels;
    double *level_diagonal; /* NULL if it is zero */
    double *copy;           /* holds the last, and `matrix` if that is not the caller's own */
} pirls_penalty;

/* Checks that `matrix`, which may be absent, is symmetric and positive semidefinite. */
pirls_status pirls_penalty_init(pirls_penalty *penalty, pirls_array matrix, int p,
                                pirls_error *error);
void pirls_penalty_free(pirls_penalty *penalty);

/* Returns beta' S beta, and writes S beta unless `product` is NULL. */
double pirls_penalty_value(const pirls_penalty *penalty, const double *beta, double *product);
/* Adds share T'S T to an upper triangle. A NULL `transform` is the identity. */
void pirls_penalty_add(const pirls_penalty *penalty, double share, const pirls_transform *transform,
                       double *hessian);
/* The trace of L'S L, for an upper triangular L. */
double pirls_penalty_trace(const pirls_penalty *penalty, const double *triangle);

/* Takes the diagonal of L L'S from `edf`. */
void pirls_penalty_charge(const pirls_penalty *penalty, const double *triangle, double *edf);

#endif
