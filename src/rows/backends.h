/* Which backend runs. The solver knows none by name. */
#ifndef PIRLS_BACKENDS_H
#define PIRLS_BACKENDS_H

#include "rows/choice.h"

/* The table of a backend; for auto, that of the one which is always there. */
pirls_status pirls_backend_find(pirls_backend backend, const pirls_backend_table **table,
                                pirls_error *error);

/* Fails unless the backend reads device memory. */
pirls_status pirls_backend_check_device(const pirls_backend_table *table, pirls_error *error);

/* The table's `rows`, unless the family is a callback. */
pirls_status pirls_backend_rows(const pirls_backend_table *table, pirls_context *context,
                                const pirls_family *family, pirls_curvature curvature,
                                const double *params, int64_t count, const double *eta,
                                const double *y, const double *weights, const pirls_rows *out,
                                pirls_error *error);

/* For a family that is a callback, turns auto into the CPU and refuses the GPU. */
pirls_status pirls_backend_suit(const pirls_family *family, pirls_backend *backend,
                                pirls_error *error);

/* Opens the problem on `backend`, or under auto on the one expected to finish `passes` passes
 * first, and writes why to `reason`. The backend must also be able to fetch `response`. */
pirls_status pirls_backend_open(pirls_backend backend, pirls_problem *problem,
                                const pirls_response *response, double passes, pirls_choice *choice,
                                const pirls_backend_table **table, char reason[PIRLS_REASON_SIZE],
                                pirls_error *error);

#endif
