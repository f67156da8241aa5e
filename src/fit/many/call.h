/* One call of pirls_fit_many. Small models go first through fit/many/small.h, on the host or the
 * device, and those that it leaves go to the full solver. */
#ifndef PIRLS_MANY_CALL_H
#define PIRLS_MANY_CALL_H

#include <stdatomic.h>

#include "families/host.h"
#include "fit/many/rules.h"
#include "rows/run.h"
#include "systems/penalty.h"

/* The outcome of a model that is left to the full solver, until that has run. */
#define PIRLS_UNFITTED PIRLS_STALLED

struct pirls_many {
    int64_t count;
    pirls_backend backend;
    double *coef, *se, *deviance, *dispersion, *theta, *df_test;
    pirls_outcome *outcomes;
    int64_t columns;
    double **limits; /* NULL, or each model's: NULL where its coefficients are finite */
};

/* With every model unfitted. NULL if there is no memory. */
pirls_many *pirls_many_allocate(int64_t count, int64_t columns);
/* Makes every model unfitted again. */
void pirls_many_clear(pirls_many *many);

/* All of a model's results but its coefficients and their standard errors. */
static inline void pirls_many_set(pirls_many *many, int64_t model, pirls_outcome outcome,
                                  pirls_small_result result, double theta) {
    many->outcomes[model] = outcome;
    many->deviance[model] = result.deviance;
    many->dispersion[model] = result.dispersion;
    many->df_test[model] = result.df_test;
    many->theta[model] = theta;
}

enum { PIRLS_MANY_Y, PIRLS_MANY_WEIGHTS, PIRLS_MANY_OFFSET, PIRLS_MANY_ARRAYS };

/* A model's value for a row is at row * down + model * across. */
typedef struct pirls_many_input {
    pirls_array array;
    int64_t down, across;
    void *fetched; /* the host copy of a device array, to which `array` then refers */
} pirls_many_input;

typedef struct pirls_many_call {
    pirls_problem problem; /* with the whole of the response, and no poll */
    pirls_many_options options;
    pirls_error *error;
    int64_t rows, models;
    int p;
    pirls_many_input arrays[PIRLS_MANY_ARRAYS];
    pirls_penalty penalty;
    pirls_small_rules rules;
    int param_count, theta_index;
    bool estimates_theta; /* in some model */

    /* A small design, expanded: columns `pitch` apart that end in zeros, then each one's largest
     * magnitude. Otherwise NULL. */
    double *x, *peaks;
    int64_t pitch;

    pirls_many *many;
    pthread_t caller;
    double reported; /* when progress last was */
    atomic_llong done;
    atomic_bool cancelled;
} pirls_many_call;

/* ---- input.c ---- */

/* Checks the arguments and fills in all that follows from them. */
pirls_status pirls_many_read(pirls_many_call *call, const pirls_many_options *options);
/* A model's parameters, `param_count` of them. */
const double *pirls_many_params(const pirls_many_call *call, int64_t model);
/* Makes `family` a view of the call's with a model's parameters. It is not to be destroyed. */
pirls_status pirls_many_family(const pirls_many_call *call, int64_t model, pirls_family *family,
                               pirls_error *error);
/* Sets `x`. To read device memory, this and the next need the context's lock. */
pirls_status pirls_many_expand(pirls_many_call *call);
/* Brings to the host what the unfitted models need of the arrays that are on the device. */
pirls_status pirls_many_fetch(pirls_many_call *call);
/* Writes a model's values of an array that is on the host, or its default. */
void pirls_many_gather(const pirls_many_call *call, int array, int64_t model, double *out);

/* ---- crew.c ---- */

/* Any thread may call it. On the caller's it reports progress, at first and then about ten times a
 * second. False once the call is cancelled. */
bool pirls_many_goes_on(pirls_many_call *call);
/* The error of a cancelled call, or PIRLS_OK. */
pirls_status pirls_many_status(const pirls_many_call *call);
/* The threads that `seconds` of work deserve, if it comes in `count` pieces. Takes the context's
 * lock. */
int pirls_many_threads(const pirls_many_call *call, int64_t count, double seconds);
/* The expected seconds of one core for one model, and the passes in that. */
double pirls_many_seconds(const pirls_many_call *call);
double pirls_many_passes(const pirls_many_call *call);

/* Threads that each take models from a queue until there are none. */
typedef struct pirls_crew {
    pirls_many_call *call;
    int threads;
    size_t scratch; /* bytes for each */
    void (*work)(struct pirls_crew *crew, void *scratch);
    const pirls_host_code *code; /* set by pirls_crew_run */
    atomic_llong next;
} pirls_crew;

/* Takes the context's lock, and runs `work` on each thread. */
pirls_status pirls_crew_run(pirls_crew *crew);

/* ---- The ways to fit ---- */

enum { PIRLS_HOST_SMALL_COLUMNS = 64 };

/* Every model of an expanded design, by fit/many/small.h on the host's threads. */
pirls_status pirls_many_fit_small(pirls_many_call *call);
/* The models that are left, each by pirls_fit_create on `backend`. */
pirls_status pirls_many_fit_rest(pirls_many_call *call, pirls_backend backend);

#endif
