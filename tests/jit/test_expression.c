/* The expression language, seen through the code that it writes. */
#include <locale.h>
#include <string.h>

#include "base/text.h"
#include "jit/expression.h"
#include "support/specs.h"

static char *finish(pirls_text *text) {
    char *string = pirls_text_finish(text);
    ck_assert_ptr_nonnull(string);
    defer(pirls_free, string);
    return string;
}

static pirls_status write_body(pirls_spec spec, char **body) {
    pirls_status status = pirls_expression_body(&spec, body, NULL, &error);
    defer(pirls_free, *body);
    return status;
}

static pirls_status try_deviance(const char *deviance) {
    char *body = NULL;
    return write_body(with_param(expression_spec("exp(eta)", deviance, NULL), "k", 1), &body);
}

static void assert_start_code(const char *start, const char *expected) {
    pirls_spec spec = with_param(body_spec(""), "t1", 1);
    spec.start = start;
    char *code = NULL;
    ASSERT_OK(pirls_expression_start(&spec, &code, NULL, &error));
    defer(pirls_free, code);
    ck_assert_msg(strstr(code, expected), "%s gave %s", start, code);
}

static void assert_numbers(void) {
    assert_start_code("1 / 2", "= 0.5;");
    assert_start_code("12.5e-1 + .25 + 1.", "= 2.5;");
    assert_start_code("1E+20", "= 1e+20;");
    assert_start_code("-1.5e-7", "= -1.5e-07;");
    assert_start_code("0.1 + 0.2", "= 0.30000000000000004;");
    assert_start_code("1e-99999999999999999999", "= 0.0;");
}

TEST(literals_are_doubles) { assert_numbers(); }

static void restore_locale(void *unused) {
    (void)unused;
    (void)setlocale(LC_NUMERIC, "C");
}

/* Everything in it that holds a number has a fraction. */
static const char *source_with_fractions(void) {
    pirls_spec spec = expression_spec("exp(0.5 * eta)", "2.5 * (xlogy(y, y / mu) - y + mu)", NULL);
    spec.start = "log(y + 0.1)";
    spec.loglik = "-1.5 * mu";
    spec.eta_lower = -20.5;
    spec.eta_upper = 30.25;
    return pirls_family_source(make_spec_family(with_param(spec, "k", 1.5)), PIRLS_OBSERVED);
}

/* .ci/faults builds the locale, and requires it. */
TEST(numbers_ignore_the_locale) {
    const char *expected = source_with_fractions();
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8")) {
        skip("the locale de_DE.UTF-8 is not installed");
        return;
    }
    defer(restore_locale, NULL);
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    assert_numbers();
    ck_assert(strcmp(source_with_fractions(), expected) == 0);
}

TEST(operators_group_as_in_c) {
    assert_start_code("10 - 4 - 3", "= 3.0;");
    assert_start_code("24 / 4 / 3 + 2 * 3", "= 8.0;");
    assert_start_code("-2^2", "= -4.0;");
    assert_start_code("2 ** -1 * 4", "= 2.0;");
    assert_start_code("2^1^3", "= 2.0;");
    assert_start_code("y < 1 || y > 2 && !wp ? 3 : 4",
                      "(y_i < 1.0) | ((2.0 < y_i) & (!(wp != 0.0)))");
    assert_start_code("y ? 2 : wp ? 3 : 4", "= y_i != 0.0 ? 2.0 : t2;");
    assert_start_code("floor(y / 49)", "= floor(y_i / 49.0);");
}

TEST(errors_quote_the_place) {
    static const char *const cases[][2] = {
        {"y + lamda",
         "`deviance`, line 1, column 5: unknown name `lamda`.\n  y + lamda\n      ^\n"},
        {"y + lamda", "k, eta, mu, y, pi"},
        {"y +\n gamma(y)", "line 2, column 2: unknown function `gamma`"},
        {"", "column 1: a value is missing"},
        {"y * ", "column 5: a value is missing"},
        {"2y", "column 2: an operator is missing"},
        {"y = 1", "compare with =="},
        {"y; dev", "column 2: this `;` ends no definition"},
        {"y /* c */", "a value is missing"},
        {"y - \xce\xbc", "column 5: this character is not ASCII"},
        {"y \xe2\x88\x92 mu", "\n  y ??? mu\n    ^\n"},
        {"(y", "column 1: this bracket is never closed"},
        {"y)", "column 2: this bracket closes nothing"},
        {"(y ? 1)", "this `?` has no `:`"},
        {"y ? (1 : 2)", "this `:` has no `?`"},
        {"0,5", "comma"},
        {"log(y, 2)", "`log` takes one argument"},
        {"pow(y)", "`pow` takes two arguments"},
        {"0 < y < 1", "comparisons do not chain"},
        {"1e999", "too large"},
        {".", "not a number"}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++)
        ASSERT_FAILS(try_deviance(cases[k][0]), PIRLS_ERROR_COMPILE, cases[k][1]);
    char *body = NULL;
    ASSERT_FAILS(write_body(expression_spec("y", "y", NULL), &body), PIRLS_ERROR_COMPILE, "`mean`");
    ASSERT_FAILS(write_body(with_param(expression_spec("eta", "y", NULL), "y", 1), &body),
                 PIRLS_ERROR_COMPILE, "parameter `y`");
}

static char *repeat(const char *before, const char *middle, const char *after, int count) {
    pirls_text text = {0};
    for (int k = 0; k < count; k++) pirls_text_append(&text, before);
    pirls_text_append(&text, middle);
    for (int k = 0; k < count; k++) pirls_text_append(&text, after);
    return finish(&text);
}

TEST(nesting_is_limited) {
    static const char *const forms[][2] = {{"(", ")"},   {"sin(", ")"},     {"-", ""},
                                           {"eta^", ""}, {"y ? mu : ", ""}, {"hypot(mu, ", ")"}};
    for (int k = 0; k < 6; k++) {
        ASSERT_OK(try_deviance(repeat(forms[k][0], "eta", forms[k][1], PIRLS_MAX_NESTING)));
        ASSERT_FAILS(try_deviance(repeat(forms[k][0], "eta", forms[k][1], PIRLS_MAX_NESTING + 1)),
                     PIRLS_ERROR_LIMIT, "64 deep");
    }
}

TEST(size_is_limited) {
    ASSERT_OK(try_deviance(repeat("eta+", "eta ", "", PIRLS_MAX_SOURCE / 4 - 1)));
    ASSERT_FAILS(try_deviance(repeat(" ", "y", "", PIRLS_MAX_SOURCE)), PIRLS_ERROR_LIMIT, "65536");
    ASSERT_FAILS(try_deviance(repeat("mu+y+", "y", "", 13000)), PIRLS_ERROR_LIMIT, "too large");
    ASSERT_FAILS(try_deviance(repeat("sin(mu)*eta*", "y", "", 5000)), PIRLS_ERROR_LIMIT,
                 "too large");
}

static int occurrences(const char *text, const char *word) {
    int count = 0;
    for (; (text = strstr(text, word)); text++) count++;
    return count;
}

TEST(costly_work_is_shared) {
    static const int divisions[] = {0, 2, 1}, logarithms[] = {1, 2, 1};
    for (int k = 0; k < 3; k++) {
        char *body = NULL;
        ASSERT_OK(write_body(restate(3 + k).spec, &body));
        ck_assert_int_eq(occurrences(body, "exp(") + occurrences(body, "std_norm_cdf("), 1);
        ck_assert_int_le(occurrences(body, "log("), logarithms[k]);
        ck_assert_int_le(occurrences(body, " / ") - occurrences(body, "grad_eta / "), divisions[k]);
    }
}

/* ---- What the code computes ---- */

/* The ways to write a link, and how far out each must agree with the built-in one. */
static const struct {
    const char *link, *mean;
    double lowest, highest;
} spellings[] = {{"probit", "std_norm_cdf(eta)", -36, 36},
                 {"probit", "0.5 * erfc(-eta / sqrt(2))", -36, 36},
                 {"logit", "exp(eta) / (1 + exp(eta))", -690, 690},
                 {"logit", "1 - 1 / (exp(eta) + 1)", -690, 690},
                 {"logit", "(1 + tanh(eta / 2)) / 2", -690, 690},
                 {"cloglog", "1 - exp(-exp(eta))", -300, 6.4}};

TEST_IN(tails_stay_exact, PART_REFERENCE, sizeof spellings / sizeof *spellings) {
    enum { ROWS = 60 };
    double eta[ROWS], y[ROWS];
    for (int i = 0; i < ROWS; i++) {
        eta[i] = (i % 2 ? spellings[_i].lowest : spellings[_i].highest) / (1 << i / 6);
        y[i] = i % 3 / 2.0;
    }
    pirls_spec spec = expression_spec(spellings[_i].mean, BINOMIAL_DEVIANCE, "mu * (1 - mu)");
    pirls_rows got = evaluate_rows(make_spec_family(spec), PIRLS_OBSERVED, ROWS, eta, y, NULL);
    pirls_rows want = evaluate_rows(make_family("binomial", spellings[_i].link), PIRLS_OBSERVED,
                                    ROWS, eta, y, NULL);
    for (int i = 0; i < ROWS; i++) {
        ASSERT_NEAR(got.mu[i], want.mu[i], 1e-11 * want.mu[i]);
        ASSERT_NEAR(got.dev[i], want.dev[i], 1e-11 * want.dev[i] + 1e-15);
        ASSERT_NEAR(got.grad_eta[i], want.grad_eta[i], 1e-11 * fabs(want.grad_eta[i]));
        ASSERT_NEAR(got.w_fisher[i], want.w_fisher[i], 1e-11 * want.w_fisher[i]);
        ASSERT_NEAR(got.w_hessian[i], want.w_hessian[i],
                    1e-10 * (want.w_hessian[i] + fabs(want.grad_eta[i])));
    }
}

BACKEND_TEST(a_certain_row_gives_zeros_where_the_mean_underflows) {
    const double eta[] = {-38, -800, 38, 800}, y[] = {0, 0, 1, 1};
    for (int model = 3; model <= 4; model++) {
        int count = model == 3 ? 2 : 4;
        pirls_rows rows = evaluate_rows(make_spec_family(restate(model).spec), PIRLS_OBSERVED,
                                        count, eta, y, NULL);
        for (int i = 0; i < count; i++) {
            ASSERT_NEAR(fabs(rows.dev[i]) + fabs(rows.grad_eta[i]), 0, 1e-15);
            ASSERT_NEAR(fabs(rows.w_fisher[i]) + fabs(rows.w_solver[i]), 0, 1e-15);
            ck_assert(isfinite(rows.z_f[i]) && isfinite(rows.z_h[i]) && rows.flags[i] == 0);
        }
    }
}

BACKEND_LOOP(expressions_flag_invalid_responses_as_the_builtin_does, 3) {
    const double eta[5] = {0}, y[] = {-1, 0, 0.5, 1, 2}, weights[] = {1, 1, 0, 1, 1};
    restatement model = restate(3 + _i);
    pirls_rows got =
        evaluate_rows(make_spec_family(model.spec), PIRLS_OBSERVED, 5, eta, y, weights);
    pirls_rows want =
        evaluate_rows(make_family(model.family, model.link), PIRLS_OBSERVED, 5, eta, y, weights);
    ck_assert_uint_eq(got.flags[0], PIRLS_FLAG_INVALID_RESPONSE);
    ck_assert_mem_eq(got.flags, want.flags, 5 * sizeof *got.flags);
}

TEST_IN(kinks_and_negative_variances_are_flagged, PART_REFERENCE, 1) {
    const double eta[] = {1, 2, 3, -1}, y[4] = {0};
    pirls_spec spec = expression_spec("eta", "sqrt(max(mu - 2, 0))", "mu");
    pirls_rows rows = evaluate_rows(make_spec_family(spec), PIRLS_OBSERVED, 4, eta, y, NULL);
    const uint32_t flags[] = {0, PIRLS_FLAG_NOT_SMOOTH, 0, PIRLS_FLAG_OUTSIDE_DOMAIN};
    ck_assert_mem_eq(rows.flags, flags, sizeof flags);
    ck_assert(rows.grad_eta[0] == 0 && rows.w_hessian[0] == 0);
    ck_assert(rows.w_hessian[2] == -0.125 && rows.w_solver[2] == rows.w_fisher[2]);
}
