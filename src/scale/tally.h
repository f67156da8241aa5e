/* Counts by level of an absorbed factor, over the rows of positive weight that a fit's direction
 * does not separate. The fits here are spelled ones: see results/absorbed/spelled.h. */
#ifndef PIRLS_SCALE_TALLY_H
#define PIRLS_SCALE_TALLY_H

#include "results/results.h"
#include "scale/gather.h"

enum { PIRLS_TALLY_ROWS = 1, PIRLS_TALLY_CLUSTERS };

/* Adds each level's rows to `counts`. */
pirls_status pirls_tally_rows(pirls_run *run, pirls_parts *parts, const pirls_fit *fit,
                              int64_t *counts);
/* For labels that a sandwich has already checked. */
pirls_status pirls_tally_clusters(pirls_run *run, pirls_parts *parts, const pirls_fit *fit,
                                  pirls_clustering *found);

/* A part's end, for its rows as they were given. It writes `length` values of its reply. */
pirls_status pirls_tally_serve(const pirls_batch *rows, const pirls_sent_request *sent,
                               pirls_buffer *reply, int64_t *length, pirls_error *error);

#endif
