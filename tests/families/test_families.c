/* The built-in families through their row kernels: derivatives, tails, flags and the handle. */
#include <string.h>

#include "support/pairs.h"

static void assert_close(double value, double expected, double tolerance) {
    ASSERT_NEAR(value, expected, tolerance * (1 + fabs(expected)));
}

static row_set moved(const pirls_family *family, const row_set *rows, double step) {
    row_set near = make_row_set(rows->count);
    for (int i = 0; i < rows->count; i++) near.eta[i] = rows->eta[i] + step;
    near.y = rows->y;
    near.wp = rows->wp;
    run_rows(family, PIRLS_OBSERVED, &near);
    return near;
}

static void check_derivatives(const pirls_family *family) {
    const double step = 1e-6;
    row_set rows = draw_rows(family, 12);
    run_rows(family, PIRLS_OBSERVED, &rows);
    const pirls_rows at = rows.out, up = moved(family, &rows, step).out,
                     down = moved(family, &rows, -step).out;
    for (int i = 0; i < rows.count; i++) {
        ck_assert_uint_eq(at.flags[i], 0);
        assert_close(at.grad_eta[i], (down.dev[i] - up.dev[i]) / (4 * step), 1e-6);
        assert_close(at.w_hessian[i], (down.grad_eta[i] - up.grad_eta[i]) / (2 * step), 1e-6);
        ck_assert(at.w_solver[i] == (at.w_hessian[i] > 0 ? at.w_hessian[i] : at.w_fisher[i]));
        assert_close(at.z_f[i], rows.eta[i] + at.grad_eta[i] / at.w_fisher[i], 1e-13);
        assert_close(at.z_h[i], rows.eta[i] + at.grad_eta[i] / at.w_solver[i], 1e-13);
    }
}

/* A GPU compiles each pair, so it takes a tenth of them, which still has every family and link. */
BACKEND_LOOP(outputs_are_derivatives_of_the_deviance, PAIR_FAMILIES) {
    for (int link = 0; link < PAIR_LINKS; link++)
        if (backend != PIRLS_BACKEND_GPU || link == _i % PAIR_LINKS)
            check_derivatives(make_pair(_i, link));
}

/* In an exponential family the observed weight is linear in y, so its mean is its value at mu. */
TEST_IN(fisher_weight_is_the_observed_one_at_the_mean, PART_COMMON, PAIR_FAMILIES) {
    for (int link = 0; link < PAIR_LINKS; link++) {
        const pirls_family *family = make_pair(_i, link);
        const pirls_family_traits *traits = pirls_family_describe(family);
        row_set rows = draw_rows(family, 4);
        run_rows(family, PIRLS_FISHER, &rows);
        for (int i = 0; i < rows.count; i++) {
            ck_assert(rows.out.w_hessian[i] == rows.out.w_fisher[i]);
            if (!traits->mean_is_null_fit) continue;
            pirls_row exact = run_row(family, rows.eta[i], rows.out.mu[i]);
            assert_close(rows.wp[i] * exact.w_hessian, rows.out.w_fisher[i], 1e-13);
            ASSERT_NEAR(exact.dev, 0, 1e-27);
        }
    }
}

TEST_IN(a_far_eta_never_looks_better, PART_REFERENCE | PART_CPU, PAIR_FAMILIES) {
    static const double far[] = {40, 699, 701, 1e3, 1e8, 1e160, 1e300, INFINITY};
    for (int link = 0; link < PAIR_LINKS; link++) {
        const pirls_family *family = make_pair(_i, link);
        const pirls_family_traits *traits = pirls_family_describe(family);
        for (int side = -1; side <= 1; side += 2) {
            double last = 0;
            if (side < 0 && strcmp(pirls_family_link(family), "inverse") == 0)
                continue; /* 1 / eta turns back */
            for (size_t k = 0; k < sizeof far / sizeof *far; k++) {
                double eta = side * far[k];
                pirls_row row = run_row(family, eta, 0.4);
                bool outside = !(eta > traits->eta_lower && eta < traits->eta_upper);
                ck_assert_int_eq(!!(row.flags & PIRLS_FLAG_OUTSIDE_DOMAIN), outside);
                ck_assert_msg(outside || !(row.dev < last * (1 - 1e-12)),
                              "%s at %g: deviance %g after %g", pirls_family_spec_id(family), eta,
                              row.dev, last);
                if (!outside && isfinite(row.dev)) last = row.dev;
            }
        }
    }
}

BACKEND_TEST(perfect_rows_in_a_tail_are_tiny) {
    static const struct {
        const char *name, *link;
        double eta, y;
    } cases[] = {{"binomial", "logit", 1e4, 1},         {"binomial", "logit", -1e300, 0},
                 {"binomial", "cloglog", 50, 1},        {"binomial", "cloglog", 1e4, 1},
                 {"binomial", "cloglog", -1e4, 0},      {"binomial", "loglog", -50, 0},
                 {"binomial", "probit", 60, 1},         {"binomial", "probit", -1e300, 0},
                 {"binomial", "cauchit", 1e300, 1},     {"binomial", "log", -1e4, 0},
                 {"poisson", "log", -1e4, 0},           {"poisson", "log", -1e300, 0},
                 {"negative_binomial", "log", -1e4, 0}, {"tweedie", "log", -1e4, 0}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        pirls_family *family = make_family(cases[k].name, cases[k].link);
        if (pirls_family_param_count(family))
            ASSERT_OK(
                pirls_family_set_param(family, pirls_family_param_name(family, 0), 1.9, &error));
        pirls_row row = run_row(family, cases[k].eta, cases[k].y);
        ASSERT_NEAR(fabs(row.dev) + fabs(row.grad_eta) + fabs(row.w_fisher) + fabs(row.w_hessian) +
                        fabs(row.w_solver),
                    0, 1e-290);
        ASSERT_NEAR(row.mu, cases[k].y, 1e-15);
        ck_assert(isfinite(row.z_f) && isfinite(row.z_h));
    }
}

BACKEND_TEST(wrong_rows_in_a_tail_keep_their_slope) {
    const struct {
        const char *name, *link;
        double eta, y, dev, gradient;
    } cases[] = {{"binomial", "logit", 800, 0, 1600, -1},
                 {"binomial", "logit", -1e300, 1, 2e300, 1},
                 {"binomial", "logit", 800, 0.5, 800 - 2 * log(2), -0.5},
                 {"binomial", "cloglog", 50, 0, 2 * exp(50), -exp(50)},
                 {"binomial", "cloglog", -900, 1, 1800, 1},
                 {"binomial", "probit", -1e5, 1, 1e10 + log(2e10 * acos(-1)), 1e5 + 1e-5},
                 {"poisson", "log", -900, 3, 6 * (log(3) + 899), 3},
                 {"gamma", "log", 900, 2, 2 * (899 - log(2)), -1}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        pirls_row row =
            run_row(make_family(cases[k].name, cases[k].link), cases[k].eta, cases[k].y);
        assert_close(row.dev, cases[k].dev, 1e-14);
        assert_close(row.grad_eta, cases[k].gradient, 1e-14);
    }
}

BACKEND_TEST(a_large_count_near_its_mean_keeps_its_deviance) {
    pirls_row row = run_row(make_family("poisson", "identity"), 1e12, 1e12 + 1e6);
    assert_close(row.dev, 1 - 1e-6 / 3, 1e-9);
}

TEST_IN(invalid_responses_are_flagged_at_any_eta, PART_REFERENCE | PART_CPU, PAIR_FAMILIES) {
    static const double ys[] = {NAN, INFINITY, -1e-300, 0, 1e-300, 1, 1 + 1e-15},
                        etas[] = {0.3, -1e300, NAN};
    static const char *const ranges[][2] = {{"finite", "xx....."},
                                            {"0 or more", "xxx...."},
                                            {"positive", "xxxx..."},
                                            {"between 0 and 1", "xxx...x"},
                                            {"strictly between 0 and 1", "xxxx.xx"}};
    const pirls_family *family = make_pair(_i, 1);
    int range = 0;
    while (strcmp(ranges[range][0], pirls_family_describe(family)->response_range) != 0)
        ck_assert_int_lt(++range, 5);
    for (int k = 0; k < 7; k++)
        for (int j = 0; j < 3; j++)
            ck_assert_int_eq(
                !!(run_row(family, etas[j], ys[k]).flags & PIRLS_FLAG_INVALID_RESPONSE),
                ranges[range][1][k] == 'x');
}

TEST(pairs_have_their_domains) {
    static const struct {
        const char *name, *link;
        double lower, upper;
    } cases[] = {
        {"binomial", "log", -INFINITY, 0},    {"binomial", "identity", 0, 1},
        {"poisson", "identity", 0, INFINITY}, {"gaussian", "sqrt", 0, INFINITY},
        {"gamma", NULL, 0, INFINITY},         {"gaussian", "inverse", -INFINITY, INFINITY}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        const pirls_family *family = make_family(cases[k].name, cases[k].link);
        const pirls_family_traits *traits = pirls_family_describe(family);
        ck_assert(traits->eta_lower == cases[k].lower && traits->eta_upper == cases[k].upper);
        ck_assert(run_row(family, cases[k].lower, 0.5).flags &
                  run_row(family, cases[k].upper, 0.5).flags & PIRLS_FLAG_OUTSIDE_DOMAIN);
    }
}

TEST_IN(links_invert_their_means, PART_COMMON, PAIR_LINKS) {
    static const double means[] = {1e-100, 1e-9, 0.01, 0.3, 0.5, 0.51, 0.9, 1 - 1e-9};
    const pirls_family_traits *traits = pirls_family_describe(make_pair(0, _i));
    for (size_t k = 0; k < sizeof means / sizeof *means; k++) {
        double eta = traits->link(means[k]), slope = 0, unused = 0,
               step = 1e-6 * fmax(fabs(eta), 1e-3);
        ASSERT_NEAR(traits->inverse_link(eta, &slope), means[k], 1e-12 * means[k]);
        double rise =
            traits->inverse_link(eta + step, &unused) - traits->inverse_link(eta - step, &unused);
        if (means[k] >= 0.01 && means[k] <= 0.9) assert_close(slope, rise / (2 * step), 1e-6);
    }
    double slope = 0;
    for (int end = 0; end < 2; end++)
        ASSERT_NEAR(traits->inverse_link(traits->link(end), &slope), end, 1e-300);
}

TEST(names_and_parameters_are_checked) {
    pirls_family *family = NULL;
    ASSERT_FAILS(pirls_family_create("Gamma", NULL, &family, &error), PIRLS_ERROR_ARGUMENT,
                 "\"Gamma\"");
    ASSERT_FAILS(pirls_family_create("gamma", "1/mu", &family, &error), PIRLS_ERROR_ARGUMENT,
                 "\"1/mu\"");
    ck_assert_ptr_null(family);

    family = make_family("tweedie", NULL);
    ck_assert_str_eq(pirls_family_link(family), "log");
    ck_assert_str_eq(pirls_family_kernel_name(family), "pirls_row_jit_tweedie_log");
    ck_assert_ptr_nonnull(
        strstr(pirls_family_source(family, PIRLS_FISHER), "void pirls_row_jit_tweedie_log("));
    ASSERT_FAILS(pirls_family_check_params(family, true, &error), PIRLS_ERROR_ARGUMENT, "`power`");
    ASSERT_FAILS(pirls_family_set_param(family, "p", 1, &error), PIRLS_ERROR_ARGUMENT,
                 "it has power");
    ASSERT_OK(pirls_family_set_param(family, "power", 1.5, &error));
    ASSERT_FAILS(pirls_family_set_param(family, "power", 0.5, &error), PIRLS_ERROR_ARGUMENT,
                 "at least 1");
    ASSERT_FAILS(pirls_family_set_param(family, "power", NAN, &error), PIRLS_ERROR_ARGUMENT,
                 "at least 1");
    ck_assert(pirls_family_param_value(family, 0) == 1.5);
    ck_assert_ptr_null(pirls_family_param_name(family, 1));

    family = make_family("beta", NULL);
    ASSERT_FAILS(pirls_family_set_param(family, "theta", INFINITY, &error), PIRLS_ERROR_ARGUMENT,
                 "positive");
    ASSERT_OK(pirls_family_set_param(family, "theta", NAN, &error));
    ASSERT_OK(pirls_family_check_params(family, true, &error));
    ASSERT_FAILS(pirls_family_check_params(family, false, &error), PIRLS_ERROR_ARGUMENT, "`theta`");
}

BACKEND_TEST(row_arguments_are_checked) {
    const pirls_family *family = make_family("poisson", NULL);
    double values[] = {0, -1};
    uint32_t flags = 0;
    pirls_rows out = {.flags = &flags};
    ASSERT_FAILS(pirls_family_rows(context, family, backend, PIRLS_FISHER, 2, values, values,
                                   values, &out, &error),
                 PIRLS_ERROR_DATA, "row 1");
    ASSERT_FAILS(pirls_family_rows(context, family, backend, PIRLS_FISHER, -1, values, values, NULL,
                                   &out, &error),
                 PIRLS_ERROR_ARGUMENT, "`count`");
    ASSERT_FAILS(pirls_family_rows(context, family, backend, (pirls_curvature)3, 1, values, values,
                                   NULL, &out, &error),
                 PIRLS_ERROR_ARGUMENT, "curvature");
    ASSERT_FAILS(pirls_family_rows(context, family, backend, PIRLS_FISHER, 1, values, NULL, NULL,
                                   &out, &error),
                 PIRLS_ERROR_ARGUMENT, "`y`");
    ASSERT_OK(pirls_family_rows(context, family, backend, PIRLS_FISHER, 0, NULL, NULL, NULL, &out,
                                &error));
    ASSERT_OK(pirls_family_rows(context, family, backend, PIRLS_FISHER, 1, values, values, values,
                                &out, &error));
    ck_assert_uint_eq(flags, PIRLS_FLAG_ZERO_WEIGHT);
}
