#include <string.h>

#include "../../examples/custom_models.h"
#include "support/specs.h"

static void release(void *report) { pirls_report_destroy(report); }

static pirls_validation make_validation(const pirls_family *against) {
    pirls_validation validation = PIRLS_VALIDATION_INIT;
    validation.backend = backend;
    validation.against = against;
    return validation;
}

static const pirls_report *validate(const pirls_family *family, pirls_validation validation) {
    pirls_report *report = NULL;
    ASSERT_OK(pirls_family_validate(context, family, &validation, &report, &error));
    defer(release, report);
    return report;
}

static const pirls_check *find(const pirls_report *report, const char *name) {
    int64_t k = 0;
    while (k + 1 < pirls_report_count(report) &&
           strcmp(pirls_report_check(report, k)->name, name) != 0)
        k++;
    ck_assert_str_eq(pirls_report_check(report, k)->name, name);
    return pirls_report_check(report, k);
}

static void assert_verdict(const pirls_report *report, const char *name, pirls_verdict verdict) {
    ck_assert_msg(find(report, name)->verdict == verdict, "%s:\n%s", name,
                  pirls_report_text(report));
}

/* Skipping everything would pass too, so the main checks must have been decided. */
static void assert_passes(const pirls_family *family, const pirls_family *against) {
    const pirls_report *report = validate(family, make_validation(against));
    ck_assert_msg(pirls_report_ok(report), "%s\n%s", pirls_family_spec_id(family),
                  pirls_report_text(report));
    static const char *const decided[] = {"outputs",   "gradient",      "observed_weight",
                                          "curvature", "prior_weights", "working_responses"};
    for (int k = 0; k < 6; k++) assert_verdict(report, decided[k], PIRLS_PASSED);
    assert_verdict(report, "gpu", backend == PIRLS_BACKEND_GPU ? PIRLS_PASSED : PIRLS_SKIPPED);
    assert_verdict(report, "against", against ? PIRLS_PASSED : PIRLS_SKIPPED);
}

TEST_IN(builtin_pairs_validate, PART_REFERENCE | PART_CPU, BUILTIN_PAIRS) {
    assert_passes(make_builtin_pair(_i), NULL);
}

TEST_IN(restatements_validate_against_the_builtin, PART_CPU | PART_GPU, RESTATEMENTS) {
    restatement model = restate(_i);
    assert_passes(make_spec_family(model.spec), make_family(model.family, model.link));
}

TEST_IN(examples_validate, PART_CPU | PART_GPU, 3) {
    const pirls_spec specs[] = {guessing_logit(), zero_truncated_poisson(), huber_loss()};
    assert_passes(make_spec_family(specs[_i]), NULL);
}

/* Textbook formulas, each of which loses every digit in some tail. */
static const char plain_body[] =
    "double e = exp(eta_i), d, d2, v, v1;\n"
    "if (model == 0) mu = e / (1 + e), d = mu * (1 - mu), d2 = d * (1 - 2 * mu);\n"
    "else if (model == 1) mu = 1 - exp(-e), d = e * exp(-e), d2 = d * (1 - e);\n"
    "else if (model == 2) mu = (1 + erf(eta_i / sqrt(2.0))) / 2, d = std_norm_pdf(eta_i),\n"
    "                     d2 = -eta_i * d;\n"
    "else mu = e / (1 - exp(-e)), d = mu * (1 + e - mu), d2 = 0;\n"
    "v = model < 3 ? mu * (1 - mu) : d, v1 = 1 - 2 * mu;\n"
    "grad_eta = wp * (y_i - mu) * d / v;\n"
    "w_hessian = w_fisher = wp * d * d / v;\n"
    "if (PIRLS_CURVATURE_OBSERVED && model < 3)\n"
    "    w_hessian -= wp * (y_i - mu) * (d2 / v - d * d * v1 / (v * v));\n"
    "w_solver = w_hessian > 0 ? w_hessian : fabs(w_fisher);\n"
    "z_f = eta_i + (y_i - mu) / d;\n"
    "z_h = eta_i + grad_eta / w_solver;\n"
    "if (model == 3) dev = 2 * wp * (e + log(1 - exp(-e)) - y_i * eta_i);\n"
    "else dev = 2 * wp * ((y_i > 0 ? y_i * log(y_i / mu) : 0) +\n"
    "                     (y_i < 1 ? (1 - y_i) * log((1 - y_i) / (1 - mu)) : 0));\n";

TEST_IN(lost_digits_are_not_errors, PART_CPU | PART_GPU, 4) {
    static const char *const links[] = {"logit", "cloglog", "probit"};
    assert_passes(make_spec_family(with_param(body_spec(plain_body), "model", _i)),
                  _i < 3 ? make_family("binomial", links[_i]) : NULL);
}

CPU_TEST(a_variance_that_overflows_is_not_an_error) {
    pirls_family *builtin = make_family("negative_binomial", "log");
    ASSERT_OK(pirls_family_set_param(builtin, "theta", 3, &error));
    assert_passes(make_spec_family(negative_binomial_spec(3)), builtin);
}

CPU_TEST(rows_on_a_kink_are_not_errors) {
    const double eta[] = {0, 1.345, -1.345, 1.345 + 1e-7, 1.345 - 1e-4, 0.3, 5}, y[7] = {0};
    pirls_validation validation = make_validation(NULL);
    validation.count = 7, validation.eta = eta, validation.y = y;
    const pirls_report *report = validate(make_spec_family(huber_loss()), validation);
    ck_assert_msg(pirls_report_ok(report), "%s", pirls_report_text(report));
    assert_verdict(report, "observed_weight", PIRLS_PASSED);
}

/* Gamma-log, with the fault that the parameter picks. */
static const char faulty_body[] =
    "mu = exp(eta_i);\n"
    "double ratio = y_i / mu;\n"
    "if (y_i <= 0) flags |= 0x8;\n"
    "grad_eta = wp * (ratio - 1) * (fault == 2 ? 2 : fault == 5 ? 1.0001 : 1);\n"
    "if (fault == 6 && eta_i > 20) grad_eta *= 1.01;\n"
    "w_fisher = wp * (fault == 7 ? 2 : 1);\n"
    "w_hessian = PIRLS_CURVATURE_FISHER && fault != 8 ? w_fisher : wp * ratio;\n"
    "if (fault == 1 && PIRLS_CURVATURE_OBSERVED) w_hessian = w_fisher - grad_eta;\n"
    "w_solver = w_hessian > 0 ? w_hessian : w_fisher;\n"
    "if (fault != 4 || eta_i < 2) z_f = eta_i + grad_eta / w_fisher;\n"
    "z_h = (fault == 9 ? 0 : eta_i) + grad_eta / w_solver;\n"
    "dev = 2 * (fault == 3 ? 1 : wp) * (ratio - (fault == 11 ? 0 : 1) - log(ratio));\n"
    "if (fault == 10) flags |= 0x80;\n"
    "if (fault == 12) dev = sqrt(-1 - mu);\n"
    "#ifdef __CUDACC__\n"
    "if (fault == 13) mu *= 1.000001;\n"
    "#endif\n";

static pirls_family *faulty(int fault) {
    return make_spec_family(with_param(body_spec(faulty_body), "fault", fault));
}

CPU_TEST(planted_faults_are_caught_and_named) {
    static const struct {
        const char *check, *field, *sound;
    } faults[] = {{"observed_weight", "w_hessian", "gradient"},
                  {"gradient", "grad_eta", "observed_weight"},
                  {"prior_weights", "dev", "working_responses"},
                  {"outputs", "z_f", "working_responses"},
                  {"gradient", "grad_eta", "observed_weight"},
                  {"gradient", "grad_eta", "fisher_weight"},
                  {"fisher_weight", "w_fisher", "observed_weight"},
                  {"curvature", "w_hessian", "observed_weight"},
                  {"working_responses", "z_h", "gradient"},
                  {"flags", "flags", "gradient"},
                  {"against", "dev", "gradient"}};
    const pirls_family *builtin = make_family("gamma", "log");
    assert_passes(faulty(0), builtin);
    for (int k = 0; k < 11; k++) {
        const pirls_report *report = validate(faulty(k + 1), make_validation(builtin));
        const pirls_check *check = find(report, faults[k].check);
        assert_verdict(report, faults[k].check, PIRLS_FAILED);
        assert_verdict(report, faults[k].sound, PIRLS_PASSED);
        ck_assert(!pirls_report_ok(report) && check->discrepancy > check->tolerance);
        ck_assert_str_eq(check->field, faults[k].field);
        ck_assert(strstr(check->message, check->field) && strstr(check->message, "Fix: "));
        ck_assert(strstr(pirls_report_text(report), check->message));
    }
}

CPU_TEST(a_deviance_that_is_never_finite_fails) {
    const pirls_check *check = find(validate(faulty(12), make_validation(NULL)), "outputs");
    ck_assert(check->verdict == PIRLS_FAILED && strcmp(check->field, "dev") == 0);
}

GPU_TEST(a_difference_on_the_device_is_caught) {
    const pirls_check *check = find(validate(faulty(13), make_validation(NULL)), "gpu");
    ck_assert(check->verdict == PIRLS_FAILED && strcmp(check->field, "mu") == 0);
}

CPU_TEST(the_worst_of_the_callers_rows_is_named) {
    enum { ROWS = 1300, BAD = 1111 };
    double *eta = DOUBLES(ROWS), *y = DOUBLES(ROWS), *weights = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) {
        eta[i] = gsl_ran_flat(rng, -15, 15);
        y[i] = exp(eta[i] + gsl_ran_ugaussian(rng));
        weights[i] = i % 5;
    }
    pirls_validation validation = make_validation(NULL);
    validation.count = ROWS, validation.eta = eta, validation.y = y, validation.weights = weights;
    ck_assert(pirls_report_ok(validate(faulty(6), validation)));
    eta[BAD] = 25;
    const pirls_check *check = find(validate(faulty(6), validation), "gradient");
    ck_assert(check->verdict == PIRLS_FAILED && check->row == BAD);
    ck_assert(check->eta == 25 && check->y == y[BAD] && check->weight == weights[BAD]);
    ASSERT_NEAR(check->value / check->expected, 1.01, 1e-8);
}

TEST(validation_uses_a_gpu_only_if_there_is_one) {
    bool usable = pirls_context_probe(context, PIRLS_BACKEND_GPU, NULL) == PIRLS_OK;
    const pirls_family *family = make_family("poisson", NULL);
    pirls_report *report = NULL;
    ASSERT_OK(pirls_family_validate(context, family, NULL, &report, &error));
    defer(release, report);
    ck_assert(pirls_report_ok(report) && !pirls_report_check(report, pirls_report_count(report)));
    assert_verdict(report, "gpu", usable ? PIRLS_PASSED : PIRLS_SKIPPED);
    if (usable) return;
    pirls_validation validation = make_validation(NULL);
    validation.backend = PIRLS_BACKEND_GPU;
    ASSERT_FAILS(pirls_family_validate(context, family, &validation, &report, &error),
                 PIRLS_ERROR_NO_GPU, "");
}

static pirls_status attempt(const pirls_family *family, pirls_validation validation) {
    pirls_report *report = NULL;
    pirls_status status = pirls_family_validate(context, family, &validation, &report, &error);
    ck_assert_ptr_null(report);
    return status;
}

TEST(validation_refuses_bad_arguments) {
    const pirls_family *family = make_family("poisson", NULL);
    const double eta[] = {0, NAN}, y[] = {1, 1};
    pirls_validation validation = make_validation(NULL);
    validation.backend = PIRLS_BACKEND_CPU;
    ASSERT_FAILS(attempt(NULL, validation), PIRLS_ERROR_ARGUMENT, "family");
    ASSERT_FAILS(attempt(family, (pirls_validation){0}), PIRLS_ERROR_ARGUMENT, "_INIT");
    ASSERT_FAILS(attempt(make_family("tweedie", NULL), validation), PIRLS_ERROR_ARGUMENT, "power");
    validation.count = -1;
    ASSERT_FAILS(attempt(family, validation), PIRLS_ERROR_ARGUMENT, "-1 rows");
    validation.count = 2;
    ASSERT_FAILS(attempt(family, validation), PIRLS_ERROR_ARGUMENT, "eta");
    validation.eta = eta, validation.y = y;
    ASSERT_FAILS(attempt(family, validation), PIRLS_ERROR_DATA, "row 1");
}
