/* From nodes to C statements. */
#ifndef PIRLS_PRINT_H
#define PIRLS_PRINT_H

#include "base/text.h"
#include "jit/symbolic/parse.h"

/* Appends `pattern` with each `$k` replaced by roots[k], and each `@k` by the same
 * in a form that is safe as an operand. Before it go the definitions of whatever the roots share,
 * under names that are not in `scope`. The roots must be lowered. */
void pirls_print(pirls_graph *graph, const pirls_scope *scope, const pirls_id *roots, int count,
                 const char *pattern, pirls_text *code);

/* The same, but a value that is used with inputs beyond its own is written as
 * PIRLS_KEPT(number, inputs, value), unless it reads a weight or a column. Its `inputs` has bit k
 * for eta k, and `y_bit` for the response. Returns how many such numbers there are. */
int pirls_print_parted(pirls_graph *graph, const pirls_scope *scope, const pirls_id *roots,
                       int count, const char *pattern, unsigned y_bit, pirls_text *code);

typedef struct pirls_numeral {
    char text[72];
} pirls_numeral;

/* The shortest form that reads back exactly, with a point whatever the locale has. */
pirls_numeral pirls_print_number(double value);

#endif
