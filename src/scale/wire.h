/* Requests and replies. Each is a struct with no padding and no pointer, then arrays of 8-byte
 * values. It starts with a seal: a hash of the rest and of the release. */
#ifndef PIRLS_WIRE_H
#define PIRLS_WIRE_H

#include "rows/query.h"

enum {
    PIRLS_ASK_DESCRIBE,
    PIRLS_ASK_PASS,
    PIRLS_ASK_LADDER,
    PIRLS_ASK_LIKELIHOOD,
    PIRLS_ASK_QUERY
};

/* One call of the backend table or one query, as both ends hold it. Members that its kind does not
 * use are zero. */
typedef struct pirls_request {
    int kind; /* PIRLS_ASK_ */
    uint64_t family;
    int64_t columns;
    pirls_curvature curvature;
    pirls_point point;
    pirls_stage stage;
    pirls_mask mask;
    pirls_transform transform; /* none if it has no `starts` */
    bool gram;
    pirls_ladder ladder;
    int part;
    double dispersion;
    pirls_query query;
} pirls_request;

/* The columns that the request's point has. */
static inline int64_t pirls_request_width(const pirls_request *request) {
    return request->point.intercept_only ? 1 : request->columns;
}

typedef struct pirls_description {
    int64_t columns, backend, has_offset, positive, zeros, ones;
    double weight, weighted_y;
    double row_entries, gram_price; /* the second is in gradient passes */
} pirls_description;

/* It is followed by `length` values: for a failure its cause as text; else each column's value if
 * that is constant and otherwise 0, or the gradient and any Gram matrix, or the rows listed. */
typedef struct pirls_reply {
    uint64_t seal, request_seal;
    uint64_t content; /* pirls_hash_rows */
    int64_t rows, length;
    int64_t status, row, column;
    union {
        pirls_description description;
        struct {
            double deviance, pearson, prior_weight;
            uint64_t flags;
        } pass;
        struct {
            double deviance[PIRLS_LADDER_RUNGS], movement;
            unsigned flags[PIRLS_LADDER_RUNGS];
        } ladder;
        pirls_likelihood likelihood;
        pirls_answer answer;
    };
} pirls_reply;

/* The message lies in `buffer`. */
pirls_status pirls_request_write(const pirls_request *request, pirls_buffer *buffer,
                                 pirls_message *message, pirls_error *error);
/* The request's arrays lie in `buffer`. */
pirls_status pirls_request_read(pirls_message message, pirls_buffer *buffer, pirls_request *request,
                                pirls_error *error);

/* Room in `buffer` for a reply and `length` values, which are zeroed; NULL if there is none. */
void *pirls_reply_reserve(pirls_buffer *buffer, int64_t length);
/* Puts `reply` before the values in `buffer`, and seals them as the answer to `request`. */
pirls_message pirls_reply_write(pirls_reply reply, pirls_message request, pirls_buffer *buffer);
/* Copies the message to `buffer`. `*reply` is NULL unless it is a whole reply to `request`. */
pirls_status pirls_reply_read(pirls_message message, pirls_message request, pirls_buffer *buffer,
                              const pirls_reply **reply, pirls_error *error);

#endif
