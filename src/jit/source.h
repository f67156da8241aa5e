/* From a family's statements to source that compiles by itself, as C and as CUDA C. */
#ifndef PIRLS_SOURCE_H
#define PIRLS_SOURCE_H

#include "base/text.h"
#include "pirls.h"

/* The statements that make up a family. */
typedef struct pirls_statements {
    const char *body;
    const char *start;      /* sets `eta_start` */
    const char *likelihood; /* sets `loglik`, or the jet `pirls_theta` */
    const char *at_mean;    /* may set `dev` from `mu`; NULL for a built-in pair */
    bool reads_clamped;     /* the body uses the eta_c that the shell provides */
    const char *after_body; /* directives that undo the body's own */
} pirls_statements;

/* Sets the family's `body` and `code`, given its parameter names and traits. */
pirls_status pirls_source_generate(pirls_family *family, const pirls_statements *parts,
                                   pirls_error *error);
/* The same with the statements of the family's built-in pair. */
pirls_status pirls_source_builtin(pirls_family *family, pirls_error *error);

/* A family's code followed by its CUDA kernel, for pirls_free. NULL if there is no memory. */
char *pirls_source_canonical(const char *code, const char *shell_path, const char *kernel_name);

/* Appends an embedded file, without the lines that include other embedded files. */
void pirls_source_append_file(pirls_text *text, const char *path);

/* Appends the functions that a custom family's statements may call. */
void pirls_source_append_library(pirls_text *text);
/* Appends statements under a `#line` mark with this name. */
void pirls_source_append_marked(pirls_text *text, const char *name, const char *statements);

/* Room for a double as an expression that is exact, whatever the locale. */
typedef struct pirls_literal {
    char text[48];
} pirls_literal;
pirls_literal pirls_source_literal(double value);

#endif
