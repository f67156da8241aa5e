#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Where `length` more characters and their terminator go, or NULL. */
static char *extend(pirls_text *text, size_t length) {
    if (text->failed) return NULL;
    char *start = pirls_buffer_reserve(&text->buffer, 1, text->length + length + 1);
    text->failed = !start;
    if (!start) return NULL;
    text->length += length;
    return start + text->length - length;
}

void pirls_text_append(pirls_text *text, const char *more) {
    size_t length = strlen(more);
    char *end = extend(text, length);
    if (end) memcpy(end, more, length + 1);
}

void pirls_text_format(pirls_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *end = extend(text, length);
    if (!end) return;
    va_start(arguments, format);
    (void)vsnprintf(end, length + 1, format, arguments);
    va_end(arguments);
}

char *pirls_text_finish(pirls_text *text) {
    pirls_text_append(text, "");
    if (text->failed) pirls_buffer_free(&text->buffer);
    char *result = text->buffer.memory;
    *text = (pirls_text){0};
    return result;
}
