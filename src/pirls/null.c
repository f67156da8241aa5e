#include "pirls/null.h"

#include "pirls/boundary.h"
#include "pirls/start.h"
#include "systems/dense/dense.h"

/* Enough for a response that is all zeros to take the deviance to nothing. */
enum { ITERATIONS = 100, DEVICE_ROWS = 1 << 24 };

static const pirls_penalty no_penalty;

static pirls_model *init(pirls_dense *dense, pirls_run *run, double *memory) {
    pirls_dense_init(dense, run, 1, &no_penalty, memory);
    dense->model.point.intercept_only = dense->model.rank_known = true;
    return &dense->model;
}

/* Without an offset, the constant that suits one row at the mean response: the optimum itself if
 * the gradient is linear in y, as in every exponential family. NaN if that is not known cheaply. */
static pirls_status guess_constant(pirls_run *run, double *eta) {
    const pirls_family_traits *traits = run->traits;
    double y = run->survey.weighted_y / run->survey.weight, wp = 1, pull = 0, weight = 0;
    *eta = NAN;
    if (run->problem.response.offset.values || traits->by_callback) return PIRLS_OK;
    if (traits->link && traits->mean_is_null_fit) *eta = traits->link(y);
    /* On a device the row kernel must be compiled, which only a long pass repays. */
    if (traits->link || (run->table->reads_device && run->problem.data->rows < DEVICE_ROWS))
        return PIRLS_OK;
    pirls_chunk row = {.count = 1, .y = &y, .wp = &wp};
    *eta = 0;
    for (int k = 0, done = 0; !done; k++) {
        PIRLS_TRY(
            pirls_chunk_rows(run, &row, eta, (pirls_rows){.grad_eta = &pull, .w_solver = &weight}));
        double step = pull / weight, most = 1 + fabs(*eta) / 2;
        *eta = k < 60 && isfinite(step) ? *eta + fmax(-most, fmin(step, most)) : NAN;
        done = isnan(*eta) || fabs(step) < 1e-9 * most;
    }
    return PIRLS_OK;
}

static pirls_status fit(pirls_model *model, pirls_baseline *baseline) {
    pirls_run *run = model->run;
    const pirls_baseline none = {.column = -1, .eta = NAN, .deviance = NAN};
    double guess = NAN;
    PIRLS_TRY(guess_constant(run, &guess));
    /* Only the deviance is wanted, and the last step leaves that an error of the third order. */
    int64_t taken = 0;
    pirls_newton newton = {.tolerance = 1e-4 * sqrt((double)run->survey.positive),
                           .taken = &taken,
                           .limit = ITERATIONS};
    PIRLS_TRY(pirls_start_find(model, isfinite(guess) ? &guess : NULL, &none, newton.tolerance));
    if (!model->finite) return PIRLS_OK;

    pirls_boundary boundary = {.baseline = &none};
    model->stage.reach = pirls_guess_reach(model, &(pirls_baseline){.eta = model->beta[0]});
    PIRLS_TRY(pirls_boundary_descend(model, &newton, &boundary));
    bool inside = !boundary.followed && newton.ending == PIRLS_END_CONVERGED;
    baseline->eta = inside ? model->beta[0] : NAN;
    if (boundary.followed) {
        model->stage.barrier = 0;
        PIRLS_TRY(pirls_boundary_reevaluate(model, false));
    }
    baseline->deviance = model->sums.deviance;
    return PIRLS_OK;
}

pirls_status pirls_null_fit(pirls_run *run, pirls_baseline *baseline) {
    double memory[PIRLS_DENSE_SIZE(1)];
    pirls_dense dense;
    pirls_model *model = init(&dense, run, memory);
    baseline->eta = baseline->deviance = NAN;
    pirls_status status = fit(model, baseline);
    pirls_dense_free(&dense);
    return status;
}

pirls_status pirls_null_at_offset(pirls_run *run, double *deviance) {
    double memory[PIRLS_DENSE_SIZE(1)];
    pirls_dense dense;
    pirls_model *model = init(&dense, run, memory);
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, false));
    *deviance = model->sums.flags & PIRLS_FLAG_OUTSIDE_DOMAIN ? NAN : model->sums.deviance;
    return PIRLS_OK;
}
