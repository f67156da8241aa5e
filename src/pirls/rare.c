/* Nearly all that rare events tell lies in their own rows, and a subsample has too few of those.
 * But an event's term in the gradient hardly depends on the coefficients while its mean is small.
 * So the terms of all the events are added up once, and the subsample is fitted with its share of
 * that sum in place of its own. The other rows, of which it has plenty, supply the rest. */
#include "pirls/rare.h"

/* With this many events to a column, a plain subsample leaves as few passes to make. */
static const double PLENTY = 4e4;
static const double MOST_RATE = 0.05, MOST_NOISE = 0.3;

/* A little over that of a log link, for lengths in true standard errors and a count of events in
 * place of rows. */
static const double BEND = 0.6;

static double usual(const pirls_survey *survey) { return survey->weighted_y > survey->weight / 2; }

/* Events for each unit of prior weight. */
static double rate(const pirls_survey *survey) {
    return fabs(survey->weighted_y / survey->weight - usual(survey));
}

/* The rate does not tell: proportions may all be small, or events be common and weigh little. */
static double rows_with_events(const pirls_survey *survey) {
    return (double)(survey->positive - (usual(survey) ? survey->ones : survey->zeros));
}

bool pirls_rare_applies(const pirls_run *run) {
    const pirls_data *data = run->problem.data;
    double events = rows_with_events(&run->survey), p = (double)data->columns;
    double most = fmin(MOST_RATE, pirls_data_row_entries(data) / p) * (double)run->survey.positive;
    double often = rate(&run->survey);
    return often > 0 && often < MOST_RATE && events > 0 && events < fmin(most, PLENTY * p);
}

/* Weights whose log has a variance v are worth exp(-v) of as many equal ones. Chance alone gives
 * the fit a v of columns over events, and the effects themselves may add 1. */
double pirls_rare_worth(const pirls_run *run) {
    return exp(-1 - (double)run->problem.data->columns / rows_with_events(&run->survey));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the pass writes to it */
static pirls_status add_up(pirls_model *model, const double *anchor, int64_t stride, double *out) {
    pirls_point point = model->point;
    point.beta = anchor;
    point.stride = stride;
    point.events_only = true;
    point.usual = usual(&model->run->survey);
    return pirls_run_pass(model->run, &point, &model->stage, NULL, &(pirls_sums){.gradient = out});
}

/* The design's own stage, with no design, adds up the offset and its square. */
static pirls_status measure_offset(pirls_model *model) {
    pirls_point point = {.beta = &(double){0},
                         .params = model->point.params,
                         .intercept_only = true,
                         .stride = model->point.stride};
    double total = 0;
    pirls_sums sums = {.gradient = &total};
    PIRLS_TRY(pirls_run_pass(model->run, &point, &PIRLS_DESIGN_STAGE, NULL, &sums));
    double mean = total / sums.prior_weight;
    model->tilt.offset_variance = fmax(sums.deviance / sums.prior_weight - mean * mean, 0);
    return PIRLS_OK;
}

pirls_status pirls_rare_tilt(pirls_model *model, const double *anchor) {
    pirls_tilt *tilt = &model->tilt;
    if (!tilt->on) PIRLS_TRY(add_up(model, anchor, 1, tilt->whole));
    if (!tilt->on && model->run->response.offset.values) PIRLS_TRY(measure_offset(model));
    tilt->on = true;
    return add_up(model, anchor, model->point.stride, tilt->part);
}

/* The fall for each event is about the v that the offset has not, and the mean of an event's row is
 * exp(v) times the rate. */
bool pirls_rare_assess(pirls_model *model, double fall) {
    const pirls_survey *survey = &model->run->survey;
    model->tilt.skew = exp(model->tilt.offset_variance +
                           fmax(fall, 0) / (model->share * survey->weight * rate(survey)));
    model->tilt.noise = rate(survey) * model->tilt.skew;
    model->bend =
        BEND * sqrt(pirls_model_unit(model) / rate(survey) / pirls_model_mean_weight(model));
    return model->tilt.noise < MOST_NOISE;
}
