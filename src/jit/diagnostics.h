/* A compiler's complaint as an error for the author of a family. */
#ifndef PIRLS_DIAGNOSTICS_H
#define PIRLS_DIAGNOSTICS_H

#include "pirls.h"

/* Returns PIRLS_ERROR_COMPILE. The message quotes the first errors in `log`, which may come from a
 * C compiler or NVRTC, and the line of the family's body that they point to. */
pirls_status pirls_compile_error(const pirls_family *family, const char *compiler, const char *log,
                                 pirls_error *error);

#endif
