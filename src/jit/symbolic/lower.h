/* From the nodes that suit algebra to those that suit a compiler. */
#ifndef PIRLS_LOWER_H
#define PIRLS_LOWER_H

#include "jit/symbolic/graph.h"

typedef enum pirls_lowering {
    LOWER_VALUES,
    LOWER_BODY,       /* the code may read `pirls_binary` */
    LOWER_DERIVATIVES /* the roots after the first are its derivatives */
} pirls_lowering;

/* Replaces each root by an equal node that uses only the functions of the row contract, with no
 * OP_GATE, and that shares the costly work between a distribution function and its complement.
 * Every operation is then fixed, so that the printed code and the interpreter give the same bits.
 */
void pirls_lower(pirls_graph *graph, pirls_id *roots, int count, pirls_lowering purpose);

#endif
