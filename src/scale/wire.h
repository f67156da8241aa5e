/* Requests and replies as bytes. Each is a struct and then arrays of 8-byte values. It starts with
 * a seal: a hash of the rest and of the release. */
#ifndef PIRLS_WIRE_H
#define PIRLS_WIRE_H

#include "pass/joint.h"
#include "pass/request.h"
#include "rows/choice.h"

/* In the message, each pointer is 1 if its array follows, and otherwise 0. */
typedef struct pirls_sent_request {
    uint64_t seal;
    uint64_t family; /* pirls_hash_family */
    int64_t columns, curvature, source_count;
    int64_t tally; /* a PIRLS_TALLY_ of tally.h, with which a survey asks for that instead */
    pirls_transform transform; /* the request's */
    pirls_request request;
} pirls_sent_request;

/* What a part says of itself with its survey. */
typedef struct pirls_description {
    int64_t backend, has_offset, groupings;
    int64_t absorbed; /* the levels of its absorbed factor, or 0 */
    struct {
        int64_t first, width, numbered;
    } widest;                       /* factor block, or zeros */
    double row_entries, gram_price; /* the second is in gradient passes */
    struct {
        int64_t count;
        uint16_t first[PIRLS_MAX_ETAS];
    } predictors; /* of a joint design, or zeros */
} pirls_description;

/* It is followed by `length` values: for a failure its cause as text; else for a survey each
 * column's value if that is constant and otherwise 0, and then the groupings; or the reply's room,
 * or the rows listed. */
typedef struct pirls_sent_reply {
    uint64_t seal, request_seal;
    uint64_t content; /* pirls_hash_rows */
    int64_t rows, length;
    int64_t narrowed; /* see narrow.h */
    int64_t status, row, column;
    char retreat[PIRLS_REASON_SIZE]; /* why the part has just given up its card, or empty */
    pirls_description description;
    pirls_reply reply; /* without its pointers */
} pirls_sent_reply;

/* The seal and the members for the transform need not be set. The message lies in `buffer`. */
pirls_status pirls_request_write(pirls_sent_request sent, pirls_buffer *buffer,
                                 pirls_message *message, pirls_error *error);
/* The request and its arrays lie in `buffer`. */
pirls_status pirls_request_read(pirls_message message, pirls_buffer *buffer,
                                pirls_sent_request **sent, pirls_error *error);

/* Room in `buffer` for a reply and `length` values, which are zeroed; NULL if there is none. */
void *pirls_reply_reserve(pirls_buffer *buffer, int64_t length);
/* Puts `sent` before the values in `buffer`, and seals them as the answer to `request`. */
pirls_message pirls_reply_write(pirls_sent_reply sent, pirls_message request, pirls_buffer *buffer);
/* Copies the message to `buffer`. `*sent` is NULL unless it is a whole reply to `request`. */
pirls_status pirls_reply_read(pirls_message message, pirls_message request, pirls_buffer *buffer,
                              pirls_sent_reply **sent, pirls_error *error);

#endif
