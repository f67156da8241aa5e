/* Beside each node's derivative u' this carries its rate u' / u. Rates add over a product, so that
 * of y / exp(eta) is -1 with no division, and that of cdf is the hazard, which never underflows. */
#include "jit/symbolic/derive.h"

#include "jit/symbolic/algebra.h"
#include "jit/symbolic/functions.h"
#include "jit/symbolic/parse.h"

typedef struct change {
    pirls_id slope, rate;
    bool by_rate; /* the rate is the simpler form, and is finite wherever the node is */
    bool depends; /* on the variable */
} change;

static change from_rate(pirls_graph *graph, pirls_id id, pirls_id rate) {
    return (change){pirls_sym_multiply(graph, id, rate), rate, true, true};
}

/* The chain rule. Where a branch is flat the result is 0 even if `outer` is infinite, as it is for
 * sqrt(fmax(eta, 0)). */
static pirls_id chain(pirls_graph *graph, pirls_id inner, pirls_id outer) {
    double factor;
    pirls_node node = pirls_node_at(graph, pirls_sym_unscale(graph, inner, &factor));
    bool may_be_flat = node.op == OP_SELECT && (node.a == NODE_ZERO || node.b == NODE_ZERO);
    return (may_be_flat ? pirls_sym_gate : pirls_sym_multiply)(graph, inner, outer);
}

static pirls_id partial(pirls_graph *graph, pirls_id id, bool by_b) {
    pirls_node node = pirls_node_at(graph, id);
    if (node.op == OP_POW) {
        if (by_b) return pirls_sym_call(graph, OP_XLOGY, id, node.a);
        pirls_id lowered = pirls_sym_subtract(graph, node.b, NODE_ONE);
        return pirls_sym_gate(graph, node.b, pirls_sym_call(graph, OP_POW, node.a, lowered));
    }
    const pirls_function *function = pirls_function_at(node.op);
    pirls_scope scope = {3, {{"a", node.a}, {"b", node.b}, {"f", id}}, .internal = true};
    const char *rule = by_b ? function->by_b : function->by_a;
    pirls_id result = NODE_ZERO;
    if (rule) (void)pirls_parse(graph, &scope, "", rule, &result, NULL);
    return result;
}

static pirls_id slope_of(pirls_graph *graph, pirls_id id, change a, change b) {
    pirls_node node = pirls_node_at(graph, id);
    pirls_id by_a = a.slope, by_b = b.slope;
    switch (node.op) {
    case OP_LOG: return a.rate;
    case OP_LOG_CDF: return chain(graph, a.slope, pirls_graph_op(graph, OP_HAZARD, node.a, 0));
    case OP_LOG_SHARE: return chain(graph, a.rate, pirls_graph_op(graph, OP_SHARE_RATE, node.a, 0));
    case OP_SHARE_RATE:
        return chain(graph, a.rate, pirls_graph_op(graph, OP_SHARE_BEND, node.a, id));
    case OP_STIRLING:
    case OP_STIRLING_RATE: return chain(graph, a.rate, partial(graph, id, false));
    case OP_COMPOUND: return NODE_ZERO;
    case OP_SELECT: return pirls_sym_select(graph, node.c, a.slope, b.slope);
    case OP_ADD: break;
    case OP_POW:
        /* A rate saves a power of one less. */
        if (by_a && a.by_rate && graph->rewrites > 0)
            by_a = chain(graph, pirls_sym_multiply(graph, node.b, a.rate), id);
        else if (by_a)
            by_a = chain(graph, by_a, partial(graph, id, false));
        if (by_b) by_b = chain(graph, by_b, partial(graph, id, true));
        break;
    case OP_GATE:
        by_a = pirls_sym_gate(graph, a.slope, node.b);
        by_b = pirls_sym_gate(graph, node.a, b.slope);
        break;
    default:
        if (by_a) by_a = chain(graph, by_a, partial(graph, id, false));
        if (by_b) by_b = chain(graph, by_b, partial(graph, id, true));
    }
    return pirls_sym_add(graph, by_a, by_b);
}

static change derive_product(pirls_graph *graph, pirls_id id, change a, change b) {
    pirls_node node = pirls_node_at(graph, id);
    pirls_id rate = pirls_sym_add(graph, a.rate, b.rate);
    if (a.by_rate && b.by_rate) return from_rate(graph, id, rate);
    pirls_id by_a = a.by_rate ? chain(graph, a.rate, id) : chain(graph, a.slope, node.b);
    pirls_id by_b = b.by_rate ? chain(graph, b.rate, id) : chain(graph, b.slope, node.a);
    return (change){pirls_sym_add(graph, by_a, by_b), rate, false, true};
}

/* A series brings its first and second derivatives as further parts. */
static pirls_id slope_of_part(pirls_graph *graph, pirls_node node, const change *changes) {
    pirls_node series = pirls_node_at(graph, node.a);
    node.value += node.value == 0 ? 1 : 2;
    pirls_id by_a = chain(graph, changes[series.a].slope, pirls_graph_add(graph, node));
    node.value++;
    return pirls_sym_add(graph, by_a,
                         chain(graph, changes[series.b].slope, pirls_graph_add(graph, node)));
}

static change derive_node(pirls_graph *graph, pirls_id id, pirls_id variable,
                          const change *changes) {
    pirls_node node = pirls_node_at(graph, id);
    change a = changes[node.a], b = changes[node.b];
    bool depends = id == variable || a.depends || b.depends || changes[node.c].depends;
    if (!depends || pirls_op_is_condition(node.op))
        return (change){NODE_ZERO, NODE_ZERO, true, depends};
    if (id == variable)
        return (change){NODE_ONE, pirls_sym_divide(graph, NODE_ONE, id), false, true};
    switch (node.op) {
    case OP_SCALE:
        return (change){pirls_sym_scale(graph, node.value, a.slope), a.rate, a.by_rate, true};
    case OP_LBETA: return changes[node.c];
    case OP_MULTIPLY: return derive_product(graph, id, a, b);
    case OP_INVERSE: return from_rate(graph, id, pirls_sym_scale(graph, -1, a.rate));
    case OP_EXP: return from_rate(graph, id, a.slope);
    case OP_PDF:
        return from_rate(graph, id, chain(graph, a.slope, pirls_sym_scale(graph, -1, node.a)));
    case OP_HAZARD: {
        pirls_id excess = pirls_graph_op(graph, OP_HAZARD_EXCESS, node.a, id);
        return from_rate(graph, id, chain(graph, a.slope, pirls_sym_scale(graph, -1, excess)));
    }
    case OP_LOGISTIC:
        return from_rate(graph, id, chain(graph, a.slope, pirls_sym_subtract(graph, NODE_ONE, id)));
    default: {
        pirls_id slope =
            node.op == OP_PART ? slope_of_part(graph, node, changes) : slope_of(graph, id, a, b);
        return (change){slope, pirls_sym_divide(graph, slope, id), false, true};
    }
    }
}

pirls_id pirls_derive(pirls_graph *graph, pirls_id root, pirls_id variable) {
    graph->deriving = true;
    int32_t *uses = pirls_graph_uses(graph, &root, 1);
    change *changes = pirls_graph_table(graph, sizeof *changes);
    for (pirls_id id = 0; uses && changes && id <= root && graph->status == PIRLS_OK; id++)
        if (uses[id]) changes[id] = derive_node(graph, id, variable, changes);
    pirls_id slope = changes ? changes[root].slope : NODE_ZERO;
    pirls_free(uses);
    pirls_free(changes);
    return slope;
}
