/* What a fit asks about single rows. Questions and answers are plain values, and answers add up
 * over runs of rows, so the rows may be elsewhere. */
#ifndef PIRLS_QUERY_H
#define PIRLS_QUERY_H

#include "rows/run.h"

typedef struct pirls_row_list {
    pirls_buffer storage;
    int64_t count;
} pirls_row_list;

pirls_status pirls_row_list_add(pirls_row_list *list, int64_t row, pirls_error *error);

/* A row is kept if it has a positive weight and no cut of the run's mask separates it. */
enum {
    /* Over the kept rows, `largest` is the most |x v|, and `relative` the most of that over
     * 1 + |eta| at `beta`. */
    PIRLS_QUERY_SLOPES,
    /* Of the kept rows with |x v| above `cut`: their `count`, and their deviance `now` at `beta`
     * and in the `limit` along v. `surprises` counts the kept rows that are among them or among
     * the mask's suspects, but not both. */
    PIRLS_QUERY_LIMITS,
    /* Over the separated rows, `largest` is the most |x v| / |x beta|. */
    PIRLS_QUERY_LEAD,
    /* Lists the separated rows. `least` is their least |x v|, `largest` the most of a kept row. */
    PIRLS_QUERY_SEPARATED,
    /* Lists the kept rows that are under half as far from `lower` or `upper` at `beta` as at v, or
     * nearer than `cut`. */
    PIRLS_QUERY_EDGE,
    PIRLS_QUERY_KINDS
};

struct pirls_query {
    int kind;
    const double *beta, *v;
    double cut, lower, upper;
    pirls_row_list *rows; /* added to, in increasing order */
};

struct pirls_answer {
    int64_t count, surprises;
    double now, limit;
    double largest, relative, least;
};

pirls_status pirls_query_ask(pirls_run *run, const pirls_query *query, pirls_answer *answer);
void pirls_answer_add(pirls_answer *total, const pirls_answer *more);

/* Later passes give the mask's rows weight zero. Its arrays must last until the next call. */
pirls_status pirls_mask_apply(pirls_run *run, pirls_mask mask);

#endif
