#include "fit/trials.h"

#include "families/handle.h"
#include "families/host.h"
#include "rows/walk.h"

int pirls_family_takes_trials(const pirls_family *family) {
    return family && family->pair.distribution && family->pair.distribution->takes_trials;
}

pirls_status pirls_trials_from_counts(int64_t count, const double *successes,
                                      const double *failures, const double *repeats, double *y,
                                      double *weights, double *trials, pirls_error *error) {
    PIRLS_REQUIRE(successes, error);
    PIRLS_REQUIRE(failures, error);
    PIRLS_REQUIRE(y, error);
    PIRLS_REQUIRE(weights, error);
    PIRLS_REQUIRE(trials, error);
    for (int64_t i = 0; i < count; i++) {
        if (successes[i] < 0 || failures[i] < 0)
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "a count is negative. Fix: give the numbers of successes and of "
                                 "failures, or drop the row.");
        trials[i] = successes[i] + failures[i];
        y[i] = trials[i] == 0 ? 0 : successes[i] / trials[i];
        weights[i] = repeats ? repeats[i] * trials[i] : trials[i];
    }
    return PIRLS_OK;
}

static pirls_status check(const pirls_family *family, int64_t count, const double *trials,
                          pirls_error *error) {
    if (!pirls_family_takes_trials(family))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the %s family takes no trials. Fix: leave them out.",
                          pirls_family_name(family));
    for (int64_t i = 0; i < count; i++)
        if (!pirls_is_count(trials[i]))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the number of trials is %g. Fix: give a finite one, 0 or more.",
                                 trials[i]);
    return PIRLS_OK;
}

pirls_status pirls_trials_check(const pirls_run *run, const pirls_options *options) {
    pirls_array trials = options->trials;
    bool given = trials.values || trials.length;
    if (!given && options->trials_term == 0) return PIRLS_OK;
    if (given && (!run->response.y.values || options->trials_term != 0))
        return PIRLS_FAIL(run->error, PIRLS_ERROR_ARGUMENT,
                          "trials need all the rows in one design, and no `trials_term`. Fix: give "
                          "that alone.");
    if (given)
        PIRLS_TRY(pirls_array_check_doubles(trials, "trials", run->problem.data->rows, run->error));
    return check(run->family, trials.length, trials.values, run->error);
}

/* The saturated log-likelihood of wp / trials identical rows. */
static double saturated(const pirls_family *family, const double *params, double y, double wp,
                        double trials) {
    double eta = 0, sums[3] = {0};
    if (trials == 0 || wp == 0) return 0;
    pirls_host_likelihood(pirls_host_builtin(family, PIRLS_FISHER, false), params,
                          PIRLS_LIKELIHOOD_SATURATED, 1, 1, &eta, &y, &trials, sums);
    return wp / trials * sums[0];
}

pirls_status pirls_trials_term(const pirls_family *family, int64_t count, const double *y,
                               const double *weights, const double *trials, double *term,
                               pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(y, error);
    PIRLS_REQUIRE(weights, error);
    PIRLS_REQUIRE(trials, error);
    PIRLS_REQUIRE(term, error);
    PIRLS_TRY(check(family, count, trials, error));
    PIRLS_TRY(pirls_family_check_params(family, false, error));
    *term = 0;
    for (int64_t i = 0; family->traits.has_loglik && i < count; i++)
        *term += saturated(family, family->params, y[i], weights[i], trials[i]) -
                 saturated(family, family->params, y[i], weights[i], weights[i]);
    return PIRLS_OK;
}

static pirls_status add_chunk(pirls_run *run, pirls_chunk *chunk, void *state) {
    const double *trials = (const double *)state + chunk->first;
    for (int64_t i = 0; i < chunk->count; i++)
        chunk->sum += saturated(run->family, run->params, chunk->y[i], chunk->wp[i], trials[i]);
    return PIRLS_OK;
}

pirls_status pirls_trials_saturated(pirls_run *run, const double *trials, double *loglik) {
    pirls_walk walk = {.visit = add_chunk, .state = (void *)trials};
    PIRLS_TRY(pirls_walk_run(run, &walk));
    *loglik = walk.sum;
    return PIRLS_OK;
}
