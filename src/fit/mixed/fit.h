/* pirls_fit_create for a design with random terms. */
#ifndef PIRLS_MIXED_FIT_H
#define PIRLS_MIXED_FIT_H

#include "pirls.h"

/* The options have been read. */
pirls_status pirls_mixed_fit(pirls_context *context, const pirls_data *data,
                             const pirls_family *family, const pirls_response *response,
                             const pirls_options *options, pirls_fit **fit, pirls_error *error);

#endif
