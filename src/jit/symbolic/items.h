/* The terms of a sum with their factors, or the factors of a product with 1 or -1. */
#ifndef PIRLS_ITEMS_H
#define PIRLS_ITEMS_H

#include "jit/symbolic/graph.h"

/* How far a sum or a product is looked into, which keeps the cost of a node constant. */
enum { MAX_ITEMS = 16 };

typedef struct item {
    pirls_id id;
    double weight;
} item;

typedef struct list {
    int count;
    item items[MAX_ITEMS];
} list;

/* Opens every item that is a `join` (OP_ADD or OP_MULTIPLY), in order, while there is room. */
list pirls_sym_flatten(const pirls_graph *graph, int join, list open);
/* The sum or the product of the items whose weight is not 0. */
pirls_id pirls_sym_sum(pirls_graph *graph, const list *terms);
pirls_id pirls_sym_product(pirls_graph *graph, const list *factors);
/* For 1 + x gives x, and otherwise NODE_ZERO. */
pirls_id pirls_sym_beyond_one(const pirls_graph *graph, pirls_id a);
/* exp(a) / (exp(a) + exp(b)) */
pirls_id pirls_sym_share(pirls_graph *graph, pirls_id a, pirls_id b);

pirls_id pirls_sym_lbeta(pirls_graph *graph, pirls_id a, pirls_id b);
/* Joins pairs of terms such as lgamma(a + u) - lgamma(a) into one. True if there was any. */
bool pirls_sym_pair_shapes(pirls_graph *graph, list *terms);

#endif
