#include "support/joints.h"

#include <gsl/gsl_cdf.h>

static void release_family(void *family) { pirls_family_destroy(family); }
static void release_data(void *data) { pirls_data_destroy(data); }

pirls_family *make_likelihood(const char *builtin, int64_t classes, const char *column) {
    pirls_likelihood_spec spec = PIRLS_LIKELIHOOD_SPEC_INIT;
    pirls_family *family = NULL;
    spec.builtin = builtin;
    spec.classes = classes;
    spec.column_count = column != NULL;
    spec.column_names = &column;
    ASSERT_OK(pirls_family_create_likelihood(&spec, &family, &error));
    defer(release_family, family);
    return family;
}

pirls_data *make_joined(const pirls_family *family, int64_t rows, const pirls_predictor *predictors,
                        const pirls_array *columns) {
    pirls_data *data = NULL;
    ASSERT_OK(pirls_data_join(family, rows, predictors, columns, &data, &error));
    defer(release_data, data);
    return data;
}

pirls_data *join_two(const pirls_family *family, int64_t rows, const pirls_data *first,
                     const pirls_data *second) {
    return make_joined(family, rows, (pirls_predictor[3]){{.design = first}, {.design = second}},
                       NULL);
}

/* Returns the coefficients that are left, which are any thresholds. */
static const double *find_etas(const joint_sample *s, const double *beta, int64_t i, double *eta) {
    for (int k = 0; k < s->count; k++) {
        eta[k] = s->offsets[k] ? s->offsets[k][i] : 0;
        for (int64_t j = 0; j < s->mixes[k].columns; j++)
            eta[k] += s->mixes[k].x[j * s->rows + i] * *beta++;
    }
    return beta;
}

double joint_row(const joint_sample *s, const double *beta, int64_t i, double y) {
    double eta[JOINT_MOST] = {0};
    const double *thresholds = find_etas(s, beta, i, eta);
    int c = (int)y;
    if (s->kind == MULTINOMIAL) {
        double total = 1;
        for (int k = 0; k < s->count; k++) total += exp(eta[k]);
        return (c ? eta[c - 1] : 0) - log(total);
    }
    if (s->kind == ORDINAL)
        return log((c < JOINT_MOST ? gsl_cdf_logistic_P(thresholds[c] - eta[0], 1) : 1) -
                   (c > 0 ? gsl_cdf_logistic_P(thresholds[c - 1] - eta[0], 1) : 0));
    if (s->kind == WEIBULL)
        return log(
            (s->event[i] ? gsl_ran_weibull_pdf : gsl_cdf_weibull_Q)(y, exp(eta[0]), exp(-eta[1])));
    double zero = gsl_cdf_logistic_P(eta[1], 1), theta = exp(eta[2]);
    return log(zero * (c == 0) +
               (1 - zero) * gsl_ran_negative_binomial_pdf(c, theta / (theta + exp(eta[0])), theta));
}

double joint_loglik(const joint_sample *s, const double *beta) {
    long double sum = 0;
    for (int64_t i = 0; i < s->rows; i++)
        if (s->weights[i] > 0) sum += s->weights[i] * joint_row(s, beta, i, s->y[i]);
    return (double)sum;
}

static void draw_row(joint_sample *s, int64_t i) {
    double eta[JOINT_MOST] = {0};
    (void)find_etas(s, s->truth, i, eta);
    s->weights[i] = i % 13 == 5 ? 0 : gsl_ran_flat(rng, 0.5, 1.5);
    if (s->kind == WEIBULL) {
        double time = gsl_ran_weibull(rng, exp(eta[0]), exp(-eta[1])),
               end = gsl_ran_exponential(rng, 8);
        s->event[i] = time < end;
        s->y[i] = fmin(time, end);
    } else if (s->kind == ZINB) {
        double theta = exp(eta[2]);
        bool zero = gsl_ran_logistic(rng, 1) < eta[1];
        s->y[i] = zero ? 0 : gsl_ran_negative_binomial(rng, theta / (theta + exp(eta[0])), theta);
    } else {
        double left = gsl_rng_uniform(rng);
        while (s->y[i] < JOINT_MOST && (left -= exp(joint_row(s, s->truth, i, s->y[i]))) > 0)
            s->y[i]++;
    }
}

joint_sample joint_draw(int kind, int64_t rows, const char *first, const char *second) {
    static const char *const names[] = {"multinomial", "ordinal", "zero_inflated_negative_binomial",
                                        "weibull"};
    joint_sample s = {.kind = kind,
                      .rows = rows,
                      .y = DOUBLES(rows),
                      .weights = DOUBLES(rows),
                      .event = DOUBLES(rows)};
    s.family = make_likelihood(names[kind], kind <= ORDINAL ? JOINT_CLASSES : 0,
                               kind == WEIBULL ? "event" : NULL);
    s.count = kind == ORDINAL ? 1 : (int)pirls_family_predictor_count(s.family);
    pirls_predictor predictors[JOINT_MOST] = {0};
    for (int k = 0; k < s.count; k++) {
        bool shares = kind == MULTINOMIAL && k > 0 && (k + 1 < s.count || !second);
        bool constant = k > 0 && !shares && (!second || (kind == ZINB && k == 2));
        s.mixes[k] = shares ? s.mixes[0] : make_mix(rows, k == 0 ? first : constant ? "1" : second);
        s.offsets[k] = k < 2 ? DOUBLES(rows) : NULL;
        for (int64_t i = 0; k < 2 && i < rows; i++)
            s.offsets[k][i] = gsl_ran_gaussian(rng, 0.2) + (kind >= ZINB && k == 0) * 1.5;
        predictors[k] = (pirls_predictor){constant ? NULL : s.mixes[k].data,
                                          doubles(k ? s.offsets[k] : NULL, rows)};
    }
    pirls_array event = doubles(s.event, rows);
    s.data = make_joined(s.family, rows, predictors, &event);
    s.columns = pirls_data_columns(s.data);
    double *next = s.truth = DOUBLES(s.columns);
    for (int k = 0; k < s.count; k++) {
        const double *beta = random_beta(&s.mixes[k], 0.5);
        for (int64_t j = 0; j < s.mixes[k].columns; j++) *next++ = beta[j];
    }
    for (int c = 0; kind == ORDINAL && c < JOINT_MOST; c++) *next++ = 0.8 * (c - 2);
    for (int64_t i = 0; i < rows; i++) draw_row(&s, i);
    s.response =
        (pirls_response){doubles(s.y, rows), doubles(s.weights, rows), doubles(s.offsets[0], rows)};
    return s;
}
