/* From the text of an expression to a node. */
#ifndef PIRLS_PARSE_H
#define PIRLS_PARSE_H

#include "jit/symbolic/graph.h"

/* The names that an expression may use, beside `pi`, `inf`, its own definitions and the functions.
 */
typedef struct pirls_scope {
    int count;
    struct {
        const char *name;
        pirls_id id;
    } names[PIRLS_MAX_PARAMS + 2 * PIRLS_MAX_PREDICTORS + 8];
    bool internal; /* the text is pirls's own, and may call its own functions */
    bool switches; /* a product with a condition is a choice, so that 0 times NaN is 0 */
} pirls_scope;

/* Lets the expressions parsed from now on use `name`. Returns `id`. */
static inline pirls_id pirls_scope_let(pirls_scope *scope, const char *name, pirls_id id) {
    scope->names[scope->count].name = name;
    return scope->names[scope->count++].id = id;
}

/* The text may begin with definitions, as in "z = y - mu; z * z".
 * `label` names the expression in messages. The caller checks the graph's own status. */
pirls_status pirls_parse(pirls_graph *graph, const pirls_scope *scope, const char *label,
                         const char *text, pirls_id *result, pirls_error *error);

#endif
