/* Expressions as a graph in which equal subexpressions are one node. A node is an index, and its
 * operands always have smaller ones, so every walk is a plain loop however deep the expression. */
#ifndef PIRLS_GRAPH_H
#define PIRLS_GRAPH_H

#include <stdbool.h>

#include "base/memory.h"
#include "pirls.h"

typedef int32_t pirls_id;
enum { NODE_ZERO = 0, NODE_ONE = 1 };

enum {
    OP_NUMBER,   /* value */
    OP_VARIABLE, /* name; `value` is its pirls_input_code, or 0 for a condition that holds */
    OP_SCALE,    /* value * a */
    OP_ADD,
    OP_MULTIPLY,
    OP_DIVIDE, /* only where nothing varies; elsewhere a product with an inverse */
    OP_INVERSE,
    OP_GATE,   /* a * b, but 0 where a is 0 whatever b is */
    OP_SELECT, /* c ? a : b; `value` is 1 if a is so rare that it is worth a real branch */
    OP_PART,   /* number `value` of the series a */
    /* Conditions. */
    OP_LESS,
    OP_AT_MOST,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_AND,
    OP_OR,
    OP_NOT,
    /* Functions that the algebra knows. The rest follow them in pirls_function_at. */
    OP_EXP,
    OP_EXPM1,
    OP_LOG,
    OP_LOG1P,
    OP_POW,
    OP_SQRT,
    OP_FABS,
    OP_FMIN,
    OP_FMAX,
    OP_TANH,
    OP_ERF,
    OP_ERFC,
    OP_CDF,
    OP_PDF,
    OP_LOGISTIC,
    OP_XLOGY,
    OP_XLOG1PY,
    OP_LOGADDEXP, /* c is a - b */
    OP_LBETA,     /* c is its value */
    OP_LGAMMA,
    OP_DIGAMMA,
    OP_TRIGAMMA,
    OP_FLOOR,
    OP_CEIL,
    OP_COPYSIGN,
    /* Those of jit/shells and src/families, which no user writes. */
    OP_TIMES,
    OP_FACTORIAL_REST,
    OP_STIRLING,
    OP_STIRLING_RATE,
    OP_STIRLING_BEND,
    OP_CHORD,
    OP_CHORD_SLOPE,
    OP_CHORD_BEND,
    OP_DECAY,
    OP_DECAY_SLOPE,
    OP_DECAY_BEND,
    OP_COMPOUND,
    OP_LOG_CDF,
    OP_HAZARD,
    OP_HAZARD_EXCESS,
    OP_LOG_SHARE,
    OP_SHARE_RATE,
    OP_SHARE_BEND
};

/* What is known of a node's value. */
enum {
    TRAIT_VARIES = 1,       /* with eta */
    TRAIT_BY_ROW = 2,       /* it depends on more than parameters */
    TRAIT_DIVIDES = 4,      /* by something that varies */
    TRAIT_NOT_NEGATIVE = 8, /* or NaN */
    TRAIT_BOUNDED = 16,     /* finite wherever its arguments are numbers */
    TRAIT_OPEN = 32,        /* it depends on a column, which may be infinite, or on `inf` */
    TRAIT_POSITIVE = 64     /* or NaN, unless it has underflowed */
};

/* The arrays from which a variable may come. The last two have the same value in every row. */
enum { INPUT_ETA, INPUT_Y, INPUT_WP, INPUT_COLUMN, INPUT_PARAM, INPUT_DISPERSION, INPUT_KINDS };
static inline int pirls_input_code(int kind, int index) { return 1 + kind + INPUT_KINDS * index; }

typedef struct pirls_node {
    int op;
    pirls_id a, b, c; /* NODE_ZERO where unused */
    double value;
    const char *name; /* borrowed */
    unsigned traits;
    pirls_id next; /* in its hash bucket, or -1 */
} pirls_node;

/* When a graph runs out of room, `status` says so and new nodes come out as NODE_ZERO, so one check
 * at the end serves. */
typedef struct pirls_graph {
    pirls_buffer nodes;
    pirls_id count;
    pirls_status status;
    bool deriving; /* the user's expressions are done, and derivatives are being built */
    /* A typed likelihood has sums, powers and gamma functions of its parameters rewritten, up to so
     * many more times. That bounds the depth and the time of the recursions among them. */
    int rewrites;
    pirls_id buckets[1 << 14];
} pirls_graph;

pirls_graph *pirls_graph_create(void);
void pirls_graph_destroy(pirls_graph *graph);

/* By value, as adding a node may move the others. */
static inline pirls_node pirls_node_at(const pirls_graph *graph, pirls_id id) {
    return ((const pirls_node *)graph->nodes.memory)[id];
}

static inline bool pirls_node_has(const pirls_graph *graph, pirls_id id, unsigned trait) {
    return (pirls_node_at(graph, id).traits & trait) != 0;
}

static inline bool pirls_op_is_condition(int op) { return op >= OP_LESS && op <= OP_NOT; }

/* These find or add a node just as it is given. Only a variable brings its own traits. */
pirls_id pirls_graph_add(pirls_graph *graph, pirls_node node);
pirls_id pirls_graph_op(pirls_graph *graph, int op, pirls_id a, pirls_id b);
pirls_id pirls_graph_number(pirls_graph *graph, double value);
/* `name` is what the printed code calls it. */
pirls_id pirls_graph_input(pirls_graph *graph, const char *name, int kind, int index,
                           unsigned traits);

/* Zeros, one for each node there is now, for pirls_free. NULL once the graph has failed. */
void *pirls_graph_table(pirls_graph *graph, size_t size);
/* A table of how often the roots, and the nodes beneath them, use each node. */
int32_t *pirls_graph_uses(pirls_graph *graph, const pirls_id *roots, int count);

#endif
