/* A part replies to a request that eliminates a factor for the levels that it has, so that its work
 * and its reply follow its rows. The list of those levels comes after the reply's room. */
#ifndef PIRLS_NARROW_H
#define PIRLS_NARROW_H

#include "base/data.h"
#include "pass/request.h"

/* Gives the elimination its `lines`, for pirls_free, unless the rows are enough to fill most cells.
 * False if there is no memory. */
bool pirls_narrow(const pirls_data *data, pirls_elimination *eliminated);
/* Writes the `kept` levels that have lines. */
void pirls_narrow_list(const pirls_elimination *eliminated, int64_t *levels);

/* Adds a reply whose room and list are the `length` values of `room`. False if they are not. */
bool pirls_narrow_add(pirls_reply *total, pirls_reply part, const pirls_request *request,
                      int64_t columns, int64_t first, double *room, int64_t length);

#endif
