#include "systems/wide/precondition.h"

#include <sys/param.h>

#include "base/spread.h"
#include "base/team.h"

enum { TILE = 256, CHUNK = 32 * TILE, LEAST_LEVELS = 32, MOST_OTHERS = 4096 };

/* Parts of the diagonal that keep the two factors definite where columns are aliased. */
static const double SHIFT = 1e-13, GROUND = 1e-12, COMPLEMENT_SHIFT = 1e-11;

/* Those without a penalty come first, since nothing else bounds their errors. */
static void choose_dense(pirls_preconditioner *m, const pirls_data *data) {
    for (int penalized = 0; penalized < 2; penalized++)
        for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
             block++) {
            if (pirls_block_has_zeros(block) || (penalized && block->width > PIRLS_WIDE_DENSE))
                continue;
            for (int64_t j = block->first; j < block->first + block->width; j++)
                if ((m->ridge[j] > 0) == penalized && m->count < PIRLS_WIDE_DENSE)
                    m->columns[m->count++] = (int)j;
        }
    if (m->count < 2) m->count = 0;
}

static bool is_large(const pirls_block *block) {
    return block->kind == PIRLS_BLOCK_FACTOR && !block->values.values &&
           block->width >= LEAST_LEVELS;
}

static void choose_pair(pirls_preconditioner *m, const pirls_data *data) {
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        if (!is_large(block) || (m->pair[1] && block->width <= m->pair[1]->width)) continue;
        bool widest = !m->pair[0] || block->width > m->pair[0]->width;
        m->pair[1] = widest ? m->pair[0] : block;
        if (widest) m->pair[0] = block;
    }
}

pirls_status pirls_preconditioner_init(pirls_preconditioner *m) {
    const pirls_data *data = m->run->problem.data;
    choose_dense(m, data);
    choose_pair(m, data);
    int64_t k = m->count;
    m->gram = pirls_alloc(2 * k * (k + 1), sizeof *m->gram);
    m->weights = pirls_alloc(k || m->pair[1] ? data->rows : 0, sizeof *m->weights);
    if (!m->gram || !m->weights) return PIRLS_FAIL_MEMORY(m->run->error);
    m->factor = (pirls_cholesky){.p = (int)k,
                                 .r = m->gram + k * k,
                                 .scale = m->gram + 2 * k * k,
                                 .work = m->gram + 2 * k * k + k};
    return PIRLS_OK;
}

void pirls_preconditioner_free(pirls_preconditioner *m) {
    pirls_laplacian_destroy(m->graph);
    pirls_complement_free(&m->complement);
    pirls_free(m->nodes);
    pirls_free(m->weights);
    pirls_free(m->gram);
}

static void add_rows(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    const pirls_preconditioner *m = argument;
    const pirls_data *data = m->run->problem.data;
    double *weighted = scratch, *x = weighted + TILE;
    for (int64_t first = chunk * CHUNK; first < MIN((chunk + 1) * CHUNK, data->rows);
         first += TILE) {
        int rows = (int)MIN(TILE, data->rows - first);
        for (int64_t k = 0; k < m->count; k++) {
            const pirls_block *block = data->blocks;
            while (m->columns[k] >= block->first + block->width) block++;
            const pirls_block column = pirls_block_part(block, m->columns[k] - block->first, 1);
            pirls_block_expand(&column, first, rows, x + k * TILE, TILE);
            for (int i = 0; i < rows; i++) weighted[i] = m->weights[first + i] * x[k * TILE + i];
            for (int64_t i = 0; i <= k; i++)
                partial->sum[k * m->count + i] += pirls_dot(rows, weighted, x + i * TILE);
        }
    }
}

static pirls_status read_weights(pirls_preconditioner *m) {
    pirls_run *run = m->run;
    pirls_context *context = run->problem.context;
    int64_t rows = run->problem.data->rows, size = (int64_t)m->count * m->count;
    if (m->current) return PIRLS_OK;
    PIRLS_TRY(pirls_wide_table_of(run)->weights(&run->problem, m->weights, run->error));
    m->current = true;
    if (m->count == 0) return PIRLS_OK;
    const pirls_job job = {.chunks = (rows + CHUNK - 1) / CHUNK,
                           .sums = size,
                           .scratch = (m->count + 1) * sizeof(double[TILE]),
                           .threads = pirls_team_threads(context, 1e-9 * (double)(rows * size)),
                           .run = add_rows,
                           .argument = m};
    const pirls_partial *total = NULL;
    if (!pirls_team_pool(context)) return PIRLS_FAIL_MEMORY(run->error);
    PIRLS_TRY(pirls_pool_run(context->pool, &job, &total, run->error));
    pirls_copy(size, total->sum, m->gram);
    return PIRLS_OK;
}

static void factor_dense(pirls_preconditioner *m) {
    bool held[PIRLS_WIDE_DENSE];
    size_t count = m->count;
    pirls_copy(count * count, m->gram, m->factor.r);
    for (size_t k = 0; k < count; k++) {
        held[k] = m->scale[m->columns[k]] == 0;
        m->factor.r[k * (count + 1)] += m->ridge[m->columns[k]];
    }
    pirls_cholesky_factor(&m->factor, held, SHIFT, SHIFT / 100, NULL);
}

/* The nodes are the levels of one factor, those of the other with their signs turned, and a ground
 * for all that cannot move. */
static int32_t ground_of(const pirls_preconditioner *m) {
    return (int32_t)(m->pair[0]->width + m->pair[1]->width);
}

static int64_t column_of(const pirls_preconditioner *m, int32_t node) {
    int64_t ones = m->pair[0]->width;
    return node < ones ? m->pair[0]->first + node : m->pair[1]->first + node - ones;
}

static int32_t node_of(const pirls_preconditioner *m, int side, int64_t row) {
    int64_t cell = pirls_block_cell(m->pair[side], row);
    if (cell < 0 || m->scale[m->pair[side]->first + cell] == 0) return ground_of(m);
    return (int32_t)(side * m->pair[0]->width + cell);
}

static pirls_status factor_graph(pirls_preconditioner *m) {
    int32_t ground = ground_of(m);
    pirls_laplacian_destroy(m->graph);
    m->graph = pirls_laplacian_create(ground + 1);
    if (!m->nodes) m->nodes = pirls_alloc(ground + 1, sizeof *m->nodes);
    if (!m->graph || !m->nodes) return PIRLS_FAIL_MEMORY(m->run->error);
    for (int64_t i = 0; i < m->run->problem.data->rows; i++) {
        int32_t one = node_of(m, 0, i), other = node_of(m, 1, i);
        if (one != other && m->weights[i] != 0)
            pirls_laplacian_link(m->graph, one, other, fabs(m->weights[i]));
    }
    for (int32_t node = 0; node < ground; node++) {
        int64_t j = column_of(m, node);
        if (m->scale[j] != 0)
            pirls_laplacian_link(m->graph, node, ground, m->ridge[j] + GROUND / m->scale[j]);
    }
    return pirls_laplacian_factor(m->graph) ? PIRLS_OK : PIRLS_FAIL_MEMORY(m->run->error);
}

static pirls_status factor_levels(pirls_preconditioner *m) {
    pirls_complement *c = &m->complement;
    for (int64_t i = 0; c->q > 0 && i < c->x.lines; i++) m->weights[i] = fabs(m->weights[i]);
    if (c->q > 0 && !pirls_complement_factor(c, m->weights, m->ridge, m->scale, COMPLEMENT_SHIFT,
                                             PIRLS_LOST_PIVOT))
        c->q = 0;
    return c->q > 0 ? PIRLS_OK : factor_graph(m);
}

typedef struct inversion {
    const pirls_preconditioner *m;
    const bool *held;
} inversion;

static double invert(const void *argument, int64_t first, int64_t end) {
    const inversion *own = argument;
    const pirls_preconditioner *m = own->m;
    for (int64_t j = first; j < end; j++) {
        double curvature = fabs(m->diagonal[j]) + m->ridge[j];
        m->scale[j] = !own->held[j] && curvature > 1e-290 ? 1 / curvature : 0;
    }
    return 0;
}

pirls_status pirls_preconditioner_build(pirls_preconditioner *m, const bool *held) {
    const pirls_problem *problem = &m->run->problem;
    (void)pirls_spread(problem->context, problem->data->columns, 2e-9, invert,
                       &(inversion){m, held});
    if (pirls_preconditioner_is_diagonal(m)) return PIRLS_OK;
    PIRLS_TRY(read_weights(m));
    if (m->count > 0) factor_dense(m);
    return m->slow ? factor_levels(m) : PIRLS_OK;
}

pirls_status pirls_preconditioner_strengthen(pirls_preconditioner *m) {
    const pirls_data *data = m->run->problem.data;
    int large = 0;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        large += is_large(block);
    m->slow = true;
    PIRLS_TRY(read_weights(m));
    if (large > 2) PIRLS_TRY(pirls_complement_init(&m->complement, m->run, MOST_OTHERS));
    return factor_levels(m);
}

/* Puts `value` in the place of a diagonal z. */
static void replace(double r, double value, double *z, pirls_residual *left) {
    left->size += r * (value - *z);
    *z = value;
}

void pirls_preconditioner_complete(const pirls_preconditioner *m, const double *r, double *z,
                                   pirls_residual *left) {
    double x[PIRLS_WIDE_DENSE], size = 0;
    bool doubtful = false;
    for (int k = 0; k < m->count; k++) x[k] = r[m->columns[k]];
    if (m->count > 0) pirls_cholesky_solve(&m->factor, x);
    for (int k = 0; k < m->count; k++) {
        int j = m->columns[k];
        if (m->factor.scale[k] == 0) continue;
        size += r[j] * x[k];
        doubtful |= m->ridge[j] == 0;
        replace(r[j], x[k], &z[j], left);
    }
    if (doubtful) left->bound += size;
    if (!m->slow) return;
    if (m->complement.q > 0) {
        left->bound += pirls_complement_solve(&m->complement, r, z, &size);
        left->size += size;
        return;
    }
    int32_t ground = ground_of(m);
    double total = size = 0;
    for (int32_t node = 0; node < ground; node++) {
        int64_t j = column_of(m, node);
        double value = m->scale[j] == 0 ? 0 : node < m->pair[0]->width ? r[j] : -r[j];
        m->nodes[node] = (pirls_quad){value};
        total += value;
    }
    m->nodes[ground] = (pirls_quad){-total};
    pirls_laplacian_solve(m->graph, m->nodes);
    for (int32_t node = 0; node < ground; node++) {
        int64_t j = column_of(m, node);
        double value = m->nodes[node][0] - m->nodes[ground][0];
        if (m->scale[j] == 0) continue;
        replace(r[j], node < m->pair[0]->width ? value : -value, &z[j], left);
        size += r[j] * z[j];
    }
    left->bound += size;
}
