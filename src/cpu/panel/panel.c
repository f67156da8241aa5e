/* Making a panel, and running a pass over it. */
#include "cpu/panel/panel.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/team.h"

enum { SLAB_ROWS = 512, TILE_ROWS = 1024, CHUNK_ROWS = 16384, MOST_CHUNKS = 256 };

/* A chunk clears and adds its own sums, so it has at least so many rows for each. */
enum { ROWS_A_SUM = 2 };

static const double ROW_SECONDS = 5e-9;

/* The panel's state. */
typedef struct slabs {
    int64_t count, longest;
    pirls_slab each[];
} slabs;

static slabs *slabs_of(const pirls_panel *panel) { return panel->state; }

typedef struct division {
    const pirls_panel *panel;
    pirls_panel_pass pass;
    int64_t chunks;
} division;

static void run_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    const division *d = argument;
    int64_t count = slabs_of(d->panel)->count;
    for (int64_t b = count * chunk / d->chunks; b < count * (chunk + 1) / d->chunks; b++)
        d->pass.visit(d->panel, d->pass.task, &slabs_of(d->panel)->each[b], scratch, partial);
}

static pirls_status run_job(const pirls_panel *panel, pirls_job job, const pirls_partial **total,
                            pirls_error *error) {
    const pirls_problem *problem = panel->problem;
    pirls_pool *pool = pirls_team_pool(problem->context);
    const pirls_partial *unused = NULL;
    if (!pool) return PIRLS_FAIL_MEMORY(error);
    job.threads =
        panel->plain ? 1 : pirls_team_threads(problem->context, ROW_SECONDS * (double)panel->rows);
    job.poll = problem->poll;
    job.poller = problem->poller;
    return pirls_pool_run(pool, &job, total ? total : &unused, error);
}

pirls_status pirls_panel_run(const pirls_panel *panel, pirls_panel_pass pass,
                             const pirls_partial **total, pirls_error *error) {
    int64_t most = MIN(MOST_CHUNKS, panel->rows / CHUNK_ROWS), chunks = 1;
    while (2 * chunks <= most &&
           (chunks == 1 || 2 * chunks * ROWS_A_SUM * pass.sums <= panel->rows))
        chunks *= 2;
    return run_job(panel,
                   (pirls_job){.chunks = chunks,
                               .sums = pass.sums,
                               .scratch = pass.scratch * slabs_of(panel)->longest * sizeof(double),
                               .run = run_chunk,
                               .argument = &(division){panel, pass, chunks}},
                   total, error);
}

/* The fixed count lets it vectorise. */
static void add_column(int64_t count, double times, const double *restrict x,
                       double *restrict eta) {
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (int k = 0; k < 8; k++) eta[i + k] += times * x[i + k];
    for (; i < count; i++) eta[i] += times * x[i];
}

void pirls_panel_eta(const pirls_panel *panel, const pirls_slab *slab, const double *beta,
                     bool offset, double *restrict eta) {
    int64_t first = slab->first, count = slab->count;
    const double *groups = beta + panel->q, *rest = groups + panel->groups;
    for (int64_t g = slab->group, i = 0; g < slab->end; g++)
        for (int64_t end = panel->starts[g + 1] - first; i < end; i++) eta[i] = groups[g];
    for (int k = 0; k < panel->others; k++) {
        const int32_t *codes = pirls_panel_codes(panel, k) + first;
        for (int64_t i = 0; i < count; i++) eta[i] += rest[codes[i]];
    }
    for (int k = panel->others; k < pirls_panel_terms(panel); k++) {
        const int32_t *codes = pirls_panel_codes(panel, k) + first;
        const double *values = pirls_panel_values(panel, k) + first;
        for (int64_t i = 0; i < count; i++) eta[i] += values[i] * rest[codes[i]];
    }
    for (int j = 0; j < panel->q; j++)
        if (beta[j] != 0) add_column(count, beta[j], panel->x + j * panel->rows + first, eta);
    if (offset && panel->offset) add_column(count, 1, panel->offset + first, eta);
}

typedef struct prediction {
    const double *beta;
    bool offset;
    double *eta;
} prediction;

static void visit_predict(const pirls_panel *panel, const void *task, const pirls_slab *slab,
                          void *scratch, pirls_partial *partial) {
    (void)scratch, (void)partial;
    const prediction *p = task;
    pirls_panel_eta(panel, slab, p->beta, p->offset, p->eta + slab->first);
}

static pirls_status predict(const pirls_panel *panel, const double *beta, bool offset, double *eta,
                            pirls_error *error) {
    return pirls_panel_run(
        panel, (pirls_panel_pass){visit_predict, &(prediction){beta, offset, eta}, 0, 0}, NULL,
        error);
}

/* Sets the starts and the slabs, and writes where each of the design's rows goes. */
static void sort_rows(pirls_panel *panel, const pirls_factor *factor, int64_t *places) {
    slabs *all = slabs_of(panel);
    int64_t *next = panel->starts + 1;
    for (int64_t i = 0; i < panel->rows; i++) next[pirls_factor_level(factor, i)]++;
    for (int64_t g = 0, total = 0; g < panel->groups; g++) {
        total += next[g];
        next[g] = total - next[g];
    }
    for (int64_t i = 0; i < panel->rows; i++) places[i] = next[pirls_factor_level(factor, i)]++;
    for (int64_t g = 0, end = 0; g < panel->groups; g = end) {
        int64_t first = panel->starts[g];
        while (end < panel->groups && panel->starts[end] - first < SLAB_ROWS) end++;
        all->each[all->count++] = (pirls_slab){g, end, first, panel->starts[end] - first};
        all->longest = MAX(all->longest, panel->starts[end] - first);
    }
}

typedef struct copying {
    const pirls_panel *panel;
    const int64_t *places;
} copying;

static bool place(const double *values, const int64_t *places, int64_t count, double *out) {
    bool finite = true;
    for (int64_t i = 0; i < count; i++) finite &= isfinite(out[places[i]] = values[i]);
    return finite;
}

static void copy_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    const copying *c = argument;
    const pirls_panel *panel = c->panel;
    const pirls_response *response = &panel->problem->response;
    const pirls_array *arrays[] = {&response->y, &response->weights, &response->offset};
    double *copies[] = {panel->y, panel->wp, panel->offset}, *values = scratch;
    int64_t end = MIN(panel->rows, (chunk + 1) * CHUNK_ROWS);
    for (int64_t first = chunk * CHUNK_ROWS; first < end; first += TILE_ROWS) {
        int64_t count = MIN(TILE_ROWS, end - first);
        const int64_t *places = c->places + first;
        for (int64_t i = 0; i < count; i++) panel->order[places[i]] = first + i;
        for (int k = 0; k < pirls_panel_terms(panel); k++)
            for (int64_t i = 0; i < count; i++)
                panel->codes[k * panel->rows + places[i]] =
                    panel->firsts[k] + (int32_t)pirls_factor_level(panel->factors[k], first + i);
        for (int k = panel->others; k < pirls_panel_terms(panel); k++) {
            pirls_array_widen(panel->slopes[k], first, count, 1, values);
            (void)place(values, places, count, pirls_panel_values(panel, k));
        }
        for (int k = 0; k < 3 && copies[k]; k++) {
            pirls_array_widen(arrays[k], first, count, 1, values);
            (void)place(values, places, count, copies[k]);
        }
        pirls_data_expand(panel->problem->data, first, count, values, TILE_ROWS);
        for (int64_t j = 0; j < panel->q; j++)
            partial->flags[0] |=
                !place(values + j * TILE_ROWS, places, count, panel->x + j * panel->rows);
    }
}

static bool allocate(pirls_panel *panel) {
    int64_t n = panel->rows, q = panel->q;
    bool has_offset = panel->problem->response.offset.values;
    panel->starts = pirls_alloc_zeros(panel->groups + 1, sizeof *panel->starts);
    panel->state = pirls_alloc_zeros(sizeof(slabs) + (n / SLAB_ROWS + 1) * sizeof(pirls_slab), 1);
    panel->order = pirls_alloc(n, sizeof *panel->order);
    panel->codes = pirls_alloc(n * pirls_panel_terms(panel), sizeof *panel->codes);
    panel->x =
        pirls_alloc(n * (q + 3 + has_offset + panel->sloped) + panel->rest, sizeof *panel->x);
    if (!panel->starts || !panel->state || !panel->order || !panel->codes || !panel->x)
        return false;
    panel->y = panel->x + n * q;
    panel->wp = panel->y + n;
    panel->w = panel->wp + n;
    panel->offset = has_offset ? panel->w + n : NULL;
    panel->values = panel->w + n * (1 + has_offset);
    panel->sums.reduced = panel->values + n * panel->sloped;
    return true;
}

static pirls_status make(pirls_panel *panel, bool *finite, pirls_error *error) {
    if (!allocate(panel)) return PIRLS_FAIL_MEMORY(error);
    sort_rows(panel, panel->grouped, (int64_t *)panel->w);
    const pirls_partial *total = NULL;
    PIRLS_TRY(run_job(panel,
                      (pirls_job){.chunks = (panel->rows + CHUNK_ROWS - 1) / CHUNK_ROWS,
                                  .scratch = (size_t)TILE_ROWS * panel->q * sizeof(double),
                                  .run = copy_chunk,
                                  .argument = &(copying){panel, (int64_t *)panel->w}},
                      &total, error));
    *finite = !total->flags[0];
    return PIRLS_OK;
}

static void release(pirls_panel *panel) {
    pirls_free(panel->starts);
    pirls_free(panel->state);
    pirls_free(panel->order);
    pirls_free(panel->codes);
    pirls_free(panel->x);
}

const pirls_panel_table pirls_cpu_panel = {.make = make,
                                           .free = release,
                                           .answer = pirls_cpu_panel_answer,
                                           .product = pirls_cpu_panel_product,
                                           .substitute = pirls_cpu_panel_substitute,
                                           .complete = pirls_cpu_panel_complete,
                                           .predict = predict};
