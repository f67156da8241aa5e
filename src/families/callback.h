/* Families whose link and variance the caller computes. */
#ifndef PIRLS_CALLBACK_H
#define PIRLS_CALLBACK_H

#include "families/code.h"
#include "families/host.h"

/* The row contract for all the rows of a design. Members of `out` may be NULL. The caller's own
 * test of validity is heard only if both the gradient and the flags are wanted, as for a step. */
pirls_status pirls_callback_rows(const pirls_family *family, pirls_curvature curvature,
                                 int64_t count, const double *eta, const double *y,
                                 const double *wp, const pirls_rows *out, pirls_error *error);
pirls_status pirls_callback_start(const pirls_family *family, int64_t count, const double *y,
                                  const double *wp, double *eta, pirls_error *error);

/* Such a family's host code, which only hands on terms that are already worked out: a row's y is
 * its factor in X'g, and its eta that in X'WX. */
extern const pirls_host_code pirls_given_terms;

#endif
