/* Custom families compiled for the host. A module is kept for the life of the process, and found by
 * the text of its code. */
#ifndef PIRLS_MODULE_H
#define PIRLS_MODULE_H

#include "families/family.h"

/* The module if it is already loaded, or NULL. */
const pirls_host_code *pirls_module_find(const pirls_family *family, pirls_curvature curvature,
                                         bool vector);

/* The module from memory, from the context's disk cache or from the compiler. */
pirls_status pirls_module_get(const pirls_context *context, const pirls_family *family,
                              pirls_curvature curvature, bool vector, const pirls_host_code **code,
                              pirls_error *error);

/* Whether there is a C compiler to run. */
bool pirls_module_can_compile(void);

#endif
