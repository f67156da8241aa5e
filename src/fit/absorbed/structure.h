/* How the rows of positive weight in a panel connect its levels. Arrays have a value a level.
 * The panel shows its levels and its response. */
#ifndef PIRLS_STRUCTURE_H
#define PIRLS_STRUCTURE_H

#include "pass/panel.h"

/* The rank of the levels' indicators, for a panel without slopes, and a generic combination of them
 * that is zero in every row modulo PIRLS_PRIME. Where that would take over `most` steps, the rank
 * is -1 and there is no combination. Unless it is NULL, `equal` has for each level of the rest the
 * leader of some that are known to be the same in every such combination. */
pirls_status pirls_structure_rank(const pirls_panel *panel, const int32_t *equal, double most,
                                  int64_t *rank, double *null, pirls_error *error);

/* Labels each level with one of its connected component, or -1 if it has no rows or is a slope.
 * Returns the number of components. */
int64_t pirls_structure_components(const pirls_panel *panel, int32_t *labels);

/* Counts the singletons: rows that are alone in some level, once earlier singletons are gone.
 * `kept` gets 1 for each level that has other rows. */
pirls_status pirls_structure_singletons(const pirls_panel *panel, int64_t *count, double *kept,
                                        pirls_error *error);

#endif
