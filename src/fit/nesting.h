/* Whether one fit's model lies within another's, as their rows show. */
#ifndef PIRLS_NESTING_H
#define PIRLS_NESTING_H

#include "results/results.h"

/* Fails unless the rows of positive weight have the same responses and weights, in order, and the
 * larger's columns span the smaller's and the difference of the offsets. */
pirls_status pirls_nesting_check(pirls_context *context, const pirls_fitted *smaller,
                                 const pirls_fitted *larger, const pirls_family *family,
                                 pirls_backend backend, pirls_error *error);

#endif
