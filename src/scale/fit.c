/* pirls_fit_from_parts and pirls_fit_from_source. */
#include "fit/fit.h"
#include "scale/absorbed.h"
#include "scale/reader.h"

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
    if (whole->description.absorbed) return pirls_whole_absorb(whole, &run, options, fit);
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
    pirls_buffer_free(&whole.groupings);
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
    pirls_parts parts;
    PIRLS_TRY(pirls_parts_make(count, exchange, user, &parts, error));
    pirls_options settings;
    PIRLS_TRY(pirls_options_read(options, &settings, error));
    return fit_parts(context, &parts, family, &settings, fit, error);
}

pirls_status pirls_fit_from_source(pirls_context *context, pirls_source_fn source, void *user,
                                   const pirls_family *family, const pirls_options *options,
                                   pirls_fit **fit, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    *fit = NULL;
    pirls_options settings;
    pirls_reader reader;
    PIRLS_TRY(pirls_options_read(options, &settings, error));
    PIRLS_TRY(pirls_reader_open(context, source, user, family, settings.backend, &reader, error));
    pirls_status status = fit_parts(context, &reader.parts, family, &settings, fit, error);
    pirls_part_destroy(reader.part);
    return status;
}
