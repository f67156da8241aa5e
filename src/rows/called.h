/* Passes for a family that is a callback. The backend gives eta for all the rows, the callback
 * their terms, and the backend adds those up. */
#ifndef PIRLS_CALLED_H
#define PIRLS_CALLED_H

#include "pass/backend.h"

/* As the `pass` and `ladder` of `table`, which is the host's, for any stage that uses the family.
 */
pirls_status pirls_called_pass(const pirls_backend_table *table, pirls_problem *problem,
                               const pirls_point *point, const pirls_stage *stage,
                               const pirls_transform *transform, pirls_sums *sums,
                               pirls_error *error);
pirls_status pirls_called_ladder(const pirls_backend_table *table, pirls_problem *problem,
                                 const pirls_point *point, const pirls_stage *stage,
                                 pirls_ladder *ladder, pirls_error *error);

#endif
