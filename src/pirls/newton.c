#include "pirls/newton.h"

#include "pirls/search.h"
#include "pirls/tolerance.h"
#include "systems/bounds.h"

/* A line search that keeps less of the step than this calls for damping. */
static const double POOR_LENGTH = 1e-4;

int64_t pirls_newton_limit(const pirls_run *run, int64_t most) {
    if (most == 0) most = PIRLS_DEFAULT_ITERATIONS;
    return run->progress.iterations + (most < INT32_MAX ? most : INT32_MAX);
}

pirls_status pirls_newton_run(pirls_model *model, pirls_newton *newton) {
    const pirls_system *system = model->system;
    pirls_history past = {.least = INFINITY, .objective = INFINITY};
    pirls_step step = {.plan = model->has_gram ? PIRLS_NEXT_GRAM : PIRLS_NEXT_GRADIENT};
    newton->decrement = INFINITY;
    for (;;) {
        PIRLS_TRY(system->step(model, &step));
        PIRLS_TRY(pirls_judge_step(model, newton, &step, &past));
        if (newton->ending != PIRLS_END_LIMIT || *newton->taken >= newton->limit) break;
        ++*newton->taken;

        /* The search's last evaluation is the next step's. */
        pirls_outlook outlook = {&step, newton->previous, pirls_judge_target(model, newton),
                                 newton->wants_fisher};
        pirls_search search = {.plan = system->plan(model, &outlook)};
        PIRLS_TRY((past.flat ? pirls_search_flat : pirls_search_line)(model, &step, &search));
        if (pirls_judge_search(model, newton, &step, &search, &past)) break;
        step = (pirls_step){.plan = search.plan, .damped = search.length < POOR_LENGTH};
        system->arrive(model, search.plan, search.length);
    }
    system->arrive(model, PIRLS_NEXT_GRAM, 0);
    return PIRLS_OK;
}

pirls_status pirls_newton_project(pirls_model *model, double lower, double upper, bool as_start,
                                  double *v) {
    pirls_bounds *bounds = model->bounds;
    pirls_stage stage = model->stage;
    double *beta = model->beta;
    int64_t taken = 0;
    pirls_newton newton = {.tolerance = 1e-6, .taken = &taken, .limit = 50};
    model->stage = (pirls_stage){.mode = PIRLS_STAGE_INTERVAL, .lower = lower, .upper = upper};
    model->point.skip_offset = !as_start;
    if (!as_start) model->bounds = NULL;
    pirls_bounds_clip(model->bounds, model->p, v);
    model->system->reset(model);
    model->beta = v;
    pirls_status status = pirls_model_evaluate(model, v, true);
    newton.enough = 1e-28 * model->objective;
    if (status == PIRLS_OK && model->finite) status = pirls_newton_run(model, &newton);
    model->stage = stage;
    model->point.skip_offset = false;
    model->system->reset(model);
    model->contraction = 1;
    model->beta = beta;
    model->bounds = bounds;
    return status;
}
