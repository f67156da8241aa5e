/* A design with contrasts is X = Z M, for its indicators Z. Vectors go to Z as M v, and sums come
 * back as M' times theirs. Functions that allocate return false or NULL if they cannot. */
#ifndef PIRLS_BASIS_H
#define PIRLS_BASIS_H

#include "base/contrasts.h"
#include "pass/backend.h"

/* A column of M: its entries' rows count from `first`. */
typedef struct pirls_basis_column {
    const pirls_multiple *entries;
    int64_t count, first;
} pirls_basis_column;

/* M, as a request sees it: without the block that it takes apart, whose columns are their own. */
typedef struct pirls_basis {
    const pirls_data *data;
    const pirls_indicators *indicators;
    int64_t first, width; /* of that block in X */
    int64_t inner_first;  /* and in Z */
    int64_t others, inner_others;
    pirls_basis_column *columns;
    void *held; /* the latest of pirls_basis_take */
} pirls_basis;

pirls_basis pirls_basis_of(const pirls_data *data, const pirls_indicators *indicators,
                           int64_t first, int64_t width);
/* Zeros that last until pirls_basis_free. */
void *pirls_basis_take(pirls_basis *basis, int64_t count, size_t size);
void pirls_basis_free(pirls_basis *basis);

/* Replaces `count` vectors, each with `extra` values after it, by M times them. NULL stays. */
bool pirls_basis_send(pirls_basis *basis, const double **vectors, int64_t count, int64_t extra);

/* Sets `columns`, which all that follows needs. */
bool pirls_basis_list(pirls_basis *basis);

/* out = M' in, over the other columns. */
void pirls_basis_fetch(const pirls_basis *basis, const double *in, double *out);
/* The same for the sums of a pass, of whose gradient the block apart has `levels` values. */
bool pirls_basis_fetch_sums(pirls_basis *basis, pirls_context *context, int64_t levels,
                            const pirls_sums *in, const pirls_sums *out);

/* A column that changes must be formed row by row. So a contrast that does takes a spare column of
 * Z, which gains all that it is made of. The first counts those, and the second makes the request
 * one about Z, with the basis to match. */
int64_t pirls_basis_spares(const pirls_data *data, const pirls_request *request);
bool pirls_basis_turn(pirls_basis *basis, pirls_request *request);

/* Gives the root of the same variances for Z. Unless it is `triangular`, only the levels' part is
 * set, and stays as it is but for zeros after each row. */
bool pirls_basis_root(pirls_basis *basis, pirls_root *root, bool triangular);

#endif
