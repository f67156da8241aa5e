/* The vector math and the special functions, against libm and GSL. */
#include <float.h>
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sf.h>

#include "support/pairs.h"

/* Each function is reached as an output of a body, so it is tested as users' code gets it. */
static const char *const bodies[] = {
    "mu = exp(eta_i); grad_eta = expm1(eta_i); w_fisher = log(eta_i); w_hessian = log1p(eta_i);\n"
    "w_solver = tanh(eta_i); z_f = erfc(eta_i); z_h = pow(eta_i, y_i); dev = lgamma(eta_i);",
    "mu = std_norm_cdf(eta_i); grad_eta = std_norm_pdf(eta_i); w_fisher = digamma(eta_i);\n"
    "w_hessian = trigamma(eta_i); w_solver = fmin(eta_i, y_i); z_f = fmax(eta_i, y_i);\n"
    "z_h = bernoulli_z(1, y_i, eta_i, 2); dev = bernoulli_deviance(y_i, eta_i, 3);"};

static const double edges[] = {0,        5e-324,
                               1e-310,   DBL_MIN,
                               1e-200,   1e-17,
                               0.5,      1 - DBL_EPSILON / 2,
                               1,        1 + DBL_EPSILON,
                               2,        3,
                               27,       709.7,
                               709.8,    740,
                               745.2,    1e16,
                               1e300,    DBL_MAX,
                               INFINITY, NAN};
enum { EDGES = sizeof edges / sizeof *edges };

static void assert_ulps(const char *name, double x, double value, double expected, double ulps,
                        double least) {
    double bound = ulps * fmax(DBL_EPSILON * fmax(fabs(expected), least), 5e-324);
    bool same = (value == expected && signbit(value) == signbit(expected)) ||
                (isnan(value) && isnan(expected));
    if (!same && !(isfinite(expected) && value != expected && fabs(value - expected) <= bound))
        ck_abort_msg("%s(%.17g) is %.17g, not %.17g", name, x, value, expected);
}

static double signed_edge(int k) { return k % 2 ? -edges[k / 2] : edges[k / 2]; }

CPU_TEST(vector_math_matches_libm) {
    row_set rows = make_row_set(40000);
    for (int i = 0; i < rows.count; i++) {
        bool edge = i < 4 * EDGES * EDGES;
        double size = i % 3 == 0 ? exp(gsl_ran_flat(rng, -700, 700))
                                 : gsl_ran_flat(rng, 0, i % 3 == 1 ? 3 : 750);
        rows.eta[i] = edge ? signed_edge(i / (2 * EDGES)) : i % 2 ? size : -size;
        rows.y[i] = edge ? signed_edge(i % (2 * EDGES)) : round(gsl_ran_gaussian(rng, 20)) / 5;
    }
    run_rows(make_spec_family((pirls_spec){.body = bodies[0]}), PIRLS_FISHER, &rows);
    for (int i = 0; i < rows.count; i++) {
        double x = rows.eta[i], y = rows.y[i];
        assert_ulps("exp", x, rows.out.mu[i], exp(x), 1, 0);
        assert_ulps("expm1", x, rows.out.grad_eta[i], expm1(x), 2, 0);
        assert_ulps("log", x, rows.out.w_fisher[i], log(x), 1.5, 0);
        assert_ulps("log1p", x, rows.out.w_hessian[i], log1p(x), 2, 0);
        assert_ulps("tanh", x, rows.out.w_solver[i], tanh(x), 4, 0);
        assert_ulps("erfc", x, rows.out.z_f[i], erfc(x), 8, 0);
        assert_ulps("pow", x, rows.out.z_h[i], pow(x, y), 3 + fmin(fabs(y), 1e3), 0);
        assert_ulps("lgamma", x, rows.out.dev[i], lgamma(x), 8, 10);
    }
}

BACKEND_TEST(contract_functions_match_gsl) {
    row_set rows = make_row_set(3000);
    for (int i = 0; i < rows.count; i++) {
        rows.eta[i] = i % 3 == 0   ? gsl_ran_flat(rng, -37, 37)
                      : i % 3 == 1 ? gsl_rng_uniform_pos(rng)
                                   : exp(gsl_ran_flat(rng, -30, 30));
        rows.y[i] = i % 2 ? gsl_rng_uniform_pos(rng) : i % 4 == 0;
    }
    run_rows(make_spec_family((pirls_spec){.body = bodies[1]}), PIRLS_FISHER, &rows);
    for (int i = 0; i < rows.count; i++) {
        double x = rows.eta[i], y = rows.y[i], ulps = 8 + fmin(x * x, 1500);
        assert_ulps("std_norm_cdf", x, rows.out.mu[i], gsl_cdf_ugaussian_P(x), ulps, 0);
        assert_ulps("std_norm_pdf", x, rows.out.grad_eta[i], gsl_ran_ugaussian_pdf(x), ulps, 0);
        assert_ulps("digamma", x, rows.out.w_fisher[i], x > 0 ? gsl_sf_psi(x) : NAN, 8, 1);
        assert_ulps("trigamma", x, rows.out.w_hessian[i], x > 0 ? gsl_sf_psi_1(x) : NAN, 40, 0);
        ck_assert(rows.out.w_solver[i] == fmin(x, y) && rows.out.z_f[i] == fmax(x, y));
        assert_ulps("bernoulli_z", x, rows.out.z_h[i], 1 + (y - x) / 2, 1, 1);
        double half =
            (y > 0 ? y * log(y / x) : 0) + (y < 1 ? (1 - y) * (log1p(-y) - log1p(-x)) : 0);
        assert_ulps("bernoulli_deviance", x, rows.out.dev[i], x < 0 || x > 1 ? NAN : 6 * half, 8,
                    6);
    }
}
