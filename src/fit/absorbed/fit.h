/* A fit with absorbed effects. Its run is open on the regressors alone, and that backend answers
 * the requests about the response. A panel answers the others, for the iterative system. */
#ifndef PIRLS_FIT_ABSORBED_H
#define PIRLS_FIT_ABSORBED_H

#include "rows/run.h"

/* As pirls_fit_create, for a design that has absorbed factors. */
pirls_status pirls_absorbed_fit(pirls_context *context, const pirls_data *data,
                                const pirls_family *family, const pirls_response *response,
                                const pirls_options *options, pirls_fit **fit, pirls_error *error);

#endif
