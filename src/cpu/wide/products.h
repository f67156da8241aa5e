/* X v and X'u for a host design without contrasts, read in place.
 *
 * Each value of a result belongs to one thread, which adds its terms in the design's own order. So
 * the work may be cut to suit the threads, and no bit depends on them. */
#ifndef PIRLS_CPU_WIDE_PRODUCTS_H
#define PIRLS_CPU_WIDE_PRODUCTS_H

#include "base/context.h"

/* One task of X'u: the columns of a block from `low` up to `high`. */
typedef struct pirls_share {
    const pirls_block *block;
    int64_t low, high;
} pirls_share;

typedef struct pirls_products {
    pirls_context *context; /* NULL for one thread */
    const pirls_data *data;
    double seconds;   /* that one thread takes for a product */
    int threads;      /* that those are worth */
    bool searches;    /* some block is CSC, so each range of rows costs a search of its columns */
    const bool *ones; /* NULL, or by block: it is sparse, and all its entries are 1 */
    pirls_share *shares;
    int share_count;
} pirls_products;

/* Looking for blocks of ones pays if the products are `repeated`. False if there is no memory. Free
 * them whatever this returns. */
bool pirls_products_init(pirls_products *products, pirls_context *context, const pirls_data *data,
                         bool repeated);
void pirls_products_free(pirls_products *products);

/* The seconds for one thread to multiply by the design. */
double pirls_products_seconds(const pirls_data *data);

/* Writes `count` rows of X v from `first` on, each times its `weight` unless that is NULL. */
void pirls_products_times(const pirls_products *products, const double *v, const double *weight,
                          int64_t first, int64_t count, double *out);
/* out = X'u, or the same for the squares of the entries. */
void pirls_products_across(const pirls_products *products, const double *u, bool squares,
                           double *out);

#endif
