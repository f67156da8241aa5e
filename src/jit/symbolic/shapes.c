/* Terms that cancel as a shape grows, joined into forms that keep their digits. As written,
 * lgamma(y + theta) - lgamma(theta) has none left once theta is 1e15. */
#include "jit/symbolic/algebra.h"
#include "jit/symbolic/items.h"
#include "jit/symbolic/parse.h"

#define LBETA                                                                                      \
    "pirls_stirling(a) + pirls_stirling(b) - pirls_stirling(a + b) - "                             \
    "(a - 0.5) * log1p(b / a) - b * log1p(a / b) - 0.5 * log(b) + 0.9189385332046728"

/* What lgamma(a) and lbeta(a, b) gain from steps of u and v, whose sum is w. */
#define GAMMA_STEP "u * log(a) + pirls_rising(a, u)"
#define BETA_STEP                                                                                  \
    "pirls_rising(a, u) + pirls_rising(b, v) - pirls_rising(a + b, w) - u * log1p(b / a) - v * "   \
    "log1p(a / b)"

enum { A, B, U, V, W, NAMES };

static pirls_id formula(pirls_graph *graph, const char *text, const pirls_id ids[NAMES]) {
    pirls_scope scope = {
        NAMES,
        {{"a", ids[A]}, {"b", ids[B]}, {"u", ids[U]}, {"v", ids[V]}, {"w", ids[W]}},
        .internal = true};
    pirls_id result = NODE_ZERO;
    (void)pirls_parse(graph, &scope, "", text, &result, NULL);
    return result;
}

pirls_id pirls_sym_lbeta(pirls_graph *graph, pirls_id a, pirls_id b) {
    pirls_id value = formula(graph, LBETA, (pirls_id[NAMES]){a, b});
    if (graph->rewrites == 0 || !pirls_node_has(graph, value, TRAIT_VARIES)) return value;
    return pirls_graph_add(graph, (pirls_node){.op = OP_LBETA, .a = a, .b = b, .c = value});
}

/* Whether `to` is the positive `from` and a step that does not vary. */
static bool steps(pirls_graph *graph, pirls_id from, pirls_id to, pirls_id *step) {
    if (!pirls_node_has(graph, from, TRAIT_POSITIVE)) return false;
    *step = pirls_sym_subtract(graph, to, from);
    return !pirls_node_has(graph, *step, TRAIT_VARIES);
}

static bool pair_gammas(pirls_graph *graph, item *low, item *high) {
    pirls_node from = pirls_node_at(graph, low->id), to = pirls_node_at(graph, high->id);
    if (low->weight == 0 || low->weight != -high->weight || from.op != to.op ||
        (from.op != OP_LGAMMA && from.op != OP_LBETA) || !(from.traits & TRAIT_VARIES))
        return false;
    pirls_id ids[NAMES] = {from.a, from.b};
    bool beta = from.op == OP_LBETA;
    if (!steps(graph, from.a, to.a, &ids[U]) ||
        (beta && !(steps(graph, from.b, to.b, &ids[V]) &&
                   steps(graph, pirls_sym_add(graph, from.a, from.b),
                         pirls_sym_add(graph, to.a, to.b), &ids[W]))))
        return false;
    high->id = formula(graph, beta ? BETA_STEP : GAMMA_STEP, ids);
    low->weight = 0;
    return true;
}

static list terms_of(const pirls_graph *graph, pirls_id sum) {
    return pirls_sym_flatten(graph, OP_ADD, (list){1, {{sum, 1}}});
}

/* Takes `term` out of the sum, and gives its weight there. */
static double take_out(list *terms, pirls_id term) {
    for (item *at = terms->items; at < terms->items + terms->count; at++)
        if (at->id == term) {
            double weight = at->weight;
            at->weight = 0;
            return weight;
        }
    return 0;
}

/* (a + u) (b + v) - a b is u (b + v) + a v, as in (theta + y) log(theta + mu) - theta log(theta).
 */
static bool pair_products(pirls_graph *graph, item *low, item *high) {
    pirls_node part = pirls_node_at(graph, low->id), whole = pirls_node_at(graph, high->id);
    if (low == high || low->weight == 0 || part.op != OP_MULTIPLY || whole.op != OP_MULTIPLY ||
        !pirls_node_has(graph, part.a, TRAIT_VARIES) ||
        !pirls_node_has(graph, part.b, TRAIT_VARIES))
        return false;
    for (int k = 0; k < 2; k++) {
        pirls_id a = k ? part.b : part.a;
        list u = terms_of(graph, whole.a), v = terms_of(graph, whole.b);
        double of_a = take_out(&u, a), of_b = take_out(&v, k ? part.a : part.b);
        if (high->weight * of_a * of_b != -low->weight) continue;
        pirls_id first = pirls_sym_multiply(graph, pirls_sym_sum(graph, &u), whole.b);
        pirls_id second = pirls_sym_multiply(graph, a, pirls_sym_sum(graph, &v));
        high->id = pirls_sym_add(graph, first, pirls_sym_scale(graph, of_a, second));
        low->weight = 0;
        return true;
    }
    return false;
}

bool pirls_sym_pair_shapes(pirls_graph *graph, list *terms) {
    bool paired = false;
    for (item *low = terms->items; low < terms->items + terms->count; low++)
        for (item *high = terms->items; high < terms->items + terms->count; high++)
            if (graph->rewrites > 0) {
                /* The arguments are left alone meanwhile, so this never recurses. */
                int left = graph->rewrites;
                graph->rewrites = 0;
                bool found = pair_gammas(graph, low, high) || pair_products(graph, low, high);
                graph->rewrites = left - found;
                paired |= found;
            }
    return paired;
}
