/* pirls_fit_from_parts and pirls_fit_from_source. A source is parts that take turns in this
 * process. */
#include <inttypes.h>

#include "fit/fit.h"
#include "scale/backend.h"
#include "scale/part.h"

static pirls_status solve(pirls_context *own, pirls_whole *whole, const pirls_family *family,
                          const pirls_options *options, pirls_fit **fit, pirls_error *error) {
    pirls_run run;
    PIRLS_TRY(pirls_data_create(1, &whole->outline, error));
    PIRLS_TRY(pirls_data_add_intercept(whole->outline, error));
    PIRLS_TRY(pirls_run_make(&run, own, whole->outline, family, &(pirls_response){0}, error));
    run.report = options->progress;
    run.user = options->user;
    run.progress.objective = NAN;
    PIRLS_TRY(pirls_whole_attach(whole, &run));
    return pirls_fit_run(&run, options, fit);
}

/* The solver holds a context of its own, which leaves the caller's free for the rows. */
static pirls_status fit_parts(pirls_context *context, pirls_parts *parts,
                              const pirls_family *family, const pirls_options *options,
                              pirls_fit **fit, pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(family, error);
    PIRLS_TRY(pirls_family_check_params(family, true, error));
    if (options->firth)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "Firth's penalty needs all the rows in one design. Fix: load them into "
                          "memory, or use a quadratic penalty.");
    pirls_context *own = NULL;
    pirls_whole whole = {.parts = parts};
    PIRLS_TRY(pirls_context_create(&own, error));
    pthread_mutex_lock(&context->lock);
    own->threads = context->threads;
    own->eliminates_any = context->eliminates_any;
    if (context->cache_folder) own->cache_folder = pirls_copy_string(context->cache_folder);
    bool copied = own->cache_folder || !context->cache_folder;
    pthread_mutex_unlock(&context->lock);
    pirls_status status =
        copied ? solve(own, &whole, family, options, fit, error) : PIRLS_FAIL_MEMORY(error);
    pirls_buffer_free(&whole.constants);
    pirls_data_destroy(whole.outline);
    pirls_parts_free(parts);
    pirls_context_destroy(own);
    return status;
}

pirls_status pirls_fit_from_parts(pirls_context *context, int64_t count, pirls_exchange_fn exchange,
                                  void *user, const pirls_family *family,
                                  const pirls_options *options, pirls_fit **fit,
                                  pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    *fit = NULL;
    PIRLS_REQUIRE(exchange, error);
    if (count < 1)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "there are %" PRId64 " parts. Fix: give at least one.", count);
    pirls_options settings;
    PIRLS_TRY(pirls_options_read(options, &settings, error));
    pirls_parts parts = {.exchange = exchange, .user = user, .count = count, .noun = "part"};
    return fit_parts(context, &parts, family, &settings, fit, error);
}

typedef struct reader {
    pirls_source_fn source;
    void *user;
    pirls_part *part;
    bool ended;
} reader;

static pirls_status serve_batch(int64_t index, pirls_message request, pirls_message *reply,
                                void *user, pirls_error *error) {
    reader *r = user;
    pirls_batch batch = {0};
    PIRLS_TRY(r->source(index, &batch, r->user, error));
    r->ended = !batch.data && !batch.empty;
    if (r->ended) return PIRLS_OK;
    PIRLS_TRY(pirls_part_load(r->part, batch.data, &batch.response, error));
    return pirls_part_serve(r->part, request, reply, error);
}

pirls_status pirls_fit_from_source(pirls_context *context, pirls_source_fn source, void *user,
                                   const pirls_family *family, const pirls_options *options,
                                   pirls_fit **fit, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    *fit = NULL;
    PIRLS_REQUIRE(source, error);
    pirls_options settings;
    reader r = {.source = source, .user = user};
    PIRLS_TRY(pirls_options_read(options, &settings, error));
    PIRLS_TRY(pirls_part_create(context, NULL, family, NULL, settings.backend, &r.part, error));
    r.part->expected_passes = 1;
    pirls_parts parts = {.exchange = serve_batch, .user = &r, .ended = &r.ended, .noun = "batch"};
    pirls_status status = fit_parts(context, &parts, family, &settings, fit, error);
    pirls_part_destroy(r.part);
    return status;
}
