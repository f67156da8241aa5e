/* Getting a likelihood ready to run on the host. */
#ifndef PIRLS_LIKELIHOOD_CODE_H
#define PIRLS_LIKELIHOOD_CODE_H

#include "families/likelihood.h"

/* For a family that has a likelihood. `vector` picks the tuned form over plain code on libm.
 * `rows` is how many it is about to run on, which count towards compiling it; no bit depends on
 * that. It fails if a parameter or the number of classes is not set, or a body does not compile. */
pirls_status pirls_likelihood_open(const pirls_context *context, const pirls_family *family,
                                   bool vector, int64_t rows, pirls_likelihood_code *code,
                                   pirls_error *error);

#endif
