/* A sandwich covariance, from rows that are here or elsewhere. */
#ifndef PIRLS_SANDWICH_H
#define PIRLS_SANDWICH_H

#include "results/meat.h"

/* Copies and checks the caller's options, which may be NULL. It gives `column_count` its value
 * without a list. */
pirls_status pirls_sandwich_read(const pirls_sandwich_options *given, const pirls_fit *fit,
                                 pirls_sandwich_options *options, pirls_error *error);

/* `labels` is as for pirls_meat_by_clusters. */
pirls_status pirls_sandwich_write(const pirls_fit *fit, const pirls_sandwich_options *options,
                                  pirls_asker asker, int64_t labels, double *covariance);

#endif
