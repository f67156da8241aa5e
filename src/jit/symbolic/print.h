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

typedef struct pirls_numeral {
    char text[72];
} pirls_numeral;

/* The shortest form that reads back exactly, with a point whatever the locale has. */
pirls_numeral pirls_print_number(double value);

#endif
