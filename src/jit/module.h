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
 * context's disk cache or from the compiler. Unless it `may_compile`, that may be NULL. */
pirls_status pirls_module_get(const pirls_context *context, const pirls_family *family,
                              const char *text, const char *shell, bool vector, bool may_compile,
                              const void **code, pirls_error *error);
/* From memory, or NULL. */
const void *pirls_module_loaded(const char *text, bool vector);

struct pirls_program;
/* Counts so many rows through the family's program towards compiling it. */
void pirls_module_count(const pirls_family *family, const struct pirls_program *program,
                        double rows);
/* The tuned module, once the rows counted in this process have lost more time in the interpreter
 * than it takes to get it. Otherwise NULL. */
const void *pirls_module_if_it_pays(const pirls_context *context, const pirls_family *family,
                                    const struct pirls_program *program, const char *text,
                                    const char *shell);

/* Whether its host code can only be compiled, as a body's. */
bool pirls_family_needs_compiler(const pirls_family *family);
/* Whether there is a C compiler to run. */
bool pirls_module_can_compile(void);

#endif
