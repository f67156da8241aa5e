/* From the text of an expression to a node. */
#ifndef PIRLS_PARSE_H
#define PIRLS_PARSE_H

#include "jit/symbolic/graph.h"

/* The names that an expression may use, beside `pi` and the functions. */
typedef struct pirls_scope {
    int count;
    struct {
        const char *name;
        pirls_id id;
    } names[PIRLS_MAX_PARAMS + 8];
} pirls_scope;

/* `label` names the expression in messages. The caller checks the graph's own status. */
pirls_status pirls_parse(pirls_graph *graph, const pirls_scope *scope, const char *label,
                         const char *text, pirls_id *result, pirls_error *error);

#endif
