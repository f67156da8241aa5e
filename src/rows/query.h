/* Queries and masks on any backend, a chunk of rows at a time on the host. */
#ifndef PIRLS_QUERY_H
#define PIRLS_QUERY_H

#include "rows/run.h"

pirls_status pirls_query_answer(pirls_run *run, const pirls_request *request, pirls_reply *reply);
/* Opens the problem again, with weight zero for the mask's rows. */
pirls_status pirls_mask_weigh(pirls_run *run, const pirls_mask *mask);

#endif
