#include "base/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int write_position(char *text, size_t size, int64_t row, int64_t column) {
    if (row >= 0 && column >= 0)
        return snprintf(text, size, "row %" PRId64 ", column %" PRId64 ": ", row, column);
    if (row >= 0) return snprintf(text, size, "row %" PRId64 ": ", row);
    if (column >= 0) return snprintf(text, size, "column %" PRId64 ": ", column);
    return 0;
}

void pirls_error_set(pirls_error *error, pirls_status status, int64_t row, int64_t column,
                     const char *format, ...) {
    if (!error) return;
    /* Formatted apart from the error, so that an argument may be its present message. */
    char text[sizeof error->message];
    int cause = write_position(text, sizeof text, row, column);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text + cause, sizeof text - (size_t)cause, format, arguments);
    va_end(arguments);

    const char *fix = strstr(format, "Fix: ");
    if (fix && (size_t)cause + (size_t)length >= sizeof text) {
        if (strchr(fix, '%')) fix = "Fix: correct what is quoted here.";
        size_t tail = strlen("... ") + strlen(fix) + 1;
        size_t cut = sizeof text - tail;
        while ((text[cut] & 0xC0) == 0x80) cut--; /* keeps a UTF-8 character whole */
        (void)snprintf(text + cut, tail, "... %s", fix);
    }
    memcpy(error->message, text, strlen(text) + 1);
    error->status = status;
    error->cause = cause;
    error->row = row;
    error->column = column;
}
