/* Building nodes, simplified on the way.
 *
 * What does not vary with eta stays as written, so that floor(y / 3) is exact. Elsewhere the order
 * of a sum or a product is kept unless something in it cancels, and differences that would lose the
 * tails become the function that keeps them: 1 - cdf(x) is cdf(-x). */
#ifndef PIRLS_SYMBOLIC_ALGEBRA_H
#define PIRLS_SYMBOLIC_ALGEBRA_H

#include "jit/symbolic/graph.h"

pirls_id pirls_sym_scale(pirls_graph *graph, double factor, pirls_id a);
/* The node under a constant factor, which goes to `factor`. For a number that is NODE_ONE. */
pirls_id pirls_sym_unscale(const pirls_graph *graph, pirls_id a, double *factor);

pirls_id pirls_sym_add(pirls_graph *graph, pirls_id a, pirls_id b);
pirls_id pirls_sym_subtract(pirls_graph *graph, pirls_id a, pirls_id b);
pirls_id pirls_sym_multiply(pirls_graph *graph, pirls_id a, pirls_id b);
pirls_id pirls_sym_divide(pirls_graph *graph, pirls_id a, pirls_id b);
/* a * b, but 0 where a is 0 even if b is infinite or NaN there. */
pirls_id pirls_sym_gate(pirls_graph *graph, pirls_id a, pirls_id b);
pirls_id pirls_sym_select(pirls_graph *graph, pirls_id condition, pirls_id a, pirls_id b);
/* Any function. `b` is NODE_ZERO for one of a single argument. */
pirls_id pirls_sym_call(pirls_graph *graph, int op, pirls_id a, pirls_id b);

#endif
