/* Work on single rows, shared among threads. The backend multiplies the design, a stretch of rows
 * at a time, and the host's threads do the rest. */
#ifndef PIRLS_WALK_H
#define PIRLS_WALK_H

#include "rows/run.h"

typedef struct pirls_walk {
    /* A chunk has X times each that is given as its `product`, and the first of those plus the
     * offset as its `eta`. */
    const double *vectors[PIRLS_CHUNK_PRODUCTS];
    const pirls_root *root; /* with the first vector: a chunk has x' covariance x as its `square` */
    bool evaluates;         /* the visitor runs the family */
    /* It is called for several chunks at once, in any order, each with its own copy of the run. Of
     * the backend it may use only the family, through the functions of a chunk. */
    pirls_visitor visit;
    void *state;
    double sum; /* on return, that of the chunks' own, added in a fixed order */
} pirls_walk;

/* Visits every row once. If some chunks fail, the error is that of the first. */
pirls_status pirls_walk_run(pirls_run *run, pirls_walk *walk);

#endif
