/* A stretch of the rows of a host design. */
#ifndef PIRLS_GPU_SLICE_H
#define PIRLS_GPU_SLICE_H

#include "base/data.h"

/* `first` is a multiple of 8, so that it starts a word of PIRLS_INT4. An absent array stays so. */
pirls_array pirls_array_slice(pirls_array array, int64_t first, int64_t count);
pirls_response pirls_response_slice(const pirls_response *response, int64_t first, int64_t rows);
/* A sparse block is left as it is. */
pirls_block pirls_block_slice(const pirls_block *block, int64_t first, int64_t rows);

typedef struct pirls_slice {
    pirls_data data;            /* without notes */
    int64_t first, end, stride; /* in the whole */
} pirls_slice;

/* Takes every `stride`-th run of the rows, for pirls_slice_free even after a failure. The numbers
 * of dense blocks are not copied, so past a stride of 1 it is for the caller to pack them. */
pirls_status pirls_slice_make(const pirls_data *data, int64_t first, int64_t rows, int64_t stride,
                              pirls_slice *slice, pirls_error *error);
void pirls_slice_free(pirls_slice *slice);

/* About the device memory that the rows take, and seldom less. `apart` may be NULL. */
double pirls_slice_bytes(const pirls_data *data, const pirls_block *apart, int64_t first,
                         int64_t rows);

#endif
