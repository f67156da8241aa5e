/* What the formula of a likelihood shows of the rows that it can take. */
#include "base/error.h"
#include "jit/likelihood/draft.h"
#include "jit/symbolic/algebra.h"
#include "jit/symbolic/flags.h"

static void require(pirls_draft *d, pirls_id condition) {
    d->valid = pirls_graph_op(d->out.graph, OP_AND, d->valid, condition);
}

static bool is_infinity(const pirls_graph *graph, pirls_id id) {
    return (pirls_node_at(graph, id).traits & (TRAIT_OPEN | TRAIT_BY_ROW)) == TRAIT_OPEN;
}

/* A column takes gaps if the formula compares it with itself or with an infinity, as isnan and
 * isfinite do. In any other, NaN would silently take one side of a choice. */
static void check_columns(pirls_draft *d, const int32_t *uses) {
    pirls_graph *graph = d->out.graph;
    pirls_loglik *own = d->family->loglik;
    for (int k = 0; k < own->traits.columns; k++) {
        pirls_id column = d->columns[k];
        for (pirls_id id = column; id <= d->value; id++) {
            pirls_node node = pirls_node_at(graph, id);
            pirls_id other = node.a == column ? node.b : node.b == column ? node.a : NODE_ZERO;
            own->columns[k].takes_gaps |= uses[id] && pirls_op_is_condition(node.op) &&
                                          (other == column || is_infinity(graph, other));
        }
        if (!own->columns[k].takes_gaps)
            require(d, pirls_graph_op(graph, OP_EQUAL, column, column));
    }
}

/* The terms in the data alone must be finite. For the usual one, a log factorial, a comparison
 * tells that, so the kernel can go without it. `weights` says how often each node is a term of the
 * value. */
static void check_terms(pirls_draft *d, double *weights) {
    pirls_graph *graph = d->out.graph;
    bool builtin = d->family->loglik->definition != NULL;
    pirls_id infinity = pirls_graph_number(graph, INFINITY);
    weights[d->value] = 1;
    for (pirls_id id = d->value; id > NODE_ZERO; id--) {
        pirls_node node = pirls_node_at(graph, id);
        bool fixed = !(node.traits & TRAIT_VARIES);
        if (weights[id] == 0 || (fixed && (builtin || !(node.traits & TRAIT_BY_ROW)))) continue;
        if (node.op == OP_ADD || node.op == OP_SCALE) {
            weights[node.a] += weights[id] * (node.op == OP_SCALE ? node.value : 1);
            weights[node.b] += weights[id];
        } else if (fixed && node.op == OP_LGAMMA) {
            require(d, pirls_graph_op(graph, OP_LESS, NODE_ZERO, node.a));
        } else {
            if (fixed)
                require(d, pirls_graph_op(graph, OP_LESS,
                                          pirls_graph_op(graph, OP_FABS, id, NODE_ZERO), infinity));
            d->kernel = pirls_sym_add(graph, d->kernel, pirls_sym_scale(graph, weights[id], id));
        }
    }
}

pirls_status pirls_draft_find_support(pirls_draft *d) {
    pirls_graph *graph = d->out.graph;
    const pirls_loglik *own = d->family->loglik;
    int32_t *uses = pirls_graph_uses(graph, &d->value, 1);
    double *weights = pirls_graph_table(graph, sizeof *weights);
    int unused = 0;
    while (weights && unused < own->traits.width && uses[d->eta[unused]]) unused++;
    if (weights && !own->definition) check_columns(d, uses);
    if (weights) check_terms(d, weights);
    pirls_id spoilt = own->definition ? NODE_ZERO : pirls_find_invalid_response(graph, d->value);
    if (spoilt) require(d, pirls_graph_op(graph, OP_NOT, spoilt, NODE_ZERO));
    pirls_free(uses);
    pirls_free(weights);
    if (graph->status != PIRLS_OK || unused == own->traits.width) return PIRLS_OK;
    return PIRLS_FAIL(
        d->error, PIRLS_ERROR_COMPILE,
        "the log-likelihood does not depend on the predictor `%s`. Fix: use it, or leave it out.",
        own->predictors[unused].name);
}
