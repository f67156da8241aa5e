#include "linalg/laplacian.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/mix.h"

/* The most neighbours whose clique is kept whole: of a star, and of a node of the graph. Whole
 * cliques stop once the edges have grown by a factor of FILL. */
enum { WHOLE_STAR = 3, WHOLE_NODE = 32, FILL = 3, FIRST_SLOTS = 1024 };

typedef struct edge {
    int32_t ends[2], next[2]; /* in the list of each end */
    double weight;
} edge;

typedef struct neighbour {
    double weight;
    int32_t node;
} neighbour;

typedef struct node {
    int32_t edges, degree; /* the first of its list; the degree is -1 once it is eliminated */
    int32_t before, after; /* among the nodes of its degree */
    int32_t place;         /* among the neighbours in hand, or -1 */
} node;

typedef struct pivot {
    double inverse;
    int32_t node, count; /* of its entries */
} pivot;

struct pirls_laplacian {
    int32_t count;
    bool failed;
    uint64_t draws;
    node *nodes;
    int32_t *by_degree; /* the first node of each */
    neighbour *near;
    double *tails;
    pirls_buffer edges;
    int64_t edge_count;
    int32_t *slots; /* a hash table of the edges */
    int64_t slot_count;

    pivot *pivots;
    pirls_buffer entries; /* each pivot's neighbours, with their shares of its weight */
    int64_t entry_count;
};

pirls_laplacian *pirls_laplacian_create(int32_t nodes) {
    pirls_laplacian *graph = pirls_alloc_zeros(1, sizeof *graph);
    if (!graph) return NULL;
    graph->count = nodes;
    graph->nodes = pirls_alloc(nodes, sizeof *graph->nodes);
    graph->by_degree = pirls_alloc(nodes, sizeof *graph->by_degree);
    graph->near = pirls_alloc(nodes, sizeof *graph->near);
    graph->tails = pirls_alloc(nodes + 1, sizeof *graph->tails);
    graph->pivots = pirls_alloc(nodes, sizeof *graph->pivots);
    if (!graph->nodes || !graph->by_degree || !graph->near || !graph->tails || !graph->pivots) {
        pirls_laplacian_destroy(graph);
        return NULL;
    }
    for (int32_t v = 0; v < nodes; v++) {
        graph->nodes[v] = (node){-1, 0, -1, -1, -1};
        graph->by_degree[v] = -1;
    }
    return graph;
}

static void free_graph(pirls_laplacian *graph) {
    pirls_free(graph->nodes), graph->nodes = NULL;
    pirls_free(graph->by_degree), graph->by_degree = NULL;
    pirls_free(graph->near), graph->near = NULL;
    pirls_free(graph->tails), graph->tails = NULL;
    pirls_free(graph->slots), graph->slots = NULL;
    pirls_buffer_free(&graph->edges);
}

void pirls_laplacian_destroy(pirls_laplacian *graph) {
    if (!graph) return;
    free_graph(graph);
    pirls_free(graph->pivots);
    pirls_buffer_free(&graph->entries);
    pirls_free(graph);
}

/* Where the edge from a to a later b is, or would be. */
static int32_t *slot_of(const pirls_laplacian *graph, int32_t a, int32_t b) {
    const edge *edges = graph->edges.memory;
    for (uint64_t at = pirls_mix((uint64_t)a << 32 | (uint64_t)b);; at++) {
        int32_t *slot = &graph->slots[at & (uint64_t)(graph->slot_count - 1)];
        if (*slot < 0 || (edges[*slot].ends[0] == a && edges[*slot].ends[1] == b)) return slot;
    }
}

static bool grow(pirls_laplacian *graph) {
    graph->slot_count = graph->slot_count ? 2 * graph->slot_count : FIRST_SLOTS;
    pirls_free(graph->slots);
    graph->slots = pirls_alloc(graph->slot_count, sizeof *graph->slots);
    const edge *edges = pirls_buffer_reserve(&graph->edges, graph->slot_count / 2, sizeof *edges);
    if (!graph->slots || !edges || graph->slot_count / 2 > INT32_MAX) return false;
    memset(graph->slots, -1, graph->slot_count * sizeof *graph->slots);
    for (int32_t e = 0; e < graph->edge_count; e++)
        *slot_of(graph, edges[e].ends[0], edges[e].ends[1]) = e;
    return true;
}

void pirls_laplacian_link(pirls_laplacian *graph, int32_t a, int32_t b, double weight) {
    if (!graph->failed && 2 * graph->edge_count == graph->slot_count) graph->failed = !grow(graph);
    if (graph->failed || !(weight > 0)) return;
    int32_t low = a < b ? a : b, high = a < b ? b : a, *slot = slot_of(graph, low, high);
    edge *edges = graph->edges.memory;
    if (*slot >= 0) {
        edges[*slot].weight += weight;
        return;
    }
    node *one = &graph->nodes[low], *other = &graph->nodes[high];
    edges[graph->edge_count] = (edge){{low, high}, {one->edges, other->edges}, weight};
    *slot = one->edges = other->edges = (int32_t)graph->edge_count++;
    one->degree++, other->degree++;
}

static int by_weight(const void *one, const void *other) {
    const neighbour *a = one, *b = other;
    return a->weight != b->weight ? (a->weight > b->weight ? 1 : -1) : a->node - b->node;
}

static void sort(neighbour *near, int32_t count) {
    if (count > 24) {
        qsort(near, count, sizeof *near, by_weight);
        return;
    }
    for (int32_t i = 1, k; i < count; i++) {
        neighbour own = near[i];
        for (k = i; k > 0 && near[k - 1].weight > own.weight; k--) near[k] = near[k - 1];
        near[k] = own;
    }
}

/* Joins the neighbours in hand, and returns their total weight. In a tree, each is joined to a
 * heavier one that is drawn by weight. */
static double join(pirls_laplacian *graph, int32_t count, bool whole) {
    neighbour *near = graph->near;
    double *tails = graph->tails;
    if (!whole) sort(near, count);
    tails[count] = 0;
    for (int32_t i = count - 1; i >= 0; i--) tails[i] = tails[i + 1] + near[i].weight;
    for (int32_t i = 0; i + 1 < count; i++) {
        double share = near[i].weight / tails[0];
        for (int32_t k = i + 1; whole && k < count; k++)
            pirls_laplacian_link(graph, near[i].node, near[k].node, share * near[k].weight);
        if (whole) continue;
        double draw = (double)(pirls_mix(graph->draws++) >> 11) * 0x1p-53 * tails[i + 1];
        int32_t low = i + 1, high = count;
        while (high - low > 1) {
            int32_t middle = low + (high - low) / 2;
            *(tails[middle] > draw ? &low : &high) = middle;
        }
        pirls_laplacian_link(graph, near[i].node, near[low].node, share * tails[i + 1]);
    }
    return tails[0];
}

void pirls_laplacian_star(pirls_laplacian *graph, int64_t count, const int32_t *nodes,
                          int32_t first, const double *weights) {
    int32_t distinct = 0;
    for (int64_t i = 1; i < count; i++) distinct |= nodes[i] ^ nodes[0];
    if (!distinct) return;
    distinct = 0;
    for (int64_t i = 0; i < count; i++) {
        if (weights[i] == 0) continue;
        int32_t *place = &graph->nodes[nodes[i] - first].place;
        if (*place < 0) graph->near[ *place = distinct++] = (neighbour){0, nodes[i] - first};
        graph->near[*place].weight += fabs(weights[i]);
    }
    for (int32_t k = 0; k < distinct; k++) graph->nodes[graph->near[k].node].place = -1;
    (void)join(graph, distinct, distinct <= WHOLE_STAR);
}

static void enqueue(pirls_laplacian *graph, int32_t v) {
    node *own = &graph->nodes[v];
    own->before = -1;
    own->after = graph->by_degree[own->degree];
    if (own->after >= 0) graph->nodes[own->after].before = v;
    graph->by_degree[own->degree] = v;
}

static void dequeue(pirls_laplacian *graph, int32_t v) {
    const node *own = &graph->nodes[v];
    if (own->after >= 0) graph->nodes[own->after].before = own->before;
    *(own->before >= 0 ? &graph->nodes[own->before].after : &graph->by_degree[own->degree]) =
        own->after;
}

/* Takes a node out of the graph, and its neighbours out of the queue. Returns their number. */
static int32_t remove_node(pirls_laplacian *graph, int32_t v) {
    const edge *edges = graph->edges.memory;
    int32_t count = 0;
    dequeue(graph, v);
    graph->nodes[v].degree = -1;
    for (int32_t e = graph->nodes[v].edges; e >= 0; e = edges[e].next[edges[e].ends[1] == v]) {
        int32_t other = edges[e].ends[edges[e].ends[0] == v];
        if (graph->nodes[other].degree < 0) continue;
        dequeue(graph, other);
        graph->nodes[other].degree--;
        graph->near[count++] = (neighbour){edges[e].weight, other};
    }
    return count;
}

bool pirls_laplacian_factor(pirls_laplacian *graph) {
    int64_t most = FILL * graph->edge_count + FIRST_SLOTS;
    for (int32_t v = 0; v < graph->count; v++) enqueue(graph, v);
    for (int32_t k = 0, least = 0; k < graph->count && !graph->failed; k++) {
        while (graph->by_degree[least] < 0) least++;
        int32_t v = graph->by_degree[least], count = remove_node(graph, v);
        double total = join(graph, count, count <= WHOLE_NODE && graph->edge_count < most);
        neighbour *entries =
            pirls_buffer_reserve(&graph->entries, graph->entry_count + count + 1, sizeof *entries);
        if (!entries) return false;
        graph->pivots[k] = (pivot){total > 1e-290 ? 1 / total : 0, v, count};
        for (int32_t i = 0; i < count; i++) {
            neighbour near = graph->near[i];
            entries[graph->entry_count++] = (neighbour){near.weight / total, near.node};
            enqueue(graph, near.node);
        }
        least -= least > 0;
    }
    free_graph(graph);
    return !graph->failed;
}

void pirls_laplacian_solve(const pirls_laplacian *graph, pirls_quad *x) {
    const neighbour *entry = graph->entries.memory;
    for (const pivot *p = graph->pivots; p < graph->pivots + graph->count; p++) {
        pirls_quad own = x[p->node];
        for (int32_t i = 0; i < p->count; i++, entry++) x[entry->node] += entry->weight * own;
    }
    for (int32_t k = graph->count - 1; k >= 0; k--) {
        const pivot *p = &graph->pivots[k];
        pirls_quad own = p->inverse * x[p->node];
        entry -= p->count;
        for (int32_t i = 0; i < p->count; i++) own += entry[i].weight * x[entry[i].node];
        x[p->node] = own;
    }
}
