#include "support/paths.h"

pirls_path_options path_options(void) {
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.backend = backend;
    return options;
}

static void release(void *path) { pirls_path_destroy(path); }

pirls_path *make_path(const pirls_data *data, const pirls_family *family, pirls_response response,
                      const pirls_path_options *options) {
    pirls_path *path = NULL;
    ASSERT_OK(pirls_path_create(context, data, family, &response, options, &path, &error));
    defer(release, path);
    return path;
}

pirls_path *sample_path(const sample *s, const pirls_path_options *options) {
    return make_path(make_dense(s->x, s->n, s->p), s->family, sample_response(s), options);
}

static double weight_of(const sample *s, int64_t i) { return s->weights ? s->weights[i] : 1; }

static double total_weight(const sample *s) {
    double total = 0;
    for (int64_t i = 0; i < s->n; i++) total += weight_of(s, i);
    return total;
}

static double entry(pirls_array array, int64_t j, double fallback) {
    return array.values ? ((const double *)array.values)[j] : fallback;
}

double sample_spread(const sample *s, int64_t j) {
    const double *x = s->x + j * s->n;
    long double sum = 0, squares = 0, total = total_weight(s);
    for (int64_t i = 0; i < s->n; i++) sum += weight_of(s, i) * (long double)x[i];
    for (int64_t i = 0; i < s->n; i++)
        squares += weight_of(s, i) * (x[i] - sum / total) * (x[i] - sum / total);
    return sqrt((double)(squares / total));
}

double sample_deviance(const sample *s, const double *coef, double *grad_eta) {
    pirls_rows out = {
        .grad_eta = grad_eta, .dev = DOUBLES(s->n), .flags = scratch(s->n, sizeof(uint32_t))};
    ASSERT_OK(pirls_family_rows(context, s->family, PIRLS_BACKEND_REFERENCE, PIRLS_FISHER, s->n,
                                sample_eta(s, coef), s->y, s->weights, &out, &error));
    long double deviance = 0;
    for (int64_t i = 0; i < s->n; i++) {
        if (weight_of(s, i) > 0)
            deviance += out.flags[i] & PIRLS_FLAG_OUTSIDE_DOMAIN ? INFINITY : out.dev[i];
        else if (grad_eta)
            grad_eta[i] = 0;
    }
    return (double)deviance;
}

typedef struct multipliers {
    double l1, l2;
} multipliers;

static multipliers penalty_of(const sample *s, const pirls_path_options *options, double lambda,
                              int64_t j) {
    double scale = options->standardize ? sample_spread(s, j) : 1;
    if (scale < 1e-14) scale = 1;
    double size = lambda * entry(options->penalty_factor, j, j > 0) * scale;
    return (multipliers){size * options->l1_ratio, size * (1 - options->l1_ratio) * scale};
}

double path_objective(const sample *s, const pirls_path_options *options, double lambda,
                      const double *coef) {
    double objective = sample_deviance(s, coef, NULL) / (2 * total_weight(s));
    for (int64_t j = 0; j < s->p; j++) {
        multipliers m = penalty_of(s, options, lambda, j);
        objective += m.l1 * fabs(coef[j]) + m.l2 * coef[j] * coef[j] / 2;
    }
    return objective;
}

/* The fastest that the objective falls in any one coefficient, over the size of that gradient's
 * terms. Infinite outside the bounds. */
static double violation(const sample *s, const pirls_path_options *options, double lambda,
                        const double *coef) {
    double *g = DOUBLES(s->n), total = total_weight(s), worst = 0, typical = 0;
    (void)sample_deviance(s, coef, g);
    for (int64_t i = 0; i < s->n; i++) typical += g[i] * g[i] / (double)s->n;
    for (int64_t j = 0; j < s->p; j++) {
        double lower = entry(options->lower, j, -INFINITY), pull = 0, squares = 1e-300;
        double upper = entry(options->upper, j, INFINITY);
        if (!(coef[j] >= lower && coef[j] <= upper)) return INFINITY;
        for (int64_t i = 0; i < s->n; i++) {
            pull += s->x[j * s->n + i] * g[i];
            squares += s->x[j * s->n + i] * s->x[j * s->n + i];
        }
        multipliers m = penalty_of(s, options, lambda, j);
        pull = pull / total - m.l2 * coef[j];
        double up = coef[j] < upper ? pull - (coef[j] < 0 ? -m.l1 : m.l1) : 0;
        double down = coef[j] > lower ? -pull - (coef[j] > 0 ? -m.l1 : m.l1) : 0;
        worst = fmax(worst, fmax(up, down) * total / sqrt(squares * typical));
    }
    return worst;
}

void assert_path_optimal(const sample *s, const pirls_path_options *options, const pirls_path *path,
                         pirls_outcome outcome, double tolerance) {
    for (int64_t k = 0; k < pirls_path_count(path); k++) {
        const double *coef = pirls_path_coef(path) + k * s->p;
        double lambda = pirls_path_lambdas(path)[k], deviance = sample_deviance(s, coef, NULL);
        double objective = path_objective(s, options, lambda, coef);
        int64_t nonzero = 0;
        for (int64_t j = 0; j < s->p; j++) nonzero += coef[j] != 0;
        ck_assert_msg(pirls_path_outcome(path, k) == outcome, "lambda %d: %s", (int)k,
                      pirls_outcome_name(pirls_path_outcome(path, k)));
        ASSERT_NEAR(violation(s, options, lambda, coef), 0, tolerance);
        ASSERT_NEAR(pirls_path_deviance(path)[k], deviance, 1e-10 * (1 + deviance));
        ASSERT_NEAR(pirls_path_objective(path)[k], objective, 1e-10 * objective);
        ck_assert_int_eq(pirls_path_nonzero(path)[k], nonzero);
    }
}

void add_weights_and_offset(sample *s) {
    s->weights = DOUBLES(s->n);
    s->offset = DOUBLES(s->n);
    for (int64_t i = 0; i < s->n; i++) {
        s->weights[i] = i % 11 == 3 ? 0 : gsl_ran_flat(rng, 0.5, 2);
        s->offset[i] = gsl_ran_flat(rng, -0.02, 0.02);
    }
}

void assert_same_coef(const double *coef, const double *expected, int64_t count) {
    for (int64_t j = 0; j < count; j++) ASSERT_NEAR(coef[j], expected[j], 1e-8);
}
