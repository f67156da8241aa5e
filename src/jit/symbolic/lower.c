#include "jit/symbolic/lower.h"

#include <math.h>

#include "families/numeric.h"
#include "jit/symbolic/algebra.h"

/* An argument x as sign times size, in nodes that x and -x share. */
typedef struct folded {
    pirls_id below_zero, minus_size;
    bool flipped;
} folded;

static folded fold_argument(pirls_graph *graph, pirls_id x) {
    double factor;
    pirls_id base = pirls_sym_unscale(graph, x, &factor);
    pirls_id size = pirls_graph_op(graph, OP_FABS, base, NODE_ZERO);
    return (folded){pirls_graph_op(graph, OP_LESS, base, NODE_ZERO),
                    pirls_sym_scale(graph, -fabs(factor), size), factor < 0};
}

static pirls_id by_sign(pirls_graph *graph, folded x, pirls_id negative, pirls_id positive) {
    return pirls_sym_select(graph, x.below_zero, x.flipped ? positive : negative,
                            x.flipped ? negative : positive);
}

/* The smaller tail t is computed, and the larger is 1 - t. */
static pirls_id lower_cdf(pirls_graph *graph, folded x) {
    pirls_id tail = pirls_graph_op(graph, OP_CDF, x.minus_size, NODE_ZERO);
    pirls_id rest = pirls_graph_op(graph, OP_ADD, NODE_ONE, pirls_sym_scale(graph, -1, tail));
    return by_sign(graph, x, tail, rest);
}

/* With e = exp(-|x|), the larger share is 1 / (1 + e) and the smaller is e times that. */
static pirls_id lower_logistic(pirls_graph *graph, folded x, bool logarithm) {
    pirls_id e = pirls_graph_op(graph, OP_EXP, x.minus_size, NODE_ZERO);
    if (logarithm) {
        pirls_id larger = pirls_sym_scale(graph, -1, pirls_graph_op(graph, OP_LOG1P, e, NODE_ZERO));
        return pirls_graph_op(graph, OP_ADD, by_sign(graph, x, x.minus_size, NODE_ZERO), larger);
    }
    pirls_id sum = pirls_graph_op(graph, OP_ADD, NODE_ONE, e);
    pirls_id larger = pirls_graph_op(graph, OP_INVERSE, sum, NODE_ZERO);
    return by_sign(graph, x, pirls_graph_op(graph, OP_MULTIPLY, e, larger), larger);
}

/* It shares its exponential with the derivatives. Equal infinities have no difference. */
static pirls_id lower_logaddexp(pirls_graph *graph, pirls_id a, pirls_id b, folded difference) {
    pirls_id e = pirls_graph_op(graph, OP_EXP, difference.minus_size, NODE_ZERO);
    pirls_id rest = pirls_sym_select(graph, pirls_graph_op(graph, OP_EQUAL, a, b),
                                     pirls_graph_number(graph, PIRLS_LN2),
                                     pirls_graph_op(graph, OP_LOG1P, e, NODE_ZERO));
    return pirls_graph_op(graph, OP_ADD, by_sign(graph, difference, b, a), rest);
}

static bool is_negated(const pirls_graph *graph, pirls_id id) {
    double factor;
    pirls_sym_unscale(graph, id, &factor);
    return factor < 0;
}

/* -(a - b) reads better as b - a. */
static pirls_id lower_scale(pirls_graph *graph, double factor, pirls_id a) {
    pirls_node sum = pirls_node_at(graph, a);
    if (factor < 0 && sum.op == OP_ADD && (is_negated(graph, sum.a) || is_negated(graph, sum.b))) {
        pirls_id first = pirls_sym_scale(graph, -1, sum.a);
        a = pirls_graph_op(graph, OP_ADD, first, pirls_sym_scale(graph, -1, sum.b));
        factor = -factor;
    }
    return pirls_sym_scale(graph, factor, a);
}

typedef struct entry {
    pirls_id lowered;
    bool inverted; /* its inverse is needed too */
} entry;

static pirls_id lower_node(pirls_graph *graph, pirls_node node, const entry *table, bool shared) {
    pirls_node inner = pirls_node_at(graph, node.a);
    node.a = table[node.a].lowered;
    node.b = table[node.b].lowered;
    node.c = table[node.c].lowered;
    if (node.op == OP_SCALE && !shared) return lower_scale(graph, node.value, node.a);
    if (node.op == OP_LBETA) return node.c;
    if (node.op == OP_CDF) return lower_cdf(graph, fold_argument(graph, node.a));
    if (node.op == OP_LOGISTIC) return lower_logistic(graph, fold_argument(graph, node.a), false);
    if (node.op == OP_LOG && inner.op == OP_LOGISTIC)
        return lower_logistic(graph, fold_argument(graph, table[inner.a].lowered), true);
    if (node.op == OP_LOGADDEXP)
        return lower_logaddexp(graph, node.a, node.b, fold_argument(graph, node.c));
    if (node.op == OP_LOG_SHARE && pirls_node_at(graph, node.b).op == OP_LOG &&
        pirls_node_at(graph, node.b).a == node.a) {
        /* Behind a choice, the logarithm is left out of most blocks. */
        pirls_id tiny = pirls_graph_op(graph, OP_LESS, node.a, pirls_graph_number(graph, 1e-100));
        node.b = pirls_sym_select(graph, tiny, node.b, NODE_ZERO);
    }
    if (node.op == OP_GATE) {
        pirls_id closed = pirls_graph_op(graph, OP_EQUAL, node.a, NODE_ZERO);
        pirls_id product = pirls_graph_op(graph, OP_MULTIPLY, node.a, node.b);
        return pirls_sym_select(graph, closed, NODE_ZERO, product);
    }
    if (node.op == OP_INVERSE && inner.op == OP_MULTIPLY && table[inner.a].inverted &&
        table[inner.b].inverted) {
        pirls_id first = pirls_graph_op(graph, OP_INVERSE, table[inner.a].lowered, NODE_ZERO);
        pirls_id second = pirls_graph_op(graph, OP_INVERSE, table[inner.b].lowered, NODE_ZERO);
        return pirls_graph_op(graph, OP_MULTIPLY, first, second);
    }
    return pirls_graph_add(graph, node);
}

static bool is_gated_log(const pirls_graph *graph, pirls_node gate) {
    pirls_node logarithm = pirls_node_at(graph, gate.b);
    return gate.op == OP_GATE && logarithm.op == OP_LOG &&
           pirls_node_at(graph, logarithm.a).op != OP_LOGISTIC;
}

static bool is_response(const pirls_graph *graph, pirls_id id) {
    pirls_node node = pirls_node_at(graph, id);
    return node.op == OP_VARIABLE && node.value == pirls_input_code(INPUT_Y, 0);
}

/* `general` where the shares x and z = 1 - x are not 0 and 1, and else `binary`. The first stands
 * behind a branch, which a GPU skips, and which the CPU's loop for binary blocks leaves out. */
static pirls_id unless_binary(pirls_graph *graph, pirls_id x, pirls_id z, pirls_id general,
                              pirls_id binary) {
    pirls_id between =
        pirls_graph_op(graph, OP_UNEQUAL, pirls_graph_op(graph, OP_MULTIPLY, x, z), NODE_ZERO);
    pirls_node choice = {.op = OP_SELECT, .a = general, .b = binary, .value = 1};
    pirls_id unknown =
        pirls_graph_add(graph, (pirls_node){.op = OP_VARIABLE, .name = "!pirls_binary"});
    choice.c = pirls_graph_op(graph, OP_AND, between, unknown);
    return pirls_graph_add(graph, choice);
}

/* xlogy(y, u) + xlogy(1 - y, v), in either order. */
static bool is_binomial_pair(pirls_graph *graph, pirls_node sum) {
    pirls_node a = pirls_node_at(graph, sum.a), b = pirls_node_at(graph, sum.b);
    if (sum.op != OP_ADD || !is_gated_log(graph, a) || !is_gated_log(graph, b)) return false;
    pirls_id y = a.a < b.a ? a.a : b.a, rest = a.a < b.a ? b.a : a.a;
    return is_response(graph, y) && rest == pirls_sym_subtract(graph, NODE_ONE, y);
}

/* One logarithm serves a row whose y is 0 or 1. */
static pirls_id lower_binomial_pair(pirls_graph *graph, pirls_node sum, const entry *table) {
    pirls_node a = pirls_node_at(graph, sum.a), b = pirls_node_at(graph, sum.b);
    pirls_id x = table[a.a].lowered, u = table[pirls_node_at(graph, a.b).a].lowered;
    pirls_id z = table[b.a].lowered, v = table[pirls_node_at(graph, b.b).a].lowered;
    pirls_id closed = pirls_graph_op(graph, OP_EQUAL, x, NODE_ZERO);
    pirls_id first =
        pirls_graph_op(graph, OP_LOG, pirls_sym_select(graph, closed, v, u), NODE_ZERO);
    first = pirls_graph_op(graph, OP_MULTIPLY, pirls_sym_select(graph, closed, z, x), first);
    pirls_id second = pirls_graph_op(graph, OP_MULTIPLY, z, table[b.b].lowered);
    return pirls_graph_op(graph, OP_ADD, first, unless_binary(graph, x, z, second, NODE_ZERO));
}

/* Where log(1 - y) is taken, y is a share, and neither it nor log(y) needs a call at 0 or 1. */
static void lower_logs_of_shares(pirls_graph *graph, const int32_t *uses, pirls_id total,
                                 entry *table) {
    pirls_id y = 0;
    while (y < total && !is_response(graph, y)) y++;
    if (y == total) return;
    pirls_id shares[] = {pirls_sym_subtract(graph, NODE_ONE, y), y};
    for (int k = 0; k < 2; k++) {
        pirls_id id = pirls_graph_op(graph, OP_LOG, shares[k], NODE_ZERO);
        if (id >= total || !uses[id]) return;
        pirls_id closed = pirls_graph_op(graph, OP_EQUAL, shares[k], NODE_ZERO);
        pirls_id ends =
            pirls_sym_select(graph, closed, pirls_graph_number(graph, -INFINITY), NODE_ZERO);
        table[id].lowered = unless_binary(graph, y, shares[0], id, ends);
    }
}

/* The inverse of a parameter stays a factor, which is computed once for all rows. */
static bool is_divisor(const pirls_graph *graph, const int32_t *uses, pirls_id id) {
    return pirls_node_at(graph, id).op == OP_INVERSE && uses[id] == 1 &&
           pirls_node_has(graph, id, TRAIT_BY_ROW);
}

/* A product with an inverse that nothing else needs is a quotient. With a `value`, the other
 * products that only its derivatives need are 0 where a factor is, if a column may be infinite. */
static void settle_products(pirls_graph *graph, pirls_id *roots, int count, bool value) {
    pirls_id total = graph->count;
    int32_t *uses = pirls_graph_uses(graph, roots, count);
    int32_t *strict = pirls_graph_uses(graph, roots, value ? 1 : count);
    pirls_id *settled = pirls_graph_table(graph, sizeof *settled);
    for (pirls_id id = 0; settled && id < total; id++) {
        if (!uses[id]) continue;
        pirls_node old = pirls_node_at(graph, id), node = old;
        node.a = settled[old.a], node.b = settled[old.b], node.c = settled[old.c];
        if (old.op == OP_MULTIPLY && !strict[id] && (old.traits & TRAIT_OPEN)) {
            node.op = OP_TIMES;
        } else if (old.op == OP_MULTIPLY &&
                   (is_divisor(graph, uses, old.a) || is_divisor(graph, uses, old.b))) {
            bool first = is_divisor(graph, uses, old.a);
            node = (pirls_node){.op = OP_DIVIDE,
                                .a = first ? node.b : node.a,
                                .b = pirls_node_at(graph, first ? node.a : node.b).a};
        }
        settled[id] = pirls_graph_add(graph, node);
    }
    for (int k = 0; settled && k < count; k++) roots[k] = settled[roots[k]];
    pirls_free(uses);
    pirls_free(strict);
    pirls_free(settled);
}

void pirls_lower(pirls_graph *graph, pirls_id *roots, int count, pirls_lowering purpose) {
    bool in_body = purpose == LOWER_BODY;
    pirls_id total = graph->count;
    int32_t *uses = pirls_graph_uses(graph, roots, count);
    entry *table = pirls_graph_table(graph, sizeof *table);
    if (uses && table) {
        for (pirls_id id = 0; id < total; id++) {
            pirls_node node = pirls_node_at(graph, id);
            if (uses[id] && node.op == OP_INVERSE) table[node.a].inverted = true;
        }
        if (in_body) lower_logs_of_shares(graph, uses, total, table);
        for (pirls_id id = 0; id < total; id++) {
            pirls_node node = pirls_node_at(graph, id);
            if (!uses[id] || table[id].lowered) continue;
            table[id].lowered = in_body && is_binomial_pair(graph, node)
                                    ? lower_binomial_pair(graph, node, table)
                                    : lower_node(graph, node, table, uses[node.a] > 1);
        }
        for (int k = 0; k < count; k++) roots[k] = table[roots[k]].lowered;
    }
    pirls_free(uses);
    pirls_free(table);
    settle_products(graph, roots, count, purpose == LOWER_DERIVATIVES);
}
