/* Predictions from a fit with several predictors, with their errors by the delta method. */
#include <inttypes.h>

#include "base/algebra.h"
#include "results/joint/reader.h"

/* An eta that is undetermined has gone to infinity if it has moved this far on the way. */
static const double GONE = 0.5;

/* The arranged vectors, of which the columns of the covariance's root come last. */
enum { ALIAS, ALIAS_SIZE, SWAY, DIRECTION, ROOT };

typedef struct prediction {
    int predictor; /* or -1 for the mean */
    pirls_scale scale;
    int outputs; /* values a row */
    double *values, *se;
    uint8_t *undetermined;
    bool sways; /* the fit is at a limit */
    double *vectors;
    pirls_array weights; /* with `gradients`, `values` has only the totals under these */
    double *gradients;
} prediction;

/* Columns of a tile, its pitch apart. */
typedef struct workspace {
    const pirls_joint_reader *reader;
    const prediction *asked;
    const pirls_joint_tile *in;
    int64_t count, pitch;
    double *values, *variance, *change; /* of each output */
    double *slopes;                     /* three for each output, or one for each eta */
    double *u, *size;                   /* of each eta */
} workspace;

static int64_t scratch_columns(const pirls_joint_reader *reader, const prediction *asked) {
    return 6 * asked->outputs + 3 * reader->layout.etas;
}

static void find_ordinal(const workspace *w) {
    const pirls_terms *terms = &w->in->terms;
    const double *thresholds = pirls_joint_reader_thresholds(w->reader, w->reader->beta);
    pirls_likelihood_rows rows = terms->rows;
    rows.y = w->change;
    for (int64_t c = 0, last = w->asked->outputs - 1; c <= last; c++) {
        double *values = w->values + c * w->pitch, *slopes = w->slopes + 3 * c * w->pitch;
        for (int64_t i = 0; i < w->count; i++) {
            w->change[i] = (double)c;
            w->in->eta[w->pitch + i] = c > 0 ? thresholds[c - 1] : 0;
            w->in->eta[2 * w->pitch + i] = c < last ? thresholds[c] : 0;
        }
        pirls_likelihood_terms(terms->code, &rows, values, slopes, terms->curvatures);
        for (int64_t i = 0; i < w->count; i++) {
            values[i] = exp(values[i]);
            for (int k = 0; k < 3; k++)
                slopes[k * w->pitch + i] = values[i] > 0 ? values[i] * slopes[k * w->pitch + i] : 0;
        }
    }
}

/* Without a response, every y is 0 and every weight 1. */
static void find_values(const workspace *w) {
    const pirls_terms *terms = &w->in->terms;
    int k = w->asked->predictor;
    if (k >= 0 && w->asked->scale == PIRLS_SCALE_LINK) {
        pirls_copy(w->count, w->in->eta + k * w->pitch, w->values);
        pirls_copy(w->count, w->in->tile->ones, w->slopes);
    } else if (k >= 0) {
        pirls_likelihood_parameter(terms->code, k, w->count, w->in->eta + k * w->pitch, w->values,
                                   w->slopes);
    } else if (terms->joint->shape == PIRLS_SHAPE_PLAIN) {
        pirls_likelihood_mean(terms->code, &terms->rows, w->values, w->slopes, NULL);
    } else if (terms->joint->shape == PIRLS_SHAPE_MULTINOMIAL) {
        pirls_likelihood_terms(terms->code, &terms->rows, w->values, w->slopes,
                               w->values + w->pitch);
        for (int64_t i = 0; i < w->count; i++) w->values[i] = exp(w->values[i]);
    } else {
        find_ordinal(w);
    }
}

static const double *vector_of(const workspace *w, int64_t which) {
    return w->asked->vectors + which * pirls_joint_reader_length(w->reader);
}

static void change_ordinal(const workspace *w, const double *thresholds) {
    for (int64_t c = 0, last = w->asked->outputs - 1; c <= last; c++) {
        const double *slopes = w->slopes + 3 * c * w->pitch;
        double below = c > 0 ? thresholds[c - 1] : 0, above = c < last ? thresholds[c] : 0;
        for (int64_t i = 0; i < w->count; i++)
            w->change[c * w->pitch + i] = slopes[i] * w->u[i] + slopes[w->pitch + i] * below +
                                          slopes[2 * w->pitch + i] * above;
    }
}

/* Sets each output's derivative along one of the vectors. */
static void find_change(const workspace *w, int64_t which) {
    pirls_shape shape = w->reader->joint->shape;
    int k = w->asked->predictor;
    const double *v = vector_of(w, which);
    pirls_joint_product(w->in, v, false, w->u);
    if (k < 0 && shape == PIRLS_SHAPE_ORDINAL) {
        change_ordinal(w, pirls_joint_reader_thresholds(w->reader, v));
        return;
    }
    bool classes = k < 0 && shape == PIRLS_SHAPE_MULTINOMIAL;
    const double *slopes = classes ? w->values + w->pitch : w->slopes;
    const double *u = k < 0 ? w->u : w->u + k * w->pitch;
    pirls_clear(w->count, w->change);
    for (int64_t top = 0; top < (k < 0 ? w->reader->layout.etas : 1) * w->pitch; top += w->pitch)
        for (int64_t i = 0; i < w->count; i++) w->change[i] += slopes[top + i] * u[top + i];
    for (int64_t c = w->asked->outputs - 1; classes && c >= 0; c--)
        for (int64_t i = 0; i < w->count; i++)
            w->change[c * w->pitch + i] =
                w->values[c * w->pitch + i] * ((c ? u[(c - 1) * w->pitch + i] : 0) - w->change[i]);
}

static void find_variance(const workspace *w) {
    pirls_clear(w->asked->outputs * w->pitch, w->variance);
    for (int64_t j = 0; j < w->reader->fit->columns; j++) {
        find_change(w, ROOT + j);
        for (int64_t top = 0; top < w->asked->outputs * w->pitch; top += w->pitch)
            for (int64_t i = top; i < top + w->count; i++)
                w->variance[i] += w->change[i] * w->change[i];
    }
}

/* Whether the outputs of row i depend on eta k. An ordinal row's thresholds stand with its mu. */
static bool reads(const workspace *w, int k, int64_t i) {
    pirls_shape shape = w->reader->joint->shape;
    if (w->asked->predictor >= 0) return k == w->asked->predictor;
    return shape == PIRLS_SHAPE_PLAIN ? w->slopes[k * w->pitch + i] != 0
                                      : shape == PIRLS_SHAPE_MULTINOMIAL || k == 0;
}

static void mark_aliased(const workspace *w, uint8_t *marks) {
    double cut = w->reader->fit->alias_cut;
    bool ordinal = w->reader->joint->shape == PIRLS_SHAPE_ORDINAL;
    double shared = ordinal ? *pirls_joint_reader_thresholds(w->reader, vector_of(w, ALIAS)) : 0;
    pirls_joint_product(w->in, vector_of(w, ALIAS), false, w->u);
    pirls_joint_product(w->in, vector_of(w, ALIAS_SIZE), false, w->size);
    for (int k = 0; k < w->reader->layout.etas; k++)
        for (int64_t i = 0, at = k * w->pitch; i < w->count; i++, at++)
            marks[i] |=
                reads(w, k, i) && fabs(w->u[at] - shared) > cut * fmax(1, fabs(w->size[at]));
}

static bool is_open(const workspace *w, int64_t at) {
    return fabs(w->change[at]) > PIRLS_UNDETERMINED * (1 + fabs(w->values[at]));
}

/* A predictor that the limit leaves open is infinite if it was on its way. A mean has all but
 * reached its own limit, unless it too is left open by more than its size. */
static void apply_limits(const workspace *w, uint8_t *marks) {
    int k = w->asked->predictor;
    find_change(w, SWAY);
    if (k >= 0) pirls_joint_product(w->in, vector_of(w, DIRECTION), false, w->u);
    for (int64_t top = 0; top < w->asked->outputs * w->pitch; top += w->pitch)
        for (int64_t i = 0, at = top; i < w->count; i++, at++) {
            if (!(fabs(w->change[at]) > PIRLS_UNDETERMINED * sqrt(w->variance[at]))) continue;
            w->variance[at] = NAN;
            double moved = k < 0 ? 0 : w->u[k * w->pitch + i], limit = copysign(INFINITY, moved);
            if (fabs(moved) <= GONE)
                marks[i] |= k >= 0 || is_open(w, at);
            else if (w->asked->scale == PIRLS_SCALE_LINK)
                w->values[at] = limit;
            else
                pirls_likelihood_parameter(&w->reader->code, k, 1, &limit, &w->values[at], NULL);
        }
}

/* Without errors, a mean needs its variance only if the limit may leave it open. */
static bool needs_limits(const workspace *w) {
    if (w->asked->se || w->asked->predictor >= 0) return true;
    find_change(w, SWAY);
    for (int64_t top = 0; top < w->asked->outputs * w->pitch; top += w->pitch)
        for (int64_t at = top; at < top + w->count; at++)
            if (is_open(w, at)) return true;
    return false;
}

/* Sets `u` to the weighted derivatives of output c by the etas. */
static void weigh_slopes(const workspace *w, const double *weights, int64_t c) {
    pirls_shape shape = w->reader->joint->shape;
    int own = w->asked->predictor;
    const double *slopes = w->slopes + 3 * c * w->pitch, *values = w->values;
    for (int k = 0; k < w->reader->layout.etas; k++)
        for (int64_t i = 0, at = k * w->pitch; i < w->count; i++, at++) {
            double slope = own >= 0 ? (k == own ? slopes[i] : 0)
                           : shape == PIRLS_SHAPE_MULTINOMIAL
                               ? values[c * w->pitch + i] * ((c == k + 1) - values[w->pitch + at])
                               : slopes[at];
            w->u[at] = weights[i] == 0 ? 0 : weights[i] * slope;
        }
}

/* An output's derivatives by the coefficients are the scores of a row that has its slopes. */
static void add_totals(const workspace *w, const uint8_t *marks) {
    const prediction *asked = w->asked;
    double weights[PIRLS_TILE_ROWS];
    pirls_array_widen(&asked->weights, w->in->tile->first, w->count, 1, weights);
    pirls_tile tile = *w->in->tile;
    pirls_joint_tile in = *w->in;
    tile.y = w->change, in.tile = &tile;
    in.terms.slopes = w->u, in.terms.rows.stride = w->pitch;
    for (int64_t c = 0; c < asked->outputs; c++) {
        double sum = 0, *gradient = asked->gradients + c * w->reader->fit->columns;
        weigh_slopes(w, weights, c);
        for (int i = 0; i < w->count; i++) {
            if (weights[i] != 0) sum += marks[i] ? NAN : weights[i] * w->values[c * w->pitch + i];
            w->change[i] = (double)c;
            pirls_joint_reader_add_scores(w->reader, &in, i, gradient, 1);
        }
        asked->values[c] += sum;
    }
}

static void visit(const pirls_joint_reader *reader, const pirls_joint_tile *in, void *state) {
    const prediction *asked = state;
    int64_t pitch = in->tile->pitch, outputs = asked->outputs * pitch,
            etas = reader->layout.etas * pitch;
    double *room = in->rest;
    const workspace w = {reader,
                         asked,
                         in,
                         in->tile->count,
                         pitch,
                         room,
                         room + outputs,
                         room + 2 * outputs,
                         room + 3 * outputs,
                         room + 6 * outputs + etas,
                         room + 6 * outputs + 2 * etas};
    uint8_t marks[PIRLS_TILE_ROWS] = {0};
    find_values(&w);
    bool sways = asked->sways && needs_limits(&w);
    if (asked->se || sways) find_variance(&w);
    if (reader->fit->alias_cut > 0) mark_aliased(&w, marks);
    if (sways) apply_limits(&w, marks);
    if (asked->gradients) {
        add_totals(&w, marks);
        return;
    }
    if (asked->undetermined) memcpy(asked->undetermined + in->tile->first, marks, w.count);
    for (int64_t c = 0; c < asked->outputs; c++)
        for (int64_t i = 0, to = c * reader->joint->base->rows + in->tile->first; i < w.count;
             i++, to++) {
            bool hidden = marks[i] && !asked->undetermined;
            asked->values[to] = hidden ? NAN : w.values[c * pitch + i];
            if (asked->se) asked->se[to] = hidden ? NAN : sqrt(w.variance[c * pitch + i]);
        }
}

static pirls_status check(const pirls_joint_reader *reader, int64_t predictor) {
    const pirls_family *family = reader->run.family;
    const pirls_joint *joint = reader->joint;
    pirls_error *error = reader->run.error;
    int count = joint->shape == PIRLS_SHAPE_ORDINAL ? 1 : joint->count;
    if (predictor >= count)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "predictor %" PRId64 " has no value by row. Fix: give one from 0 to %d.",
                          predictor, count - 1);
    if (predictor >= 0 || joint->shape != PIRLS_SHAPE_PLAIN) return PIRLS_OK;
    if (!reader->likelihood->has_mean)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the family has no mean. Fix: give it one, or predict its parameters.");
    for (int c = 0; c < joint->column_count; c++)
        if (!joint->columns[c].values && pirls_likelihood_mean_reads(family, c))
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "the mean reads the column `%s`. Fix: give it for these rows.",
                              pirls_family_column_name(family, c));
    return PIRLS_OK;
}

static pirls_status run(pirls_joint_reader *reader, prediction *asked) {
    const pirls_fit *fit = reader->fit;
    int64_t p = fit->columns, length = pirls_joint_reader_length(reader);
    if (asked->predictor < 0 && reader->likelihood->classes)
        asked->outputs = reader->likelihood->classes;
    for (int64_t j = 0; j < p && fit->root; j++) asked->sways |= fit->sway[j] != 0;
    int64_t vectors = ROOT + (asked->se || asked->sways ? p : 0);
    asked->vectors = pirls_alloc(vectors * length + p, sizeof(double));
    if (!asked->vectors) return PIRLS_FAIL_MEMORY(reader->run.error);
    double *size = asked->vectors + vectors * length;
    for (int j = 0; j < p; j++) size[j] = fit->alias[j] * pirls_generic((int)p + j);
    const double *first[ROOT] = {fit->alias, size, fit->sway, fit->direction};
    for (int64_t k = 0; k < vectors; k++)
        pirls_joint_reader_arrange(reader, k < ROOT ? first[k] : fit->root + (k - ROOT) * p,
                                   asked->vectors + k * length);
    double seconds = asked->gradients ? 0 : 20e-9 * asked->outputs + 0.1e-9 * (double)(vectors * p);
    return pirls_joint_reader_visit(reader, 0, reader->joint->base->rows,
                                    scratch_columns(reader, asked), seconds, visit, asked);
}

static pirls_status answer(const pirls_joint_call *call, int64_t predictor, prediction asked) {
    pirls_joint_reader reader;
    asked.predictor = (int)predictor, asked.outputs = 1;
    pirls_status status = pirls_joint_reader_open(&reader, call);
    if (status == PIRLS_OK) status = check(&reader, predictor);
    if (status == PIRLS_OK) status = run(&reader, &asked);
    pirls_free(asked.vectors);
    pirls_joint_reader_close(&reader);
    return status;
}

pirls_status pirls_joint_predict(const pirls_joint_call *call, int64_t predictor, pirls_scale scale,
                                 double *values, double *se, uint8_t *undetermined) {
    return answer(
        call, predictor,
        (prediction){.scale = scale, .values = values, .se = se, .undetermined = undetermined});
}

pirls_status pirls_joint_total(const pirls_joint_call *call, pirls_array weights, int64_t predictor,
                               pirls_scale scale, double *totals, double *gradients) {
    return answer(
        call, predictor,
        (prediction){.scale = scale, .values = totals, .weights = weights, .gradients = gradients});
}

pirls_status pirls_fit_predict_parameter(pirls_context *context, const pirls_fit *fit,
                                         const pirls_data *data, const pirls_family *family,
                                         pirls_backend backend, pirls_array offset,
                                         int64_t predictor, pirls_scale scale, double *values,
                                         double *se, uint8_t *undetermined, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(values, error);
    if (!data->joint && predictor == 0)
        return undetermined ? pirls_fit_predict_marked(context, fit, data, family, backend, offset,
                                                       scale, values, se, undetermined, error)
                            : pirls_fit_predict(context, fit, data, family, backend, offset, scale,
                                                values, se, error);
    if (predictor < 0 || (unsigned)scale > PIRLS_SCALE_LINK)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown predictor or scale. Fix: count predictors from 0, and use "
                          "response or link.");
    if (pirls_array_given(offset))
        PIRLS_TRY(pirls_array_check(offset, "offset", data->rows, error));
    const pirls_joint_call call = {
        context, fit, data, family, backend, &(pirls_response){.offset = offset}, error};
    return pirls_joint_predict(&call, predictor, scale, values, se, undetermined);
}

/* Turns the first `vectors` vectors of classes by q values into their differences from class 0. */
static void take_differences(const double *from, int vectors, int64_t p, int64_t q, double *to) {
    for (int k = 0; k < vectors; k++, from += p + q)
        for (int64_t j = 0; j < p; j++) *to++ = from[q + j] - from[j % q];
}

pirls_status pirls_joint_predict_classes(const pirls_joint_call *call, pirls_scale scale,
                                         double *values, uint8_t *undetermined) {
    if (scale != PIRLS_SCALE_RESPONSE)
        return PIRLS_FAIL(call->error, PIRLS_ERROR_ARGUMENT,
                          "coefficients for every class give only probabilities. Fix: use the "
                          "response scale.");
    pirls_data *joined = NULL;
    PIRLS_TRY(pirls_joint_share(call->family, call->data,
                                pirls_family_predictor_count(call->family), &joined, call->error));
    int64_t p = joined->columns;
    double *limits = pirls_alloc_zeros(PIRLS_LIMITS_LENGTH(p), sizeof *limits);
    pirls_status status = limits ? PIRLS_OK : PIRLS_FAIL_MEMORY(call->error);
    if (limits) {
        pirls_fit view = pirls_fit_view_limits(limits, p);
        pirls_joint_call own = *call;
        take_differences(call->fit->finite, 4, p, call->data->columns, view.finite);
        view.alias_cut = call->fit->alias_cut;
        own.fit = &view;
        own.data = joined;
        status = pirls_joint_predict(&own, -1, scale, values, NULL, undetermined);
    }
    pirls_free(limits);
    pirls_data_destroy(joined);
    return status;
}
