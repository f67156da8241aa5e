#include "jit/symbolic/flags.h"

#include <math.h>

#include "jit/symbolic/algebra.h"

static pirls_id either(pirls_graph *graph, pirls_id a, pirls_id b) {
    return a == NODE_ZERO ? b : b == NODE_ZERO ? a : pirls_graph_op(graph, OP_OR, a, b);
}

pirls_id pirls_find_kinks(pirls_graph *graph, pirls_id deviance) {
    int32_t *uses = pirls_graph_uses(graph, &deviance, 1);
    pirls_id kinks = NODE_ZERO;
    for (pirls_id id = 0; uses && id <= deviance; id++) {
        pirls_node node = pirls_node_at(graph, id);
        bool bends = node.op == OP_FABS || node.op == OP_LESS || node.op == OP_AT_MOST;
        if (uses[id] && bends && (node.traits & TRAIT_VARIES))
            kinks = either(graph, kinks, pirls_graph_op(graph, OP_EQUAL, node.a, node.b));
    }
    pirls_free(uses);
    return kinks;
}

static bool is_of_response(const pirls_graph *graph, pirls_id id) {
    return (pirls_node_at(graph, id).traits & (TRAIT_VARIES | TRAIT_BY_ROW)) == TRAIT_BY_ROW;
}

/* For log(f(y)) and log(f(y) / g(eta)). `gate` is NODE_ONE, or the x of an enclosing xlogy. */
static pirls_id check_logarithm(pirls_graph *graph, pirls_id argument, pirls_id gate) {
    double factor;
    pirls_node node = pirls_node_at(graph, pirls_sym_unscale(graph, argument, &factor));
    pirls_id response = argument, below = NODE_ONE;
    if (node.op == OP_MULTIPLY && (node.traits & TRAIT_VARIES)) {
        response = is_of_response(graph, node.a) ? node.a : node.b;
        pirls_node inverse = pirls_node_at(graph, response == node.a ? node.b : node.a);
        if (inverse.op != OP_INVERSE) return NODE_ZERO;
        below = pirls_sym_scale(graph, copysign(1, factor), inverse.a);
    }
    if (!is_of_response(graph, response) || (gate != NODE_ONE && gate != response))
        return NODE_ZERO;
    pirls_id bad = pirls_graph_op(graph, gate == NODE_ONE ? OP_AT_MOST : OP_LESS, response, 0);
    if (pirls_node_has(graph, below, TRAIT_NOT_NEGATIVE)) return bad;
    return pirls_graph_op(graph, OP_AND, bad, pirls_graph_op(graph, OP_LESS, NODE_ZERO, below));
}

pirls_id pirls_find_invalid_response(pirls_graph *graph, pirls_id deviance) {
    /* The nodes that the deviance is a sum or a multiple of, each with its gate. */
    pirls_id *gates = pirls_graph_table(graph, sizeof *gates), invalid = NODE_ZERO;
    if (!gates) return NODE_ZERO;
    gates[deviance] = NODE_ONE;
    for (pirls_id id = deviance; id > NODE_ONE; id--) {
        pirls_node node = pirls_node_at(graph, id);
        if (!gates[id]) continue;
        if (node.op == OP_LOG)
            invalid = either(graph, invalid, check_logarithm(graph, node.a, gates[id]));
        else if (node.op == OP_GATE && gates[id] == NODE_ONE)
            gates[node.b] = node.a;
        else if (node.op == OP_ADD || node.op == OP_SCALE || node.op == OP_MULTIPLY)
            gates[node.a] = gates[node.b] = gates[id];
    }
    pirls_free(gates);
    return invalid;
}

pirls_id pirls_find_outside(pirls_graph *graph, pirls_id mean, pirls_id variance) {
    pirls_id outside = NODE_ZERO;
    if (!pirls_node_has(graph, mean, TRAIT_NOT_NEGATIVE | TRAIT_BOUNDED))
        outside = pirls_graph_op(graph, OP_UNEQUAL, mean, mean);
    if (!pirls_node_has(graph, variance, TRAIT_NOT_NEGATIVE)) {
        pirls_id sound = pirls_graph_op(graph, OP_AT_MOST, NODE_ZERO, variance);
        outside = either(graph, outside, pirls_graph_op(graph, OP_NOT, sound, NODE_ZERO));
    }
    return outside;
}
