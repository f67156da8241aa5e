/* Masks and queries on the host, for a stretch of rows, whatever gives their products. */
#ifndef PIRLS_STRETCH_H
#define PIRLS_STRETCH_H

#include "pass/request.h"

enum { PIRLS_STRETCH_ARRAYS = 10 };

typedef struct pirls_stretch {
    const pirls_request *request;
    pirls_rule rule;
    int64_t first, count, columns;
    const double *wp, *offset;
    double *work; /* PIRLS_STRETCH_ARRAYS arrays, `pitch` apart */
    int64_t pitch;

    /* X times the request's vector of that number. */
    pirls_status (*product)(void *state, int64_t vector, double *out);
    /* The family at `eta` and these weights. Rows of weight zero need not be written. */
    pirls_status (*rows)(void *state, const double *eta, const double *wp, pirls_rows out);
    void *state;
} pirls_stretch;

/* Writes each row's mark under the request's mask. */
pirls_status pirls_stretch_mark(const pirls_stretch *rows, uint8_t *marks);
/* Adds the rows to the totals of the request's query. `marks` is NULL if there are none. */
pirls_status pirls_stretch_answer(const pirls_stretch *rows, const uint8_t *marks,
                                  double totals[PIRLS_RULE_TOTALS]);

#endif
