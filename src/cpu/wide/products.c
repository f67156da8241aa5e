#include "cpu/wide/products.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "base/mix.h"
#include "base/spread.h"
#include "base/team.h"

#define INLINE static inline __attribute__((always_inline))

/* Each share of a CSR block visits every row, so more of them gain nothing. */
enum { MOST_SHARES = 16, SAMPLES = 2048, TASKS_A_THREAD = 4 };

/* A vector of FAR values outgrows a core's cache, so its places are fetched AHEAD entries early. */
enum { FAR = 1 << 17, AHEAD = 256 };

static const double SPARSE_SECONDS = 1.2e-9, DENSE_SECONDS = 0.6e-9;

/* Some lines of a sparse block or a matrix, as they are stored, and the part of each from index
 * `low` up to `high`. A gather adds a line's product with `in` to the line's place in `out`, and a
 * scatter adds the line times its place in `in` to `out`. */
typedef struct lines {
    const pirls_block *block;
    bool ones, squares, gathers;
    int64_t first, end, low, high;
    const double *in;
    double *out; /* starts at line `first` for a gather, and at index `low` for a scatter */
} lines;

enum { ONES, DOUBLES, FLOATS };

INLINE int64_t index_at(const void *indices, bool narrow, int64_t k) {
    return narrow ? ((const int32_t *)indices)[k] : ((const int64_t *)indices)[k];
}

INLINE double entry_at(const void *values, int type, bool squares, int64_t k) {
    double value = type == ONES      ? 1
                   : type == DOUBLES ? ((const double *)values)[k]
                                     : ((const float *)values)[k];
    return squares ? value * value : value;
}

INLINE void gather(const lines *l, bool narrow, int type, bool squares) {
    const void *indices = l->block->indices.values, *values = l->block->values.values;
    const double *in = l->in;
    const int64_t last = l->high >= FAR ? l->block->indices.length - AHEAD : -1;
    int64_t k = pirls_array_integer(&l->block->starts, l->first);
    for (int64_t line = l->first; line < l->end; line++) {
        int64_t end = pirls_array_integer(&l->block->starts, line + 1);
        double sum[4] = {0};
        bool fetches = end <= last;
        for (; k + 4 <= end; k += 4) {
#pragma GCC unroll 4
            for (int m = 0; m < 4; m++)
                sum[m] +=
                    entry_at(values, type, squares, k + m) * in[index_at(indices, narrow, k + m)];
            if (!fetches) continue;
#pragma GCC unroll 4
            for (int m = 0; m < 4; m++)
                __builtin_prefetch(in + index_at(indices, narrow, k + m + AHEAD), 0, 2);
        }
        for (; k < end; k++) {
            sum[0] += entry_at(values, type, squares, k) * in[index_at(indices, narrow, k)];
            if (fetches) __builtin_prefetch(in + index_at(indices, narrow, k + AHEAD), 0, 2);
        }
        l->out[line - l->first] += (sum[0] + sum[2]) + (sum[1] + sum[3]);
    }
}

/* The first entry from k up to `end` whose index is `index` or more. */
INLINE int64_t seek(const void *indices, bool narrow, int64_t k, int64_t end, int64_t index) {
    int64_t count = end - k;
    for (; count > 1; count -= count / 2)
        k += index_at(indices, narrow, k + count / 2 - 1) < index ? count / 2 : 0;
    return k + (count && index_at(indices, narrow, k) < index);
}

/* Additions that wait, in their order, for their places to be fetched. */
typedef struct waiting {
    double *place[AHEAD], term[AHEAD];
} waiting;

INLINE void add_to(double *place, double term, waiting *queue, size_t *count) {
    if (!queue) {
        *place += term;
        return;
    }
    size_t slot = (*count)++ % AHEAD;
    __builtin_prefetch(place, 0, 2);
    *queue->place[slot] += queue->term[slot];
    queue->place[slot] = place;
    queue->term[slot] = term;
}

/* A part that reaches the end of each line is read from there, which takes no search. */
INLINE void scatter(const lines *l, bool narrow, int type, bool squares, bool to_end,
                    waiting *queue) {
    const void *indices = l->block->indices.values, *values = l->block->values.values;
    double *out = l->out, idle[AHEAD] = {0};
    const int64_t low = l->low, high = l->high;
    size_t count = 0;
    for (int k = 0; queue && k < AHEAD; k++) queue->place[k] = idle + k, queue->term[k] = 0;
    for (int64_t line = l->first; line < l->end; line++) {
        int64_t k = pirls_array_integer(&l->block->starts, line), index = 0;
        int64_t end = pirls_array_integer(&l->block->starts, line + 1);
        const double times = l->in[line];
        if (to_end) {
            while (end-- > k && (index = index_at(indices, narrow, end)) >= low)
                add_to(out + (index - low), entry_at(values, type, squares, end) * times, queue,
                       &count);
            continue;
        }
        if (low > 0) k = seek(indices, narrow, k, end, low);
        for (; k < end && (index = index_at(indices, narrow, k)) < high; k++)
            add_to(out + (index - low), entry_at(values, type, squares, k) * times, queue, &count);
    }
    for (int k = 0; queue && k < AHEAD; k++) add_to(idle, 0, queue, &count);
}

INLINE void indexed_as(const lines *l, bool narrow, int type, bool squares, bool to_end) {
    waiting queue;
    if (l->gathers)
        gather(l, narrow, type, squares);
    else if (l->high - l->low >= FAR)
        scatter(l, narrow, type, squares, to_end, &queue);
    else
        scatter(l, narrow, type, squares, to_end, NULL);
}

INLINE void sparse_as(const lines *l, int type, bool squares, bool to_end) {
    if (l->block->indices.type == PIRLS_INT32)
        indexed_as(l, true, type, squares, to_end);
    else
        indexed_as(l, false, type, squares, to_end);
}

static void sparse_lines(const lines *l, int64_t length) {
    bool to_end = l->low > 0 && l->high == length;
    if (l->ones)
        sparse_as(l, ONES, false, to_end);
    else if (l->block->values.type == PIRLS_FLOAT64)
        l->squares ? sparse_as(l, DOUBLES, true, to_end) : sparse_as(l, DOUBLES, false, to_end);
    else
        l->squares ? sparse_as(l, FLOATS, true, to_end) : sparse_as(l, FLOATS, false, to_end);
}

INLINE void matrix_as(const lines *l, int type, bool squares) {
    const void *restrict values = l->block->values.values;
    const double *restrict in = l->in;
    double *restrict out = l->out;
    const int64_t count = l->high - l->low;
    for (int64_t line = l->first; line < l->end; line++) {
        int64_t start = line * l->block->leading + l->low, k = 0;
        double sum[4] = {0};
        if (l->gathers) {
            for (; k + 4 <= count; k += 4)
                for (int m = 0; m < 4; m++)
                    sum[m] += entry_at(values, type, squares, start + k + m) * in[k + m];
            for (; k < count; k++) sum[0] += entry_at(values, type, squares, start + k) * in[k];
            out[line - l->first] += (sum[0] + sum[2]) + (sum[1] + sum[3]);
            continue;
        }
        const double times = in[line];
        for (; k + 4 <= count; k += 4)
            for (int m = 0; m < 4; m++)
                out[k + m] += entry_at(values, type, squares, start + k + m) * times;
        for (; k < count; k++) out[k] += entry_at(values, type, squares, start + k) * times;
    }
}

/* `length` is that of a whole line. */
static void run_lines(const lines *l, int64_t length) {
    if (l->block->kind == PIRLS_BLOCK_SPARSE)
        sparse_lines(l, length);
    else if (l->block->values.type == PIRLS_FLOAT64)
        l->squares ? matrix_as(l, DOUBLES, true) : matrix_as(l, DOUBLES, false);
    else
        l->squares ? matrix_as(l, FLOATS, true) : matrix_as(l, FLOATS, false);
}

static bool has_lines(const pirls_block *block) {
    return block->kind == PIRLS_BLOCK_SPARSE || block->kind == PIRLS_BLOCK_MATRIX;
}

/* Other blocks have one entry a row at most: this value, in this column or none. */
INLINE double row_value(const pirls_block *block, int64_t row) {
    return block->values.values ? block->scale * pirls_array_value(&block->values, row) : 1;
}

INLINE int64_t row_cell(const pirls_block *block, int64_t row) {
    return block->kind == PIRLS_BLOCK_FACTOR ? pirls_block_cell(block, row) : 0;
}

/* The usual factor, alone and with no number, has loops of its own. */
static bool is_plain(const pirls_block *block) {
    return block->kind == PIRLS_BLOCK_FACTOR && block->factor_count == 1 && !block->values.values;
}

INLINE void plain_as(const pirls_factor *factor, pirls_type type, int64_t first, int64_t end,
                     bool gathers, const double *in, double *out) {
    const pirls_array codes = {.values = factor->codes.values, .type = type};
    const int64_t origin = factor->first_code, skipped = factor->reference;
    for (int64_t i = first; i < end; i++) {
        int64_t level = pirls_array_integer(&codes, i) - origin;
        if (level == skipped) continue;
        level -= (uint64_t)level > (uint64_t)skipped;
        if (gathers)
            out[i - first] += in[level];
        else
            out[level] += in[i];
    }
}

INLINE void run_plain(const pirls_factor *factor, int64_t first, int64_t end, bool gathers,
                      const double *in, double *out) {
    if (factor->codes.type == PIRLS_INT32)
        plain_as(factor, PIRLS_INT32, first, end, gathers, in, out);
    else if (factor->codes.type == PIRLS_INT16)
        plain_as(factor, PIRLS_INT16, first, end, gathers, in, out);
    else
        plain_as(factor, PIRLS_INT8, first, end, gathers, in, out);
}

static bool has_ones(const pirls_products *products, int64_t block) {
    return products->ones && products->ones[block];
}

typedef struct call {
    const pirls_products *products;
    const double *in, *weight;
    int64_t first, count;
    int tasks;
    bool squares;
    double *out;
} call;

static void times_task(void *argument, int task) {
    const call *c = argument;
    const pirls_data *data = c->products->data;
    int64_t first = c->first + c->count * task / c->tasks;
    int64_t end = c->first + c->count * (task + 1) / c->tasks;
    double *out = c->out + (first - c->first);
    pirls_clear(end - first, out);
    for (int64_t b = 0; b < data->block_count; b++) {
        const pirls_block block = data->blocks[b];
        const double *v = c->in + block.first;
        bool ones = has_ones(c->products, b);
        if (has_lines(&block) && block.layout == PIRLS_ROW_MAJOR)
            run_lines(&(lines){&block, ones, false, true, first, end, 0, block.width, v, out},
                      block.width);
        else if (has_lines(&block))
            run_lines(&(lines){&block, ones, false, false, 0, block.width, first, end, v, out},
                      data->rows);
        else if (is_plain(&block))
            run_plain(block.factors, first, end, true, v, out);
        else if (block.kind == PIRLS_BLOCK_INTERCEPT)
            for (int64_t i = 0; i < end - first; i++) out[i] += *v;
        else
            for (int64_t i = first; i < end; i++) {
                int64_t cell = row_cell(&block, i);
                if (cell >= 0) out[i - first] += row_value(&block, i) * v[cell];
            }
    }
    for (int64_t i = first; c->weight && i < end; i++) out[i - first] *= c->weight[i];
}

void pirls_products_times(const pirls_products *products, const double *v, const double *weight,
                          int64_t first, int64_t count, double *out) {
    int tasks = products->threads * (products->searches ? 1 : TASKS_A_THREAD);
    pirls_team_run(products->context,
                   products->seconds * (double)count / (double)products->data->rows, tasks,
                   times_task, &(call){products, v, weight, first, count, tasks, false, out});
}

static void across_task(void *argument, int task) {
    const call *c = argument;
    const pirls_share *share = &c->products->shares[task];
    const pirls_block block = *share->block;
    int64_t rows = c->products->data->rows, low = share->low, high = share->high;
    bool ones = has_ones(c->products, share->block - c->products->data->blocks),
         squares = c->squares;
    double *out = c->out + block.first + low;
    pirls_clear(high - low, out);
    if (has_lines(&block) && block.layout == PIRLS_ROW_MAJOR) {
        run_lines(&(lines){&block, ones, squares, false, 0, rows, low, high, c->in, out},
                  block.width);
    } else if (has_lines(&block)) {
        run_lines(&(lines){&block, ones, squares, true, low, high, 0, rows, c->in, out}, rows);
    } else if (is_plain(&block)) {
        run_plain(block.factors, 0, rows, false, c->in, out);
    } else if (block.kind == PIRLS_BLOCK_FACTOR) {
        for (int64_t i = 0; i < rows; i++) {
            int64_t cell = row_cell(&block, i);
            double value = row_value(&block, i);
            if (cell >= 0) out[cell] += (squares ? value * value : value) * c->in[i];
        }
    } else {
        enum { RUN = 256 };
        double x[RUN];
        for (int64_t i = 0; i < rows; i += RUN) {
            int count = (int)MIN(RUN, rows - i);
            pirls_block_expand(&block, i, count, x, RUN);
            for (int k = 0; squares && k < count; k++) x[k] *= x[k];
            *out += pirls_dot(count, x, c->in + i);
        }
    }
}

void pirls_products_across(const pirls_products *products, const double *u, bool squares,
                           double *out) {
    pirls_team_run(products->context, products->seconds, products->share_count, across_task,
                   &(call){.products = products, .in = u, .squares = squares, .out = out});
}

static double block_seconds(const pirls_data *data, const pirls_block *block) {
    double rows = (double)data->rows, width = (double)block->width;
    if (block->kind == PIRLS_BLOCK_MATRIX) return DENSE_SECONDS * rows * width;
    double entries = block->kind == PIRLS_BLOCK_SPARSE ? (double)block->values.length : 0;
    return SPARSE_SECONDS * (entries + rows + width);
}

double pirls_products_seconds(const pirls_data *data) {
    double seconds = 0;
    for (int64_t b = 0; b < data->block_count; b++)
        seconds += block_seconds(data, data->blocks + b);
    return seconds;
}

static int by_value(const void *one, const void *other) {
    int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

/* Cuts a block into shares with about as many entries each. */
static void divide(pirls_products *products, const pirls_block *block, int count) {
    int64_t sample[SAMPLES], entries = block->values.length, low = 0;
    bool sparse = block->kind == PIRLS_BLOCK_SPARSE && entries > 0 && count > 1;
    bool sampled = sparse && block->layout == PIRLS_ROW_MAJOR;
    for (int k = 0; sampled && k < SAMPLES; k++)
        sample[k] = pirls_array_integer(&block->indices, (int64_t)(pirls_mix(k) % entries));
    if (sampled) qsort(sample, SAMPLES, sizeof *sample, by_value);
    for (int k = 1; k <= count; k++) {
        int64_t high = block->width * k / count;
        if (sparse && k < count)
            high = sampled ? sample[SAMPLES * k / count]
                           : seek(block->starts.values, block->starts.type == PIRLS_INT32, 0,
                                  block->width, entries * k / count);
        if (high > low) products->shares[products->share_count++] = (pirls_share){block, low, high};
        low = MAX(low, high);
    }
}

static double find_other(const void *values, int64_t first, int64_t end) {
    const pirls_array own = *(const pirls_array *)values;
    while (first < end && own.type == PIRLS_FLOAT64 && ((const double *)own.values)[first] == 1)
        first++;
    while (first < end && pirls_array_value(&own, first) == 1) first++;
    return first < end;
}

/* The design keeps the answer. */
static const bool *find_ones(pirls_context *context, const pirls_data *data) {
    pirls_attachment *slot = &data->notes->attached[PIRLS_BACKEND_CPU];
    pthread_mutex_lock(&data->notes->lock);
    bool *ones = slot->state, known = ones;
    if (!known) ones = pirls_alloc(data->block_count, sizeof *ones);
    for (int64_t b = 0; ones && !known && b < data->block_count; b++) {
        const pirls_block *block = &data->blocks[b];
        ones[b] =
            block->kind == PIRLS_BLOCK_SPARSE &&
            pirls_spread(context, block->values.length, 1e-9, find_other, &block->values) == 0;
    }
    *slot = (pirls_attachment){ones, pirls_free};
    pthread_mutex_unlock(&data->notes->lock);
    return ones;
}

bool pirls_products_init(pirls_products *products, pirls_context *context, const pirls_data *data,
                         bool repeated) {
    double seconds = pirls_products_seconds(data);
    int threads = context ? pirls_team_threads(context, seconds) : 1;
    *products = (pirls_products){context, data, seconds, threads, false, NULL, NULL, 0};
    if (repeated) products->ones = find_ones(context, data);
    products->shares = pirls_alloc(data->block_count + threads, sizeof *products->shares);
    if ((repeated && !products->ones) || !products->shares) return false;
    for (int64_t b = 0; b < data->block_count; b++) {
        const pirls_block *block = &data->blocks[b];
        bool sparse = block->kind == PIRLS_BLOCK_SPARSE, by_rows = block->layout == PIRLS_ROW_MAJOR;
        int count = has_lines(block) ? (int)(threads * block_seconds(data, block) / seconds) : 0;
        count = MIN(count + (count < threads), sparse && by_rows ? MOST_SHARES : threads);
        divide(products, block, has_lines(block) ? count : 1);
        products->searches |= sparse && !by_rows;
    }
    return true;
}

void pirls_products_free(pirls_products *products) { pirls_free(products->shares); }
