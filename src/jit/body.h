/* What can be told of a user's body from its text alone. */
#ifndef PIRLS_BODY_H
#define PIRLS_BODY_H

#include "jit/source.h"

/* Refuses a body that is nested too deeply, that could reach outside its own block (by `return`, an
 * unmatched bracket, an open comment or a directive) or that never sets an output. Sets
 * `reads_clamped`, and appends to `undo` an #undef for each macro that it defines. */
pirls_status pirls_body_check(const char *body, bool *reads_clamped, pirls_text *undo,
                              pirls_error *error);

/* Whether a name is a keyword of C or C++, or belongs to the row contract or to the shell. */
bool pirls_name_is_reserved(const char *name, size_t length);

/* The length of the run of ASCII letters, digits and underscores at `text`. */
size_t pirls_word_length(const char *text);

#endif
