/* The functions of the expression language. */
#ifndef PIRLS_FUNCTIONS_H
#define PIRLS_FUNCTIONS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct pirls_function {
    const char *name; /* as a body calls it */
    int arity;
    /* Its derivatives by each argument, as expressions in the arguments `a` and `b` and the value
     * `f`. NULL where the algebra or the differentiator has a rule of its own. */
    const char *by_a, *by_b;
    const char *alias;
} pirls_function;

/* For an op from OP_EXP on. */
const pirls_function *pirls_function_at(int op);
/* The op of a name or an alias, or -1. */
int pirls_function_find(const char *name, size_t length);

/* Whether a body calls some function by this name, which an alias is not. */
bool pirls_function_is_named(const char *name);

#endif
