/* Which columns are aliased depends on their order. Elimination takes the levels first, so of a
 * state and its zip codes it finds the state weak, where R would drop the last zip code. */
#ifndef PIRLS_SYSTEMS_ELIMINATED_ORDER_H
#define PIRLS_SYSTEMS_ELIMINATED_ORDER_H

#include "linalg/cholesky.h"
#include "systems/eliminated/levels.h"

/* Goes from the first order to the design's. The complement's `factor` has left out the `dropped`
 * others, of which the `weak` are newly found to be aliased. `dropped` and `lengths` follow the
 * design. Sets `changed` if a level has been dropped in the place of one of those. */
pirls_status pirls_order_aliases(const pirls_levels *levels, const pirls_cholesky *factor,
                                 const pirls_transform *transform, const bool *weak,
                                 const double *lengths, bool *dropped, bool *changed,
                                 pirls_error *error);

#endif
