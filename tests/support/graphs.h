/* Seeded problems with factors to absorb, and the same with indicators. */
#ifndef PIRLS_TEST_GRAPHS_H
#define PIRLS_TEST_GRAPHS_H

#include "support/simulate.h"

enum { GRAPH_FACTORS = 4 };

typedef struct graph {
    sample s; /* the regressors follow its column of ones */
    int factors;
    pirls_factor factor[GRAPH_FACTORS];
    int32_t *codes[GRAPH_FACTORS];
} graph;

/* Codes of zeros. A factor has the `levels` that are not 0. */
graph graph_blank(sample s, const int levels[GRAPH_FACTORS]);
/* Random codes, in which no level is shared by two of so many `parts`. */
graph graph_draw(sample s, const int levels[GRAPH_FACTORS], int parts);
/* Each of `firms` on a circle shares workers, of four rows each, with its neighbours alone. */
graph graph_ring(int firms);

pirls_data *graph_absorbed(const graph *g);
/* The indicators come first. */
pirls_data *graph_indicators(const graph *g);
pirls_fit *graph_fit(const graph *g, const pirls_options *options);

#endif
