/* Families that are given by their log-likelihood: their rows, and how those come to be run. */
#include <gsl/gsl_cdf.h>
#include <string.h>

#include "families/definition.h"
#include "families/handle.h"
#include "jit/likelihood/code.h"
#include "jit/source.h"
#include "support/faults.h"
#include "support/gpu_support.h"

static void destroy_family(void *family) { pirls_family_destroy(family); }
static void destroy_report(void *report) { pirls_report_destroy(report); }

static pirls_family *make(pirls_likelihood_spec spec) {
    pirls_family *family = NULL;
    spec.size = sizeof spec;
    ASSERT_OK(pirls_family_create_likelihood(&spec, &family, &error));
    defer(destroy_family, family);
    return family;
}

static pirls_family *make_defined(const pirls_definition *d) {
    return make((pirls_likelihood_spec){.builtin = d->name,
                                        .link = d->predictors[0].link,
                                        .classes = d->shape == PIRLS_SHAPE_PLAIN ? 0 : 4,
                                        .column_count = !!d->columns[0] + !!d->columns[1],
                                        .column_names = d->columns});
}

static pirls_likelihood_spec typed(const char *loglik) {
    static const char *const names[] = {"mu", "theta"}, *const links[] = {"log", "log"};
    return (pirls_likelihood_spec){sizeof(pirls_likelihood_spec), .loglik = loglik,
                                   .predictor_count = 2, names, links};
}

#define MIXTURE                                                                                    \
    "y == 0 ? log((theta / (theta + mu))^theta + pnorm(-mu)) : lgamma(y + theta) - lgamma(theta)"

BACKEND_TEST(every_builtin_passes_validation) {
    for (const pirls_definition *d = NULL; (d = pirls_definition_after(d));) {
        pirls_validation validation = PIRLS_VALIDATION_INIT;
        validation.backend = backend;
        pirls_report *report = NULL;
        ASSERT_OK(pirls_family_validate(context, make_defined(d), &validation, &report, &error));
        defer(destroy_report, report);
        ck_assert_msg(pirls_report_ok(report), "%s: %s", d->name, pirls_report_text(report));
    }
}

static double logit(double z) { return gsl_cdf_logistic_P(z, 1); }
static double cloglog(double z) { return gsl_cdf_gumbel1_Q(-z, 1, 1); }
static double loglog(double z) { return gsl_cdf_gumbel1_P(z, 1, 1); }
static double cauchit(double z) { return gsl_cdf_cauchy_P(z, 1); }

BACKEND_LOOP(an_ordinal_class_lies_between_its_thresholds, 5) {
    static const struct {
        const char *link;
        double (*cdf)(double z);
    } links[] = {{"logit", logit},
                 {"probit", gsl_cdf_ugaussian_P},
                 {"cloglog", cloglog},
                 {"loglog", loglog},
                 {"cauchit", cauchit}};
    const pirls_family *family =
        make((pirls_likelihood_spec){.builtin = "ordinal", links[_i].link, 3});
    double eta[] = {0.4, 0.4, 0.4, NAN, -1, 1.5, -1, 1.5, NAN}, y[] = {0, 1, 2}, values[3];
    ASSERT_OK(pirls_family_terms(context, family, backend, 3, eta, y, NULL, NULL, values, NULL,
                                 NULL, &error));
    double below[] = {0, links[_i].cdf(-1.4), links[_i].cdf(1.1), 1};
    for (int k = 0; k < 3; k++) ASSERT_NEAR(values[k], log(below[k + 1] - below[k]), 1e-13);
}

/* So many rows that any compilation pays. */
#define VAST (INT64_C(1) << 40)

static pirls_likelihood_code open_for(const pirls_family *family, int64_t rows) {
    pirls_likelihood_code code;
    ASSERT_OK(pirls_likelihood_open(context, family, true, rows, &code, &error));
    return code;
}

TEST_IN(compiling_changes_no_bit, PART_CPU, 2) {
    enum { ROWS = 333, OUTPUTS = 11 };
    const pirls_family *family =
        _i ? make(typed(MIXTURE)) : make((pirls_likelihood_spec){.builtin = "ordinal", NULL, 7});
    double *eta = DOUBLES(3L * ROWS), y[ROWS], wp[ROWS],
           (*out)[OUTPUTS][ROWS] = scratch(2, sizeof *out);
    for (int i = 0; i < ROWS; i++) {
        y[i] = i < 130 ? 0 : (double)gsl_rng_uniform_int(rng, 7), wp[i] = i % 5;
        for (int k = 0; k < 3; k++) eta[k * ROWS + i] = k + gsl_ran_cauchy(rng, 0.3);
    }
    const pirls_likelihood_rows rows = {ROWS, ROWS, eta, y, wp, NULL};
    int width = pirls_family_likelihood(family)->width;
    for (int k = 0; k < 2; k++) {
        pirls_likelihood_code code = open_for(family, k ? VAST : 0);
        ck_assert(!code.module == !k);
        pirls_likelihood_value(&code, &rows, out[k][0]);
        pirls_likelihood_terms(&code, &rows, out[k][1], out[k][2], out[k][2 + width]);
    }
    for (int k = 0; k < OUTPUTS; k++)
        for (int i = 0; i < ROWS; i++) ASSERT_NEAR(out[1][k][i], out[0][k][i], 0);
}

CPU_TEST(a_compiler_is_run_only_once_it_pays_and_is_never_needed) {
    if (!in_own_process(0)) return;
    const pirls_family *family = make(typed("y * log(mu) - mu * theta + 0.375 * log(theta)"));
    const char *given = getenv("PIRLS_CC");
    char *compiler = given ? strcpy(scratch(1, strlen(given) + 1), given) : NULL; /* NOLINT */
    ck_assert_ptr_null(open_for(family, 100000).module);
    set_variable("PIRLS_CC", "false");
    ck_assert_ptr_null(open_for(family, VAST).module);
    set_variable("PIRLS_CC", compiler);
    int passes = 1;
    while (passes < 100000 && !open_for(family, 1000000).module) passes++;
    ck_assert(passes > 10 && passes < 100000);
    ck_assert_ptr_nonnull(open_for(family, 1).module);
}

TEST(each_allocation_of_a_likelihood_may_fail) {
    const pirls_likelihood_spec specs[] = {typed(MIXTURE),
                                           {sizeof *specs, .builtin = "zero_truncated_poisson"},
                                           {sizeof *specs, .builtin = "weibull"}};
    watch_host_memory();
    for (int s = 0; s < 3; s++)
        for (int64_t k = 1, requests = 1; k <= requests; k++) {
            pirls_family *family = NULL;
            meter_arm(&host_memory, k, k);
            pirls_status status = pirls_family_create_likelihood(&specs[s], &family, &error);
            ck_assert(family ? status == PIRLS_OK : status == PIRLS_ERROR_MEMORY);
            requests = family ? host_memory.requests : k + 1;
            pirls_family_destroy(family);
            ck_assert_int_eq(host_memory.held, 0);
        }
}

TEST(the_source_is_cuda_c) {
    const pirls_gpu_target target = {.architecture = 90};
    const pirls_nvrtc *nvrtc = find_nvrtc(&target);
    for (const pirls_definition *d = NULL; nvrtc && (d = pirls_definition_after(d));) {
        if (!is_thorough() && strcmp(d->name, "tweedie") != 0) continue;
        const pirls_family *family = make_defined(d);
        char *source = pirls_source_canonical(pirls_likelihood_device_code(family),
                                              "jit/shells/likelihood.cuh", "row");
        defer(pirls_free, source);
        assert_compiles(nvrtc, (pirls_gpu_source){.likelihood = source}, &target);
    }
    const char *pair = pirls_family_device_code(make_family("tweedie", NULL), PIRLS_OBSERVED);
    if (nvrtc) assert_compiles(nvrtc, (pirls_gpu_source){.family = pair}, &target);
}
