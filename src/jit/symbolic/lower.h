/* From the nodes that suit algebra to those that suit a compiler. */
#ifndef PIRLS_LOWER_H
#define PIRLS_LOWER_H

#include "jit/symbolic/graph.h"

/* Replaces each root by an equal node that uses only the functions of the row contract, with no
 * OP_GATE, and that shares the costly work between a distribution function and its complement.
 * `in_body` lets them read `pirls_binary`. */
void pirls_lower(pirls_graph *graph, pirls_id *roots, int count, bool in_body);

#endif
