/* Passes for a family that is a callback. The backend gives eta for all the rows, the callback
 * their terms, and the backend adds those up. */
#ifndef PIRLS_CALLED_H
#define PIRLS_CALLED_H

#include "pass/backend.h"

/* Sums or a ladder, at any stage that uses the family. `table` is the host's. */
pirls_status pirls_called_answer(const pirls_backend_table *table, pirls_problem *problem,
                                 const pirls_request *request, pirls_reply *reply,
                                 pirls_error *error);

#endif
