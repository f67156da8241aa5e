/* An operator-precedence parser. Operators and brackets wait on a stack until their operands are
 * complete, and the size of that stack is the limit on nesting. */
#include "jit/symbolic/parse.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "jit/symbolic/algebra.h"
#include "jit/symbolic/functions.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define SPACES " \t\r\n"

enum { MAX_DEFINITIONS = 256, MAX_DIGITS = 100, QUOTED = 40, PHRASE = 512 };

/* From the loosest to the tightest. */
enum { BRACKET, CHOICE, EITHER, BOTH, EQUALITY, ORDER, SUM, PRODUCT, PREFIX, POWER };

typedef struct operation {
    const char *sign;
    int precedence, op;
    bool flipped; /* a > b is b < a, and a - b is a + -b */
} operation;

/* A sign comes before any that it begins with. */
static const operation infixes[] = {
    {"||", EITHER, OP_OR, false},       {"&&", BOTH, OP_AND, false},
    {"==", EQUALITY, OP_EQUAL, false},  {"!=", EQUALITY, OP_UNEQUAL, false},
    {"<=", ORDER, OP_AT_MOST, false},   {">=", ORDER, OP_AT_MOST, true},
    {"<", ORDER, OP_LESS, false},       {">", ORDER, OP_LESS, true},
    {"+", SUM, OP_ADD, false},          {"-", SUM, OP_ADD, true},
    {"**", POWER, OP_POW, false},       {"^", POWER, OP_POW, false},
    {"*", PRODUCT, OP_MULTIPLY, false}, {"/", PRODUCT, OP_DIVIDE, false}};

/* What waits on the stack. A BRACKET is a "(", whose `op` is its function or else -1, or a "?". */
typedef struct pending {
    operation what;
    const char *place;
    int commas;
} pending;

typedef struct definition {
    const char *name;
    int length;
    pirls_id id;
} definition;

typedef struct parser {
    pirls_graph *graph;
    const pirls_scope *scope;
    const char *label, *text, *at;
    pirls_error *error;
    bool wants_value;
    int depth, value_count;
    pending stack[PIRLS_MAX_NESTING];
    pirls_id values[(PIRLS_MAX_ARITY - 1) * PIRLS_MAX_NESTING + 1]; /* nothing waits with more */
    int defined;
    definition definitions[MAX_DEFINITIONS];
} parser;

/* ---- Errors ---- */

/* Quotes the line around `place` in ASCII, so that the caret lines up and no character is cut. */
static pirls_status fail_as(const parser *p, pirls_status status, const char *place,
                            const char *cause, const char *fix) {
    const char *line = p->text;
    int number = 1;
    for (const char *c = p->text; c < place; c++)
        if (*c == '\n') line = c + 1, number++;
    const char *first = place - line > QUOTED ? place - QUOTED : line;
    char quote[2 * QUOTED + 1] = "";
    for (int k = 0; k < 2 * QUOTED && first[k] && first[k] != '\n'; k++) {
        unsigned char c = (unsigned char)first[k];
        quote[k] = (char)(c < ' ' ? ' ' : c > '~' ? '?' : c);
    }
    return PIRLS_FAIL(p->error, status, "`%s`, line %d, column %d: %s.\n  %s\n  %*s\nFix: %s.",
                      p->label, number, (int)(place - line) + 1, cause, quote,
                      (int)(place - first) + 1, "^", fix);
}

static pirls_status fail(const parser *p, const char *place, const char *cause, const char *fix) {
    /* Such as the minus sign of a formula pasted from a paper. */
    if ((unsigned char)*place > '~') {
        cause = "this character is not ASCII";
        fix = "retype it, as in - for a minus sign and mu for the Greek letter";
    }
    return fail_as(p, PIRLS_ERROR_COMPILE, place, cause, fix);
}

static pirls_status fail_unknown(const parser *p, const char *name, size_t length, bool called) {
    char cause[PHRASE], fix[PHRASE] = "use only ";
    (void)snprintf(cause, sizeof cause, "unknown %s `%.*s`", called ? "function" : "name",
                   length > QUOTED ? QUOTED : (int)length, name);
    if (called)
        return fail(p, name, cause, "use a C math function, xlogy, logistic or std_norm_cdf");
    for (int k = 0; k < p->scope->count; k++)
        (void)snprintf(fix + strlen(fix), sizeof fix - strlen(fix), "%s, ",
                       p->scope->names[k].name);
    (void)snprintf(fix + strlen(fix), sizeof fix - strlen(fix),
                   "pi and calls of functions here, or declare it as a parameter");
    return fail(p, name, cause, fix);
}

static pirls_status fail_arity(const parser *p, const pending *call) {
    const pirls_function *function = pirls_function_at(call->what.op);
    static const char *const counts[] = {"one argument", "two arguments", "three arguments",
                                         "four arguments"};
    char cause[PHRASE];
    (void)snprintf(cause, sizeof cause, "`%s` takes %s", function->name,
                   counts[function->arity - 1]);
    return fail(p, call->place, cause, "give it that many");
}

static pirls_status fail_unclosed(const parser *p, const pending *open) {
    if (open->what.sign[0] == '?')
        return fail(p, open->place, "this `?` has no `:`", "write condition ? value : value");
    return fail(p, open->place, "this bracket is never closed", "add the `)`");
}

/* ---- The stacks ---- */

static pirls_status push(parser *p, operation what, const char *place) {
    if (p->depth == PIRLS_MAX_NESTING) {
        char cause[PHRASE];
        (void)snprintf(cause, sizeof cause, "brackets and operators nest more than %d deep",
                       PIRLS_MAX_NESTING);
        return fail_as(p, PIRLS_ERROR_LIMIT, place, cause, "flatten it, or write a body");
    }
    p->stack[p->depth++] = (pending){what, place, 0};
    p->wants_value = true;
    return PIRLS_OK;
}

static pirls_status push_value(parser *p, pirls_id id) {
    p->values[p->value_count++] = id;
    p->wants_value = false;
    return PIRLS_OK;
}

/* As in C, a condition counts as 1 or 0, and a number is true unless it is 0. */
static pirls_id pop(parser *p, bool as_condition) {
    pirls_id id = p->values[--p->value_count];
    pirls_node node = pirls_node_at(p->graph, id);
    if (pirls_op_is_condition(node.op) == as_condition) return id;
    if (as_condition && node.op == OP_SELECT && node.a == NODE_ONE && node.b == NODE_ZERO)
        return node.c;
    return as_condition ? pirls_graph_op(p->graph, OP_UNEQUAL, id, NODE_ZERO)
                        : pirls_sym_select(p->graph, id, NODE_ONE, NODE_ZERO);
}

/* A factor that is 0 unless the data meet a condition switches the whole product off. */
static pirls_id multiply(const parser *p, pirls_id a, pirls_id b) {
    for (int k = 0; k < 2 && p->scope->switches; k++) {
        pirls_node node = pirls_node_at(p->graph, k ? b : a);
        if (node.op == OP_SELECT && node.b == NODE_ZERO &&
            !pirls_node_has(p->graph, node.c, TRAIT_VARIES))
            return pirls_sym_select(p->graph, node.c,
                                    pirls_sym_multiply(p->graph, node.a, k ? a : b), NODE_ZERO);
    }
    return pirls_sym_multiply(p->graph, a, b);
}

static pirls_id evaluate(parser *p, operation what) {
    pirls_graph *graph = p->graph;
    bool logical = what.op == OP_AND || what.op == OP_OR || what.op == OP_NOT;
    pirls_id b = pop(p, logical);
    if (what.op == OP_NOT) return pirls_graph_op(graph, OP_NOT, b, NODE_ZERO);
    if (what.op == OP_SCALE) return pirls_sym_scale(graph, what.flipped ? -1 : 1, b);
    pirls_id a = pop(p, logical);
    switch (what.op) {
    case OP_SELECT: return pirls_sym_select(graph, pop(p, true), a, b);
    case OP_ADD: return (what.flipped ? pirls_sym_subtract : pirls_sym_add)(graph, a, b);
    case OP_MULTIPLY: return multiply(p, a, b);
    case OP_DIVIDE: return pirls_sym_divide(graph, a, b);
    case OP_POW: return pirls_sym_call(graph, OP_POW, a, b);
    default: return pirls_graph_op(graph, what.op, what.flipped ? b : a, what.flipped ? a : b);
    }
}

/* Applies what binds tighter than `precedence`, and gives what is then on top, or NULL. */
static pending *reduce(parser *p, int precedence) {
    while (p->depth > 0 && p->stack[p->depth - 1].what.precedence > precedence)
        push_value(p, evaluate(p, p->stack[--p->depth].what));
    return p->depth > 0 ? &p->stack[p->depth - 1] : NULL;
}

/* ---- Where a value is due ---- */

/* strtod sees only digits and an exponent, which no locale changes. */
static pirls_status read_number(parser *p) {
    const char *start = p->at;
    size_t whole = strspn(start, DIGITS), point = start[whole] == '.';
    size_t fraction = strspn(start + whole + point, DIGITS);
    if (whole + fraction == 0 || whole + fraction > MAX_DIGITS)
        return fail(p, start, "this is not a number of 1 to 100 digits",
                    "write one such as 2.5e-3");
    p->at += whole + point + fraction;
    long exponent = 0;
    if ((*p->at == 'e' || *p->at == 'E') &&
        strspn(p->at + 1 + (p->at[1] == '+' || p->at[1] == '-'), DIGITS) > 0) {
        char *end;
        exponent = (long)fmax(-9999, fmin(9999, (double)strtol(p->at + 1, &end, 10)));
        p->at = end;
    }
    char plain[MAX_DIGITS + 32];
    (void)snprintf(plain, sizeof plain, "%.*s%.*se%ld", (int)whole, start, (int)fraction,
                   start + whole + point, exponent - (long)fraction);
    double value = strtod(plain, NULL);
    if (isinf(value)) return fail(p, start, "this number is too large", "keep it under 1e308");
    return push_value(p, pirls_graph_number(p->graph, value));
}

static pirls_status read_name(parser *p) {
    const char *name = p->at;
    size_t length = strspn(name, LETTERS DIGITS);
    p->at += length + strspn(name + length, SPACES);
    if (*p->at == '(') {
        int op = pirls_function_find(name, length, p->scope->internal);
        if (op < 0) return fail_unknown(p, name, length, true);
        return push(p, (operation){"(", BRACKET, op, false}, p->at++);
    }
    for (const definition *d = p->definitions + p->defined; d-- > p->definitions;)
        if ((size_t)d->length == length && strncmp(d->name, name, length) == 0)
            return push_value(p, d->id);
    for (int k = 0; k < p->scope->count; k++) {
        const char *known = p->scope->names[k].name;
        if (strncmp(known, name, length) == 0 && !known[length])
            return push_value(p, p->scope->names[k].id);
    }
    if (length == 3 && strncmp(name, "inf", 3) == 0)
        return push_value(p, pirls_graph_number(p->graph, INFINITY));
    if (length != 2 || strncmp(name, "pi", 2) != 0) return fail_unknown(p, name, length, false);
    return push_value(p, pirls_graph_number(p->graph, 3.141592653589793));
}

static pirls_status read_value(parser *p) {
    char c = *p->at;
    if (c && strchr(DIGITS ".", c)) return read_number(p);
    if (c && strchr(LETTERS, c)) return read_name(p);
    if (c == '(') return push(p, (operation){"(", BRACKET, -1, false}, p->at++);
    if (c == '!') return push(p, (operation){"!", PREFIX, OP_NOT, false}, p->at++);
    if (c == '-' || c == '+') return push(p, (operation){"-", PREFIX, OP_SCALE, c == '-'}, p->at++);
    return fail(p, p->at, "a value is missing", "put a number, a name or `(` here");
}

/* ---- After a value ---- */

static pirls_status read_infix(parser *p, operation what) {
    const char *place = p->at;
    p->at += strlen(what.sign);
    const pending *top = reduce(p, what.precedence);
    if (top && top->what.precedence == ORDER && what.precedence == ORDER)
        return fail(p, place, "comparisons do not chain", "write a < b && b < c");
    if (what.precedence != POWER) reduce(p, what.precedence - 1); /* only powers group rightwards */
    return push(p, what, place);
}

static pirls_status read_colon(parser *p) {
    pending *open = reduce(p, BRACKET);
    if (!open || open->what.sign[0] != '?')
        return fail(p, p->at, "this `:` has no `?`", "write condition ? value : value");
    p->depth--;
    return push(p, (operation){":", CHOICE, OP_SELECT, false}, p->at++);
}

/* NOLINTBEGIN(misc-no-recursion): expansions are pirls's own, and none contains itself */
static pirls_status expand(parser *p, const pirls_function *function) {
    pirls_scope scope = {function->arity,
                         {{.name = "a"}, {.name = "b"}, {.name = "c"}, {.name = "d"}},
                         .internal = true};
    for (int k = function->arity; k-- > 0;) scope.names[k].id = pop(p, false);
    for (int k = 0; k < function->arity && k < 2; k++) {
        bool varies = pirls_node_has(p->graph, scope.names[k].id, TRAIT_VARIES);
        pirls_scope_let(&scope, k ? "b_is_fixed" : "a_is_fixed", varies ? NODE_ZERO : NODE_ONE);
    }
    pirls_id result = NODE_ZERO;
    PIRLS_TRY(
        pirls_parse(p->graph, &scope, function->name, function->expansion, &result, p->error));
    return push_value(p, result);
}

/* A comma or a closing bracket. */
static pirls_status end_argument(parser *p) {
    pending *open = reduce(p, BRACKET);
    bool comma = *p->at == ',';
    if (open && open->what.sign[0] == '?') return fail_unclosed(p, open);
    if (comma && (!open || open->what.op < 0))
        return fail(p, p->at, "this comma is outside any call", "write decimals with a point");
    if (!open) return fail(p, p->at, "this bracket closes nothing", "remove it");
    p->at++;
    int op = open->what.op, arity = op < 0 ? 1 : pirls_function_at(op)->arity;
    if (comma == (++open->commas == arity)) return fail_arity(p, open);
    p->wants_value = comma;
    if (comma) return PIRLS_OK;
    p->depth--;
    if (op < 0) return PIRLS_OK;
    if (pirls_function_at(op)->expansion) return expand(p, pirls_function_at(op));
    pirls_id b = arity == 2 ? pop(p, false) : NODE_ZERO, a = pop(p, false);
    return push_value(p, pirls_sym_call(p->graph, op, a, b));
}

static pirls_status read_operator(parser *p) {
    for (size_t k = 0; k < sizeof infixes / sizeof *infixes; k++)
        if (strncmp(p->at, infixes[k].sign, strlen(infixes[k].sign)) == 0)
            return read_infix(p, infixes[k]);
    if (*p->at == ',' || *p->at == ')') return end_argument(p);
    if (*p->at == ':') return read_colon(p);
    if (*p->at != '?')
        return fail(p, p->at, "an operator is missing",
                    "use one of + - * / ^ < <= > >= == != && || ?: here");
    reduce(p, CHOICE);
    return push(p, (operation){"?", BRACKET, -1, false}, p->at++);
}

/* Reads up to a semicolon or the end. */
static pirls_status read_expression(parser *p, pirls_id *result) {
    p->wants_value = true;
    while (p->at += strspn(p->at, SPACES), (*p->at && *p->at != ';') || p->wants_value)
        PIRLS_TRY(p->wants_value ? read_value(p) : read_operator(p));
    const pending *open = reduce(p, BRACKET);
    if (open) return fail_unclosed(p, open);
    *result = pop(p, false);
    return PIRLS_OK;
}

static pirls_status read_definitions(parser *p) {
    for (;;) {
        const char *name = p->at + strspn(p->at, SPACES);
        size_t length = strspn(name, LETTERS) ? strspn(name, LETTERS DIGITS) : 0;
        const char *sign = name + length + strspn(name + length, SPACES);
        if (length == 0 || sign[0] != '=' || sign[1] == '=') return PIRLS_OK;
        if (p->defined == MAX_DEFINITIONS)
            return fail_as(p, PIRLS_ERROR_LIMIT, name, "there are more than 256 definitions",
                           "merge some");
        definition made = {name, (int)length, NODE_ZERO};
        p->at = sign + 1;
        PIRLS_TRY(read_expression(p, &made.id));
        if (*p->at++ != ';')
            return fail(p, sign, "this `=` defines a name, and no value follows the definition",
                        "compare with ==, or end the definition with `;` and then give the value");
        p->definitions[p->defined++] = made;
    }
}

pirls_status pirls_parse(pirls_graph *graph, const pirls_scope *scope, const char *label,
                         const char *text, pirls_id *result, pirls_error *error) {
    for (size_t length = 0; text[length]; length++)
        if (length == PIRLS_MAX_SOURCE)
            return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                              "`%s` is longer than %d bytes. Fix: shorten it.", label,
                              PIRLS_MAX_SOURCE);
    parser p = {graph, scope, label, text, .at = text, .error = error};
    PIRLS_TRY(read_definitions(&p));
    PIRLS_TRY(read_expression(&p, result));
    if (*p.at)
        return fail(&p, p.at, "this `;` ends no definition",
                    "remove it, or write name = value before it");
    return PIRLS_OK;
}
/* NOLINTEND(misc-no-recursion) */
