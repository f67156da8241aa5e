/* Counts by level of an absorbed factor, over the rows of positive weight that a fit's direction
 * does not separate. The fits here are spelled ones: see results/absorbed/spelled.h. */
#ifndef PIRLS_SCALE_TALLY_H
#define PIRLS_SCALE_TALLY_H

#include "results/results.h"
#include "scale/gather.h"
#include "scale/part.h"

enum { PIRLS_TALLY_ROWS = 1, PIRLS_TALLY_CLUSTERS };

/* Adds each level's rows to `counts`. */
pirls_status pirls_tally_rows(pirls_run *run, pirls_parts *parts, const pirls_fit *fit,
                              int64_t *counts);
/* For labels that a sandwich has already checked. */
pirls_status pirls_tally_clusters(pirls_run *run, pirls_parts *parts, const pirls_fit *fit,
                                  pirls_clustering *found);

/* The part's end, which writes `length` values of its reply. */
pirls_status pirls_tally_serve(pirls_part *part, const pirls_sent_request *sent, int64_t *length,
                               pirls_error *error);

#endif
