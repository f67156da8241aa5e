/* pirls_sym_call: functions, simplified. A logarithm takes out of its argument each factor that can
 * underflow while its own logarithm is still a modest number. */
#include <math.h>

#include "families/numeric.h"
#include "jit/symbolic/algebra.h"
#include "jit/symbolic/items.h"

enum { MAX_UNROLLED_POWER = 8 };

static bool varies(const pirls_graph *graph, pirls_id id) {
    return pirls_node_has(graph, id, TRAIT_VARIES);
}

static pirls_id negate(pirls_graph *graph, pirls_id a) { return pirls_sym_scale(graph, -1, a); }

static pirls_id apply(pirls_graph *graph, int op, pirls_id a) {
    return pirls_graph_op(graph, op, a, NODE_ZERO);
}

/* For OP_CDF and OP_LOGISTIC. */
static pirls_id log_of_tail(pirls_graph *graph, int op, pirls_id x) {
    return op == OP_CDF ? apply(graph, OP_LOG_CDF, x) : apply(graph, OP_LOG, apply(graph, op, x));
}

static pirls_id log_of_density(pirls_graph *graph, pirls_id x) {
    return pirls_sym_add(graph, pirls_graph_number(graph, -PIRLS_LOG_2PI / 2),
                         pirls_sym_scale(graph, -0.5, pirls_sym_multiply(graph, x, x)));
}

static list factors_of(const pirls_graph *graph, pirls_id a, double *factor) {
    list factors = {1, {{pirls_sym_unscale(graph, a, factor), 1}}};
    return pirls_sym_flatten(graph, OP_MULTIPLY, factors);
}

static pirls_id log_of_rest(pirls_graph *graph, double factor, const list *factors) {
    pirls_id rest = pirls_sym_scale(graph, factor, pirls_sym_product(graph, factors));
    return rest == NODE_ONE ? NODE_ZERO : apply(graph, OP_LOG, rest);
}

/* log(1 - exp(-t)). Only where t is an exponential can it underflow, and then log t is at hand. */
static pirls_id log_of_share(pirls_graph *graph, pirls_id t) {
    double factor;
    list factors = factors_of(graph, t, &factor);
    pirls_id log_t = NODE_ZERO;
    for (item *at = factors.items; at < factors.items + factors.count; at++) {
        pirls_node node = pirls_node_at(graph, at->id);
        if (node.op != OP_EXP) continue;
        log_t = pirls_sym_add(graph, log_t, pirls_sym_scale(graph, at->weight, node.a));
        at->weight = 0;
    }
    log_t = pirls_sym_add(graph, log_t, log_of_rest(graph, factor, &factors));
    return pirls_graph_op(graph, OP_LOG_SHARE, t, log_t);
}

/* log(F(b) - F(a)) for the normal or the logistic F, which are symmetric, from the tail that the
 * interval is nearer to. NODE_ZERO for any other sum. */
static pirls_id log_of_interval(pirls_graph *graph, pirls_id sum) {
    list terms = pirls_sym_flatten(graph, OP_ADD, (list){1, {{sum, 1}}});
    if (terms.count != 2 || terms.items[0].weight != -terms.items[1].weight) return NODE_ZERO;
    int high = terms.items[1].weight > 0;
    pirls_node b = pirls_node_at(graph, terms.items[high].id),
               a = pirls_node_at(graph, terms.items[!high].id);
    if (a.op != b.op || (a.op != OP_CDF && a.op != OP_LOGISTIC) || terms.items[high].weight != 1)
        return NODE_ZERO;
    pirls_id flip = pirls_graph_op(graph, OP_LESS, negate(graph, a.a), b.a);
    pirls_id near =
        log_of_tail(graph, a.op, pirls_sym_select(graph, flip, negate(graph, a.a), b.a));
    pirls_id far = log_of_tail(graph, a.op, pirls_sym_select(graph, flip, negate(graph, b.a), a.a));
    return pirls_sym_add(graph, near, log_of_share(graph, pirls_sym_subtract(graph, near, far)));
}

/* NOLINTBEGIN(misc-no-recursion): it goes no deeper than the nesting of the expressions */
static pirls_id logarithm(pirls_graph *graph, pirls_id a);

/* The condition that a factor of `product` in y alone is 0, or NODE_ZERO if it has none. */
static pirls_id is_switched_off(pirls_graph *graph, pirls_id product) {
    double factor;
    list factors = factors_of(graph, product, &factor);
    for (item *at = factors.items; at < factors.items + factors.count; at++)
        if (at->weight > 0 && !varies(graph, at->id) && pirls_node_has(graph, at->id, TRAIT_BY_ROW))
            return pirls_graph_op(graph, OP_EQUAL, at->id, NODE_ZERO);
    return NODE_ZERO;
}

/* In a sum such as y p + (1 - y) (1 - p), the response may leave a single term. */
static pirls_id log_of_sum(pirls_graph *graph, pirls_id sum) {
    pirls_node node = pirls_node_at(graph, sum);
    pirls_id no_a = is_switched_off(graph, node.a), no_b = is_switched_off(graph, node.b);
    if (!no_a || !no_b || !varies(graph, node.a) || !varies(graph, node.b))
        return log_of_interval(graph, sum);
    pirls_id log_a = logarithm(graph, node.a), log_b = logarithm(graph, node.b);
    pirls_id with_a = pirls_sym_select(graph, no_b, log_a, apply(graph, OP_LOG, sum));
    return pirls_sym_select(graph, no_a, log_b, with_a);
}

/* A term that is 0 unless the data meet a condition. */
static bool is_switch(const pirls_graph *graph, pirls_node node) {
    return node.op == OP_SELECT && node.b == NODE_ZERO && !varies(graph, node.c);
}

/* A sum of positive terms, as in a mixture, from their logarithms. NODE_ZERO for any other. */
static pirls_id log_of_mixture(pirls_graph *graph, pirls_node sum, double sole) {
    if (graph->rewrites == 0 || !varies(graph, sum.a) || !varies(graph, sum.b)) return NODE_ZERO;
    pirls_node a = pirls_node_at(graph, sum.a), b = pirls_node_at(graph, sum.b);
    if (sole > 0 && is_switch(graph, a) != is_switch(graph, b)) {
        graph->rewrites--;
        pirls_node choice = is_switch(graph, a) ? a : b;
        pirls_id rest = is_switch(graph, a) ? sum.b : sum.a;
        pirls_id taken = logarithm(graph, pirls_sym_add(graph, choice.a, rest));
        return pirls_sym_select(graph, choice.c, taken, logarithm(graph, rest));
    }
    if (!(sum.traits & TRAIT_POSITIVE)) return NODE_ZERO;
    graph->rewrites--;
    if (a.op == OP_EXP && b.op == OP_EXP)
        return pirls_sym_subtract(graph, b.a,
                                  apply(graph, OP_LOG, pirls_sym_share(graph, b.a, a.a)));
    pirls_id first = logarithm(graph, sum.a);
    return pirls_sym_call(graph, OP_LOGADDEXP, first, logarithm(graph, sum.b));
}

/* The logarithm of `id` over `multiple`, or NODE_ZERO to leave it in the product. A factor that
 * might be negative is left there, unless it is the only one and has the sign `sole`. */
static pirls_id log_of_factor(pirls_graph *graph, pirls_id id, double sole, double *multiple) {
    pirls_node node = pirls_node_at(graph, id);
    double sign;
    *multiple = node.op == OP_ERFC ? 2 : 1;
    if (node.op == OP_EXP) return node.a;
    if (!varies(graph, id)) return NODE_ZERO;
    switch (node.op) {
    case OP_CDF:
    case OP_LOGISTIC: return log_of_tail(graph, node.op, node.a);
    case OP_ERFC: return apply(graph, OP_LOG_CDF, pirls_sym_scale(graph, -sqrt(2), node.a));
    case OP_PDF: return log_of_density(graph, node.a);
    case OP_HAZARD: {
        pirls_id upper = pirls_sym_subtract(graph, log_of_density(graph, node.a),
                                            apply(graph, OP_LOG_CDF, node.a));
        pirls_id far = pirls_graph_op(graph, OP_LESS, pirls_graph_number(graph, 30), node.a);
        return pirls_sym_select(graph, far, upper, apply(graph, OP_LOG, id));
    }
    case OP_EXPM1: {
        bool known =
            pirls_node_has(graph, pirls_sym_unscale(graph, node.a, &sign), TRAIT_NOT_NEGATIVE);
        if (!known && sole == 0) return NODE_ZERO;
        *multiple = copysign(1, known ? sign : sole);
        pirls_id share = log_of_share(graph, pirls_sym_scale(graph, *multiple, node.a));
        return *multiple > 0 ? pirls_sym_add(graph, node.a, share) : share;
    }
    case OP_POW: {
        pirls_node base = pirls_node_at(graph, node.a);
        if (base.op != OP_CDF && base.op != OP_LOGISTIC) return NODE_ZERO;
        return pirls_sym_gate(graph, node.b, log_of_tail(graph, base.op, base.a));
    }
    case OP_ADD: {
        pirls_id mixture = log_of_mixture(graph, node, sole);
        return mixture || sole <= 0 ? mixture : log_of_sum(graph, id);
    }
    case OP_SELECT: {
        if (sole <= 0) return NODE_ZERO;
        pirls_id taken = logarithm(graph, node.a);
        return pirls_sym_select(graph, node.c, taken, logarithm(graph, node.b));
    }
    default: return NODE_ZERO;
    }
}

/* Keeps log(1 + x) accurate, and log(exp(x) + 1) from overflowing. */
static pirls_id log_of_whole(pirls_graph *graph, pirls_id a) {
    if (a == NODE_ONE) return NODE_ZERO;
    pirls_id rest = varies(graph, a) ? pirls_sym_beyond_one(graph, a) : NODE_ZERO;
    pirls_node node = pirls_node_at(graph, rest);
    if (node.op == OP_EXP)
        return negate(graph, log_of_tail(graph, OP_LOGISTIC, negate(graph, node.a)));
    return rest ? apply(graph, OP_LOG1P, rest) : apply(graph, OP_LOG, a);
}

static pirls_id logarithm(pirls_graph *graph, pirls_id a) {
    double factor, multiple;
    list factors = factors_of(graph, a, &factor);
    double sole = factors.count == 1 ? factor : 0;
    pirls_id taken = NODE_ZERO;
    bool any = false;
    for (item *at = factors.items; at < factors.items + factors.count; at++) {
        pirls_id part = log_of_factor(graph, at->id, sole, &multiple);
        if (!part) continue;
        taken = pirls_sym_add(graph, taken, pirls_sym_scale(graph, at->weight, part));
        factor *= pow(multiple, at->weight);
        at->weight = 0;
        any = true;
    }
    if (any) a = pirls_sym_scale(graph, factor, pirls_sym_product(graph, &factors));
    return pirls_sym_add(graph, log_of_whole(graph, a), taken);
}

static pirls_id log_one_plus(pirls_graph *graph, pirls_id a) {
    pirls_id sum = pirls_sym_add(graph, NODE_ONE, a);
    bool simpler = varies(graph, a) && (pirls_node_at(graph, sum).op != OP_ADD ||
                                        pirls_sym_beyond_one(graph, sum) == a);
    return simpler ? logarithm(graph, sum) : apply(graph, OP_LOG1P, a);
}

static pirls_id power(pirls_graph *graph, pirls_id a, pirls_id b) {
    pirls_node base = pirls_node_at(graph, a), exponent = pirls_node_at(graph, b);
    double size = exponent.op == OP_NUMBER ? fabs(exponent.value) : INFINITY;
    pirls_id result = NODE_ONE;
    if (size == 0.5)
        result = apply(graph, OP_SQRT, a);
    else if (size <= MAX_UNROLLED_POWER && size == floor(size))
        for (int k = 0; k < (int)size; k++) result = pirls_sym_multiply(graph, result, a);
    else if (base.op == OP_EXP)
        return apply(graph, OP_EXP, pirls_sym_multiply(graph, b, base.a));
    else if (graph->rewrites > 0 && (base.traits & TRAIT_POSITIVE) && varies(graph, a))
        return apply(graph, OP_EXP, pirls_sym_multiply(graph, b, logarithm(graph, a)));
    else
        return pirls_graph_op(graph, OP_POW, a, b);
    return exponent.value < 0 ? pirls_sym_divide(graph, NODE_ONE, result) : result;
}

pirls_id pirls_sym_call(pirls_graph *graph, int op, pirls_id a, pirls_id b) {
    switch (op) {
    case OP_LOG: return logarithm(graph, a);
    case OP_LOG1P: return log_one_plus(graph, a);
    case OP_XLOGY: return pirls_sym_gate(graph, a, logarithm(graph, b));
    case OP_XLOG1PY: return pirls_sym_gate(graph, a, log_one_plus(graph, b));
    case OP_POW: return power(graph, a, b);
    case OP_LOGADDEXP:
        return pirls_graph_add(
            graph, (pirls_node){.op = op, .a = a, .b = b, .c = pirls_sym_subtract(graph, a, b)});
    case OP_LBETA: return pirls_sym_lbeta(graph, a, b);
    case OP_COMPOUND: return apply(graph, OP_PART, pirls_graph_op(graph, op, a, b));
    case OP_FMIN: return pirls_sym_select(graph, pirls_graph_op(graph, OP_LESS, b, a), b, a);
    case OP_FMAX: return pirls_sym_select(graph, pirls_graph_op(graph, OP_LESS, a, b), b, a);
    case OP_FABS:
    case OP_PDF: {
        double factor;
        pirls_sym_unscale(graph, a, &factor);
        return apply(graph, op, factor < 0 ? negate(graph, a) : a);
    }
    default: return pirls_graph_op(graph, op, a, b);
    }
}
/* NOLINTEND(misc-no-recursion) */
