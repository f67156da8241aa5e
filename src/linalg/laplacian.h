/* An approximate Cholesky factor of a graph's Laplacian, after Gao, Kyng and Spielman (2023).
 *
 * Eliminating a node joins its neighbours in a clique. A small clique is kept whole, and a large
 * one is replaced by a random tree with the same expectation, so the factor is about as sparse as
 * the graph. The choices are the same in every run. */
#ifndef PIRLS_LAPLACIAN_H
#define PIRLS_LAPLACIAN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/quad.h"

typedef struct pirls_laplacian pirls_laplacian;

/* A graph with no edges, or NULL if there is no memory. */
pirls_laplacian *pirls_laplacian_create(int32_t nodes);
void pirls_laplacian_destroy(pirls_laplacian *graph);

/* Adds to the weight of an edge between different nodes. */
void pirls_laplacian_link(pirls_laplacian *graph, int32_t a, int32_t b, double weight);
/* Adds what is left on eliminating a further node, with edges to `nodes[i] - first` that weigh
 * |weights[i]|. Nodes may repeat. */
void pirls_laplacian_star(pirls_laplacian *graph, int64_t count, const int32_t *nodes,
                          int32_t first, const double *weights);

/* Replaces the graph by its factor. False if memory ran out, here or in an earlier call. */
bool pirls_laplacian_factor(pirls_laplacian *graph);
/* Replaces x by the solution in which one node of each component is zero. */
void pirls_laplacian_solve(const pirls_laplacian *graph, pirls_quad *x);

#endif
