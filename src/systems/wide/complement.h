/* The curvature on the levels of a design's factors. The widest is eliminated, and what that leaves
 * of the others, their Schur complement, has a dense factor. */
#ifndef PIRLS_SYSTEMS_WIDE_COMPLEMENT_H
#define PIRLS_SYSTEMS_WIDE_COMPLEMENT_H

#include "rows/run.h"
#include "systems/wide/gram.h"

typedef struct pirls_complement {
    const pirls_block *widest;
    int q;                  /* the other levels, or 0 if the design does not suit */
    int32_t *places;        /* of each column among those, or -1 */
    int32_t *columns;       /* the reverse */
    bool *held;             /* of each of those */
    pirls_compressed x;     /* their rows */
    pirls_compressed sums;  /* of those, with their weights, in each level of the widest */
    double *shares;         /* minus the inverse curvature of each such level, or 0 if it is held */
    int64_t *next, *firsts; /* by row, the next of its level, and by level; -1 for none */
    pirls_cholesky gram;
    double *room; /* 2 q */
} pirls_complement;

/* It suits a design with three factors or more, whose other levels are at most `most`. Free it
 * whatever this returns. */
pirls_status pirls_complement_init(pirls_complement *c, const pirls_run *run, int most);
void pirls_complement_free(pirls_complement *c);

/* For weights of no sign, without the columns whose `scale` is 0. The last two are those of
 * pirls_cholesky_factor. Returns false if that takes too many products. */
bool pirls_complement_factor(pirls_complement *c, const double *w, const double *ridge,
                             const double *scale, double shift, double least);

/* The value at a level of the widest that best cancels `v` on the others. */
double pirls_complement_response(const pirls_complement *c, int64_t level, const double *v);

/* Given z = scale r, solves for z on the levels. Returns r'z on those, and what that has gained. */
double pirls_complement_solve(const pirls_complement *c, const double *r, double *z, double *gain);

#endif
