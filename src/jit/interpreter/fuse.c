#include "jit/interpreter/fuse.h"

typedef struct fuser {
    pirls_graph *graph;
    int32_t *uses;
    pirls_id *fused;
} fuser;

/* A node as `value` times an `op` of its operands. For OP_SCALE that is just a. */
static pirls_node take_apart(const fuser *f, pirls_id id, bool alone) {
    pirls_node node = pirls_node_at(f->graph, id), inner = node;
    double factor = node.op == OP_SCALE ? node.value : 1;
    if (node.op == OP_SCALE) {
        inner = pirls_node_at(f->graph, id = node.a);
        alone &= f->uses[id] == 1;
    }
    if (alone && (inner.op == OP_ADD || inner.op == OP_MULTIPLY))
        return (pirls_node){inner.op, f->fused[inner.a], f->fused[inner.b], .value = factor};
    return (pirls_node){OP_SCALE, f->fused[id], .value = factor};
}

static int worth(pirls_node part) { return 2 * (part.op != OP_SCALE) + (part.value != 1); }

static pirls_node fuse_node(const fuser *f, pirls_id id) {
    pirls_node old = pirls_node_at(f->graph, id), node = old;
    node.a = f->fused[old.a], node.b = f->fused[old.b], node.c = f->fused[old.c];
    if (old.op == OP_SCALE && f->uses[old.a] == 1) {
        pirls_node inner = pirls_node_at(f->graph, old.a);
        int op = inner.op == OP_SELECT     ? FUSED_SELECT
                 : inner.op == OP_ADD      ? FUSED_SUM
                 : inner.op == OP_MULTIPLY ? FUSED_PRODUCT
                                           : 0;
        if (op)
            return (pirls_node){op, f->fused[inner.a], f->fused[inner.b], f->fused[inner.c],
                                .value = old.value};
    }
    if (old.op != OP_ADD && old.op != OP_MULTIPLY) return node;
    pirls_node first = take_apart(f, old.a, f->uses[old.a] == 1),
               second = take_apart(f, old.b, f->uses[old.b] == 1);
    pirls_node part = worth(first) >= worth(second) ? first : second;
    if (worth(part) == 0) return node;
    *(part.op == OP_SCALE ? &part.b : &part.c) = worth(first) >= worth(second) ? node.b : node.a;
    part.op = (old.op == OP_ADD ? FUSED_SCALE_ADD : FUSED_SCALE_TIMES) + (part.op == OP_ADD) +
              2 * (part.op == OP_MULTIPLY);
    return part;
}

pirls_id *pirls_fuse(pirls_graph *graph, const pirls_id *roots, int count) {
    pirls_id total = graph->count;
    fuser f = {graph, pirls_graph_uses(graph, roots, count),
               pirls_graph_table(graph, sizeof *f.fused)};
    pirls_id *made = f.fused ? pirls_alloc(count, sizeof *made) : NULL;
    if (f.fused && !made) graph->status = PIRLS_ERROR_MEMORY;
    for (pirls_id id = 0; made && id < total; id++)
        if (f.uses[id]) f.fused[id] = pirls_graph_add(graph, fuse_node(&f, id));
    for (int k = 0; made && k < count; k++) made[k] = f.fused[roots[k]];
    pirls_free(f.uses);
    pirls_free(f.fused);
    return made;
}
