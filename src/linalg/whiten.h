/* A transform under which ill-conditioned columns are well conditioned, and a table stays sparse.
 *
 * Only a troubled column changes, which is one that the columns before it nearly explain. It loses
 * its large parts along them, and keeps the small ones. */
#ifndef PIRLS_WHITEN_H
#define PIRLS_WHITEN_H

#include "base/transform.h"
#include "linalg/cholesky.h"

/* A transform and its memory. All zero is empty. */
typedef struct pirls_basis {
    pirls_transform transform;
    pirls_buffer storage;
} pirls_basis;

/* Among which columns to look for what explains one: those that are nearly parallel to it, such as
 * the powers of a year; those that share rows with the same others, such as the slopes of one
 * level; or all. Only the last takes time of the order of p^3 for a table. */
typedef enum pirls_kin { PIRLS_KIN_PARALLEL, PIRLS_KIN_ALIKE, PIRLS_KIN_ALL } pirls_kin;

/* Each round takes about 1e11 off the condition number of the Gram matrix. */
enum { PIRLS_MAX_WHITENINGS = 5 };

/* The last rounds leave nothing to chance. */
static inline pirls_kin pirls_nearest_kin(int round) {
    return round < PIRLS_MAX_WHITENINGS - 2 ? PIRLS_KIN_PARALLEL : PIRLS_KIN_ALL;
}

typedef struct pirls_whitening {
    /* Its `r` holds the Gram matrix of the columns as they stand, and is spoilt. */
    const pirls_cholesky *factor;
    pirls_kin nearest, furthest; /* tried in turn, until one changes something */
    /* Each of these may be NULL. Dropped columns take no part, and nor do those whose squared pivot
     * is at most their floor. Columns apart may change, but are never sources. */
    const bool *dropped, *apart;
    const double *floors;
} pirls_whitening;

/* One round. `*transform` is NULL or the basis's own. If anything is `changed`, or columns are
 * set apart, it becomes the basis's, with the changes added. */
pirls_status pirls_whiten(const pirls_whitening *job, pirls_basis *basis,
                          const pirls_transform **transform, bool *changed, pirls_error *error);

#endif
