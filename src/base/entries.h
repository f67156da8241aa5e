/* A host design, read entry by entry. */
#ifndef PIRLS_ENTRIES_H
#define PIRLS_ENTRIES_H

#include "base/data.h"

/* Adds X'v to `out`, for a value a row. A row whose value is 0 may hold anything. */
pirls_status pirls_data_add_transposed(const pirls_data *data, const double *v, double *out,
                                       pirls_error *error);

#endif
