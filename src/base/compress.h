/* Copies of a design in other forms. */
#ifndef PIRLS_COMPRESS_H
#define PIRLS_COMPRESS_H

#include "base/context.h"

/* A sparse matrix by rows or by columns, with indices that increase along each line. */
typedef struct pirls_compressed {
    int64_t lines;
    int64_t *starts; /* of each line, and the end of the last */
    uint32_t *indices;
    double *values; /* NULL if all are 1 */
} pirls_compressed;

/* Copies a host design without contrasts. A copy by rows may be of only some columns: `places` then
 * has each one's number there, in increasing order, or -1. It is to be freed whatever this returns.
 */
pirls_status pirls_compress(pirls_context *context, const pirls_data *data, pirls_layout layout,
                            const int32_t *places, pirls_compressed *out, pirls_error *error);
void pirls_compressed_free(pirls_compressed *matrix);

/* The design with its contrasts written out as matrices, or NULL if it has none. */
pirls_status pirls_data_write_out(const pirls_data *data, pirls_data **plain, pirls_error *error);

#endif
