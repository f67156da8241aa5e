/* Getting a family's host code. A custom family's is a module, which is kept for the life of the
 * process and found by the text of its code. */
#ifndef PIRLS_MODULE_H
#define PIRLS_MODULE_H

#include "families/host.h"

/* Any family's code, as pirls_host_builtin gives a built-in's. A custom family's comes from memory,
 * from the context's disk cache or from the compiler. */
pirls_status pirls_host_code_get(const pirls_context *context, const pirls_family *family,
                                 pirls_curvature curvature, bool vector,
                                 const pirls_host_code **code, pirls_error *error);
/* Expected seconds for that. */
double pirls_host_setup_cost(const pirls_family *family);

/* Whether there is a C compiler to run. */
bool pirls_module_can_compile(void);

#endif
