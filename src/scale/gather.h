/* The end that drives: one request goes to every part, and their replies are checked and handed on
 * in order. */
#ifndef PIRLS_GATHER_H
#define PIRLS_GATHER_H

#include "scale/wire.h"

typedef struct pirls_parts {
    /* The caller sets these. */
    pirls_exchange_fn exchange;
    void *user;
    const bool *ended; /* for a source: whether the last exchange found no part */
    int64_t count;     /* for a source, found by the first pass */
    const char *noun;  /* for messages: "batch" or "part" */

    bool known;            /* the first pass is over */
    pirls_buffer contents; /* each part's pirls_hash_rows in the first pass */
    pirls_buffer request, reply;
} pirls_parts;

/* Takes the reply of a part that has rows, the first of which is row `first` of all. */
typedef pirls_status (*pirls_adder)(void *total, const pirls_reply *reply, int64_t first,
                                    pirls_error *error);

/* `length` is the number of values that must follow each reply, or -1 for any. */
pirls_status pirls_gather(pirls_run *run, pirls_parts *parts, const pirls_request *request,
                          int64_t length, pirls_adder add, void *total);
void pirls_parts_free(pirls_parts *parts);

#endif
