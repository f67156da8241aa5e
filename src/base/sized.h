/* Structs that start with their own size and only ever grow. None may end in padding: a field added
 * there would leave the size as it was, and be read from whatever an older caller left. */
#ifndef PIRLS_SIZED_H
#define PIRLS_SIZED_H

#include "pirls.h"

/* Copies the caller's struct, unless it is NULL, over `own`, which has `size` bytes and holds the
 * defaults. A caller built against an older header passes a shorter one, of at least `least` bytes;
 * a longer one may not set what this library lacks. `init` names its initializer, for messages. */
pirls_status pirls_sized_read(const void *given, void *own, size_t size, size_t least,
                              const char *init, pirls_error *error);

#endif
