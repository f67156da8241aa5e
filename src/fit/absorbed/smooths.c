#include "fit/absorbed/smooths.h"

#include "fit/absorbed/rank.h"
#include "systems/given.h"

pirls_status pirls_absorbed_penalize(pirls_solver *solver, pirls_iterative *system,
                                     const pirls_options *options) {
    pirls_error *error = solver->run->error;
    PIRLS_TRY(pirls_given_read(options, system->panel->q, 0, 0, &solver->penalty, error));
    PIRLS_TRY(pirls_smooths_init(&solver->smooths, options->smooths, options->smooth_count,
                                 &solver->penalty, error));
    solver->select = options->select;
    solver->counts_selection = options->counts_selection;
    solver->keeps_penalty = options->smooth_count > 0 || options->penalty.values;
    solver->follow = pirls_iterative_follow;
    int64_t rank = 0;
    if (solver->smooths.count > 0)
        PIRLS_TRY(pirls_absorbed_rank(system, &rank, solver->model->spare));
    solver->absorbed_rank = (double)rank;
    if (solver->penalty.rank > 0) system->penalty = &solver->penalty;
    return PIRLS_OK;
}
