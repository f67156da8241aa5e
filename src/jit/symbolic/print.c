#include "jit/symbolic/print.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/symbolic/functions.h"

/* A longer phrase gets a name, which also bounds how deep brackets go. */
enum { LONGEST_PHRASE = 48 };

/* How tightly a phrase binds. */
enum { CHOICE, LOGIC, COMPARISON, SUM, PRODUCT, ATOM };

typedef struct phrase {
    char *text;
    int binding;
    bool in_branch, kept;
    unsigned inputs;
} phrase;

typedef struct printer {
    pirls_graph *graph;
    const pirls_scope *scope;
    int32_t *uses;
    phrase *phrases;
    pirls_text *code;
    int temporaries;
    unsigned y_bit; /* 0 unless the code is parted */
    int kept;
} printer;

pirls_numeral pirls_print_number(double value) {
    pirls_numeral numeral;
    char local[32];
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(local, sizeof local, "%.*g", digits, value);
        if (strtod(local, NULL) == value) break;
    }
    size_t whole = strspn(local, "-0123456789");
    const char *rest = local + whole + strcspn(local + whole, "0123456789e");
    (void)snprintf(numeral.text, sizeof numeral.text, "%.*s%s%s", (int)whole, local,
                   !*rest         ? ".0"
                   : *rest == 'e' ? ""
                                  : ".",
                   rest);
    return numeral;
}

static void write_number(pirls_text *text, double value) {
    pirls_text_append(text, !isinf(value) ? pirls_print_number(value).text
                            : value > 0   ? "INFINITY"
                                          : "-INFINITY");
}

/* Writes a node where one that binds at least as tightly as `binding` needs no brackets. */
static void write_operand(const printer *p, pirls_text *text, const char *before, pirls_id id,
                          int binding) {
    phrase operand = p->phrases[id];
    pirls_text_format(text, operand.binding < binding ? "%s(%s)" : "%s%s", before, operand.text);
}

static bool starts_with_minus(const printer *p, pirls_id id) {
    return p->phrases[id].binding >= PRODUCT && p->phrases[id].text[0] == '-';
}

static int write_sum(const printer *p, pirls_text *text, pirls_id a, pirls_id b) {
    bool swap = starts_with_minus(p, a) != starts_with_minus(p, b)
                    ? starts_with_minus(p, a)
                    : p->phrases[b].binding < p->phrases[a].binding;
    pirls_id second = swap ? a : b;
    write_operand(p, text, "", swap ? b : a, SUM);
    if (starts_with_minus(p, second))
        pirls_text_format(text, " - %s", p->phrases[second].text + 1);
    else
        write_operand(p, text, " + ", second, PRODUCT);
    return SUM;
}

static int write_product(const printer *p, pirls_text *text, pirls_id a, const char *sign,
                         pirls_id b) {
    write_operand(p, text, "", a, PRODUCT);
    write_operand(p, text, sign, b, ATOM);
    return PRODUCT;
}

static int write_scale(const printer *p, pirls_text *text, pirls_node node) {
    if (node.value != -1) write_number(text, node.value);
    /* A minus sign may move into a product, but must not meet another. */
    int binding = node.value == -1 && !starts_with_minus(p, node.a) ? PRODUCT : ATOM;
    write_operand(p, text, node.value == -1 ? "-" : " * ", node.a, binding);
    return PRODUCT;
}

static int write_infix(const printer *p, pirls_text *text, pirls_node node, const char *sign,
                       int binding) {
    /* Compilers ask for brackets around the comparisons in a & b. */
    write_operand(p, text, "", node.a, binding == COMPARISON ? SUM : ATOM);
    write_operand(p, text, sign, node.b, binding == COMPARISON ? SUM : ATOM);
    return binding;
}

static int write_call(const printer *p, pirls_text *text, pirls_node node) {
    const pirls_function *function = pirls_function_at(node.op);
    pirls_text_append(text, function->name);
    write_operand(p, text, "(", node.a, CHOICE);
    if (function->arity == 2) write_operand(p, text, ", ", node.b, CHOICE);
    pirls_text_append(text, ")");
    return ATOM;
}

static int write_node(const printer *p, pirls_text *text, pirls_node node) {
    switch (node.op) {
    case OP_NUMBER: write_number(text, node.value); return node.value < 0 ? PRODUCT : ATOM;
    case OP_VARIABLE: pirls_text_append(text, node.name); return ATOM;
    case OP_SCALE: return write_scale(p, text, node);
    case OP_ADD: return write_sum(p, text, node.a, node.b);
    case OP_MULTIPLY:
        return p->phrases[node.b].binding == PRODUCT
                   ? write_product(p, text, node.b, " * ", node.a)
                   : write_product(p, text, node.a, " * ", node.b);
    case OP_DIVIDE: return write_product(p, text, node.a, " / ", node.b);
    case OP_PART:
        pirls_text_format(text, "%s.part[%d]", p->phrases[node.a].text, (int)node.value);
        return ATOM;
    case OP_INVERSE: write_operand(p, text, "1.0 / ", node.a, ATOM); return PRODUCT;
    case OP_LESS: return write_infix(p, text, node, " < ", COMPARISON);
    case OP_AT_MOST: return write_infix(p, text, node, " <= ", COMPARISON);
    case OP_EQUAL: return write_infix(p, text, node, " == ", COMPARISON);
    case OP_UNEQUAL: return write_infix(p, text, node, " != ", COMPARISON);
    case OP_AND: return write_infix(p, text, node, " & ", LOGIC);
    case OP_OR: return write_infix(p, text, node, " | ", LOGIC);
    case OP_NOT: write_operand(p, text, "!", node.a, ATOM); return COMPARISON;
    case OP_SELECT:
        write_operand(p, text, "", node.c, COMPARISON);
        write_operand(p, text, " ? ", node.a, SUM);
        write_operand(p, text, " : ", node.b, SUM);
        return CHOICE;
    default: return write_call(p, text, node);
    }
}

static bool is_taken(const pirls_scope *scope, const char *name) {
    for (int k = 0; k < scope->count; k++)
        if (strcmp(scope->names[k].name, name) == 0) return true;
    return false;
}

/* Moves the phrase into a statement, and leaves its name. */
static void define(printer *p, phrase *it, int op) {
    char name[16];
    do (void)snprintf(name, sizeof name, "t%d", ++p->temporaries);
    while (is_taken(p->scope, name));
    const char *type = op == OP_COMPOUND           ? "pirls_series"
                       : pirls_op_is_condition(op) ? "int"
                                                   : "double";
    if (it->kept)
        pirls_text_format(p->code, "const %s %s = PIRLS_KEPT(%d, %#xU, %s);\n", type, name,
                          p->kept++, it->inputs, it->text);
    else
        pirls_text_format(p->code, "const %s %s = %s;\n", type, name, it->text);
    pirls_free(it->text);
    *it = (phrase){.text = pirls_copy_string(name), .binding = ATOM};
}

/* False if out of memory. */
static bool phrase_node(printer *p, pirls_id id) {
    pirls_node node = pirls_node_at(p->graph, id);
    phrase *it = &p->phrases[id];
    pirls_text text = {0};
    it->binding = write_node(p, &text, node);
    it->text = pirls_text_finish(&text);
    if (!it->text) return false;
    bool leaf = node.op == OP_NUMBER || node.op == OP_VARIABLE;
    if (!leaf &&
        (p->uses[id] > 1 || it->in_branch || it->kept || strlen(it->text) > LONGEST_PHRASE))
        define(p, it, node.op);
    return it->text != NULL;
}

static unsigned inputs_of(const printer *p, pirls_node node) {
    if (node.op != OP_VARIABLE || node.value == 0)
        return p->phrases[node.a].inputs | p->phrases[node.b].inputs | p->phrases[node.c].inputs;
    int kind = ((int)node.value - 1) % INPUT_KINDS, index = ((int)node.value - 1) / INPUT_KINDS;
    if (kind == INPUT_ETA) return 1U << index;
    return kind == INPUT_Y ? p->y_bit : kind < INPUT_PARAM ? UINT_MAX : 0;
}

static void mark_kept(printer *p, const pirls_id *roots, int count) {
    for (pirls_id id = 0; id < p->graph->count; id++) {
        if (!p->uses[id]) continue;
        pirls_node node = pirls_node_at(p->graph, id);
        const pirls_id operands[] = {node.a, node.b, node.c};
        unsigned inputs = p->phrases[id].inputs = inputs_of(p, node);
        for (int k = 0; k < 3; k++)
            p->phrases[operands[k]].kept |= p->phrases[operands[k]].inputs != inputs;
    }
    for (int k = 0; k < count; k++)
        p->phrases[roots[k]].kept = p->phrases[roots[k]].inputs != UINT_MAX;
}

static bool phrase_all(printer *p) {
    for (pirls_id id = 0; id < p->graph->count; id++) {
        pirls_node node = pirls_node_at(p->graph, id);
        if (!p->uses[id]) continue;
        phrase *a = &p->phrases[node.a], *b = &p->phrases[node.b];
        if (node.op == OP_SELECT && node.value == 0) a->in_branch = b->in_branch = true;
    }
    for (pirls_id id = 0; id < p->graph->count; id++)
        if (p->uses[id] && !phrase_node(p, id)) return false;
    return true;
}

int pirls_print_parted(pirls_graph *graph, const pirls_scope *scope, const pirls_id *roots,
                       int count, const char *pattern, unsigned y_bit, pirls_text *code) {
    printer p = {graph, scope, .code = code, .y_bit = y_bit};
    p.uses = pirls_graph_uses(graph, roots, count);
    p.phrases = pirls_graph_table(graph, sizeof *p.phrases);
    if (p.uses && p.phrases && y_bit) mark_kept(&p, roots, count);
    if (!p.uses || !p.phrases || !phrase_all(&p)) code->failed = true;
    while (!code->failed) {
        size_t plain = strcspn(pattern, "$@");
        pirls_text_format(code, "%.*s", (int)plain, pattern);
        pattern += plain;
        if (!*pattern) break;
        char *end;
        write_operand(&p, code, "", roots[strtol(pattern + 1, &end, 10)],
                      *pattern == '@' ? ATOM : CHOICE);
        pattern = end;
    }
    for (pirls_id id = 0; p.phrases && id < graph->count; id++) pirls_free(p.phrases[id].text);
    pirls_free(p.phrases);
    pirls_free(p.uses);
    return p.kept;
}

void pirls_print(pirls_graph *graph, const pirls_scope *scope, const pirls_id *roots, int count,
                 const char *pattern, pirls_text *code) {
    (void)pirls_print_parted(graph, scope, roots, count, pattern, 0, code);
}
