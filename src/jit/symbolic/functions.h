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
    /* The interpreter calls one of these for a function that has no name in graph.h. */
    double (*of_one)(double), (*of_two)(double, double);
    /* If not NULL, a call stands for this expression in the arguments `a`, `b`, `c` and `d`.
     * `a_is_fixed` and `b_is_fixed` say whether those two are free of the predictors. */
    const char *expansion;
} pirls_function;

enum { PIRLS_MAX_ARITY = 4 };

/* For an op from OP_EXP on. */
const pirls_function *pirls_function_at(int op);
/* The op of a name or an alias, or -1. Names that begin with pirls_ are `internal`. */
int pirls_function_find(const char *name, size_t length, bool internal);

/* Whether a body calls some function by this name, which an alias or an expansion is not. */
bool pirls_function_is_named(const char *name);

#endif
