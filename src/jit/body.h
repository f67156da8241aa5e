/* What can be told of a user's body from its text alone. */
#ifndef PIRLS_BODY_H
#define PIRLS_BODY_H

#include "jit/source.h"

/* Each word of a list is followed by a space. */
#define PIRLS_ROW_OUTPUTS "mu grad_eta w_fisher w_hessian w_solver z_f z_h dev "

/* Refuses a body that is nested too deeply, that could reach outside its own block (by `return`, an
 * unmatched bracket, an open comment or a directive) or that never sets one of the `outputs`. Sets
 * `reads_clamped`, and appends to `undo` an #undef for each macro that it defines. */
pirls_status pirls_body_check(const char *body, const char *outputs, bool *reads_clamped,
                              pirls_text *undo, pirls_error *error);

/* Whether a name is a keyword of C or C++, or belongs to the row contract or to the shell. */
bool pirls_name_is_reserved(const char *name, size_t length);

/* The length of the run of ASCII letters, digits and underscores at `text`. */
size_t pirls_word_length(const char *text);

/* Whether the text is one such run, of 1 to 64 characters. */
bool pirls_is_word(const char *text);

#endif
