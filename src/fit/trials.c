#include "fit/trials.h"

#include <string.h>

#include "jit/module.h"

pirls_status pirls_trials_check(const pirls_run *run, pirls_array trials) {
    if (!trials.values && !trials.length) return PIRLS_OK;
    if (run->relay || strcmp(pirls_family_name(run->family), "binomial") != 0)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_ARGUMENT,
                          "trials need the binomial family, and all the rows in one design. Fix: "
                          "leave them out.");
    PIRLS_TRY(pirls_array_check_doubles(trials, "trials", run->problem.data->rows, run->error));
    for (int64_t i = 0; trials.values && i < trials.length; i++) {
        double count = pirls_array_value(&trials, i);
        if (!(count >= 0 && count < INFINITY))
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, i, -1,
                                 "the number of trials is %g. Fix: give a finite one, 0 or more.",
                                 count);
    }
    return PIRLS_OK;
}

typedef struct tally {
    const pirls_host_code *code;
    const double *trials;
    double loglik;
} tally;

static pirls_status add_chunk(pirls_run *run, pirls_chunk *chunk, void *state) {
    tally *t = state;
    for (int64_t i = 0; i < chunk->count; i++) {
        double trials = t->trials[chunk->first + i], eta = 0, sums[3] = {0};
        if (trials == 0 || chunk->wp[i] == 0) continue;
        pirls_host_likelihood(t->code, run->params, PIRLS_LIKELIHOOD_SATURATED, 1, 1, &eta,
                              chunk->y + i, &trials, sums);
        t->loglik += chunk->wp[i] / trials * sums[0];
    }
    return PIRLS_OK;
}

pirls_status pirls_trials_saturated(pirls_run *run, const double *trials, double *loglik) {
    tally t = {.trials = trials};
    PIRLS_TRY(pirls_host_code_get(run->problem.context, run->family, PIRLS_FISHER, false, &t.code,
                                  run->error));
    PIRLS_TRY(pirls_run_walk(run, add_chunk, &t));
    *loglik = t.loglik;
    return PIRLS_OK;
}
