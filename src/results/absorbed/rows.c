#include "results/absorbed/rows.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "base/team.h"
#include "linalg/incidence.h"
#include "results/absorbed/record.h"
#include "results/byrow.h"

enum { TILE = 512, CHUNK = 32 * TILE };

/* The part of its terms from which a null vector's sum is not zero. A slope's terms cancel those of
 * its level where the variable is far from zero, so they count for less. */
static const double NOT_ZERO = 1e-7, CANCELLING = 1e-4;

static pirls_status run_tiles(pirls_context *context, const pirls_data *data, pirls_job job,
                              const pirls_partial **total, pirls_error *error) {
    pirls_pool *pool = pirls_team_pool(context);
    if (!pool) return PIRLS_FAIL_MEMORY(error);
    job.chunks = (data->rows + CHUNK - 1) / CHUNK;
    job.scratch = (data->columns + 2) * TILE * sizeof(double);
    job.threads = pirls_team_threads(context, 1e-8 * (double)data->rows);
    return pirls_pool_run(pool, &job, total, error);
}

/* A row: its regressors, which are TILE apart, its levels, and what their effects multiply. */
typedef struct row {
    const pirls_fit_absorbed *record;
    const double *x;
    int64_t levels[PIRLS_MAX_ABSORBED];
    double times[PIRLS_MAX_ABSORBED];
} row;

static double add_levels(const row *r, const double *values, double *size) {
    double sum = 0;
    for (int k = 0; k < r->record->about.factors; k++) {
        double term = r->times[k] * values[r->levels[k]];
        sum += term, *size += fabs(term);
    }
    return sum;
}

static double add_all(const row *r, int vector, double *size) {
    const double *v = pirls_absorbed_vector(r->record, vector);
    double sum = add_levels(r, v + r->record->columns, size);
    for (int64_t j = 0; j < r->record->columns; j++)
        sum += v[j] * r->x[j * TILE], *size += fabs(v[j] * r->x[j * TILE]);
    return sum;
}

/* Whether the kept rows, or `all` of them, determine the sum of its effects. */
static bool is_spanned(const row *r, bool all) {
    double size = 0;
    double sum = add_levels(r, pirls_absorbed_levels(r->record, PIRLS_LEVELS_NULL + all), &size);
    return r->record->sloped ? fabs(sum) <= NOT_ZERO * (1 + CANCELLING * size)
                             : sum == PIRLS_PRIME * rint(sum / PIRLS_PRIME);
}

/* The same for its eta. */
static bool is_determined(const row *r, bool all) {
    double terms = 1;
    if (!is_spanned(r, all)) return false;
    double sum = add_all(r, PIRLS_VECTOR_ALIAS + all, &terms);
    return fabs(sum) <= NOT_ZERO * terms;
}

/* Whether the direction's slope is more than its own choice: the effects have a finite sum, or an
 * infinite one of that sign, or a separated row has these levels. */
static bool is_sure(const row *r, double slope) {
    const pirls_fit_absorbed *record = r->record;
    if (pirls_absorbed_lost_count(record) == 0 || is_spanned(r, false)) return true;
    uint64_t key = 0;
    double sum = 0;
    for (int k = 0; k < record->about.factors; k++) {
        if (record->sloped >> k & 1) continue;
        key += pirls_mix(r->levels[k]);
        sum += pirls_absorbed_levels(record, PIRLS_LEVELS_EFFECTS)[r->levels[k]];
    }
    return sum * slope == INFINITY || pirls_absorbed_has_lost(record, pirls_absorbed_key(key));
}

static void describe(const row *r, int64_t rows, int64_t i, const pirls_effect_rows *out) {
    const pirls_fit_absorbed *record = r->record;
    double size = 0;
    bool finite = is_determined(r, false);
    double slope =
        finite || !is_determined(r, true) ? 0 : add_all(r, PIRLS_VECTOR_DIRECTION, &size);
    if (slope != 0 && !is_sure(r, slope)) slope = 0;
    out->sides[i] = (int8_t)((slope > record->cut) - (slope < -record->cut));
    out->undetermined[i] = !finite && !out->sides[i];
    if (!out->kept) {
        out->effects[i] = add_levels(
            r, pirls_absorbed_vector(record, PIRLS_VECTOR_FINITE) + record->columns, &size);
        return;
    }
    out->effects[i] = add_all(r, PIRLS_VECTOR_FINITE, &size);
    out->kept[i] = finite;
    for (int k = 0; k < record->about.factors; k++)
        out->kept[i] &= pirls_absorbed_levels(record, PIRLS_LEVELS_KEPT)[r->levels[k]] > 0;
    for (int64_t j = 0; j < record->columns; j++)
        out->centred[j * rows + i] =
            r->x[j * TILE] -
            add_levels(r, pirls_absorbed_levels(record, PIRLS_LEVELS_CENTRES + j), &size);
}

typedef struct walk {
    const pirls_data *data;
    const pirls_fit_absorbed *record;
    const pirls_effect_rows *out;
    const pirls_response *response;
} walk;

static void describe_chunk(const void *argument, int64_t chunk, void *scratch,
                           pirls_partial *partial) {
    const walk *w = argument;
    const pirls_data *data = w->data;
    row r = {.record = w->record};
    for (int64_t i = chunk * CHUNK, end = MIN(data->rows, i + CHUNK); i < end; i++) {
        if (i % TILE == 0) pirls_data_expand(data, i, MIN(TILE, end - i), scratch, TILE);
        r.x = (double *)scratch + i % TILE;
        bool known = true;
        for (int64_t k = 0, first = 0; k < data->absorbed_count; first += w->record->sizes[k++]) {
            int64_t level = pirls_factor_level(&data->absorbed[k], i);
            known &= level < w->record->sizes[k];
            r.levels[k] = first + (known ? level : 0);
            r.times[k] = pirls_array_value_or(&data->slopes[k], i, 1);
        }
        describe(&r, data->rows, i, w->out);
        if (known) continue;
        w->out->undetermined[i] = true;
        w->out->sides[i] = 0;
        partial->flags[0] = 1;
    }
}

static pirls_status check(const pirls_fit *fit, const pirls_data *data,
                          const pirls_response *response, pirls_error *error) {
    int64_t factors = fit->absorbed ? fit->absorbed->about.factors : 0;
    if (factors != data->absorbed_count)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the design has %d absorbed factors and the fit %" PRId64
                          ". Fix: give those that were fitted, in the same order.",
                          data->absorbed_count, factors);
    if (factors && fit->absorbed->sloped != pirls_data_sloped(data))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the design's absorbed slopes are not the fit's. Fix: give the factors "
                          "and slopes that were fitted, in the same order.");
    if (pirls_needs_device(data, response))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "absorbed effects are worked out on the CPU alone. Fix: copy the data to "
                          "the host.");
    return pirls_byrow_check_columns(data, fit, error);
}

pirls_status pirls_effect_rows_find(pirls_context *context, const pirls_fit *fit,
                                    const pirls_data *data, bool scores, pirls_effect_rows *rows,
                                    pirls_error *error) {
    *rows = (pirls_effect_rows){0};
    PIRLS_REQUIRE(context, error);
    PIRLS_TRY(check(fit, data, &(pirls_response){0}, error));
    int64_t n = data->rows, doubles = 1 + (scores ? data->columns : 0);
    if (!(rows->effects = pirls_alloc(n, doubles * sizeof(double) + 3)))
        return PIRLS_FAIL_MEMORY(error);
    rows->sides = (int8_t *)(rows->effects + doubles * n);
    rows->undetermined = (uint8_t *)rows->sides + n;
    if (scores) rows->centred = rows->effects + n, rows->kept = rows->undetermined + n;
    const pirls_partial *total = NULL;
    pthread_mutex_lock(&context->lock);
    pirls_status status = run_tiles(
        context, data,
        (pirls_job){.run = describe_chunk, .argument = &(walk){data, fit->absorbed, rows, NULL}},
        &total, error);
    bool any_new = status == PIRLS_OK && total->flags[0];
    pthread_mutex_unlock(&context->lock);
    if (!any_new || !scores) return status;
    return PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                      "an absorbed factor has a level that was not fitted. Fix: give the rows that "
                      "were fitted.");
}

void pirls_effect_rows_free(pirls_effect_rows *rows) { pirls_free(rows->effects); }

/* Infinite offsets, which rows of weight zero may have, count as zeros. */
static void add_marks(int64_t count, const double *weights, const double *values, double *marks) {
    double sum = 0, size = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = isinf(values[i]) ? 0 : values[i];
        sum += weights[i] * value, size += fabs(value);
    }
    marks[0] += sum, marks[1] += size;
}

static void mark_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    const walk *w = argument;
    const pirls_data *data = w->data;
    const pirls_array *arrays[] = {&w->response->y, &w->response->weights, &w->response->offset};
    double *weights = scratch, *values = weights + TILE;
    for (int64_t first = chunk * CHUNK, end = MIN(data->rows, first + CHUNK); first < end;
         first += TILE) {
        int64_t count = MIN(TILE, end - first);
        double *marks = partial->sum;
        for (int64_t i = 0; i < count; i++)
            weights[i] = pirls_order_of_place((unsigned)(first + i));
        pirls_data_expand(data, first, count, values, TILE);
        for (int64_t j = 0; j < data->columns; j++, marks += 2)
            add_marks(count, weights, values + j * TILE, marks);
        for (int k = 0; k < data->absorbed_count; k++, marks += 2) {
            pirls_array_widen(&data->slopes[k], first, count, 1, values);
            for (int64_t i = 0; i < count; i++)
                values[i] *=
                    pirls_order_of_place(pirls_factor_level(&data->absorbed[k], first + i));
            add_marks(count, weights, values, marks);
        }
        for (int k = 0; k < 3; k++, marks += 2) {
            pirls_array_widen(arrays[k], first, count, k == 1, values);
            add_marks(count, weights, values, marks);
        }
    }
}

pirls_status pirls_absorbed_mark(pirls_context *context, const pirls_data *data,
                                 const pirls_response *response, double *marks,
                                 pirls_error *error) {
    const pirls_job job = {.sums = pirls_absorbed_mark_count(data->columns, data->absorbed_count),
                           .run = mark_chunk,
                           .argument = &(walk){.data = data, .response = response}};
    const pirls_partial *total = NULL;
    PIRLS_TRY(run_tiles(context, data, job, &total, error));
    pirls_copy(job.sums, total->sum, marks);
    return PIRLS_OK;
}

pirls_status pirls_absorbed_recognise(pirls_context *context, const pirls_fit *fit,
                                      const pirls_data *data, const pirls_response *response,
                                      bool *same, pirls_error *error) {
    PIRLS_TRY(check(fit, data, response, error));
    if (isnan(*pirls_absorbed_marks(fit->absorbed)))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a fit with effects that were absorbed in batches or parts cannot know "
                          "its rows again. Fix: fit them as one design, or do not check them.");
    int64_t count = pirls_absorbed_mark_count(data->columns, data->absorbed_count);
    double *marks = pirls_alloc(count, sizeof *marks);
    if (!marks) return PIRLS_FAIL_MEMORY(error);
    pthread_mutex_lock(&context->lock);
    pirls_status status = pirls_absorbed_mark(context, data, response, marks, error);
    pthread_mutex_unlock(&context->lock);
    const double *expected = pirls_absorbed_marks(fit->absorbed);
    *same = status == PIRLS_OK;
    for (int64_t k = 0; *same && k < count; k++)
        *same = fabs(marks[k] - expected[k]) <= 1e-13 * expected[k | 1];
    pirls_free(marks);
    return status;
}
