/* A run's calls to its backend, other than requests. If one fails on a card that auto chose, the
 * run moves to the host and the call is made there. */
#ifndef PIRLS_ROWS_CALLS_H
#define PIRLS_ROWS_CALLS_H

#include "rows/run.h"

/* After other work has failed with `status` and the run's error: moves the run to the host, where
 * the work can be done again, or else passes the failure on. */
pirls_status pirls_run_retreat(pirls_run *run, pirls_status status);

pirls_status pirls_run_predict(pirls_run *run, const double *beta, const pirls_root *root,
                               int64_t first, int64_t count, double *eta, double *square);

/* With the run's family and parameters. */
pirls_status pirls_run_rows(pirls_run *run, int64_t count, const double *eta, const double *y,
                            const double *weights, const pirls_rows *out);

/* These two are optional in a backend. Without them `memory` is NULL, and `done` false. */
pirls_status pirls_run_room(pirls_run *run, size_t bytes, void **memory);
pirls_status pirls_run_clusters(pirls_run *run, const pirls_request *request, pirls_array labels,
                                double *lines, bool *done);

#endif
