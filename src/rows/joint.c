/* Finding the row of a bad value that only a joint design has. */
#include "pass/joint.h"
#include "jit/likelihood/code.h"
#include "rows/inspect.h"

typedef struct search {
    pirls_likelihood_code code;
    pirls_buffer columns;
    bool at_starts; /* a row is also refused if no start gives it a finite value */
} search;

static pirls_status check_offsets(pirls_run *run, pirls_chunk *chunk) {
    const pirls_joint *joint = run->problem.data->joint;
    double *offset = chunk->spare[0];
    for (int k = 1; k < joint->count; k++) {
        PIRLS_TRY(pirls_chunk_read(run, chunk, joint->offsets[k], 0, offset));
        for (int64_t i = 0; i < chunk->count; i++)
            if (run->response.y.values ? !isfinite(offset[i]) : isnan(offset[i]))
                return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                     "the offset of `%s` is %g. Fix: drop the row or give it a "
                                     "finite value.",
                                     pirls_family_predictor_name(run->family, k), offset[i]);
    }
    return PIRLS_OK;
}

/* Sets NaN in the `locations` of such rows, if there are others. `etas` has room for theirs. */
static void try_starts(const search *s, pirls_likelihood_rows rows, double *etas,
                       double *locations) {
    int width = pirls_family_likelihood(s->code.family)->width;
    double starts[PIRLS_MAX_STARTS][PIRLS_MAX_PREDICTORS], sums[3] = {0};
    double *values = etas + width * rows.count, *best = values + rows.count;
    for (int64_t i = 0; i < rows.count; i++) {
        double location = rows.wp[i] > 0 ? locations[i] : 0;
        sums[0] += rows.wp[i], sums[1] += rows.wp[i] * location;
        sums[2] += rows.wp[i] * location * location;
        best[i] = NAN;
    }
    double mean = sums[1] / sums[0];
    int count = pirls_likelihood_starts(&s->code, mean, sums[2] / sums[0] - mean * mean, starts);
    bool any = false;
    rows.eta = etas;
    for (int g = 0; g < count; g++) {
        for (int64_t at = 0; at < width * rows.count; at++) etas[at] = starts[g][at / rows.count];
        pirls_likelihood_value(&s->code, &rows, values);
        for (int64_t i = 0; i < rows.count; i++)
            if (rows.wp[i] > 0 && isfinite(values[i])) best[i] = 0, any = true;
    }
    for (int64_t i = 0; any && i < rows.count; i++) locations[i] += best[i];
}

static pirls_status visit(pirls_run *run, pirls_chunk *chunk, void *state) {
    search *s = state;
    const pirls_joint *joint = run->problem.data->joint;
    PIRLS_TRY(check_offsets(run, chunk));
    if (!run->response.y.values) return PIRLS_OK;
    double *columns = pirls_buffer_reserve(
        &s->columns, (joint->column_count + (s->at_starts ? joint->count + 2 : 1)) * chunk->count,
        sizeof *columns);
    if (!columns) return PIRLS_FAIL_MEMORY(run->error);
    for (int c = 0; c < joint->column_count; c++)
        PIRLS_TRY(pirls_chunk_read(run, chunk, joint->columns[c], 0, columns + c * chunk->count));
    const pirls_likelihood_rows rows = {chunk->count, chunk->count, NULL,
                                        chunk->y,     chunk->wp,    columns};
    double *locations = chunk->spare[0];
    pirls_likelihood_location(&s->code, &rows, locations);
    if (s->at_starts) try_starts(s, rows, columns + joint->column_count * chunk->count, locations);
    for (int64_t i = 0; i < chunk->count; i++)
        if (chunk->wp[i] > 0 && isnan(locations[i]))
            return pirls_likelihood_refuse(&s->code, &rows, i, chunk->first + i, run->error);
    return PIRLS_OK;
}

static pirls_status inspect(pirls_run *run, bool at_starts) {
    search s = {.at_starts = at_starts};
    PIRLS_TRY(
        pirls_likelihood_open(run->problem.context, run->family, false, 1, &s.code, run->error));
    pirls_status status = pirls_run_walk(run, visit, &s);
    pirls_buffer_free(&s.columns);
    return status;
}

pirls_status pirls_inspect_joint(pirls_run *run) { return inspect(run, false); }

pirls_status pirls_inspect_undefined(pirls_run *run) {
    return inspect(run, run->problem.data->joint->shape == PIRLS_SHAPE_PLAIN);
}

pirls_status pirls_inspect_locations(pirls_run *run, pirls_sums *sums) {
    static const double zeros[PIRLS_MAX_ETAS];
    const pirls_point point = {.beta = zeros,
                               .params = run->params,
                               .intercept_only = run->problem.data->joint->constants};
    PIRLS_TRY(pirls_run_pass(run, &point, &(pirls_stage){.mode = PIRLS_STAGE_START}, NULL, sums));
    return pirls_inspect_flags(run, sums->flags);
}
