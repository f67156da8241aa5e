/* The rows are cut into a few stretches, by sizes alone, and each has a table of its own. Threads
 * share a stretch by taking different clusters, which changes no order of adding. */
#include "rows/clusters.h"

#include <string.h>
#include <sys/param.h>

#include "base/team.h"
#include "simd/kernels.h"

enum { RUN = PIRLS_TILE_ROWS, MOST_STRETCHES = 64, TABLE_SUMS = 1 << 22 };

/* Sums are compensated, as the root will cancel all but the last digits of raw years' sums. */
typedef struct sum {
    double value, lost;
} sum;

typedef struct tally {
    const pirls_data *data;
    const pirls_scoring *asked;
    const pirls_tile_kernels *kernels;
    pirls_array labels;
    const double *scores;
    int64_t others, width;
    int64_t stretches, shares;
    sum *tables;
    double *lines;
} tally;

/* Consecutive rows, and those of them that are a task's. */
typedef struct run_of_rows {
    const tally *tally;
    int64_t first;
    int rows, count;
    int own[RUN];
    sum *line[RUN]; /* NULL for a row that is another's */
} run_of_rows;

static inline void add(sum *to, double term) {
    double before = to->value, after = before + term, taken = after - before;
    *to = (sum){after, to->lost + ((before - (after - taken)) + (term - taken))};
}

static void add_level(const tally *t, sum *line, int64_t level, double term) {
    const double *root = t->asked->root.by_level + level * t->others;
    for (int64_t j = 0; j < t->others; j++) add(line + 1 + t->others + j, term * root[j]);
    if (t->asked->picks && t->asked->picks[level] >= 0)
        add(line + 1 + 2 * t->others + t->asked->picks[level], term);
}

static void add_entry(void *state, int64_t row, int64_t column, double value) {
    const run_of_rows *r = state;
    const tally *t = r->tally;
    sum *line = r->line[row - r->first];
    if (!line) return;
    int64_t level = pirls_root_level(&t->asked->root, column);
    if (level < 0)
        add(line + 1 + pirls_root_other(&t->asked->root, column), t->scores[row] * value);
    else if (value != 0)
        add_level(t, line, level, t->scores[row] * value);
}

/* A matrix, a column or the intercept. */
static void add_numbers(run_of_rows *r, const pirls_block *block, bool apart) {
    const pirls_array values = block->values;
    bool by_rows = block->kind == PIRLS_BLOCK_MATRIX && block->layout == PIRLS_ROW_MAJOR;
    int64_t down = by_rows ? block->leading : 1, across = by_rows ? 1 : block->leading;
    int64_t at = 1 + pirls_root_other(&r->tally->asked->root, block->first), width = block->width;
    double scale = block->kind == PIRLS_BLOCK_MATRIX ? 1 : block->scale;
    for (int k = 0; k < r->count; k++) {
        int64_t row = r->first + r->own[k];
        sum *to = r->line[r->own[k]] + at;
        double score = r->tally->scores[row];
        for (int64_t j = 0; apart && j < width; j++)
            add(to + j,
                score * (scale * pirls_array_value_or(&values, row * down + j * across, 1)));
        for (int64_t j = 0; !apart && j < width; j++)
            add_entry(r, row, block->first + j,
                      scale * pirls_array_value_or(&values, row * down + j * across, 1));
    }
}

/* A factor, a column or the intercept, for a whole run. Reference rows add 0. */
static void add_single(const run_of_rows *r, const pirls_block *block) {
    uint32_t cell[RUN] = {0};
    double number[RUN], term[RUN];
    sum *to[RUN];
    const pirls_tile_kernels *kernels = r->tally->kernels;
    const double *scores = r->tally->scores + r->first;
    int64_t at = 1 + pirls_root_other(&r->tally->asked->root, block->first), width = block->width;
    int count = r->count;
    if (block->kind == PIRLS_BLOCK_FACTOR) kernels->decode(block, r->first, RUN, 0, cell);
    if (block->values.values) {
        kernels->widen(&block->values, r->first, RUN, block->scale, number);
        kernels->multiply(number, scores, RUN, number);
        scores = number;
    }
    for (int k = 0; k < count; k++) {
        int i = r->own[k];
        int64_t counts = cell[i] < width;
        const double terms[] = {0, scores[i]};
        to[k] = r->line[i] + counts * (at + cell[i]);
        term[k] = terms[counts];
        __builtin_prefetch(to[k], 1, 2);
    }
    for (int k = 0; k < count; k++) add(to[k], term[k]);
}

static void add_run(run_of_rows *r) {
    const pirls_data *data = r->tally->data;
    const pirls_root *root = &r->tally->asked->root;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        bool apart = block->first + block->width <= root->first ||
                     block->first >= root->first + root->levels;
        if (apart && r->rows == RUN && block->kind != PIRLS_BLOCK_MATRIX &&
            block->kind <= PIRLS_BLOCK_FACTOR)
            add_single(r, block);
        else if (block->kind <= PIRLS_BLOCK_COLUMN)
            add_numbers(r, block, apart);
        else
            pirls_block_visit(block, r->first, r->rows, add_entry, r);
    }
}

static void add_share(const void *argument, int64_t task, void *scratch, pirls_partial *partial) {
    (void)partial;
    const tally *t = argument;
    const pirls_array labels = t->labels;
    int64_t stretch = task / t->shares, share = task % t->shares, clusters = t->asked->count;
    int64_t low = clusters * share / t->shares, count = clusters * (share + 1) / t->shares - low;
    sum *table = t->tables + (stretch * clusters + low) * t->width;
    memset(table, 0, count * t->width * sizeof *table);
    int64_t runs = (t->data->rows + RUN - 1) / RUN;
    run_of_rows *r = scratch;
    r->tally = t;
    for (int64_t k = runs * stretch / t->stretches; k < runs * (stretch + 1) / t->stretches; k++) {
        int own = 0, rows = r->rows = (int)MIN(RUN, t->data->rows - k * RUN);
        int64_t first = r->first = k * RUN, least = t->asked->first + low;
        for (int i = 0; i < rows; i++) {
            r->own[own] = i;
            own += (uint64_t)(pirls_array_integer(&labels, first + i) - least) < (uint64_t)count;
        }
        memset((void *)r->line, 0, sizeof r->line);
        r->count = 0;
        for (int j = 0; j < own; j++) {
            int i = r->own[j];
            if (isnan(t->scores[first + i])) continue;
            r->own[r->count++] = i;
            r->line[i] = table + (pirls_array_integer(&labels, first + i) - least) * t->width;
            __builtin_prefetch(r->line[i], 1, 2);
        }
        for (int j = 0; j < r->count; j++) r->line[r->own[j]]->value = 1;
        if (r->count) add_run(r);
    }
}

static void write_lines(void *argument, int task) {
    const tally *t = argument;
    int64_t clusters = t->asked->count, size = clusters * t->width;
    for (int64_t c = clusters * task / MOST_STRETCHES; c < clusters * (task + 1) / MOST_STRETCHES;
         c++) {
        for (int64_t at = c * t->width; at < (c + 1) * t->width; at++) {
            sum total = t->tables[at];
            for (int64_t k = 1; k < t->stretches; k++) {
                add(&total, t->tables[k * size + at].value);
                total.lost += t->tables[k * size + at].lost;
            }
            t->lines[at] = total.value + total.lost;
        }
        if (t->lines[c * t->width] > 0) t->lines[c * t->width] = (double)c + 1;
    }
}

pirls_status pirls_clusters_add(pirls_run *run, const pirls_scoring *asked, pirls_array labels,
                                const double *scores, double *lines) {
    const pirls_data *data = run->problem.data;
    pirls_context *context = run->problem.context;
    tally t = {.data = data,
               .asked = asked,
               .kernels = pirls_tile_kernels_for(pirls_isa_get()),
               .labels = labels,
               .scores = scores,
               .others = data->columns - asked->root.levels,
               .width = pirls_cluster_width(asked, data->columns),
               .stretches = 1,
               .lines = lines};
    int64_t size = asked->count * t.width;
    while (t.stretches < MOST_STRETCHES &&
           2 * t.stretches * size <= MIN(TABLE_SUMS, data->rows / 2))
        t.stretches *= 2;
    int threads =
        pirls_team_threads(context, 2e-9 * (double)data->rows * pirls_data_row_entries(data));
    t.shares = MIN((threads + t.stretches - 1) / t.stretches, asked->count);
    pirls_pool *pool = pirls_team_pool(context);
    t.tables = pool ? pirls_alloc(t.stretches * size, sizeof *t.tables) : NULL;
    if (!t.tables) return PIRLS_FAIL_MEMORY(run->error);
    const pirls_job job = {.chunks = t.stretches * t.shares,
                           .scratch = sizeof(run_of_rows),
                           .threads = threads,
                           .run = add_share,
                           .argument = &t};
    const pirls_partial *nothing = NULL;
    pirls_status status = pirls_pool_run(pool, &job, &nothing, run->error);
    if (status == PIRLS_OK)
        pirls_team_run(context, 2e-9 * (double)(t.stretches * size), MOST_STRETCHES, write_lines,
                       &t);
    pirls_free(t.tables);
    return status;
}
