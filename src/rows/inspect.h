/* Looking at the input itself. Passes only say that something is wrong; these find where. */
#ifndef PIRLS_INSPECT_H
#define PIRLS_INSPECT_H

#include "rows/run.h"

/* Checks the sizes and types of the arrays of a response. */
pirls_status pirls_inspect_arrays(const pirls_response *response, int64_t rows, pirls_error *error);
/* Fails at the first value of the chunk's y, weights or offset that no family allows. */
pirls_status pirls_inspect_chunk(pirls_run *run, pirls_chunk *chunk, void *unused);
/* Fills run->survey, and fails at a bad value. If rows of weight zero have infinite offsets, the
 * run goes on with a copy that has zeros there. */
pirls_status pirls_inspect_survey(pirls_run *run);
/* The same, and fails unless the sums are finite and some weight is positive. */
pirls_status pirls_inspect_response(pirls_run *run);
/* Fails at the first value of the design that is not finite. */
pirls_status pirls_inspect_design(pirls_run *run);
/* Fails at the first row of a joint design that has a bad offset, or that its family refuses. */
pirls_status pirls_inspect_joint(pirls_run *run);
/* The same, and for a fit that found no start, a row whose likelihood is finite at none. */
pirls_status pirls_inspect_undefined(pirls_run *run);
/* The pass of PIRLS_STAGE_START over a joint design, which fails likewise. */
pirls_status pirls_inspect_locations(pirls_run *run, pirls_sums *sums);
/* Fails if the flags of a pass come from the input, rather than from where it was evaluated. */
pirls_status pirls_inspect_flags(pirls_run *run, unsigned flags);

/* The extremes of each column's first few values, which a negative scale swaps. They are NaN for
 * the intercept and factors. */
pirls_status pirls_inspect_top(pirls_run *run, double *low, double *high);

/* The first column that is constant and not zero, or -1. */
pirls_status pirls_inspect_constant(pirls_run *run, int64_t *column, double *value);
/* The same as judged from a few rows, which is enough for a start. It becomes the run's hunch. */
pirls_status pirls_inspect_guess_constant(pirls_run *run, int64_t *column, double *value);
/* As pirls_data_constants. */
pirls_status pirls_inspect_constants(pirls_run *run, double *values);
/* The first constant column from `from` on. */
pirls_status pirls_inspect_next_constant(pirls_run *run, int64_t from, int64_t *column,
                                         double *value);

#endif
