/* Sandwich covariances for rows that come in batches, or are held by workers. */
#include "results/sandwich.h"

#include "scale/reader.h"

typedef struct driver {
    pirls_run run;
    pirls_parts *parts;
    const pirls_fit *fit;
} driver;

static pirls_status ask_parts(void *state, const pirls_request *request, pirls_reply *reply) {
    driver *d = state;
    const pirls_survey *survey = &reply->survey;
    PIRLS_TRY(pirls_gather(&d->run, d->parts, request, reply, NULL));
    if (survey->positive == d->fit->observations &&
        pirls_fit_has_totals(d->fit, survey->weight, survey->weighted_y))
        return PIRLS_OK;
    return PIRLS_FAIL(d->run.error, PIRLS_ERROR_DATA,
                      "the rows are not those that were fitted. Fix: give all of those, and no "
                      "others.");
}

/* The run has no rows and is never opened. Its context leaves the caller's free for the parts. */
static pirls_status drive(pirls_context *own, driver *d, const pirls_family *family,
                          const pirls_sandwich_options *options, double *covariance,
                          pirls_error *error) {
    const pirls_data outline = {.columns = d->fit->columns};
    PIRLS_TRY(pirls_run_make(&d->run, own, &outline, family, &(pirls_response){0}, error));
    PIRLS_TRY(pirls_byrow_check(&d->run, d->fit));
    return pirls_sandwich_write(d->fit, options, (pirls_asker){ask_parts, d, &d->run}, 0,
                                covariance);
}

static pirls_status from_parts(pirls_context *context, const pirls_fit *fit, pirls_parts *parts,
                               const pirls_family *family, const pirls_sandwich_options *options,
                               double *covariance, pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(covariance, error);
    pirls_sandwich_options settings;
    PIRLS_TRY(pirls_sandwich_read(options, fit, &settings, error));
    if (pirls_array_given(settings.clusters))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "clusters are given in the options. Fix: give each %s its own.",
                          parts->noun);
    pirls_context *own = NULL;
    PIRLS_TRY(pirls_context_create(&own, error));
    pthread_mutex_lock(&context->lock);
    own->threads = context->threads;
    pthread_mutex_unlock(&context->lock);
    pirls_status status =
        drive(own, &(driver){.parts = parts, .fit = fit}, family, &settings, covariance, error);
    pirls_parts_free(parts);
    pirls_context_destroy(own);
    return status;
}

pirls_status pirls_fit_sandwich_from_parts(pirls_context *context, const pirls_fit *fit,
                                           int64_t count, pirls_exchange_fn exchange, void *user,
                                           const pirls_family *family,
                                           const pirls_sandwich_options *options,
                                           double *covariance, pirls_error *error) {
    pirls_parts parts;
    PIRLS_TRY(pirls_parts_make(count, exchange, user, &parts, error));
    return from_parts(context, fit, &parts, family, options, covariance, error);
}

pirls_status pirls_fit_sandwich_from_source(pirls_context *context, const pirls_fit *fit,
                                            pirls_source_fn source, void *user,
                                            const pirls_family *family, pirls_backend backend,
                                            const pirls_sandwich_options *options,
                                            double *covariance, pirls_error *error) {
    pirls_reader reader;
    PIRLS_TRY(pirls_reader_open(context, source, user, family, backend, &reader, error));
    pirls_status status =
        from_parts(context, fit, &reader.parts, family, options, covariance, error);
    pirls_part_destroy(reader.part);
    return status;
}
