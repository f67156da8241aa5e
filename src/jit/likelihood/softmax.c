/* The multinomial likelihood, with one exponential a class. Its curvature is left to the caller as
 * the probabilities, so nothing here grows with the square of the classes. */
#include "jit/likelihood/draft.h"
#include "jit/symbolic/algebra.h"

static pirls_id add(pirls_graph *graph, pirls_id a, pirls_id b) {
    return a == NODE_ZERO ? b : pirls_graph_op(graph, OP_ADD, a, b);
}

/* The classes that the row did not take are added apart from its own, so that the value and the
 * slopes keep their digits as its own probability nears 1. */
void pirls_draft_softmax(pirls_draft *d, pirls_id *terms) {
    pirls_graph *graph = d->out.graph;
    int width = d->family->loglik->traits.width;
    pirls_id taken[PIRLS_MAX_CLASSES], odds[PIRLS_MAX_CLASSES];
    pirls_id top = NODE_ZERO, own = NODE_ZERO, others = NODE_ZERO;
    for (int k = 0; k <= width; k++) {
        taken[k] = pirls_graph_op(graph, OP_EQUAL, d->y, pirls_graph_number(graph, k));
        if (k == 0) continue;
        top = pirls_sym_call(graph, OP_FMAX, top, d->eta[k - 1]);
        own = pirls_sym_select(graph, taken[k], d->eta[k - 1], own);
    }
    pirls_id shift = pirls_sym_scale(graph, -1, top);
    for (int k = 0; k <= width; k++) {
        odds[k] = pirls_graph_op(graph, OP_EXP, add(graph, k ? d->eta[k - 1] : NODE_ZERO, shift),
                                 NODE_ZERO);
        others = add(graph, others, pirls_sym_select(graph, taken[k], NODE_ZERO, odds[k]));
    }
    own = add(graph, own, shift);
    pirls_id excess = add(graph, others, pirls_graph_op(graph, OP_EXPM1, own, NODE_ZERO));
    pirls_id inverse = pirls_graph_op(graph, OP_INVERSE, add(graph, NODE_ONE, excess), NODE_ZERO);
    pirls_id counted = pirls_graph_op(graph, OP_LESS, NODE_ZERO, d->wp);
    terms[0] = add(graph, own,
                   pirls_sym_scale(graph, -1, pirls_graph_op(graph, OP_LOG1P, excess, NODE_ZERO)));
    for (int k = 1; k <= width; k++) {
        pirls_id p = pirls_graph_op(graph, OP_MULTIPLY, odds[k], inverse);
        terms[k] =
            pirls_sym_select(graph, taken[k], pirls_graph_op(graph, OP_MULTIPLY, others, inverse),
                             pirls_sym_scale(graph, -1, p));
        terms[width + k] = pirls_sym_select(graph, counted, p, NODE_ZERO);
    }
}
