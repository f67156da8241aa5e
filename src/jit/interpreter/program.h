/* Expressions as a list of steps, each of which runs over a block of rows. The arithmetic is that
 * of the printed code, so interpreting and compiling give the same bits. */
#ifndef PIRLS_PROGRAM_H
#define PIRLS_PROGRAM_H

#include "jit/symbolic/graph.h"

enum { PIRLS_MAX_REGISTERS = 2048, PIRLS_MAX_GUARDS = 256 };

/* Beside the ops of the graph. */
enum {
    STEP_STORE = -1, /* register a to output `index` */
    STEP_TEST = -2   /* guard `index` opens if condition a has `value` in any row */
};

/* A step is skipped unless its guard is open, so a block pays only for the branches that it takes.
 */
typedef struct pirls_step {
    int16_t op, guard, out, a, b, c;
    int16_t kind, index; /* of a variable */
    double value;
} pirls_step;

/* One allocation, for pirls_free. */
typedef struct pirls_program {
    int count, registers;
    /* Expected seconds a row: interpreted with no step skipped, and what compiling would save. */
    double seconds, overhead;
    pirls_step steps[];
} pirls_program;

/* The roots must be lowered. NULL if the graph has failed, as it does on too many registers. */
pirls_program *pirls_program_create(pirls_graph *graph, const pirls_id *roots, int count);

/* Whether the program reads this input. */
bool pirls_program_reads(const pirls_program *program, int kind, int index);

typedef struct pirls_program_rows {
    int64_t count, stride; /* input `index` of row i is at [index * stride + i] */
    const double *inputs[INPUT_KINDS];
    double *const *outputs; /* one for each root, or NULL */
    int weighted; /* so many of the first are multiplied by INPUT_WP, and are 0 where that is */
} pirls_program_rows;

/* `vector` picks the tuned form over plain code on libm. */
void pirls_program_run(const pirls_program *program, bool vector, const pirls_program_rows *rows);

#endif
