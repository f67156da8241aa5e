/* Getting a family's host code. A module is compiled at run time, kept for the life of the
 * process and found by the text of its code. */
#ifndef PIRLS_MODULE_H
#define PIRLS_MODULE_H

#include "families/host.h"

/* Any one-predictor family's code, as pirls_host_builtin gives a built-in's. It lives as long as
 * the family. Expressions are interpreted, unless compiling pays and succeeds; the bits are the
 * same. */
pirls_status pirls_host_code_get(const pirls_context *context, const pirls_family *family,
                                 pirls_curvature curvature, bool vector,
                                 const pirls_host_code **code, pirls_error *error);
/* Expected seconds for that. */
double pirls_host_setup_cost(const pirls_family *family);

/* Counts a fit of so many rows towards compiling the family's expressions. */
void pirls_host_expect(const pirls_family *family, int64_t rows);

/* The `pirls_module_code` of `text` followed by the embedded file `shell`: from memory, from the
 * context's disk cache or from the compiler. */
pirls_status pirls_module_get(const pirls_context *context, const pirls_family *family,
                              const char *text, const char *shell, bool vector, const void **code,
                              pirls_error *error);
struct pirls_program;
/* Whether that would save fits of so many rows more than it costs. */
bool pirls_compiling_pays(const pirls_context *context, const struct pirls_program *program,
                          int64_t rows);

/* Whether its host code can only be compiled, as a body's. */
bool pirls_family_needs_compiler(const pirls_family *family);
/* Whether there is a C compiler to run. */
bool pirls_module_can_compile(void);

#endif
