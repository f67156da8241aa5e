/* The models that are left to the full solver. */
#include "families/handle.h"
#include "fit/many/call.h"
#include "results/results.h"

/* A fit may call BLAS, which has buffers for only so many callers. */
enum { MOST_THREADS = 32 };
/* From here a single fit keeps the threads busy, and needs the memory of only one. */
static const double LONG_SECONDS = 0.2;

typedef struct rest {
    pirls_crew crew;
    const pirls_data *data;
    pirls_backend backend;
    /* The first model that failed, or the number of models, and how. */
    pthread_mutex_t lock;
    atomic_llong failed;
    pirls_error failure;
} rest;

static int hear(const pirls_progress *progress, void *call) {
    (void)progress;
    return !pirls_many_goes_on(call);
}

/* A NULL `fit` is a model with no valid start. */
static void keep(const pirls_many_call *call, int64_t model, const pirls_fit *fit) {
    pirls_many *many = call->many;
    for (int j = 0; j < call->p; j++) {
        many->coef[model * call->p + j] = fit ? pirls_fit_coef(fit)[j] : NAN;
        many->se[model * call->p + j] = fit ? pirls_fit_se(fit)[j] : NAN;
    }
    if (fit)
        pirls_many_set(many, model, pirls_fit_outcome(fit),
                       (pirls_small_result){pirls_fit_deviance(fit), pirls_fit_dispersion(fit),
                                            pirls_fit_df_test(fit)},
                       pirls_fit_theta(fit));
    else
        pirls_many_set(many, model, PIRLS_STALLED, (pirls_small_result){NAN, NAN, NAN}, NAN);
}

static pirls_status keep_limits(pirls_many *many, int64_t model, const pirls_fit *fit,
                                pirls_error *error) {
    if (fit->cut == 0 && fit->alias_cut == 0) return PIRLS_OK;
    many->limits[model] = pirls_alloc(PIRLS_LIMITS_LENGTH(fit->columns), sizeof(double));
    if (!many->limits[model]) return PIRLS_FAIL_MEMORY(error);
    pirls_fit_write_limits(fit, many->limits[model]);
    return PIRLS_OK;
}

/* `room` has a double for each row of each array. */
static pirls_status fit_model(const rest *work, pirls_context *context, int64_t model, double *room,
                              pirls_error *error) {
    pirls_many_call *call = work->crew.call;
    pirls_array arrays[PIRLS_MANY_ARRAYS];
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++) {
        arrays[k] = call->arrays[k].array;
        if (!call->arrays[k].across) continue;
        arrays[k] = (pirls_array){.values = room + k * call->rows, .length = call->rows};
        pirls_many_gather(call, k, model, room + k * call->rows);
    }
    pirls_family family;
    PIRLS_TRY(pirls_many_family(call, model, &family, error));
    pirls_options options = PIRLS_OPTIONS_INIT;
    options.backend = work->backend;
    options.curvature = call->options.curvature;
    options.method = PIRLS_METHOD_DIRECT;
    options.max_iterations = call->options.max_iterations;
    options.tolerance = call->options.tolerance;
    options.penalty = call->options.penalty;
    options.progress = hear;
    options.user = call;
    pirls_fit *fit = NULL;
    pirls_status status =
        pirls_fit_create(context, work->data, &family,
                         &(pirls_response){arrays[0], arrays[1], arrays[2]}, &options, &fit, error);
    if (status != PIRLS_OK && status != PIRLS_ERROR_START) return status;
    keep(call, model, fit);
    status = fit ? keep_limits(call->many, model, fit, error) : PIRLS_OK;
    pirls_fit_destroy(fit);
    call->done++;
    return status;
}

/* Models are taken in order, so every one before a failure is tried, and the error is the same at
 * any thread count. */
static void fail(rest *work, int64_t model, const pirls_error *error) {
    pthread_mutex_lock(&work->lock);
    if (model < work->failed) {
        work->failed = model;
        work->failure = *error;
    }
    pthread_mutex_unlock(&work->lock);
}

static void take_models(rest *work, pirls_context *context, double *room) {
    const pirls_outcome *outcomes = work->crew.call->many->outcomes;
    pirls_error error;
    for (int64_t model; (model = work->crew.next++) < work->failed;)
        if (outcomes[model] == PIRLS_UNFITTED &&
            fit_model(work, context, model, room, &error) != PIRLS_OK)
            fail(work, model, &error);
}

static void take_part(pirls_crew *crew, void *scratch) {
    rest *work = (rest *)crew;
    pirls_context *context = NULL;
    pirls_error error;
    if (pirls_context_create(&context, &error) == PIRLS_OK) {
        context->threads = 1;
        take_models(work, context, scratch);
    } else {
        fail(work, 0, &error);
    }
    pirls_context_destroy(context);
}

static pirls_status run(rest *work) {
    pirls_many_call *call = work->crew.call;
    pirls_many *many = call->many;
    if (!many->limits) many->limits = (double **)pirls_alloc_zeros(many->count, sizeof(double *));
    if (!many->limits) return PIRLS_FAIL_MEMORY(call->error);
    int64_t count = call->models - call->done;
    double seconds = pirls_many_seconds(call);
    work->crew.threads = pirls_many_threads(call, count < MOST_THREADS ? count : MOST_THREADS,
                                            4 * (double)count * seconds);
    if (work->backend == PIRLS_BACKEND_CPU && work->crew.threads > 1 && seconds < LONG_SECONDS &&
        !call->problem.family->traits.by_callback)
        return pirls_crew_run(&work->crew);
    double *room = pirls_alloc(1, work->crew.scratch);
    if (!room) return PIRLS_FAIL_MEMORY(call->error);
    take_models(work, call->problem.context, room);
    pirls_free(room);
    return pirls_many_status(call);
}

/* An error in the design names its own column. */
static pirls_status report(const rest *work) {
    const pirls_error *failure = &work->failure;
    bool of_model = failure->status == PIRLS_ERROR_DATA && failure->column < 0;
    return PIRLS_FAIL_AT(work->crew.call->error, failure->status, failure->row,
                         of_model ? (int64_t)work->failed : failure->column, "%s",
                         failure->message + failure->cause);
}

static pirls_status fit_on(pirls_many_call *call, const pirls_data *data, pirls_backend backend) {
    rest work = {.crew = {.call = call,
                          .scratch = PIRLS_MANY_ARRAYS * call->rows * sizeof(double),
                          .work = take_part},
                 .data = data,
                 .backend = backend,
                 .failed = call->models};
    pthread_mutex_init(&work.lock, NULL);
    pirls_status status = run(&work);
    pthread_mutex_destroy(&work.lock);
    return status == PIRLS_OK && work.failed < call->models ? report(&work) : status;
}

pirls_status pirls_many_fit_rest(pirls_many_call *call, pirls_backend backend) {
    if (call->done == call->models) return PIRLS_OK;
    pthread_mutex_lock(&call->problem.context->lock);
    pirls_status status = pirls_many_fetch(call);
    pthread_mutex_unlock(&call->problem.context->lock);
    PIRLS_TRY(status);
    if (backend == PIRLS_BACKEND_GPU || !call->problem.data->on_device)
        return fit_on(call, call->problem.data, backend);

    pirls_data *copy = NULL;
    PIRLS_TRY(pirls_data_create(call->rows, &copy, call->error));
    status = pirls_data_add_matrix(
        copy, (pirls_array){.values = call->x, .length = call->pitch * call->p}, call->p,
        PIRLS_COLUMN_MAJOR, call->pitch, call->error);
    if (status == PIRLS_OK) status = fit_on(call, copy, backend);
    pirls_data_destroy(copy);
    return status;
}
