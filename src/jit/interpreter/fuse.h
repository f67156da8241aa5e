/* Joining cheap nodes into one step, since starting a step costs about what its arithmetic does. */
#ifndef PIRLS_FUSE_H
#define PIRLS_FUSE_H

#include "jit/symbolic/graph.h"

/* Beside the ops of the graph and its functions. Each rounds as its parts would, and k is `value`.
 */
enum {
    FUSED_SELECT = 128, /* k (c ? a : b) */
    FUSED_SUM,          /* k (a + b) */
    FUSED_PRODUCT,      /* k (a b) */
    FUSED_SCALE_ADD,    /* k a + b */
    FUSED_SUM_ADD,      /* k (a + b) + c */
    FUSED_PRODUCT_ADD,  /* k (a b) + c */
    FUSED_SCALE_TIMES,  /* (k a) b */
    FUSED_SUM_TIMES,    /* (k (a + b)) c */
    FUSED_PRODUCT_TIMES /* (k (a b)) c */
};

/* The lowered roots in fused nodes, for pirls_free. The caller checks the graph's status. */
pirls_id *pirls_fuse(pirls_graph *graph, const pirls_id *roots, int count);

#endif
