#include "jit/diagnostics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum { QUOTED_ERRORS = 3, QUOTED_WIDTH = 300 };

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

/* The bytes of a line to quote, which end on a whole UTF-8 character. */
static int quoted_length(const char *line) {
    size_t length = strcspn(line, "\r\n");
    if (length > QUOTED_WIDTH)
        for (length = QUOTED_WIDTH; length > 0 && (line[length] & 0xC0) == 0x80;) length--;
    return (int)length;
}

/* The next line that reports an error, or the end of the log. */
static const char *find_error(const char *log) {
    const char *mark = strstr(log, "error");
    while (mark && mark[5] != ':' && mark[5] != ' ') mark = strstr(mark + 1, "error");
    if (!mark) return log + strlen(log);
    while (mark > log && mark[-1] != '\n') mark--;
    return mark;
}

/* The first line of the body that the log points to, as "body:3:" or "body(3)"; or 0. */
static long find_body_line(const char *log) {
    for (; *log; log = next_line(log))
        if (strncmp(log, "body:", 5) == 0 || strncmp(log, "body(", 5) == 0)
            return strtol(log + 5, NULL, 10);
    return 0;
}

pirls_status pirls_compile_error(const pirls_family *family, const char *compiler, const char *log,
                                 pirls_error *error) {
    char quote[(QUOTED_ERRORS + 1) * (QUOTED_WIDTH + 64)] = "";
    const char *first = *find_error(log) ? find_error(log) : log, *line = first;
    int length = 0;
    for (int k = 0; k < QUOTED_ERRORS && *line; k++, line = find_error(next_line(line)))
        length += snprintf(quote + length, sizeof quote - (size_t)length, "%.*s\n",
                           quoted_length(line), line);

    long number = find_body_line(first);
    line = pirls_family_body(family);
    for (long k = 1; k < number && *line; k++) line = next_line(line);
    if (number > 0)
        (void)snprintf(quote + length, sizeof quote - (size_t)length,
                       "Line %ld of the body is: %.*s\n", number, quoted_length(line), line);
    if (number == 0 && !strstr(quote, "after the body"))
        return PIRLS_FAIL(error, PIRLS_ERROR_COMPILE,
                          "%.100s failed on the family:\n%sFix: check the names of the family's "
                          "parameters, and that the compiler works.",
                          compiler, quote);
    return PIRLS_FAIL(error, PIRLS_ERROR_COMPILE,
                      "%.100s rejected the family:\n%sFix: correct the body, which must be whole "
                      "statements that are valid in both C and CUDA C.",
                      compiler, quote);
}
