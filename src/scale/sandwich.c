/* Sandwich covariances for rows that come in batches, or are held by workers. */
#include "results/sandwich.h"

#include "results/absorbed/record.h"
#include "results/absorbed/spelled.h"
#include "results/adjust.h"
#include "scale/reader.h"
#include "scale/tally.h"

typedef struct driver {
    pirls_run run;
    pirls_parts *parts;
    const pirls_fit *fit;
    pirls_data outline;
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
    d->outline.columns = d->fit->columns;
    PIRLS_TRY(pirls_run_make(&d->run, own, &d->outline, family, &(pirls_response){0}, error));
    PIRLS_TRY(pirls_byrow_check(&d->run, d->fit));
    return pirls_sandwich_write(d->fit, options, (pirls_asker){ask_parts, d, &d->run}, 0,
                                covariance);
}

/* The driver's fit has its effects spelled out. `work` has a matrix and then its columns. */
static pirls_status drive_spelled(pirls_context *own, driver *d, const pirls_family *family,
                                  pirls_sandwich_options options, double *work,
                                  pirls_combination *sum, pirls_error *error) {
    pirls_clustering found = {0}, *wanted = options.clustering;
    int64_t *columns = (int64_t *)(work + sum->side * sum->side);
    PIRLS_TRY(pirls_combination_begin(sum, wanted ? PIRLS_ADJUST_NONE : PIRLS_ADJUST_AUTO, error));
    for (int64_t k = 0; k < sum->side; k++)
        columns[k] = d->fit->levels + (options.columns ? options.columns[k] : k);
    options.columns = columns;
    options.clustering = &found;
    PIRLS_TRY(drive(own, d, family, &options, work, error));
    if (sum->ways) PIRLS_TRY(pirls_tally_clusters(&d->run, d->parts, d->fit, &found));
    if (wanted) *wanted = found;
    pirls_combination_add(sum, (int)sum->ways, work, found);
    return pirls_combination_finish(sum, error);
}

static pirls_status drive_absorbed(pirls_context *own, driver *d, const pirls_family *family,
                                   const pirls_sandwich_options *options, double *covariance,
                                   pirls_error *error) {
    pirls_combination sum = {.fit = d->fit,
                             .kind = options->kind,
                             .ways = options->kind == PIRLS_CLUSTERED,
                             .side = options->column_count,
                             .total = covariance};
    PIRLS_TRY(pirls_spelled_check(d->fit->absorbed->about.factors, error));
    pirls_fit *view = pirls_spelled_view(d->fit);
    double *work = pirls_alloc(sum.side * (sum.side + 1), sizeof *work);
    d->fit = view;
    pirls_status status = view && work ? drive_spelled(own, d, family, *options, work, &sum, error)
                                       : PIRLS_FAIL_MEMORY(error);
    pirls_free(work);
    pirls_fit_destroy(view);
    return status;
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
    pirls_status status = (fit->absorbed ? drive_absorbed : drive)(
        own, &(driver){.parts = parts, .fit = fit}, family, &settings, covariance, error);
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
