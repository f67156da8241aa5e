/* Exact derivatives. */
#ifndef PIRLS_DERIVE_H
#define PIRLS_DERIVE_H

#include "jit/symbolic/graph.h"

/* The derivative by a node that has TRAIT_VARIES. Each node adds a bounded number of new ones.
 */
pirls_id pirls_derive(pirls_graph *graph, pirls_id root, pirls_id variable);

#endif
