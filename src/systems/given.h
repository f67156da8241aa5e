/* The fixed penalty as the options give it: a matrix on some or all of the columns, and a diagonal.
 */
#ifndef PIRLS_SYSTEMS_GIVEN_H
#define PIRLS_SYSTEMS_GIVEN_H

#include "systems/penalty.h"

/* Checks the types and lengths for a design of p columns. The others need that. */
pirls_status pirls_given_check(const pirls_options *options, int64_t p, pirls_error *error);

/* Checks `count` values of a diagonal, which may be NULL, for the columns from `first` on. */
pirls_status pirls_given_check_diagonal(const double *diagonal, int64_t count, int64_t first,
                                        pirls_error *error);

/* How far it reaches into the `levels` columns from `first` on. */
typedef enum pirls_reach { PIRLS_REACH_NONE, PIRLS_REACH_DIAGONAL, PIRLS_REACH_MORE } pirls_reach;
pirls_reach pirls_given_reach(const pirls_options *options, int64_t p, int64_t first,
                              int64_t levels);

/* As pirls_penalty_init, where those are eliminated and it has no more than their diagonal. */
pirls_status pirls_given_read(const pirls_options *options, int p, int first, int levels,
                              pirls_penalty *penalty, pirls_error *error);

#endif
