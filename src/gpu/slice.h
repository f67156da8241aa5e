/* A stretch of the rows of a host design. */
#ifndef PIRLS_GPU_SLICE_H
#define PIRLS_GPU_SLICE_H

#include "pirls/data.h"

/* `first` is a multiple of 8, so that it starts a word of PIRLS_INT4. An absent array stays so. */
pirls_array pirls_array_slice(pirls_array array, int64_t first, int64_t count);
pirls_response pirls_response_slice(const pirls_response *response, int64_t first, int64_t rows);
/* For any block but a sparse one. */
pirls_block pirls_block_slice(const pirls_block *block, int64_t first, int64_t rows);

/* A design without notes, for pirls_slice_free even after a failure. It shares all values but the
 * sparse ones. */
pirls_status pirls_slice_make(const pirls_data *data, int64_t first, int64_t rows,
                              pirls_data *slice, pirls_error *error);
void pirls_slice_free(pirls_data *slice);

/* About the device memory that the rows take, and seldom less. */
double pirls_slice_bytes(const pirls_data *data, int64_t first, int64_t rows);

#endif
