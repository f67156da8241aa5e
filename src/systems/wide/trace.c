/* The effective degrees of freedom, by Hutchinson's estimate of a trace from vectors of signs.
 *
 * They are the trace of the hat matrix, which has a row for each of the data. They are also the
 * rank less that of R (X'WX + R R)^-1 R, where R R is the penalty. The smaller matrix is used. If
 * its side is m and its trace t, one vector has a variance of at most twice the lesser of t and m -
 * t. */
#include "base/mix.h"
#include "systems/wide/wide.h"

/* From a SAMPLE of vectors on, twice their own variance serves if it is less. That bound meets the
 * aim with the most of them. */
enum { SAMPLE = 8, MOST_VECTORS = 100 };

/* What a solve may leave, as a part of the standard error. */
static const double BIAS = 0.25;

static double sign_at(int64_t index, int vector) {
    return pirls_mix((uint64_t)index * MOST_VECTORS + (uint64_t)vector) >> 32 & 1 ? 1 : -1;
}

typedef struct probe {
    const pirls_wide *wide;
    int vector;
    double *out;
} probe;

static double draw_columns(const void *argument, int64_t first, int64_t end) {
    const probe *own = argument;
    for (int64_t j = first; j < end; j++)
        own->out[j] = sign_at(j, own->vector) * sqrt(own->wide->ridge[j]);
    return 0;
}

static pirls_status draw_rows(pirls_wide *wide, int vector, double *out) {
    pirls_run *run = wide->model.run;
    int64_t n = run->problem.data->rows;
    double *w = pirls_alloc(n, sizeof *w);
    if (!w) return PIRLS_FAIL_MEMORY(run->error);
    pirls_status status = pirls_wide_table_of(run)->weights(&run->problem, w, run->error);
    for (int64_t i = 0; status == PIRLS_OK && i < n; i++)
        w[i] = sign_at(i, vector) * sqrt(fabs(w[i]));
    if (status == PIRLS_OK) status = pirls_run_transposed(run, w, wide->model.work, out);
    pirls_free(w);
    PIRLS_TRY(status);
    if (!pirls_mask_is_empty(&run->mask)) PIRLS_TRY(pirls_mask_apply(run, run->mask));
    return pirls_wide_ready(wide, wide->model.dropped);
}

/* The standard error that is aimed at. The least of the edf and the residual degrees of freedom is
 * `df`, and the root of twice that is the standard error which sampling gives a dispersion's sum.
 */
static double allowed(double df) { return fmax(1e-3 * df, 0.1 * sqrt(2 * fmax(df, 1e-2))); }

pirls_status pirls_wide_estimate_charge(pirls_wide *wide, double *cost) {
    pirls_model *model = &wide->model;
    int64_t rank = model->p, rows = model->run->survey.positive;
    for (int j = 0; wide->unpenalized > 0 && j < model->p; j++) rank -= model->dropped[j];
    bool by_rows = rows < rank;
    double side = (double)(by_rows ? rows : model->p - wide->unpenalized);
    double mean = 0, squares = 0, error = allowed(side / 2), *r = model->spare;
    for (int count = 1; count <= MOST_VECTORS; count++) {
        if (by_rows)
            PIRLS_TRY(draw_rows(wide, count - 1, r));
        else
            (void)pirls_spread(pirls_model_context(model), model->p, 4e-9, draw_columns,
                               &(probe){wide, count - 1, r});
        pirls_wide_goal goal = {.most = 1};
        double next = 0, edf = 0;
        do {
            goal.enough = BIAS * error;
            PIRLS_TRY(pirls_wide_solve(&wide->solver, r, model->work, &goal));
            next = mean + (goal.gain - mean) / count;
            edf = by_rows ? next : (double)rank - next;
            error = allowed(fmin(edf, (double)rows - edf));
        } while (goal.reached && goal.enough > 2 * BIAS * error);
        squares += (goal.gain - mean) * (goal.gain - next);
        mean = next;
        *cost = goal.reached ? (double)rank - edf : NAN;
        double variance = 2 * fmin(mean, side - mean);
        if (count >= SAMPLE) variance = fmin(variance, 2 * squares / (count - 1));
        if (!goal.reached || (variance >= 0 && variance <= count * error * error)) break;
    }
    return PIRLS_OK;
}
