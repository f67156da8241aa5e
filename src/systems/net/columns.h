/* Single columns of a design on the host, each fetched when it is first wanted. */
#ifndef PIRLS_SYSTEMS_NET_COLUMNS_H
#define PIRLS_SYSTEMS_NET_COLUMNS_H

#include "rows/run.h"

typedef struct pirls_column {
    const double *values; /* NULL until fetched */
    const int64_t *rows;  /* of the values; NULL if there is one for every row */
    int64_t count;
    void *storage;
} pirls_column;

/* All zero but for `run` is empty. */
typedef struct pirls_columns {
    pirls_run *run;
    pirls_column *column;
    int64_t count; /* of those */
    /* The run's response in every row, after pirls_columns_read_response. */
    pirls_chunk response;
} pirls_columns;

pirls_status pirls_columns_fetch(pirls_columns *columns, int j);
/* Frees the copy of a dense column, if there is one. */
void pirls_columns_release(pirls_columns *columns, int j);
pirls_status pirls_columns_read_response(pirls_columns *columns);
void pirls_columns_free(pirls_columns *columns);

/* A pass for X'w as its gradient, with w the prior weights, and X'WX if it has a Gram matrix.
 * `work` has room for a value a column. */
pirls_status pirls_columns_sum(pirls_run *run, double *work, pirls_sums *sums);

/* The sum of x v, and of x^2 w. */
double pirls_column_dot(const pirls_column *x, const double *v);
double pirls_column_square(const pirls_column *x, const double *w);
/* Under the weights `w` of the survey. It is taken about the column's own mean, so nothing cancels,
 * and a constant column gives exactly 0. */
double pirls_column_variance(const pirls_column *x, const double *w, const pirls_survey *survey);
/* v += factor w x, where a NULL `w` is all ones. */
void pirls_column_add(const pirls_column *x, double factor, const double *w, double *v);

static inline int64_t pirls_column_row(const pirls_column *x, int64_t k) {
    return x->rows ? x->rows[k] : k;
}

#endif
