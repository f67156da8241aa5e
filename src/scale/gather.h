/* The end that drives: one request goes to every part, and their replies are checked and added
 * in order. */
#ifndef PIRLS_GATHER_H
#define PIRLS_GATHER_H

#include "rows/run.h"
#include "scale/wire.h"

typedef struct pirls_parts {
    /* The caller sets these. */
    pirls_exchange_fn exchange;
    void *user;
    const bool *ended; /* for a source: whether the last exchange found no part */
    int64_t count;     /* for a source, found by the first pass */
    const char *noun;  /* for messages: "batch" or "part" */

    int64_t tally;         /* of the request that is being sent */
    bool known;            /* the first pass is over */
    pirls_buffer contents; /* each part's pirls_hash_rows in the first pass */
    pirls_buffer request, reply;
    char retreat[PIRLS_REASON_SIZE]; /* the latest that a part has sent, or empty */
} pirls_parts;

/* Checks the caller's arguments, and makes parts of them. */
pirls_status pirls_parts_make(int64_t count, pirls_exchange_fn exchange, void *user,
                              pirls_parts *parts, pirls_error *error);

/* Sees the reply of a part that has rows, the first of which is row `first` of all. */
typedef pirls_status (*pirls_watcher)(void *state, const pirls_sent_reply *sent, int64_t first,
                                      pirls_error *error);

/* Answers the request for all the parts. `watch` may be NULL, and is given the problem's state. */
pirls_status pirls_gather(pirls_run *run, pirls_parts *parts, const pirls_request *request,
                          pirls_reply *total, pirls_watcher watch);
void pirls_parts_free(pirls_parts *parts);

#endif
