/* The sums of scores by cluster, for a design in host memory. */
#ifndef PIRLS_CLUSTERS_H
#define PIRLS_CLUSTERS_H

#include "rows/run.h"

/* Writes a line for each cluster that is asked for. A score of NaN marks a row of no weight. */
pirls_status pirls_clusters_add(pirls_run *run, const pirls_scoring *asked, pirls_array labels,
                                const double *scores, double *lines);

#endif
