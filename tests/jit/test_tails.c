/* Logarithms of distribution functions, and their derivatives, far into the tails. */
#include "families/family.h"
#include "support/gpu_support.h"
#include "support/simulate.h"
#include "support/specs.h"

/* At y = 1: eta, the value and its two derivatives, from mpmath at 600 digits. */
static const struct {
    const char *text;
    int count;
    double points[7][4];
} exact[] = {
    {"log(pnorm(eta))",
     7,
     {{-1000000, -500000000014.734, 1000000.000001, -0.999999999999},
      {-60, -1805.01356068057, 60.0166574202411, -0.999722684116585},
      {-20.5, -214.066728963264, 20.5485510524358, -0.997653779627529},
      {-19.5, -194.016965777497, 19.5510158025806, -0.99741076243505},
      {0.3, -0.481410161588481, 0.617220853612734, -0.566127838218253},
      {9, -1.12858840595384e-19, 1.02797735716689e-18, -9.25179621450202e-18},
      {30, -4.90671392714819e-198, 1.47364613487855e-196, -4.42093840463564e-195}}},
    {"log(1 - pnorm(2 * eta))",
     2,
     {{-10, -2.75362411860623e-89, -1.10418967243195e-87, -4.41675868972781e-86},
      {500, -500007.826694812, -2000.001999996, -3.999996000024}}},
    {"log(erfc(eta) / 2)",
     2,
     {{-8, -5.61214858649146e-30, -9.04853398427992e-29, -1.44776543748479e-27},
      {40, -1604.95470383383, -80.0249843993578, -1.99937616883308}}},
    {"log(dnorm(eta) * plogis(eta))", 1, {{-900, -405900.918938533, 901, -1}}},
    {"log(y / (1 - plogis(eta)))",
     2,
     {{-50, 1.92874984796392e-22, 1.92874984796392e-22, 1.92874984796392e-22}, {900, 900, 1, 0}}},
    {"log(1 - exp(-exp(eta)))",
     6,
     {{-900, -900, 1, -0},
      {-40, -40, 1, -2.12417712764579e-18},
      {-3.1, -3.12244004301695, 0.977644512302927, -0.0221863856367864},
      {-2.9, -2.92738546509633, 0.972740673470818, -0.0270070684878451},
      {0.5, -0.213559185373434, 0.39252223827991, -0.408711232739271},
      {5, -3.50738919646462e-65, 5.20542710849562e-63, -7.67348454541531e-61}}},
    {"log(exp(exp(eta)) - 1)",
     3,
     {{-900, -900, 1, 0},
      {-40, -40, 1, 2.12417712764579e-18},
      {8, 2980.95798704173, 2980.95798704173, 2980.95798704173}}},
    {"dnorm(eta) / pnorm(eta)",
     2,
     {{-1, 1.52513527616098, -0.800902334429651, 0.116931195406049},
      {10, 7.69459862670642e-23, -7.69459862670642e-22, 7.61765264043935e-21}}},
    {"log(dnorm(eta) / (1 - pnorm(eta)))", 1, {{-50, -1250.9189385332, 50, -1}}},
    {"log(pnorm(eta + 1) - pnorm(eta))",
     4,
     {{-45, -972.703644030737, 44.022703854546, -0.999485065033256},
      {0.2, -1.18524716088903, -0.644015570661649, -0.921231708730844},
      {12, -75.4106764449893, -12.0822107530931, -0.993332671418471},
      {45, -1017.22609424195, -45.0222003283436, -0.999507630040349}}},
    {"log(y > 0.5 ? pnorm(eta) : 1 - pnorm(eta))",
     1,
     {{-60, -1805.01356068057, 60.0166574202411, -0.999722684116585}}},
    {"log(y * pnorm(eta) + (1 - y) * (1 - pnorm(eta)))",
     1,
     {{-60, -1805.01356068057, 60.0166574202411, -0.999722684116585}}},
    {"log(pnorm(eta)^y)", 1, {{-70, -2455.16763775287, 70.0142798893229, -0.999796167839127}}},
};
enum { FORMS = sizeof exact / sizeof *exact };

BACKEND_LOOP(far_tails_are_exact, FORMS) {
    const pirls_family *family = make_spec_family(expression_spec("eta", exact[_i].text, NULL));
    for (int k = 0; k < exact[_i].count; k++) {
        const double *at = exact[_i].points[k];
        pirls_rows row = evaluate_rows(family, PIRLS_OBSERVED, 1, at, &(double){1}, NULL);
        ASSERT_NEAR(row.dev[0], at[1], 1e-12 * fabs(at[1]));
        ASSERT_NEAR(-2 * row.grad_eta[0], at[2], 1e-12 * fabs(at[2]));
        ASSERT_NEAR(2 * row.w_hessian[0], at[3], 1e-12 * fabs(at[3]));
    }
}

TEST(the_tails_compile_for_the_gpu) {
    static const pirls_gpu_target target = {
        .architecture = 90, .processors = 132, .shared_bytes = 227 << 10, .tensor = true};
    const pirls_nvrtc *nvrtc = find_nvrtc(&target);
    if (!nvrtc) return;
    const char *deviance = "xlogy(y, y / pnorm(eta)) + xlogy(1 - y, (1 - y) / (1 - mu)) + log(mu)";
    const pirls_family *families[] = {
        make_spec_family(expression_spec("1 - exp(-exp(eta))", deviance, NULL)),
        make_family("negative_binomial", "power(1/3)")};
    for (int k = 0; k < 2; k++) {
        const char *source = pirls_family_source(families[k], PIRLS_OBSERVED);
        assert_compiles(nvrtc, (pirls_gpu_source){.family = source}, &target);
    }
}

BACKEND_LOOP(an_outlier_is_fitted_as_the_builtin_does, 3) {
    static const struct {
        const char *link, *mean;
        double far;
    } links[] = {{"probit", "pnorm(eta)", 70},
                 {"logit", "plogis(eta)", 1500},
                 {"cloglog", "1 - exp(-exp(eta))", 1500}};
    sample s = sample_blank("binomial", links[_i].link, 200, 2);
    s.weights = DOUBLES(s.n);
    for (int64_t i = 0; i < s.n; i++) {
        s.x[s.n + i] = i ? gsl_ran_ugaussian(rng) : -links[_i].far;
        s.y[i] = i == 0 || s.x[s.n + i] > gsl_ran_ugaussian(rng);
        s.weights[i] = i ? 1e4 : 1;
    }
    const pirls_fit *expected = sample_fit(&s, NULL);
    ck_assert(sample_eta(&s, pirls_fit_coef(expected))[0] < -0.6 * links[_i].far);
    s.family =
        make_spec_family(expression_spec(links[_i].mean, BINOMIAL_DEVIANCE, "mu * (1 - mu)"));
    assert_same_fit(sample_fit(&s, NULL), expected, 1e-8);
}
