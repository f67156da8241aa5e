/* One call from R into the core. No handle outlives its call, so R objects hold no pointers.
 *
 * A request is a named list that the package's R code has built, with the types it states there. */
#ifndef PIRLS_R_CALL_H
#define PIRLS_R_CALL_H

#define R_NO_REMAP
#include <Rinternals.h>
#include <stdbool.h>

#include "pirls.h"

/* The handles here are freed when the call ends, also if R jumps out of it. */
typedef struct r_call {
    SEXP request;
    SEXP jump; /* holds a jump of R's that must wait until the core has returned */
    bool jumped;
    pirls_context *context;
    pirls_data *data, *smaller_data;
    pirls_data *parts[2 * PIRLS_MAX_CLASSES]; /* that those two join */
    int part_count;
    pirls_family *family, *against, *builtin;
    pirls_fit *fit, *larger;
    pirls_path *path;
    pirls_many *many;
    pirls_report *report;
    pirls_error error;
} r_call;

/* Returns its result, or NULL with `call->error` filled. */
typedef SEXP r_routine(r_call *call);
r_routine r_edf;
r_routine r_fit, r_covariance, r_estimates, r_predict, r_diagnose, r_sandwich, r_compare;
r_routine r_profile;
r_routine r_path, r_predict_several, r_many, r_predict_limits, r_effects;
r_routine r_test_smooths;
r_routine r_influence, r_quantile_residuals, r_scores, r_check_rows, r_constant;
r_routine r_mixture;
r_routine r_take, r_gaps, r_distinct, r_used, r_marks, r_mirror;
r_routine r_describe, r_apply, r_from_counts, r_rows, r_validate, r_probe;

/* The routine's result, or the core's error as a list of class "pirls_failure". */
SEXP r_run(r_routine *routine, SEXP request);
/* Frees the context that is kept between calls. */
void r_release(void);

/* Runs R code from within the core. A jump out of it is stopped above the core's frames, and gives
 * false: the core's call must then fail, after which r_run resumes the jump. */
bool r_guard(r_call *call, SEXP (*work)(void *), void *argument);
/* A pirls_progress_fn on an r_call. It lets R take interrupts, and calls the request's `trace`. */
int r_progress(const pirls_progress *progress, void *user);

/* A list's element, or R's NULL; then the same as C values, where R's NULL gives NULL or absent. */
SEXP r_field(SEXP list, const char *name);
int r_integer(SEXP list, const char *name);
double r_double(SEXP list, const char *name);
const char *r_string(SEXP list, const char *name);
pirls_array r_array(SEXP list, const char *name);
pirls_array r_values(SEXP value);

/* Puts `value` under `name` in the next free place of a list from r_list, and returns it. */
SEXP r_list(int length);
SEXP r_put(SEXP list, const char *name, SEXP value);
SEXP r_text(const char *text);
/* A new vector of numbers, logicals or bytes that may be long. */
SEXP r_vector(SEXPTYPE type, int64_t length);
/* A copy of the values; empty if they are NULL. */
SEXP r_doubles(const double *values, int64_t count);

/* Lets the call upload from the request's `mirrors`. */
pirls_status r_use_mirrors(r_call *call);
/* Makes the family of a spec. */
pirls_status r_family(r_call *call, SEXP from, pirls_family **family);
/* Makes the design of a list that has `rows` and `blocks`. */
pirls_status r_data(SEXP from, pirls_data **data, pirls_error *error);
/* Makes the `family` of such a list and its design, which may be `joined`. */
pirls_status r_model_of(r_call *call, SEXP from, pirls_family **family, pirls_data **data);
/* Makes the call's `data` and `family`. */
pirls_status r_model(r_call *call);
/* A value for each row of those, or for each row and class. */
int64_t r_prediction_length(const r_call *call, pirls_scale scale);
pirls_response r_response(SEXP request);

/* Calls `work` on the context's threads, for ranges that cover the length. They are the same at any
 * count of threads. It must not call R. */
typedef void r_range_fn(void *argument, int64_t begin, int64_t end);
void r_in_ranges(r_call *call, int64_t length, r_range_fn *work, void *argument);

/* The vectors of a list as threads may read them, and then one that is all zero. */
typedef struct r_column {
    const void *values;
    int64_t length;
    int type;
} r_column;
r_column *r_columns(SEXP list);

static inline uint64_t r_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

/* A failure ends the function: with its status, or in a routine with NULL. */
#define R_PASS(call)                                                                               \
    do {                                                                                           \
        pirls_status passed = (call);                                                              \
        if (passed != PIRLS_OK) return passed;                                                     \
    } while (0)

#define R_TRY(status)                                                                              \
    do {                                                                                           \
        if ((status) != PIRLS_OK) return NULL;                                                     \
    } while (0)

#endif
