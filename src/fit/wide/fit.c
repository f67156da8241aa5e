#include "fit/wide/fit.h"

#include "fit/estimate.h"
#include "fit/summary.h"
#include "pirls/tolerance.h"
#include "systems/given.h"
#include "systems/wide/wide.h"

/* A solve has so many iterations for each that Newton's method has. */
enum { INNER_ITERATIONS = 25, FEW = 128 };

/* The tolerance is on the errors of all the coefficients together, and no covariance rests on it.
 */
static double tolerance_of(const pirls_wide *wide) {
    double rows = (double)wide->model.run->survey.positive;
    double usual = pirls_default_tolerance(rows);
    return wide->unpenalized > FEW ? usual : fmax(usual, fmin(1e-3, 1e-15 * rows * wide->model.p));
}

static pirls_status solve(pirls_solver *solver, pirls_wide *wide, const pirls_options *options,
                          bool ignores_dispersion, pirls_fit **fit) {
    pirls_run *run = solver->run;
    int64_t p = run->problem.data->columns;
    const double *ridge = options->diagonal_penalty.values;
    PIRLS_TRY(pirls_given_check_diagonal(ridge, p, 0, run->error));
    double *memory = pirls_buffer_reserve(&run->problem.context->workspace,
                                          PIRLS_WIDE_SIZE(p) + (ridge ? 2 : 3) * p, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(run->error);
    solver->fingerprint.beta = memory + PIRLS_WIDE_SIZE(p);
    solver->fingerprint.gradient = solver->fingerprint.beta + p;
    if (!ridge) ridge = memset(solver->fingerprint.gradient + p, 0, p * sizeof *ridge);
    int64_t limit = pirls_newton_limit(run, options->max_iterations);
    PIRLS_TRY(pirls_wide_init(wide, run, ridge, INNER_ITERATIONS * limit, memory));
    run->fingerprint = &solver->fingerprint;

    int theta = run->traits->theta_index;
    wide->tolerance = options->tolerance > 0 ? options->tolerance : tolerance_of(wide);
    solver->model = &wide->model;
    solver->is_finite = wide->unpenalized == 0;
    solver->estimates_theta = theta >= 0 && isnan(run->params[theta]);
    solver->newton = (pirls_newton){
        .tolerance = wide->tolerance, .taken = &run->progress.iterations, .limit = limit};
    PIRLS_TRY(pirls_estimate_all(solver, options->start.values));
    if (!ignores_dispersion && (wide->model.sums.flags & PIRLS_FLAG_NEEDS_VARIANCE))
        return PIRLS_FAIL(
            run->error, PIRLS_ERROR_ARGUMENT,
            "the family's deviance implies no variance, so it has no dispersion. Fix: "
            "give `variance`, or fix the dispersion and use a sandwich covariance.");
    return pirls_summarize(solver, options, fit);
}

pirls_status pirls_wide_fit(pirls_run *run, const pirls_options *options, bool ignores_dispersion,
                            pirls_stage *stage, pirls_fit **fit) {
    pirls_wide wide = {0};
    pirls_solver solver = {.run = run};
    bool reads_all = run->reads_all;
    run->choice.design = NULL; /* the backend holds the curvature, so it must not change */
    pirls_status status = solve(&solver, &wide, options, ignores_dispersion, fit);
    if (status == PIRLS_OK) status = wide.status;
    *stage = wide.model.stage;
    run->fingerprint = NULL;
    run->reads_all = reads_all;
    pirls_separation_free(&solver.separation);
    pirls_buffer_free(&solver.boundary.rows.storage);
    pirls_wide_free(&wide);
    if (status == PIRLS_OK) return status;
    pirls_fit_destroy(*fit);
    *fit = NULL;
    return status;
}
