/* What eliminating the groups leaves of a factor with few levels. Its graph is nearly complete, so
 * the edges are added up exactly in a table, on all the threads. */
#ifndef PIRLS_CLIQUES_H
#define PIRLS_CLIQUES_H

#include "linalg/laplacian.h"
#include "pass/panel.h"

enum { PIRLS_CLIQUE_LEVELS = 64 }; /* at most */

/* Adds the edges of one of the others to its graph. The panel shows its levels and weights. False
 * if there is no memory. */
bool pirls_cliques_add(const pirls_panel *panel, int other, pirls_laplacian *graph);

#endif
