/* The interpreter's loop. The file that includes this defines RUN, the name of its function in
 * kernels.h, and KERNEL, which begins a function for its instruction set. */
#include "jit/shells/host_math.h"

#include "jit/interpreter/fuse.h"
#include "jit/interpreter/kernels.h"
#include "jit/shells/limits.h"
#include "jit/shells/tails.h"
#include "jit/symbolic/functions.h"

/* Rows go CHUNK at a time, in blocks that keep the registers within the nearest cache. */
#ifdef PIRLS_VECTOR_MATH
enum { CHUNK = 8 };
#else
enum { CHUNK = 1 };
#endif
enum { MOST_ROWS = 128, ROOM = PIRLS_MAX_REGISTERS * 8 };

/* What a register holds. A value that is the same in every row, as all are that depend only on
 * estimated constants, takes one chunk and has a `step` of 0. */
typedef struct operand {
    const double *at;
    ptrdiff_t step;
} operand;

typedef struct block {
    const pirls_program_rows *rows;
    int64_t first;
    int count, padded, pitch;
    double *room;
    operand *registers;
} block;

#define EACH_LANE _Pragma("GCC unroll 1") for (int j = 0; j < CHUNK; j++)

/* Defines a function that sets `out` to an expression in a, b, c and k. */
#define STEP(name, expression)                                                                     \
    KERNEL inline __attribute__((always_inline)) void name##_chunk(                                \
        double *restrict out, const double *restrict x, const double *restrict y,                  \
        const double *restrict z, double k) {                                                      \
        EACH_LANE {                                                                                \
            const double a = x[j], b = y[j], c = z[j];                                             \
            (void)a, (void)b, (void)c, (void)k;                                                    \
            out[j] = (expression);                                                                 \
        }                                                                                          \
    }                                                                                              \
    KERNEL void name(double *out, const double *end, const operand *all, const pirls_step *step) { \
        operand x = all[step->a], y = all[step->b], z = all[step->c];                              \
        const double k = step->value;                                                              \
        for (; out < end; out += CHUNK, x.at += x.step, y.at += y.step, z.at += z.step)            \
            name##_chunk(out, x.at, y.at, z.at, k);                                                \
    }

/* clang-format off */
#define STEPS(X) \
    X(OP_SCALE, k * a) X(OP_ADD, a + b) X(OP_MULTIPLY, a * b) X(OP_DIVIDE, a / b) \
    X(OP_INVERSE, 1 / a) X(OP_SELECT, c != 0 ? a : b) X(OP_PART, a) \
    X(FUSED_SELECT, k * (c != 0 ? a : b)) X(FUSED_SUM, k * (a + b)) X(FUSED_PRODUCT, k * (a * b)) \
    X(FUSED_SCALE_ADD, k * a + b) X(FUSED_SUM_ADD, k * (a + b) + c) \
    X(FUSED_PRODUCT_ADD, k * (a * b) + c) X(FUSED_SCALE_TIMES, k * a * b) \
    X(FUSED_SUM_TIMES, k * (a + b) * c) X(FUSED_PRODUCT_TIMES, k * (a * b) * c) \
    X(OP_LESS, a < b ? 1.0 : 0.0) X(OP_AT_MOST, a <= b ? 1.0 : 0.0) \
    X(OP_EQUAL, a == b ? 1.0 : 0.0) X(OP_UNEQUAL, a != b ? 1.0 : 0.0) \
    X(OP_AND, a * b) X(OP_OR, a > b ? a : b) X(OP_NOT, 1 - a) \
    X(OP_EXP, exp(a)) X(OP_EXPM1, expm1(a)) X(OP_LOG, log(a)) X(OP_LOG1P, log1p(a)) \
    X(OP_POW, pow(a, b)) X(OP_SQRT, sqrt(a)) X(OP_FABS, fabs(a)) X(OP_TANH, tanh(a)) \
    X(OP_ERFC, erfc(a)) X(OP_CDF, std_norm_cdf(a)) X(OP_PDF, std_norm_pdf(a)) \
    X(OP_LGAMMA, lgamma(a)) X(OP_DIGAMMA, digamma(a)) X(OP_TRIGAMMA, trigamma(a)) \
    X(OP_FLOOR, floor(a)) X(OP_CEIL, ceil(a)) X(OP_COPYSIGN, copysign(a, b)) \
    X(OP_TIMES, pirls_times(a, b)) X(OP_FACTORIAL_REST, pirls_factorial_rest(a)) \
    X(OP_STIRLING, pirls_stirling(a)) X(OP_STIRLING_RATE, pirls_stirling_rate(a)) \
    X(OP_STIRLING_BEND, pirls_stirling_bend(a)) X(OP_CHORD, pirls_chord(a, b)) \
    X(OP_CHORD_SLOPE, pirls_chord_slope(a, b)) \
    X(OP_CHORD_BEND, pirls_chord_bend(a, b)) X(OP_DECAY, pirls_decay(a)) \
    X(OP_DECAY_SLOPE, pirls_decay_slope(a)) X(OP_DECAY_BEND, pirls_decay_bend(a)) \
    X(OP_LOG_CDF, pirls_log_cdf(a)) X(OP_HAZARD, pirls_hazard(a)) \
    X(OP_HAZARD_EXCESS, pirls_hazard_excess(a, b)) X(OP_LOG_SHARE, pirls_log_share(a, b)) \
    X(OP_SHARE_RATE, pirls_share_rate(a)) X(OP_SHARE_BEND, pirls_share_bend(a, b))
/* clang-format on */

#define DEFINE_STEP(op, expression) STEP(do_##op, expression)
STEPS(DEFINE_STEP)

#define LIST_STEP(op, expression) [op] = do_##op,
static void (*const steps[])(double *, const double *, const operand *,
                             const pirls_step *) = {STEPS(LIST_STEP)};

static double value_at(operand x, int i) { return x.at[x.step ? i : 0]; }

/* The functions that have no vector form. */
KERNEL __attribute__((noinline)) void do_singly(const block *b, double *out, int count,
                                                const pirls_step *step) {
    const pirls_function *function = pirls_function_at(step->op);
    for (int i = 0; i < count; i++) {
        double x = value_at(b->registers[step->a], i), y = value_at(b->registers[step->b], i);
        if (step->op != OP_COMPOUND) {
            out[i] = function->of_one ? function->of_one(x) : function->of_two(x, y);
            continue;
        }
        pirls_series series = pirls_compound(x, y);
        for (int k = 0; k < PIRLS_SERIES_PARTS; k++) out[k * b->pitch + i] = series.part[k];
    }
}

KERNEL operand spread(double value, double *out) {
    EACH_LANE out[j] = value;
    return (operand){out, 0};
}

/* An input is read where it lies, unless the block ends inside a chunk. */
KERNEL __attribute__((noinline)) operand load(const block *b, int kind, int index, double *out) {
    if (kind >= INPUT_PARAM) return spread(b->rows->inputs[kind][index], out);
    const double *in = b->rows->inputs[kind] + index * b->rows->stride + b->first;
    int count = b->count;
    pirls_word others = pirls_bits(in[0]) ^ pirls_bits(in[count - 1]);
    if (!others)
        for (int i = 0; i < count; i++) others |= pirls_bits(in[0]) ^ pirls_bits(in[i]);
    if (!others) return spread(in[0], out);
    if (count == b->padded) return (operand){in, CHUNK};
    for (int i = 0; i < b->padded; i++) out[i] = in[i < count ? i : count - 1];
    return (operand){out, CHUNK};
}

PIRLS_FN double weigh(double wp, double value) { return wp > 0 ? wp * value : 0; }

KERNEL __attribute__((noinline)) void store(const block *b, operand x, int index) {
    if (!b->rows->outputs[index]) return;
    double *restrict out = b->rows->outputs[index] + b->first;
    const double *restrict in = x.at, same = in[0];
    int count = b->count;
    if (index < b->rows->weighted) {
        const double *restrict wp = b->rows->inputs[INPUT_WP] + b->first;
        if (x.step)
            for (int i = 0; i < count; i++) out[i] = weigh(wp[i], in[i]);
        else
            for (int i = 0; i < count; i++) out[i] = weigh(wp[i], same);
    } else if (x.step) {
        for (int i = 0; i < count; i++) out[i] = in[i];
    } else {
        for (int i = 0; i < count; i++) out[i] = same;
    }
}

KERNEL bool any_is(const block *b, operand condition, double value) {
    if (condition.at[0] == value) return true;
    pirls_word others = 0;
    for (int i = 0, count = condition.step ? b->padded : 0; i < count; i++)
        others |= pirls_bits(condition.at[i]) ^ pirls_bits(condition.at[0]);
    return others != 0;
}

KERNEL void run_block(const pirls_program *program, const block *b) {
    operand *registers = b->registers;
    bool open[PIRLS_MAX_GUARDS];
    open[0] = true;
    for (const pirls_step *step = program->steps, *last = step + program->count; step < last;
         step++) {
        double *out = b->room + (ptrdiff_t)step->out * b->pitch;
        if (step->op == STEP_TEST) {
            open[step->index] = open[step->guard] && any_is(b, registers[step->a], step->value);
        } else if (!open[step->guard]) {
            registers[step->out] = registers[NODE_ZERO];
        } else if (step->op > OP_VARIABLE) {
            ptrdiff_t stride =
                registers[step->a].step | registers[step->b].step | registers[step->c].step;
            int count = stride ? b->padded : CHUNK;
            registers[step->out] = (operand){out, stride};
            if (steps[step->op]) {
                steps[step->op](out, out + count, registers, step);
                continue;
            }
            do_singly(b, out, count, step);
            for (int k = 1; step->op == OP_COMPOUND && k < PIRLS_SERIES_PARTS; k++)
                registers[step->out + k] = (operand){out + (ptrdiff_t)k * b->pitch, stride};
        } else if (step->op == STEP_STORE) {
            store(b, registers[step->a], step->index);
        } else {
            registers[step->out] = step->op == OP_NUMBER ? spread(step->value, out)
                                                         : load(b, step->kind, step->index, out);
        }
    }
}

void RUN(const pirls_program *program, const pirls_program_rows *rows) {
    _Alignas(64) double room[ROOM];
    operand registers[PIRLS_MAX_REGISTERS];
    int pitch = program->registers > 64 ? MOST_ROWS / 2 : MOST_ROWS;
    while (pitch * program->registers > ROOM) pitch /= 2;
    block b = {rows, .pitch = pitch, .room = room, .registers = registers};
    for (; b.first < rows->count; b.first += pitch) {
        b.count = rows->count - b.first < pitch ? (int)(rows->count - b.first) : pitch;
        b.padded = (b.count + CHUNK - 1) / CHUNK * CHUNK;
        run_block(program, &b);
    }
}
