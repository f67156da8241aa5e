#include "systems/wide/complement.h"

#include <stdlib.h>

#include "base/algebra.h"

static bool is_plain(const pirls_block *block) {
    return block->kind == PIRLS_BLOCK_FACTOR && !block->values.values;
}

static int64_t count_others(pirls_complement *c, const pirls_data *data) {
    int64_t factors = 0, levels = 0;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        if (!is_plain(block)) continue;
        if (!c->widest || block->width >= c->widest->width) c->widest = block;
        factors++, levels += block->width;
    }
    return factors < 3 ? 0 : levels - c->widest->width;
}

pirls_status pirls_complement_init(pirls_complement *c, const pirls_run *run, int most) {
    const pirls_data *data = run->problem.data;
    *c = (pirls_complement){0};
    int64_t q = count_others(c, data);
    if (q == 0 || q > most) return PIRLS_OK;
    int64_t width = c->sums.lines = c->widest->width;
    if (!(c->places = pirls_alloc(data->columns + q, sizeof *c->places)))
        return PIRLS_FAIL_MEMORY(run->error);
    c->columns = c->places + data->columns;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        for (int64_t j = block->first; j < block->first + block->width; j++) {
            c->places[j] = is_plain(block) && block != c->widest ? c->q : -1;
            if (c->places[j] >= 0) c->columns[c->q++] = (int32_t)j;
        }
    PIRLS_TRY(
        pirls_compress(run->problem.context, data, PIRLS_ROW_MAJOR, c->places, &c->x, run->error));
    c->held = pirls_alloc(q, sizeof *c->held);
    c->sums.starts = pirls_alloc_zeros(width + 1, sizeof *c->sums.starts);
    c->sums.indices = pirls_alloc(c->x.starts[data->rows] + 1, sizeof *c->sums.indices);
    c->sums.values = pirls_alloc(c->x.starts[data->rows] + 1, sizeof *c->sums.values);
    c->shares = pirls_alloc(width + 3 * q, sizeof *c->shares);
    c->next = pirls_alloc(data->rows + width, sizeof *c->next);
    c->gram = pirls_gram_create(run->problem.context, c->q);
    if (!c->held || !c->sums.starts || !c->sums.indices || !c->sums.values || !c->shares ||
        !c->next || !c->gram.r)
        return PIRLS_FAIL_MEMORY(run->error);
    c->gram.diagonal = c->shares + width;
    c->room = c->gram.diagonal + q;
    c->firsts = memset(c->next + data->rows, -1, width * sizeof *c->firsts);
    for (int64_t i = data->rows - 1; i >= 0; i--) {
        int64_t level = pirls_block_cell(c->widest, i);
        if (level >= 0) c->next[i] = c->firsts[level], c->firsts[level] = i;
    }
    return PIRLS_OK;
}

void pirls_complement_free(pirls_complement *c) {
    pirls_compressed_free(&c->x);
    pirls_compressed_free(&c->sums);
    void *const owned[] = {c->places, c->held, c->shares, c->next, c->gram.r};
    for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) pirls_free(owned[k]);
}

static int by_index(const void *one, const void *other) {
    return (int)*(const uint32_t *)one - (int)*(const uint32_t *)other;
}

/* Returns its weight. `room` is zeros before and after. */
static double add_up_level(pirls_complement *c, int64_t level, const double *w) {
    pirls_compressed *sums = &c->sums;
    int64_t start = sums->starts[level], end = start;
    double total = 0;
    for (int64_t i = c->firsts[level]; i >= 0; total += w[i], i = c->next[i])
        for (int64_t k = c->x.starts[i]; w[i] > 0 && k < c->x.starts[i + 1]; k++) {
            if (c->room[c->x.indices[k]] == 0) sums->indices[end++] = c->x.indices[k];
            c->room[c->x.indices[k]] += w[i];
        }
    qsort(sums->indices + start, end - start, sizeof *sums->indices, by_index);
    for (int64_t k = start; k < end; k++)
        sums->values[k] = c->room[sums->indices[k]], c->room[sums->indices[k]] = 0;
    sums->starts[level + 1] = end;
    return total;
}

bool pirls_complement_factor(pirls_complement *c, const double *w, const double *ridge,
                             const double *scale, double shift, double least) {
    size_t q = c->q;
    pirls_clear(q, c->room);
    pirls_clear(q * q, c->gram.r);
    for (int64_t level = 0, j = c->widest->first; level < c->widest->width; level++, j++) {
        double curvature = add_up_level(c, level, w) + ridge[j];
        c->shares[level] = scale[j] != 0 && curvature > 1e-290 ? -1 / curvature : 0;
    }
    if (!pirls_gram_add(&c->x, w, &c->gram)) return false;
    for (size_t k = 0; k < q; k++) {
        c->gram.diagonal[k] = c->gram.r[k * (q + 1)] += ridge[c->columns[k]];
        c->held[k] = scale[c->columns[k]] == 0;
    }
    if (!pirls_gram_add(&c->sums, c->shares, &c->gram)) return false;
    pirls_cholesky_factor(&c->gram, c->held, shift, least, NULL);
    return true;
}

double pirls_complement_response(const pirls_complement *c, int64_t level, const double *v) {
    double sum = 0;
    for (int64_t k = c->sums.starts[level]; k < c->sums.starts[level + 1]; k++)
        sum += c->sums.values[k] * v[c->sums.indices[k]];
    return c->shares[level] * sum;
}

double pirls_complement_solve(const pirls_complement *c, const double *r, double *z, double *gain) {
    const double *own = r + c->widest->first;
    double *x = c->room, size = *gain = 0;
    for (int k = 0; k < c->q; k++) x[k] = r[c->columns[k]];
    for (int64_t level = 0; level < c->sums.lines; level++)
        for (int64_t k = c->sums.starts[level]; k < c->sums.starts[level + 1]; k++)
            x[c->sums.indices[k]] += c->shares[level] * own[level] * c->sums.values[k];
    pirls_cholesky_solve(&c->gram, x);
    for (int64_t k = -c->q; k < c->sums.lines; k++) {
        int64_t j = k < 0 ? c->columns[k + c->q] : c->widest->first + k;
        if ((k < 0 ? c->gram.scale[k + c->q] : c->shares[k]) == 0) continue;
        double value =
            k < 0 ? x[k + c->q] : pirls_complement_response(c, k, x) - c->shares[k] * r[j];
        *gain += r[j] * (value - z[j]);
        size += r[j] * (z[j] = value);
    }
    return size;
}
