/* The conditions for a row's flags, as far as its expressions show them. Each is a condition node,
 * or NODE_ZERO if it never holds. */
#ifndef PIRLS_FLAGS_H
#define PIRLS_FLAGS_H

#include "jit/symbolic/graph.h"

/* The row sits exactly on a kink of the deviance. */
pirls_id pirls_find_kinks(pirls_graph *graph, pirls_id deviance);
/* The response alone makes the deviance take the logarithm of what is not positive. */
pirls_id pirls_find_invalid_response(pirls_graph *graph, pirls_id deviance);
/* The mean is NaN, or the variance is NaN or negative. Without a variance, pass NODE_ONE. */
pirls_id pirls_find_outside(pirls_graph *graph, pirls_id mean, pirls_id variance);

#endif
