/* Queries and masks for the reference backend and for callbacks, a chunk of rows at a time. */
#ifndef PIRLS_QUERY_H
#define PIRLS_QUERY_H

#include "rows/run.h"

pirls_status pirls_query_answer(pirls_run *run, const pirls_request *request, pirls_reply *reply);
/* Opens the problem again, with the weights that the request's mask gives. */
pirls_status pirls_mask_weigh(pirls_run *run, const pirls_request *request);

#endif
