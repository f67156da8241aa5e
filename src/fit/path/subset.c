/* Ordinary fits to some columns of a path's design. */
#include <inttypes.h>

#include "base/algebra.h"
#include "fit/fit.h"
#include "fit/path/trace.h"
#include "fit/wide/route.h"
#include "pass/joint.h"
#include "pass/wide.h"

/* The chosen columns as a design. Dense ones are read in place, and the others copied. */
typedef struct subset {
    const double *side;
    pirls_data *data;
    void **copies; /* by block */
} subset;

static pirls_status add_dense(subset *s, const pirls_block *block, pirls_error *error) {
    for (int64_t k = 0, from = 0; k <= block->width; k++) {
        if (k < block->width && !isnan(s->side[block->first + k])) continue;
        PIRLS_TRY(pirls_data_append(s->data, pirls_block_part(block, from, k - from), error));
        from = k + 1;
    }
    return PIRLS_OK;
}

static pirls_status add_compressed(subset *s, pirls_columns *columns, const pirls_block *block,
                                   int64_t count, void **copy) {
    pirls_error *error = columns->run->error;
    int64_t entries = 0, end = block->first + block->width;
    PIRLS_TRY(pirls_columns_fetch(columns, (int)block->first));
    for (int64_t j = block->first; j < end; j++)
        entries += isnan(s->side[j]) ? 0 : columns->column[j].count;
    double *values = *copy = pirls_alloc_zeros(2 * entries + count + 1, sizeof *values);
    if (!values) return PIRLS_FAIL_MEMORY(error);
    int64_t *rows = (int64_t *)(values + entries), *starts = rows + entries;
    for (int64_t j = block->first, k = 0; j < end; j++) {
        const pirls_column *x = &columns->column[j];
        if (isnan(s->side[j])) continue;
        pirls_copy(x->count, x->values, values + starts[k]);
        memcpy(rows + starts[k], x->rows, x->count * sizeof *rows);
        starts[k + 1] = starts[k] + x->count;
        k++;
    }
    return pirls_data_add_sparse(s->data, (pirls_array){starts, count + 1, PIRLS_INT64, PIRLS_HOST},
                                 (pirls_array){rows, entries, PIRLS_INT64, PIRLS_HOST},
                                 (pirls_array){.values = values, .length = entries}, count,
                                 PIRLS_COLUMN_MAJOR, error);
}

/* Each class keeps its own columns. */
static pirls_status join(subset *s, const pirls_run *run) {
    const pirls_joint *joint = run->problem.data->joint;
    int64_t first[PIRLS_MAX_ETAS + 1] = {0};
    for (int k = 0; k < joint->count; k++) {
        first[k + 1] = first[k];
        for (int64_t j = joint->first[k]; j < joint->first[k + 1]; j++)
            first[k + 1] += !isnan(s->side[j]);
    }
    return pirls_joint_attach(s->data, run->family, joint->count, first, NULL, NULL, run->error);
}

static pirls_status build(subset *s, pirls_columns *columns) {
    const pirls_data *whole = columns->run->problem.data;
    pirls_error *error = columns->run->error;
    s->copies = (void **)pirls_alloc_zeros(whole->block_count, sizeof *s->copies);
    if (!s->copies) return PIRLS_FAIL_MEMORY(error);
    PIRLS_TRY(pirls_data_create(whole->rows, &s->data, error));
    for (int64_t b = 0; b < whole->block_count; b++) {
        const pirls_block *block = &whole->blocks[b];
        int64_t count = 0;
        for (int64_t k = 0; k < block->width; k++) count += !isnan(s->side[block->first + k]);
        if (count == block->width)
            PIRLS_TRY(pirls_data_append(s->data, *block, error));
        else if (count > 0)
            PIRLS_TRY(!pirls_block_has_zeros(block)
                          ? add_dense(s, block, error)
                          : add_compressed(s, columns, block, count, &s->copies[b]));
    }
    return whole->joint ? join(s, columns->run) : PIRLS_OK;
}

/* `room` has five values a column. */
static pirls_status fit_design(pirls_trace *trace, const double *side, bool penalized, double *room,
                               pirls_fit **fit) {
    const pirls_quadratic *q = &trace->net.q;
    int64_t count = q->run->problem.data->columns;
    double *lower = room, *upper = lower + count, *from = upper + count, *linear = from + count;
    double *ridge = linear + count;
    for (int64_t j = 0, k = 0; j < q->p; j++) {
        if (isnan(side[j])) continue;
        bool kinked = penalized && q->l1[j] > 0;
        lower[k] = kinked && side[j] > 0 ? fmax(q->lower[j], 0) : q->lower[j];
        upper[k] = kinked && side[j] < 0 ? fmin(q->upper[j], 0) : q->upper[j];
        if (penalized) {
            from[k] = trace->beta[j];
            linear[k] = copysign(q->l1[j], side[j]);
            ridge[k] = q->l2[j];
        }
        k++;
    }
    pirls_options options = {.max_iterations = trace->options->max_iterations,
                             .tolerance = trace->options->tolerance,
                             .lower = {.values = lower, .length = count},
                             .upper = {.values = upper, .length = count}};
    if (penalized) {
        options.start = (pirls_array){.values = from, .length = count};
        options.diagonal_penalty = (pirls_array){.values = ridge, .length = count};
    }
    if (pirls_problem_is_wide(&q->run->problem) &&
        (penalized || pirls_wide_has_bounds(&options) || q->run->problem.data->has_contrasts))
        return PIRLS_FAIL(q->run->error, PIRLS_ERROR_LIMIT,
                          "the path needs a direct fit to %" PRId64
                          " columns, of which there may be "
                          "%d. Fix: end it at a larger lambda, or do without bounds, contrasts and "
                          "links that have an edge.",
                          count, PIRLS_MAX_COLUMNS);
    pirls_inner inner = {.linear = penalized ? linear : NULL, .ignores_dispersion = true};
    PIRLS_TRY(pirls_fit_inner(q->run, &options, &inner, fit));
    pirls_trace_spread(trace->p, side, (*fit)->finite, trace->beta);
    trace->deviance = (*fit)->deviance;
    trace->outcome = (pirls_outcome)(*fit)->outcome;
    trace->stage = inner.stage;
    trace->whitened = inner.whitened;
    trace->resumes = false;
    return PIRLS_OK;
}

/* An error names a column of the whole design. */
static void place_error(const double *side, pirls_error *error) {
    if (!error || error->column < 0) return;
    pirls_error found = *error;
    int64_t column = 0;
    for (int64_t k = 0; isnan(side[column]) || k++ < found.column;) column++;
    (void)PIRLS_FAIL_AT(error, found.status, found.row, column, "%s", found.message + found.cause);
}

pirls_status pirls_trace_fit(pirls_trace *trace, const pirls_data *data, const double *side,
                             bool penalized, pirls_fit **fit) {
    pirls_run *run = trace->run;
    const pirls_data *whole = run->problem.data;
    bool finite = run->design_finite;
    int64_t count = 0;
    for (int j = 0; j < trace->p; j++) count += !isnan(side[j]);
    subset s = {.side = side};
    double *room = pirls_alloc_zeros(5 * count, sizeof *room);
    pirls_status status = room ? PIRLS_OK : PIRLS_FAIL_MEMORY(run->error);
    if (status == PIRLS_OK && count < whole->columns) status = build(&s, &trace->net.columns);
    if (status == PIRLS_OK) status = pirls_run_redesign(run, s.data ? s.data : data);
    if (status == PIRLS_OK) {
        status = fit_design(trace, side, penalized, room, fit);
        if (status != PIRLS_OK) place_error(side, run->error);
    }
    pirls_status back = run->open ? pirls_run_redesign(run, whole) : status;
    run->problem.data = whole;
    run->design_finite = finite;
    pirls_data_destroy(s.data);
    for (int64_t b = 0; s.copies && b < whole->block_count; b++) pirls_free(s.copies[b]);
    pirls_free((void *)s.copies);
    pirls_free(room);
    return status == PIRLS_OK ? back : status;
}

void pirls_trace_spread(int p, const double *side, const double *values, double *out) {
    for (int j = 0; j < p; j++) out[j] = isnan(side[j]) ? 0 : *values++;
}
