#include "cpu/roster/make.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/quad.h"
#include "base/team.h"
#include "simd/kernels.h"

enum { TILE_ROWS = 256, CHUNK_ROWS = 16384 };

static const double ROW_SECONDS = 1e-8;

pirls_status pirls_roster_run(const pirls_roster *roster, pirls_job job,
                              const pirls_partial **total, pirls_error *error) {
    const pirls_problem *problem = roster->problem;
    pirls_pool *pool = pirls_team_pool(problem->context);
    if (!pool) return PIRLS_FAIL_MEMORY(error);
    double seconds = ROW_SECONDS * (double)roster->rows;
    job.threads = roster->plain ? 1 : pirls_team_threads(problem->context, seconds);
    job.poll = problem->poll;
    job.poller = problem->poller;
    return pirls_pool_run(pool, &job, total, error);
}

static bool are_alike(const pirls_factor *a, const pirls_factor *b, int64_t rows) {
    if (a->levels != b->levels) return false;
    if (a->codes.values == b->codes.values && a->codes.type == b->codes.type &&
        a->first_code == b->first_code)
        return true;
    for (int64_t i = 0; i < rows; i++)
        if (pirls_factor_level(a, i) != pirls_factor_level(b, i)) return false;
    return true;
}

/* The terms of a factor come together, and factors with more effects come first. */
static void order_terms(pirls_roster *roster, const pirls_data *data) {
    int count = data->random_count, factor[PIRLS_MAX_RANDOM];
    int64_t effects[PIRLS_MAX_RANDOM] = {0};
    for (int k = 0; k < count; k++) {
        const pirls_factor *own = &data->random[k].factor;
        int like = 0;
        while (like < k && !are_alike(&data->random[like].factor, own, data->rows)) like++;
        effects[factor[k] = like] += own->levels;
    }
    while (roster->terms < count) {
        int best = 0, first = roster->terms;
        for (int k = 1; k < count; k++) best = effects[k] > effects[best] ? k : best;
        effects[best] = 0;
        for (int k = best; k < count; k++) {
            if (factor[k] != best) continue;
            int64_t levels = data->random[k].factor.levels;
            roster->term[roster->terms++] = (pirls_roster_term){
                .given = k, .factor = first, .first = roster->effects, .levels = levels};
            roster->effects += levels;
        }
        if (first == 0) roster->leading = roster->terms;
    }
    roster->groups = roster->term[0].levels;
}

static bool allocate(pirls_roster *roster, const pirls_data *data) {
    int64_t n = roster->rows;
    for (int k = 0; k < roster->terms; k++) {
        pirls_roster_term *term = &roster->term[k];
        term->codes = term->factor == k ? pirls_alloc(n, sizeof *term->codes)
                                        : roster->term[term->factor].codes;
        bool sloped = data->random[term->given].slope.values;
        if (sloped) term->slope = pirls_alloc(n, sizeof *term->slope);
        if (!term->codes || (sloped && !term->slope)) return false;
    }
    roster->starts = pirls_alloc_zeros(roster->groups + 1, sizeof *roster->starts);
    roster->cross = pirls_alloc(roster->effects * roster->width, sizeof *roster->cross);
    roster->x = pirls_alloc(n * (roster->width + 3), sizeof *roster->x);
    if (!roster->starts || !roster->cross || !roster->x) return false;
    roster->y = roster->x + n * roster->width;
    roster->wp = roster->y + n;
    roster->offset = roster->wp + n;
    return true;
}

/* Sets the starts and the leading codes, and writes where each of the design's rows goes. */
static void sort_rows(pirls_roster *roster, const pirls_factor *factor, int32_t *places) {
    int64_t *next = roster->starts + 1;
    for (int64_t i = 0; i < roster->rows; i++) next[pirls_factor_level(factor, i)]++;
    for (int64_t g = 0, total = 0; g < roster->groups; g++) {
        int64_t count = next[g];
        next[g] = total;
        for (; count > 0; count--) roster->term[0].codes[total++] = (int32_t)g;
    }
    for (int64_t i = 0; i < roster->rows; i++)
        places[i] = (int32_t)next[pirls_factor_level(factor, i)]++;
}

typedef struct copying {
    const pirls_roster *roster;
    const pirls_roster_plan *plan;
    const int32_t *places;
} copying;

static void place(const double *values, const int32_t *places, int count, double *out) {
    for (int i = 0; i < count; i++) out[places[i]] = values[i];
}

static void copy_terms(const copying *c, int64_t first, int count, double *values) {
    const int32_t *places = c->places + first;
    for (int k = 0; k < c->roster->terms; k++) {
        const pirls_roster_term *term = &c->roster->term[k];
        const pirls_random *given = &c->plan->data->random[term->given];
        for (int i = 0; k > 0 && term->factor == k && i < count; i++)
            term->codes[places[i]] = (int32_t)pirls_factor_level(&given->factor, first + i);
        if (!term->slope) continue;
        pirls_array_widen(&given->slope, first, count, 1, values);
        place(values, places, count, term->slope);
    }
}

/* `y` is scratch for three columns and those of X. */
static void copy_tile(const copying *c, int64_t first, int count, const double *const *design,
                      double *y, double *sums) {
    const pirls_roster *roster = c->roster;
    const pirls_roster_plan *plan = c->plan;
    const pirls_response *response = &roster->problem->response;
    const pirls_tile_kernels *kernels = pirls_tile_kernels_for(pirls_isa_get());
    const int32_t *places = c->places + first;
    double *wp = y + TILE_ROWS, *offset = wp + TILE_ROWS, *x = offset + TILE_ROWS;
    int64_t p = plan->data->columns;
    pirls_clear((size_t)(3 + roster->width) * TILE_ROWS, y);
    pirls_array_widen(&response->y, first, count, 0, y);
    pirls_array_widen(&response->weights, first, count, 1, wp);
    pirls_array_widen(&response->offset, first, count, 0, offset);
    kernels->combine(design, plan->base, (int)p, TILE_ROWS, offset, offset, &(pirls_ahead){0});
    for (int64_t j = 0; j < roster->columns; j++) {
        double *column = x + j * TILE_ROWS;
        kernels->combine(design, plan->transform + j * p, (int)p, TILE_ROWS, column, column,
                         &(pirls_ahead){0});
    }
    for (int i = 0; i < count; i++) {
        double *row = roster->x + (int64_t)places[i] * roster->width;
        for (int64_t j = 0; j < roster->width; j++) {
            row[j] = wp[i] > 0 ? x[j * TILE_ROWS + i] : 0;
            sums[1 + 2 * j] += row[j] * row[j];
            sums[2 + 2 * j] += (row[j] * row[j]) * (row[j] * row[j]);
        }
        if (plan->subtracts && wp[i] > 0) y[i] -= offset[i];
        if (plan->subtracts || !(wp[i] > 0)) offset[i] = 0;
        sums[0] += offset[i] * offset[i];
    }
    place(y, places, count, roster->y);
    place(wp, places, count, roster->wp);
    place(offset, places, count, roster->offset);
    copy_terms(c, first, count, y);
}

static void copy_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    const copying *c = argument;
    int64_t p = c->plan->data->columns, end = MIN(c->roster->rows, (chunk + 1) * CHUNK_ROWS);
    double *values = scratch, *rest = values + p * TILE_ROWS;
    const double **design = (const double **)(rest + (3 + (int64_t)c->roster->width) * TILE_ROWS);
    for (int64_t j = 0; j < p; j++) design[j] = values + j * TILE_ROWS;
    pirls_clear(p * TILE_ROWS, values);
    for (int64_t first = chunk * CHUNK_ROWS; first < end; first += TILE_ROWS) {
        int count = (int)MIN(TILE_ROWS, end - first);
        pirls_data_expand(c->plan->data, first, count, values, TILE_ROWS);
        copy_tile(c, first, count, design, rest, partial->sum);
    }
}

static pirls_status copy_rows(pirls_roster *roster, pirls_roster_plan *plan, int32_t *places,
                              pirls_error *error) {
    int64_t p = plan->data->columns;
    sort_rows(roster, &plan->data->random[roster->term[0].given].factor, places);
    const pirls_job job = {.chunks = (roster->rows + CHUNK_ROWS - 1) / CHUNK_ROWS,
                           .sums = 1 + 2 * (int64_t)roster->width,
                           .scratch = ((p + 3 + roster->width) * TILE_ROWS + p) * sizeof(double),
                           .run = copy_chunk,
                           .argument = &(copying){roster, plan, places}};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_roster_run(roster, job, &total, error));
    plan->offset_square = total->sum[0];
    pirls_copy(2 * (size_t)roster->columns, total->sum + 1, plan->moments);
    for (int64_t k = 0; k < plan->left_out_count; k++) roster->wp[places[plan->left_out[k]]] = 0;
    return PIRLS_OK;
}

pirls_status pirls_roster_make(pirls_roster *roster, pirls_roster_plan *plan, pirls_error *error) {
    roster->rows = plan->data->rows;
    roster->columns = plan->columns;
    roster->width = MAX(1, (plan->columns + PIRLS_QUAD - 1) / PIRLS_QUAD) * PIRLS_QUAD;
    order_terms(roster, plan->data);
    int32_t *places = pirls_alloc(roster->rows, sizeof *places);
    pirls_status status = places && allocate(roster, plan->data)
                              ? copy_rows(roster, plan, places, error)
                              : PIRLS_FAIL_MEMORY(error);
    pirls_free(places);
    return status == PIRLS_OK ? pirls_roster_pair(roster, error) : status;
}

void pirls_roster_free(pirls_roster *roster) {
    for (int k = 0; k < roster->pairings; k++) {
        const pirls_pairing *pairing = &roster->pairing[k];
        if (!pairing->cells || roster->term[pairing->one].factor != pairing->one ||
            roster->term[pairing->other].factor != pairing->other)
            continue;
        pirls_free(pairing->places);
        pirls_free((void *)pairing->cells);
    }
    for (int k = 0; k < roster->terms; k++) {
        if (roster->term[k].factor == k) pirls_free(roster->term[k].codes);
        pirls_free(roster->term[k].slope);
    }
    pirls_free(roster->pairing);
    pirls_free(roster->products);
    pirls_free(roster->cross);
    pirls_free(roster->starts);
    pirls_free(roster->x);
}
