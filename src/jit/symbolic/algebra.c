#include "jit/symbolic/algebra.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "jit/symbolic/items.h"

static bool varies(const pirls_graph *graph, pirls_id id) {
    return pirls_node_has(graph, id, TRAIT_VARIES);
}

pirls_id pirls_sym_unscale(const pirls_graph *graph, pirls_id a, double *factor) {
    pirls_node node = pirls_node_at(graph, a);
    *factor = node.op == OP_NUMBER || node.op == OP_SCALE ? node.value : 1;
    return node.op == OP_NUMBER ? NODE_ONE : node.op == OP_SCALE ? node.a : a;
}

pirls_id pirls_sym_scale(pirls_graph *graph, double factor, pirls_id a) {
    if (factor == 0 || a == NODE_ZERO) return NODE_ZERO;
    double inner;
    pirls_id base = pirls_sym_unscale(graph, a, &inner);
    double product = factor * inner;
    bool may_merge = varies(graph, a) || base == NODE_ONE || fabs(factor) == 1 || fabs(inner) == 1;
    if (!may_merge || !isfinite(product) || product == 0)
        return pirls_graph_op(graph, OP_MULTIPLY, pirls_graph_number(graph, factor), a);
    if (base == NODE_ONE) return pirls_graph_number(graph, product);
    if (product == 1) return base;
    return pirls_graph_add(graph, (pirls_node){.op = OP_SCALE, .a = base, .value = product});
}

static pirls_id negate(pirls_graph *graph, pirls_id a) { return pirls_sym_scale(graph, -1, a); }

list pirls_sym_flatten(const pirls_graph *graph, int join, list open) {
    for (int k = 0; k < open.count;) {
        item *at = &open.items[k];
        pirls_node node = pirls_node_at(graph, at->id);
        double factor;
        pirls_id base = pirls_sym_unscale(graph, at->id, &factor);
        if (join == OP_ADD && base != at->id) {
            *at = (item){base, at->weight * factor};
        } else if (join == OP_MULTIPLY && node.op == OP_INVERSE) {
            *at = (item){node.a, -at->weight};
        } else if (node.op == join && open.count < MAX_ITEMS) {
            memmove(at + 1, at, (size_t)(open.count++ - k) * sizeof *at);
            at[0].id = node.a;
            at[1].id = node.b;
        } else {
            k++;
        }
    }
    return open;
}

static void drop_zeros(list *items) {
    int kept = 0;
    for (int k = 0; k < items->count; k++)
        if (items->items[k].weight != 0) items->items[kept++] = items->items[k];
    items->count = kept;
}

/* ---- Products ---- */

static pirls_id times(pirls_graph *graph, pirls_id a, pirls_id b) {
    return a == NODE_ONE ? b : b == NODE_ONE ? a : pirls_graph_op(graph, OP_MULTIPLY, a, b);
}

pirls_id pirls_sym_beyond_one(const pirls_graph *graph, pirls_id a) {
    pirls_node node = pirls_node_at(graph, a);
    return node.op == OP_ADD && node.a == NODE_ONE ? node.b : NODE_ZERO;
}

static pirls_id invert(pirls_graph *graph, pirls_id a) {
    double factor;
    pirls_id base = pirls_sym_unscale(graph, a, &factor);
    if (!isfinite(1 / factor)) return pirls_graph_op(graph, OP_INVERSE, a, NODE_ZERO);
    pirls_node node = pirls_node_at(graph, base);
    pirls_node rest = pirls_node_at(graph, pirls_sym_beyond_one(graph, base));
    if (rest.op == OP_EXP)
        base = pirls_graph_op(graph, OP_LOGISTIC, negate(graph, rest.a), NODE_ZERO);
    else if (node.op == OP_INVERSE)
        base = node.a;
    else if (base != NODE_ONE)
        base = pirls_graph_op(graph, OP_INVERSE, base, NODE_ZERO);
    return pirls_sym_scale(graph, 1 / factor, base);
}

/* Pairs each numerator with a denominator: (a / b) (c / d) stays in range where a c would not. */
pirls_id pirls_sym_product(pirls_graph *graph, const list *factors) {
    pirls_id pairs[MAX_ITEMS], product = NODE_ONE;
    int above = 0, below = 0;
    for (int k = 0; k < MAX_ITEMS; k++) pairs[k] = NODE_ONE;
    for (int k = 0; k < factors->count; k++) {
        item factor = factors->items[k];
        if (factor.weight == 0) continue;
        pirls_id *pair = &pairs[factor.weight > 0 ? above++ : below++];
        *pair = times(graph, *pair, factor.weight > 0 ? factor.id : invert(graph, factor.id));
    }
    for (int k = 0; k < MAX_ITEMS; k++) product = times(graph, product, pairs[k]);
    return product;
}

/* The two shares of a sum have one difference, so that they are worked out together. */
pirls_id pirls_sym_share(pirls_graph *graph, pirls_id a, pirls_id b) {
    pirls_id gap = pirls_graph_op(graph, OP_ADD, a > b ? a : b, negate(graph, a > b ? b : a));
    return pirls_graph_op(graph, OP_LOGISTIC, a > b ? gap : negate(graph, gap), NODE_ZERO);
}

/* For `sum` = exp(a) + exp(b), where `part` is the first: b. Otherwise NODE_ZERO. */
static pirls_id other_exponent(const pirls_graph *graph, pirls_id part, pirls_node sum) {
    if (graph->rewrites == 0 || sum.op != OP_ADD || (sum.a != part && sum.b != part))
        return NODE_ZERO;
    pirls_node other = pirls_node_at(graph, sum.a == part ? sum.b : sum.a);
    return other.op == OP_EXP ? other.a : NODE_ZERO;
}

/* x / x is 1, exp(x) logistic(-x) is logistic(x), exp(a) / (exp(a) + exp(b)) is logistic(a - b),
 * and pdf(x) / cdf(x) is the hazard. */
static bool cancel_factors(pirls_graph *graph, item *one, item *other) {
    if (one->weight == 0 || other->weight == 0) return false;
    pirls_node first = pirls_node_at(graph, one->id), second = pirls_node_at(graph, other->id);
    pirls_id rival = other_exponent(graph, one->id, second);
    if (one->id == other->id && one->weight == -other->weight)
        other->weight = 0;
    else if (first.op == OP_EXP && second.op == OP_LOGISTIC && one->weight == other->weight &&
             second.a == negate(graph, first.a))
        other->id = pirls_graph_op(graph, OP_LOGISTIC, first.a, NODE_ZERO);
    else if (first.op == OP_EXP && one->weight == -other->weight && rival)
        *other = (item){pirls_sym_share(graph, first.a, rival), one->weight};
    else if (first.op == OP_CDF && second.op == OP_PDF && one->weight == -other->weight &&
             (second.a == first.a || second.a == negate(graph, first.a)))
        other->id = pirls_graph_op(graph, OP_HAZARD, first.a, NODE_ZERO);
    else
        return false;
    one->weight = 0;
    return true;
}

pirls_id pirls_sym_multiply(pirls_graph *graph, pirls_id a, pirls_id b) {
    double of_a, of_b;
    pirls_id base_a = pirls_sym_unscale(graph, a, &of_a);
    pirls_id base_b = pirls_sym_unscale(graph, b, &of_b);
    if (base_a == NODE_ONE) return pirls_sym_scale(graph, of_a, b);
    if (base_b == NODE_ONE) return pirls_sym_scale(graph, of_b, a);
    if (!varies(graph, a) && !varies(graph, b)) return times(graph, a, b);

    list factors = pirls_sym_flatten(graph, OP_MULTIPLY, (list){2, {{base_a, 1}, {base_b, 1}}});
    bool cancelled = false;
    for (int j = 0; j < factors.count; j++)
        for (int k = 0; k < factors.count; k++)
            cancelled |= cancel_factors(graph, &factors.items[j], &factors.items[k]);
    pirls_id product =
        cancelled ? pirls_sym_product(graph, &factors) : times(graph, base_a, base_b);
    return pirls_sym_scale(graph, of_a, pirls_sym_scale(graph, of_b, product));
}

pirls_id pirls_sym_divide(pirls_graph *graph, pirls_id a, pirls_id b) {
    if (varies(graph, a) || varies(graph, b)) return pirls_sym_multiply(graph, a, invert(graph, b));
    pirls_node above = pirls_node_at(graph, a), below = pirls_node_at(graph, b);
    if (above.op == OP_NUMBER && below.op == OP_NUMBER && isfinite(above.value / below.value))
        return pirls_graph_number(graph, above.value / below.value);
    return b == NODE_ONE ? a : pirls_graph_op(graph, OP_DIVIDE, a, b);
}

pirls_id pirls_sym_gate(pirls_graph *graph, pirls_id a, pirls_id b) {
    if (pirls_node_at(graph, a).op == OP_NUMBER || pirls_node_has(graph, b, TRAIT_BOUNDED))
        return pirls_sym_multiply(graph, a, b);
    double factor;
    pirls_id base = pirls_sym_unscale(graph, b, &factor);
    return pirls_sym_scale(graph, factor, pirls_graph_op(graph, OP_GATE, a, base));
}

pirls_id pirls_sym_select(pirls_graph *graph, pirls_id condition, pirls_id a, pirls_id b) {
    if (a == b) return a;
    return pirls_graph_add(graph, (pirls_node){.op = OP_SELECT, .a = a, .b = b, .c = condition});
}

/* ---- Sums ---- */

/* Adds up like terms. True if some cancelled, which includes 1 - 0.7 - 0.3, and none overflowed. */
static bool collect(list *terms) {
    bool cancelled = false, finite = true;
    for (int j = 0; j < terms->count; j++) {
        item *term = &terms->items[j];
        double largest = fabs(term->weight);
        for (item *later = term + 1; later < terms->items + terms->count; later++) {
            if (later->id != term->id) continue;
            largest = fmax(largest, fabs(later->weight));
            term->weight += later->weight;
            later->weight = 0;
        }
        finite &= isfinite(term->weight) != 0;
        if (fabs(term->weight) < DBL_EPSILON * largest) term->weight = 0, cancelled = true;
    }
    drop_zeros(terms);
    return cancelled && finite;
}

pirls_id pirls_sym_sum(pirls_graph *graph, const list *terms) {
    pirls_id sum = NODE_ZERO;
    for (int k = 0; k < terms->count; k++) {
        if (terms->items[k].weight == 0) continue;
        pirls_id term = pirls_sym_scale(graph, terms->items[k].weight, terms->items[k].id);
        sum = sum == NODE_ZERO ? term : pirls_graph_op(graph, OP_ADD, sum, term);
    }
    return sum;
}

/* 1 + factor op(x) = result_factor result_op(argument_factor x) */
static const struct {
    int op, result_op;
    double factor, result_factor, argument_factor;
} complements[] = {{OP_CDF, OP_CDF, -1, 1, -1},       {OP_LOGISTIC, OP_LOGISTIC, -1, 1, -1},
                   {OP_EXP, OP_EXPM1, -1, -1, 1},     {OP_EXPM1, OP_EXP, 1, 1, 1},
                   {OP_ERF, OP_ERFC, -1, 1, 1},       {OP_ERF, OP_ERFC, 1, 1, -1},
                   {OP_ERFC, OP_ERFC, -0.5, 0.5, -1}, {OP_TANH, OP_LOGISTIC, 1, 2, 2},
                   {OP_TANH, OP_LOGISTIC, -1, 2, -2}};

/* The sum as k (1 + factor op(x)), where `varying` is its one term that varies and k does not. */
static pirls_id fold_complement(pirls_graph *graph, const list *terms, int varying) {
    item term = terms->items[varying];
    pirls_node node = pirls_node_at(graph, term.id);
    pirls_id fixed = NODE_ONE;
    if (node.op == OP_MULTIPLY && varies(graph, node.a) != varies(graph, node.b)) {
        fixed = varies(graph, node.a) ? node.b : node.a;
        node = pirls_node_at(graph, fixed == node.a ? node.b : node.a);
    }
    /* In a derivative exp(x) is there already, and expm1(x) would be one more call. */
    if (graph->deriving && node.op == OP_EXP) return NODE_ZERO;
    for (size_t k = 0; k < sizeof complements / sizeof *complements; k++) {
        if (complements[k].op != node.op) continue;
        double multiple = term.weight / complements[k].factor;
        list rest = *terms;
        rest.items[varying] = (item){fixed, -multiple};
        rest = pirls_sym_flatten(graph, OP_ADD, rest);
        if (!collect(&rest) || rest.count > 0) continue;
        pirls_id argument = pirls_sym_scale(graph, complements[k].argument_factor, node.a);
        pirls_id result = pirls_graph_op(graph, complements[k].result_op, argument, NODE_ZERO);
        result = pirls_sym_scale(graph, complements[k].result_factor, times(graph, fixed, result));
        return pirls_sym_scale(graph, multiple, result);
    }
    return NODE_ZERO;
}

/* c + w n / d as (c d + w n) / d, if that cancels: 1 - 1 / (1 + x) is x / (1 + x). */
static pirls_id fold_ratio(pirls_graph *graph, double constant, item term) {
    pirls_node node = pirls_node_at(graph, term.id);
    pirls_id above = NODE_ONE, inverse = term.id;
    if (node.op == OP_MULTIPLY) {
        bool last = pirls_node_at(graph, node.b).op == OP_INVERSE;
        above = last ? node.a : node.b;
        inverse = last ? node.b : node.a;
    }
    node = pirls_node_at(graph, inverse);
    if (node.op != OP_INVERSE) return NODE_ZERO;
    list terms =
        pirls_sym_flatten(graph, OP_ADD, (list){2, {{node.a, constant}, {above, term.weight}}});
    if (!collect(&terms)) return NODE_ZERO;
    return pirls_sym_multiply(graph, pirls_sym_sum(graph, &terms), inverse);
}

/* The sum without its subtraction, or NODE_ZERO if no such form is known. */
static pirls_id fold(pirls_graph *graph, const list *terms) {
    int varying = 0, count = 0;
    for (int k = 0; k < terms->count; k++)
        if (varies(graph, terms->items[k].id)) varying = k, count++;
    if (count != 1) return NODE_ZERO;
    pirls_id folded = fold_complement(graph, terms, varying);
    if (folded || terms->count != 2 || terms->items[1 - varying].id != NODE_ONE) return folded;
    return fold_ratio(graph, terms->items[1 - varying].weight, terms->items[varying]);
}

pirls_id pirls_sym_add(pirls_graph *graph, pirls_id a, pirls_id b) {
    if (a == NODE_ZERO || b == NODE_ZERO) return a == NODE_ZERO ? b : a;
    double of_a, of_b;
    pirls_id base = pirls_sym_unscale(graph, a, &of_a);
    bool alike = base == pirls_sym_unscale(graph, b, &of_b) && isfinite(of_a + of_b);
    if (alike && (base == NODE_ONE || varies(graph, base)))
        return pirls_sym_scale(graph, of_a + of_b, base);
    if (varies(graph, a) || varies(graph, b)) {
        list terms = pirls_sym_flatten(graph, OP_ADD, (list){2, {{a, 1}, {b, 1}}});
        bool cancelled = collect(&terms);
        if (!graph->deriving && pirls_sym_pair_shapes(graph, &terms))
            return pirls_sym_sum(graph, &terms);
        pirls_id folded = fold(graph, &terms);
        if (folded) return folded;
        if (cancelled) return pirls_sym_sum(graph, &terms);
    }
    return pirls_graph_op(graph, OP_ADD, a, b);
}

pirls_id pirls_sym_subtract(pirls_graph *graph, pirls_id a, pirls_id b) {
    return pirls_sym_add(graph, a, negate(graph, b));
}
