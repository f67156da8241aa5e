/* A source, as parts that take turns in this process. */
#ifndef PIRLS_READER_H
#define PIRLS_READER_H

#include "scale/gather.h"

typedef struct pirls_reader {
    pirls_source_fn source;
    void *user;
    pirls_part *part; /* for pirls_part_destroy */
    bool ended;
    pirls_parts parts; /* which point to the reader */
} pirls_reader;

pirls_status pirls_reader_open(pirls_context *context, pirls_source_fn source, void *user,
                               const pirls_family *family, pirls_backend backend,
                               pirls_reader *reader, pirls_error *error);

#endif
