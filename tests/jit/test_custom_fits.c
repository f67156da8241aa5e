/* Custom families against the built-in ones, the reference fits and an independent optimiser. */
#include <gsl/gsl_multimin.h>

#include "../../examples/custom_models.h"
#include "support/cases.h"
#include "support/specs.h"

enum { ROWS = 600, COLUMNS = 3 };

typedef struct sample {
    double x[COLUMNS * ROWS], y[ROWS], weights[ROWS], offset[ROWS];
} sample;

static double predictor(const sample *s, const double *beta, int i) {
    double eta = s->offset[i];
    for (int j = 0; j < COLUMNS; j++) eta += s->x[j * ROWS + i] * beta[j];
    return eta;
}

static const sample *simulate(double (*draw)(double eta)) {
    static const double truth[COLUMNS] = {0.4, 0.8, -0.5};
    sample *s = scratch(1, sizeof *s);
    for (int k = 0; k < COLUMNS * ROWS; k++) s->x[k] = k < ROWS ? 1 : gsl_ran_ugaussian(rng);
    for (int i = 0; i < ROWS; i++) {
        s->offset[i] = gsl_ran_flat(rng, -0.2, 0.2);
        s->weights[i] = i % 4;
        s->y[i] = draw(predictor(s, truth, i));
    }
    return s;
}

static pirls_response response_of(const sample *s) {
    return (pirls_response){doubles(s->y, ROWS), doubles(s->weights, ROWS),
                            doubles(s->offset, ROWS)};
}

static pirls_fit *fit_sample(const sample *s, const pirls_family *family) {
    pirls_fit *fit = make_fit(make_dense(s->x, ROWS, COLUMNS), family, response_of(s), NULL);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    return fit;
}

static double draw_count(double eta) { return gsl_ran_poisson(rng, exp(eta)); }
static double draw_probit(double eta) { return gsl_ran_ugaussian(rng) < eta; }
static double draw_amount(double eta) { return gsl_ran_gamma(rng, 2, exp(eta) / 2); }
static double (*const draws[3])(double) = {draw_count, draw_probit, draw_amount};

static void assert_same_fit(const pirls_fit *fit, const pirls_fit *expected, double tolerance) {
    for (int j = 0; j < COLUMNS; j++) {
        double se = pirls_fit_se(expected)[j];
        ASSERT_NEAR(pirls_fit_coef(fit)[j], pirls_fit_coef(expected)[j], tolerance * se);
        ASSERT_NEAR(pirls_fit_se(fit)[j], se, tolerance * se);
    }
    double size = pirls_fit_null_deviance(expected);
    ASSERT_NEAR(pirls_fit_deviance(fit), pirls_fit_deviance(expected), tolerance * size);
    ASSERT_NEAR(pirls_fit_null_deviance(fit), size, tolerance * size);
}

/* ---- Generated built-ins ---- */

static pirls_family *regenerate(const pirls_family *builtin) {
    pirls_spec spec = PIRLS_SPEC_INIT;
    spec.builtin = builtin;
    return make_spec_family(spec);
}

/* Any NaN will do for a NaN. */
static void assert_same_bits(const double *values, const double *expected, int count) {
    for (int i = 0; i < count; i++) {
        ASSERT_NEAR(values[i], expected[i], 0);
        ck_assert(isnan(values[i]) || !signbit(values[i]) == !signbit(expected[i]));
    }
}

static void assert_same_rows(const pirls_family *builtin, pirls_curvature curvature) {
    static const double responses[] = {0, 1, 0.3, 0.95, 4, 250, -2};
    double eta[ROWS], y[ROWS], w[ROWS];
    for (int i = 0; i < ROWS; i++) {
        eta[i] = (i % 2 ? 1 : -1) * exp(gsl_ran_flat(rng, -5, 7));
        y[i] = responses[i % 7];
        w[i] = i % 5 * 0.7;
    }
    pirls_rows got = evaluate_rows(regenerate(builtin), curvature, ROWS, eta, y, w);
    pirls_rows want = evaluate_rows(builtin, curvature, ROWS, eta, y, w);
    const double *pairs[][2] = {{got.mu, want.mu},
                                {got.grad_eta, want.grad_eta},
                                {got.w_fisher, want.w_fisher},
                                {got.w_hessian, want.w_hessian},
                                {got.w_solver, want.w_solver},
                                {got.z_f, want.z_f},
                                {got.z_h, want.z_h},
                                {got.dev, want.dev}};
    for (int k = 0; k < 8; k++) assert_same_bits(pairs[k][0], pairs[k][1], ROWS);
    ck_assert_mem_eq(got.flags, want.flags, ROWS * sizeof *got.flags);
}

TEST_IN(generated_rows_are_identical_for_every_pair, PART_GPU, BUILTIN_PAIRS) {
    assert_same_rows(make_builtin_pair(_i), PIRLS_FISHER);
    assert_same_rows(make_builtin_pair(_i), PIRLS_OBSERVED);
}

/* Each family once and each link at least once, as compiling for the host is slow. */
TEST_IN(generated_rows_are_identical_for_a_sample, PART_CPU, 11) {
    assert_same_rows(make_builtin_pair(10 * _i + (_i + 1) % 10),
                     _i % 2 ? PIRLS_FISHER : PIRLS_OBSERVED);
}

BACKEND_LOOP(generated_fits_are_identical, 3) {
    restatement model = restate(_i);
    const pirls_family *builtin = make_family(model.family, model.link);
    const sample *s = simulate(draws[_i]);
    assert_same_fit(fit_sample(s, regenerate(builtin)), fit_sample(s, builtin), 0);
}

/* ---- Bodies and expressions ---- */

BACKEND_LOOP(restatements_match_the_builtin, RESTATEMENTS) {
    restatement model = restate(_i);
    const sample *s = simulate(draws[_i % 3]);
    assert_same_fit(fit_sample(s, make_spec_family(model.spec)),
                    fit_sample(s, make_family(model.family, model.link)), 1e-8);
}

BACKEND_LOOP(restatements_match_the_reference_fits, RESTATEMENTS) {
    restatement model = restate(_i);
    reference_case c;
    if (!case_load(model.reference, &c)) return;
    pirls_fit *fit = make_fit(c.data, make_spec_family(model.spec), c.response, &c.options);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    case_assert_coef(&c, "coef", "coef_scale", pirls_fit_coef(fit));
    case_assert(&c, "se", pirls_fit_se(fit));
    case_assert(&c, "deviance", &(double){pirls_fit_deviance(fit)});
    case_assert(&c, "null_deviance", &(double){pirls_fit_null_deviance(fit)});
    case_assert(&c, "dispersion", &(double){pirls_fit_dispersion(fit)});
    if (model.spec.loglik) case_assert(&c, "aic", &(double){pirls_fit_aic(fit)});
}

BACKEND_TEST(without_a_variance_the_errors_are_observed) {
    reference_case c;
    if (!case_load(restate(4).reference, &c)) return;
    pirls_spec spec = expression_spec("std_norm_cdf(eta)", BINOMIAL_DEVIANCE, NULL);
    pirls_fit *fit = make_fit(c.data, make_spec_family(spec), c.response, &c.options);
    ck_assert_int_eq(pirls_fit_covariance_curvature(fit), PIRLS_OBSERVED);
    case_assert(&c, "se_observed", pirls_fit_se(fit));
}

BACKEND_TEST(a_parameter_changes_between_fits) {
    pirls_family *family = make_spec_family(negative_binomial_spec(1));
    pirls_family *builtin = make_family("negative_binomial", "log");
    const sample *s = simulate(draw_count);
    for (int size = 2; size <= 20; size *= 10) {
        ASSERT_OK(pirls_family_set_param(family, "size", size, &error));
        ASSERT_OK(pirls_family_set_param(builtin, "theta", size, &error));
        assert_same_fit(fit_sample(s, family), fit_sample(s, builtin), 1e-8);
    }
}

BACKEND_TEST(a_reused_spec_id_runs_the_new_body) {
    const sample *s = simulate(draw_amount);
    for (int k = 3; k <= 5; k += 2) {
        restatement model = restate(k);
        model.spec.spec_id = "reused";
        const pirls_family *family = make_spec_family(model.spec);
        const pirls_family *builtin = make_family(model.family, model.link);
        assert_same_fit(fit_sample(s, family), fit_sample(s, builtin), 1e-8);
        double dev = evaluate_rows(builtin, PIRLS_OBSERVED, 1, s->offset, s->y, NULL).dev[0];
        ASSERT_NEAR(evaluate_rows(family, PIRLS_OBSERVED, 1, s->offset, s->y, NULL).dev[0], dev,
                    1e-12);
    }
}

/* ---- The examples ---- */

static double guess_chance(double eta) { return 0.25 + 0.75 / (1 + exp(-eta)); }
static double draw_answer(double eta) { return gsl_ran_bernoulli(rng, guess_chance(eta)); }
static double draw_outlier(double eta) { return eta + gsl_ran_cauchy(rng, 1); }
static double draw_positive(double eta) {
    double count = 0;
    while (count == 0) count = draw_count(eta);
    return count;
}

static double guessing_loss(double eta, double y) {
    return -2 * log(gsl_ran_bernoulli_pdf((unsigned)y, guess_chance(eta)));
}
static double truncated_loss(double eta, double y) {
    return -2 *
           log(gsl_ran_poisson_pdf((unsigned)y, exp(eta)) / (1 - gsl_ran_poisson_pdf(0, exp(eta))));
}
static double robust_loss(double eta, double y) {
    double r = fabs(y - eta), k = 1.345;
    return r <= k ? r * r : 2 * k * r - k * k;
}

/* Each row's is where its mean is y. For a count of 1 that is a limit, of 0. */
static double least_truncated_loss(const sample *s) {
    double sum = 0;
    for (int i = 0; i < ROWS; i++) {
        double rate = s->y[i];
        for (int k = 0; k < 100; k++) rate = -s->y[i] * expm1(-rate);
        if (s->y[i] > 1) sum += s->weights[i] * truncated_loss(log(rate), s->y[i]);
    }
    return sum;
}

typedef struct objective {
    const sample *s;
    double (*loss)(double eta, double y);
} objective;

static double total_loss(const gsl_vector *beta, void *argument) {
    const objective *o = argument;
    long double sum = 0;
    for (int i = 0; i < ROWS; i++)
        sum += o->s->weights[i] * o->loss(predictor(o->s, beta->data, i), o->s->y[i]);
    return (double)sum;
}

static void release_minimizer(void *minimizer) { gsl_multimin_fminimizer_free(minimizer); }

/* Nelder and Mead's simplex uses no derivatives, and finds the minimum to about 1e-7. */
static const gsl_multimin_fminimizer *minimise(objective *o) {
    double start[COLUMNS] = {0}, steps[COLUMNS] = {0.3, 0.3, 0.3};
    gsl_vector_view from = gsl_vector_view_array(start, COLUMNS),
                    by = gsl_vector_view_array(steps, COLUMNS);
    gsl_multimin_function function = {total_loss, COLUMNS, o};
    gsl_multimin_fminimizer *simplex =
        gsl_multimin_fminimizer_alloc(gsl_multimin_fminimizer_nmsimplex, COLUMNS);
    defer(release_minimizer, simplex);
    gsl_multimin_fminimizer_set(simplex, &function, &from.vector, &by.vector);
    for (int k = 0; k < 1000 && simplex->size > 1e-8; k++) gsl_multimin_fminimizer_iterate(simplex);
    return simplex;
}

BACKEND_LOOP(examples_match_an_independent_optimiser, 4) {
    const char *huber = "abs(y - mu) <= k ? (y - mu)^2 : 2 * k * abs(y - mu) - k^2";
    const struct {
        pirls_spec spec;
        double (*draw)(double eta), (*loss)(double eta, double y);
    } models[] = {
        {guessing_logit(), draw_answer, guessing_loss},
        {zero_truncated_poisson(), draw_positive, truncated_loss},
        {huber_loss(), draw_outlier, robust_loss},
        {with_param(expression_spec("eta", huber, NULL), "k", 1.345), draw_outlier, robust_loss}};
    objective o = {simulate(models[_i].draw), models[_i].loss};
    const gsl_multimin_fminimizer *best = minimise(&o);
    const pirls_fit *fit = fit_sample(o.s, make_spec_family(models[_i].spec));
    for (int j = 0; j < COLUMNS; j++) ASSERT_NEAR(pirls_fit_coef(fit)[j], best->x->data[j], 1e-6);
    double least = models[_i].draw == draw_positive ? least_truncated_loss(o.s) : 0;
    ASSERT_NEAR(pirls_fit_deviance(fit), best->fval - least, 1e-12 * best->fval);
    if (models[_i].spec.loglik) ASSERT_NEAR(pirls_fit_loglik(fit), -best->fval / 2, 1e-9);
}
