/* The effective degrees of freedom, by Hutchinson's estimate of a trace from vectors of signs.
 *
 * They are the trace of the hat matrix, which has a row for each of the data. They are also the
 * rank less that of R (X'WX + R R)^-1 R, where R R is the penalty. The smaller matrix is used. If
 * its side is m and its trace t, one vector has a variance of at most twice the lesser of t and m -
 * t. */
#include "base/mix.h"
#include "systems/wide/wide.h"

/* The vectors and the degrees of freedom have at least this product, up to a limit. */
enum { WORTH = 4096, MOST_VECTORS = 16 };

/* What a solve may leave, as a part of the root of that variance. */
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

pirls_status pirls_wide_charge(pirls_wide *wide, double *cost) {
    pirls_model *model = &wide->model;
    int64_t rank = model->p;
    for (int j = 0; wide->unpenalized > 0 && j < model->p; j++) rank -= model->dropped[j];
    *cost = 0;
    if (wide->unpenalized == model->p) return PIRLS_OK;
    PIRLS_TRY(pirls_wide_ready(wide, model->dropped));
    bool by_rows = model->run->survey.positive < rank;
    double side = (double)(by_rows ? model->run->survey.positive : model->p - wide->unpenalized);
    double total = 0, variance = side / 2, *r = model->spare;
    for (int count = 1; count <= MOST_VECTORS; count++) {
        if (by_rows)
            PIRLS_TRY(draw_rows(wide, count - 1, r));
        else
            (void)pirls_spread(pirls_model_context(model), model->p, 4e-9, draw_columns,
                               &(probe){wide, count - 1, r});
        pirls_wide_goal goal = {.most = 1};
        do {
            goal.enough = BIAS * sqrt(variance / (variance < WORTH ? MOST_VECTORS : 1));
            PIRLS_TRY(pirls_wide_solve(&wide->solver, r, model->work, &goal));
            variance = fmax(fmin(goal.gain, side - goal.gain), 1e-2);
        } while (goal.reached && goal.enough > 4 * BIAS * sqrt(variance));
        total += goal.reached ? goal.gain : NAN;
        *cost = by_rows ? (double)rank - total / count : total / count;
        if (!(count * ((double)rank - *cost) < WORTH)) break;
    }
    return PIRLS_OK;
}
