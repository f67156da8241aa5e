#include "jit/interpreter/program.h"

#include "jit/interpreter/fuse.h"
#include "jit/symbolic/functions.h"

/* Measured with AVX-512. A costly step is one that calls a function. */
#define CHEAP_SECONDS 0.1e-9
#define COSTLY_SECONDS 1.3e-9
#define SERIES_SECONDS 300e-9

/* The share of that time which compiled code saves, up to a length at which it stops being run in
 * vectors. So does a call of a function that has no vector form. */
#define SAVED 0.4
enum { MOST_COMPILED_STEPS = 1000 };

enum { SERIES_REGISTERS = 6 };

/* The rows in which its parent holds, and `condition` is `taken`. Guard 0 is all rows. */
typedef struct guard {
    int parent;
    pirls_id condition;
    bool taken, tested;
    double seconds; /* of the work beneath it */
} guard;

typedef struct place {
    int guard, held; /* both plus one, so that 0 is none yet; `held` is the register */
} place;

typedef struct builder {
    pirls_graph *graph;
    int32_t *uses;
    place *places;
    pirls_id *stack;
    pirls_program *program;
    int guard_count, idle_count;
    bool scalar; /* a step has no vector form */
    guard guards[PIRLS_MAX_GUARDS];
    int16_t idle[PIRLS_MAX_REGISTERS];
} builder;

static double seconds_of(int op) {
    if (op == OP_NUMBER || op == OP_VARIABLE) return 0;
    if (op == OP_COMPOUND) return SERIES_SECONDS;
    return op < OP_EXP || op >= FUSED_SELECT || op == OP_FABS || op == OP_TIMES ? CHEAP_SECONDS
                                                                                : COSTLY_SECONDS;
}

static int operand_count(int op) {
    if (op >= FUSED_SELECT)
        return op == FUSED_SUM || op == FUSED_PRODUCT || op == FUSED_SCALE_ADD ||
                       op == FUSED_SCALE_TIMES
                   ? 2
                   : 3;
    if (op >= OP_EXP) return pirls_function_at(op)->arity;
    if (op == OP_NUMBER || op == OP_VARIABLE) return 0;
    if (op == OP_SCALE || op == OP_INVERSE || op == OP_NOT || op == OP_PART) return 1;
    return op == OP_SELECT ? 3 : 2;
}

/* ---- Which rows need a node ---- */

static int narrow(builder *b, int parent, pirls_id condition, bool taken) {
    for (int g = 1; g < b->guard_count; g++)
        if (b->guards[g].parent == parent && b->guards[g].condition == condition &&
            b->guards[g].taken == taken)
            return g;
    if (b->guard_count == PIRLS_MAX_GUARDS) return parent;
    b->guards[b->guard_count] = (guard){parent, condition, taken, false, 0};
    return b->guard_count++;
}

/* A node's guard is the narrowest that covers all its uses. A parent precedes its children. */
static void need(builder *b, pirls_id id, int under) {
    for (int other = b->places[id].guard - 1; other >= 0 && other != under;) {
        if (other > under)
            other = b->guards[other].parent;
        else
            under = b->guards[under].parent;
    }
    b->places[id].guard = under + 1;
}

static void find_guards(builder *b, const pirls_id *roots, int count) {
    for (int k = 0; k < count; k++) need(b, roots[k], 0);
    for (pirls_id id = b->graph->count - 1; id > NODE_ONE; id--) {
        if (!b->uses[id]) continue;
        pirls_node node = pirls_node_at(b->graph, id);
        int own = b->places[id].guard - 1;
        bool choice = node.op == OP_SELECT || node.op == FUSED_SELECT;
        need(b, node.a, choice ? narrow(b, own, node.c, true) : own);
        need(b, node.b, choice ? narrow(b, own, node.c, false) : own);
        need(b, node.c, own);
        for (int g = own; g > 0; g = b->guards[g].parent)
            b->guards[g].seconds += seconds_of(node.op);
    }
    b->places[NODE_ZERO].guard = b->places[NODE_ONE].guard = 1;
}

/* ---- Steps ---- */

static void append(builder *b, pirls_step step) { b->program->steps[b->program->count++] = step; }

static int16_t held(const builder *b, pirls_id id) { return (int16_t)(b->places[id].held - 1); }

/* A guard over little work is not worth its test. */
static int worthwhile(const builder *b, int g) {
    while (g > 0 && b->guards[g].seconds < 8 * CHEAP_SECONDS) g = b->guards[g].parent;
    return g;
}

/* Tests the guard and those above it, outermost first. Their conditions are at hand, because a node
 * is reached only through a choice on each, and a choice works out its condition first. */
static int16_t open_guard(builder *b, int wanted) {
    wanted = worthwhile(b, wanted);
    while (!b->guards[wanted].tested) {
        int g = wanted;
        while (!b->guards[b->guards[g].parent].tested) g = b->guards[g].parent;
        guard *it = &b->guards[g];
        append(b, (pirls_step){STEP_TEST, (int16_t)it->parent, .a = held(b, it->condition),
                               .index = (int16_t)g, .value = it->taken});
        it->tested = true;
    }
    return (int16_t)wanted;
}

/* The registers of a series, and those of 0 and 1, are never used again. */
static void release(builder *b, pirls_id id) {
    if (id > NODE_ONE && --b->uses[id] == 0 && pirls_node_at(b->graph, id).op != OP_COMPOUND)
        b->idle[b->idle_count++] = held(b, id);
}

/* The result takes its register before the operands give theirs up, so that they never overlap. */
static bool emit(builder *b, pirls_id id) {
    pirls_node node = pirls_node_at(b->graph, id);
    pirls_program *program = b->program;
    int out = program->registers, operands = operand_count(node.op);
    if (node.op == OP_COMPOUND || b->idle_count == 0)
        program->registers += node.op == OP_COMPOUND ? SERIES_REGISTERS : 1;
    else
        out = b->idle[--b->idle_count];
    if (program->registers > PIRLS_MAX_REGISTERS) return false;
    b->places[id].held = out + 1;

    pirls_step step = {(int16_t)node.op, open_guard(b, b->places[id].guard - 1), (int16_t)out,
                       .value = node.value};
    if (operands > 0)
        step.a = (int16_t)(held(b, node.a) + (node.op == OP_PART ? (int)node.value : 0));
    step.b = operands > 1 ? held(b, node.b) : step.a;
    step.c = operands > 2 ? held(b, node.c) : step.a;
    if (node.op == OP_VARIABLE && node.value == 0) step.op = OP_NUMBER, step.value = 1;
    if (step.op == OP_VARIABLE) {
        step.kind = (int16_t)(((int)node.value - 1) % INPUT_KINDS);
        step.index = (int16_t)(((int)node.value - 1) / INPUT_KINDS);
    }
    append(b, step);
    release(b, node.a), release(b, node.b), release(b, node.c);

    program->seconds += seconds_of(node.op);
    b->scalar |= node.op == OP_COMPOUND ||
                 (node.op >= OP_EXP && node.op < FUSED_SELECT &&
                  (pirls_function_at(node.op)->of_one || pirls_function_at(node.op)->of_two));
    return true;
}

/* Depth first, which keeps few registers busy. */
static bool emit_beneath(builder *b, pirls_id root) {
    int depth = b->places[root].held ? 0 : 1;
    b->stack[0] = root;
    while (depth > 0) {
        pirls_node node = pirls_node_at(b->graph, b->stack[depth - 1]);
        const pirls_id operands[] = {node.c, node.a, node.b};
        int k = 0;
        while (k < 3 && b->places[operands[k]].held) k++;
        if (k < 3)
            b->stack[depth++] = operands[k];
        else if (!emit(b, b->stack[--depth]))
            return false;
    }
    return true;
}

static bool emit_all(builder *b, const pirls_id *roots, int count) {
    find_guards(b, roots, count);
    emit(b, NODE_ZERO), emit(b, NODE_ONE);
    for (int k = 0; k < count; k++) {
        if (!emit_beneath(b, roots[k])) return false;
        append(b, (pirls_step){STEP_STORE, .a = held(b, roots[k]), .index = (int16_t)k});
        release(b, roots[k]);
    }
    if (!b->scalar && b->program->count <= MOST_COMPILED_STEPS)
        b->program->overhead = SAVED * b->program->seconds;
    return true;
}

pirls_program *pirls_program_create(pirls_graph *graph, const pirls_id *lowered, int count) {
    pirls_id *roots = pirls_fuse(graph, lowered, count);
    builder b = {graph,
                 pirls_graph_uses(graph, roots, count),
                 pirls_graph_table(graph, sizeof *b.places),
                 pirls_graph_table(graph, sizeof *b.stack),
                 .guard_count = 1,
                 .guards = {{.tested = true}}};
    size_t steps = (size_t)count + PIRLS_MAX_GUARDS + 2;
    for (pirls_id id = 0; b.stack && id < graph->count; id++) steps += b.uses[id] > 0;
    if (b.stack) b.program = pirls_alloc_zeros(1, sizeof *b.program + steps * sizeof(pirls_step));
    if (b.stack && !(b.program && emit_all(&b, roots, count))) {
        graph->status = b.program ? PIRLS_ERROR_LIMIT : PIRLS_ERROR_MEMORY;
        pirls_free(b.program);
        b.program = NULL;
    }
    pirls_free(roots);
    pirls_free(b.uses);
    pirls_free(b.places);
    pirls_free(b.stack);
    return b.program;
}

bool pirls_program_reads(const pirls_program *program, int kind, int index) {
    for (const pirls_step *step = program->steps; step < program->steps + program->count; step++)
        if (step->op == OP_VARIABLE && step->kind == kind && step->index == index) return true;
    return false;
}
