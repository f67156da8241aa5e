#include "jit/symbolic/graph.h"

#include <math.h>
#include <string.h>

enum { MAX_NODES = 1 << 17 };

pirls_graph *pirls_graph_create(void) {
    pirls_graph *graph = pirls_alloc_zeros(1, sizeof *graph);
    if (!graph) return NULL;
    memset(graph->buckets, -1, sizeof graph->buckets);
    if (pirls_buffer_reserve(&graph->nodes, 1024, sizeof(pirls_node))) {
        pirls_graph_number(graph, 0);
        pirls_graph_number(graph, 1);
        return graph;
    }
    pirls_free(graph);
    return NULL;
}

void pirls_graph_destroy(pirls_graph *graph) {
    if (!graph) return;
    pirls_buffer_free(&graph->nodes);
    pirls_free(graph);
}

static unsigned deduce_traits(const pirls_graph *graph, pirls_node node) {
    if (node.op == OP_VARIABLE) return node.traits | TRAIT_BOUNDED;
    if (node.op == OP_NUMBER && isinf(node.value)) return TRAIT_OPEN;
    if (node.op == OP_NUMBER) return TRAIT_BOUNDED | (node.value >= 0 ? TRAIT_NOT_NEGATIVE : 0);
    unsigned a = pirls_node_at(graph, node.a).traits, b = pirls_node_at(graph, node.b).traits;
    unsigned traits = (a | b | pirls_node_at(graph, node.c).traits) &
                      (TRAIT_VARIES | TRAIT_BY_ROW | TRAIT_DIVIDES | TRAIT_OPEN);
    unsigned shared = a & b & (TRAIT_NOT_NEGATIVE | TRAIT_BOUNDED);
    switch (node.op) {
    case OP_SCALE: return traits | (node.value > 0 ? shared : shared & TRAIT_BOUNDED);
    case OP_MULTIPLY: return traits | shared | (node.a == node.b ? TRAIT_NOT_NEGATIVE : 0);
    case OP_ADD:
    case OP_SELECT: return traits | shared;
    case OP_INVERSE:
        return traits | (a & TRAIT_NOT_NEGATIVE) | (a & TRAIT_VARIES ? TRAIT_DIVIDES : 0);
    case OP_EXP:
    case OP_FABS: return traits | TRAIT_NOT_NEGATIVE;
    case OP_CDF:
    case OP_PDF:
    case OP_HAZARD:
    case OP_LOGISTIC: return traits | TRAIT_NOT_NEGATIVE | (a & TRAIT_BOUNDED);
    default: return traits;
    }
}

static bool is_positive(const pirls_graph *graph, pirls_node node) {
    if (node.op == OP_NUMBER) return node.value > 0;
    bool a = pirls_node_has(graph, node.a, TRAIT_POSITIVE);
    switch (node.op) {
    case OP_SCALE: return a && node.value > 0;
    case OP_INVERSE:
    case OP_SQRT: return a;
    case OP_ADD:
    case OP_MULTIPLY:
    case OP_DIVIDE: return a && pirls_node_has(graph, node.b, TRAIT_POSITIVE);
    default:
        return node.op == OP_EXP || node.op == OP_CDF || node.op == OP_PDF ||
               node.op == OP_LOGISTIC;
    }
}

static pirls_id *bucket_of(pirls_graph *graph, pirls_node node) {
    uint64_t hash;
    memcpy(&hash, &node.value, sizeof hash);
    const int32_t words[] = {node.op, node.a, node.b, node.c};
    for (int k = 0; k < 4; k++)
        hash = (hash ^ hash >> 32 ^ (uint64_t)words[k]) * 0x9E3779B97F4A7C15U;
    return &graph->buckets[(hash >> 32) % (sizeof graph->buckets / sizeof *graph->buckets)];
}

pirls_id pirls_graph_add(pirls_graph *graph, pirls_node node) {
    if (graph->status != PIRLS_OK) return NODE_ZERO;
    if ((node.op == OP_ADD || node.op == OP_MULTIPLY) && node.a > node.b)
        node = (pirls_node){.op = node.op, .a = node.b, .b = node.a};
    pirls_id *bucket = bucket_of(graph, node);
    for (pirls_id id = *bucket; id >= 0;) {
        pirls_node other = pirls_node_at(graph, id);
        if (other.op == node.op && other.a == node.a && other.b == node.b && other.c == node.c &&
            other.value == node.value && other.name == node.name)
            return id;
        id = other.next;
    }
    pirls_node *nodes = pirls_buffer_reserve(&graph->nodes, graph->count + 1, sizeof node);
    if (!nodes || graph->count == MAX_NODES) {
        graph->status = nodes ? PIRLS_ERROR_LIMIT : PIRLS_ERROR_MEMORY;
        return NODE_ZERO;
    }
    node.traits = deduce_traits(graph, node) | (is_positive(graph, node) ? TRAIT_POSITIVE : 0);
    node.next = *bucket;
    nodes[graph->count] = node;
    return *bucket = graph->count++;
}

pirls_id pirls_graph_op(pirls_graph *graph, int op, pirls_id a, pirls_id b) {
    return pirls_graph_add(graph, (pirls_node){.op = op, .a = a, .b = b});
}

pirls_id pirls_graph_number(pirls_graph *graph, double value) {
    return pirls_graph_add(graph, (pirls_node){.op = OP_NUMBER, .value = value == 0 ? 0 : value});
}

pirls_id pirls_graph_input(pirls_graph *graph, const char *name, int kind, int index,
                           unsigned traits) {
    pirls_node node = {
        .op = OP_VARIABLE, .value = pirls_input_code(kind, index), .name = name, .traits = traits};
    return pirls_graph_add(graph, node);
}

void *pirls_graph_table(pirls_graph *graph, size_t size) {
    if (graph->status != PIRLS_OK) return NULL;
    void *table = pirls_alloc_zeros(graph->count, size);
    if (!table) graph->status = PIRLS_ERROR_MEMORY;
    return table;
}

int32_t *pirls_graph_uses(pirls_graph *graph, const pirls_id *roots, int count) {
    int32_t *uses = pirls_graph_table(graph, sizeof *uses);
    if (!uses) return NULL;
    for (int k = 0; k < count; k++) uses[roots[k]]++;
    for (pirls_id id = graph->count - 1; id > NODE_ONE; id--) {
        pirls_node node = pirls_node_at(graph, id);
        if (uses[id]) uses[node.a]++, uses[node.b]++, uses[node.c]++;
    }
    return uses;
}
