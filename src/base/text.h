/* A growing string. All zero is empty. Running out of memory sets `failed` and makes later appends
 * do nothing, so one check at the end serves. */
#ifndef PIRLS_TEXT_H
#define PIRLS_TEXT_H

#include <stdbool.h>

#include "base/memory.h"

typedef struct pirls_text {
    pirls_buffer buffer;
    size_t length;
    bool failed;
} pirls_text;

void pirls_text_append(pirls_text *text, const char *more);
/* As printf, so %g follows the locale: keep it out of generated source. */
void pirls_text_format(pirls_text *text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Hands over the string, for pirls_free, and empties the text. NULL if it failed. */
char *pirls_text_finish(pirls_text *text);

#endif
