/* What pirls_family_create_custom accepts and refuses, and what the shell does around a body. */
#include <stdio.h>
#include <string.h>

#include "support/pairs.h"

#define WEIGHTS "w_fisher = w_hessian = w_solver = wp; z_f = z_h = y_i;\n"
#define SQUARES "mu = eta_i; grad_eta = wp * (y_i - mu); dev = grad_eta * (y_i - mu);\n" WEIGHTS

static void assert_refused(pirls_spec spec, pirls_status status, const char *text) {
    pirls_family *family = NULL;
    spec.size = sizeof spec;
    ASSERT_FAILS(pirls_family_create_custom(&spec, &family, &error), status, text);
    ck_assert_ptr_null(family);
}

TEST(a_body_cannot_leave_its_block) {
    static const char *const cases[][2] = {
        {SQUARES "if (wp == 0) return;", "line 3 of the body has a `return`"},
        {SQUARES "#define LEAVE return", "`return`"},
        {SQUARES "} {", "line 3 of the body has a `}` that closes nothing"},
        {"if (wp > 0) {\n" SQUARES, "line 1 of the body has a `{` that is not closed"},
        {SQUARES "mu = (1];", "`(` that is not closed"},
        {SQUARES "#define END }\n", "closes nothing"},
        {SQUARES "#define BEGIN {\n}", "`{` that is not closed"},
        {SQUARES "#if 0\n{\n#endif\n}", "line 4 of the body has a `{`"},
        {SQUARES "#if 1", "`#if` that is not closed"},
        {SQUARES "#endif", "`#endif` that closes nothing"},
        {SQUARES "/* open", "comment that is not closed"},
        {SQUARES "%> <%", "`%>`"},
        {"#include <math.h>\n" SQUARES, "`#include`"},
        {" # define dev 0\n" SQUARES, "redefines `dev`"},
        {"#undef PIRLS_BODY_RESULT\n" SQUARES, "reserved"},
        {"mu = 0; /* dev = 1; */ // grad_eta = 1; \\\n dev = 1;\n if (dev == 0) mu = 1;" WEIGHTS,
         "never sets grad_eta, dev."},
        {"", "never sets mu, grad_eta, w_fisher, w_hessian, w_solver, z_f, z_h, dev."}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++)
        assert_refused((pirls_spec){.body = cases[k][0]}, PIRLS_ERROR_COMPILE, cases[k][1]);
}

TEST(limits_are_exact) {
    char *body = scratch(PIRLS_MAX_SOURCE + 2, 1);
    (void)snprintf(body, PIRLS_MAX_SOURCE + 1, "%*s", PIRLS_MAX_SOURCE, SQUARES);
    memset(body, '{', PIRLS_MAX_NESTING);
    memset(body + 100, '}', PIRLS_MAX_NESTING);
    ck_assert_str_eq(pirls_family_body(make_spec_family((pirls_spec){.body = body})), body);
    body[PIRLS_MAX_NESTING] = '{';
    assert_refused((pirls_spec){.body = body}, PIRLS_ERROR_LIMIT, "nested more than 64");
    body[PIRLS_MAX_SOURCE] = ' ';
    assert_refused((pirls_spec){.body = body}, PIRLS_ERROR_LIMIT, "`body` is longer");
    assert_refused((pirls_spec){.body = SQUARES, .param_count = PIRLS_MAX_PARAMS + 1},
                   PIRLS_ERROR_LIMIT, "up to 16");
}

TEST(specs_are_checked) {
    static const char *const names[] = {"",    "2k",      "a b", "k;",  "mu", "new",
                                        "exp", "pirls_k", "_K",  "NAN", "k"};
    for (size_t k = 0; k < sizeof names / sizeof *names; k++)
        assert_refused((pirls_spec){.body = SQUARES,
                                    .param_count = 2,
                                    .param_names = (const char *[]){"k", names[k]}},
                       PIRLS_ERROR_ARGUMENT, "parameter");
    const pirls_family *poisson = make_family("poisson", NULL),
                       *custom = make_spec_family((pirls_spec){.body = SQUARES});
    assert_refused((pirls_spec){.body = SQUARES, .param_count = 1}, PIRLS_ERROR_ARGUMENT,
                   "param_names");
    assert_refused((pirls_spec){.body = SQUARES, .spec_id = "a(b"}, PIRLS_ERROR_ARGUMENT,
                   "`spec_id`");
    assert_refused((pirls_spec){.body = SQUARES, .eta_lower = 1}, PIRLS_ERROR_ARGUMENT,
                   "`eta_lower`");
    assert_refused((pirls_spec){.body = SQUARES, .builtin = poisson}, PIRLS_ERROR_ARGUMENT,
                   "exactly one");
    assert_refused((pirls_spec){.mean = "eta"}, PIRLS_ERROR_ARGUMENT, "exactly one");
    assert_refused((pirls_spec){.builtin = poisson, .start = "y"}, PIRLS_ERROR_ARGUMENT,
                   "its own start");
    assert_refused((pirls_spec){.builtin = custom}, PIRLS_ERROR_ARGUMENT, "is a custom family");
    pirls_family *family = NULL;
    ASSERT_FAILS(pirls_family_create_custom(&(pirls_spec){.body = SQUARES}, &family, &error),
                 PIRLS_ERROR_ARGUMENT, "PIRLS_SPEC_INIT");
}

TEST(a_spec_id_is_given_or_follows_the_source) {
    const char *id = pirls_family_spec_id(make_spec_family((pirls_spec){.body = SQUARES}));
    ck_assert_str_eq(id, pirls_family_spec_id(make_spec_family((pirls_spec){.body = SQUARES})));
    ck_assert_str_ne(
        id, pirls_family_spec_id(make_spec_family((pirls_spec){.body = SQUARES, .start = "y"})));
    const pirls_family *named =
        make_spec_family((pirls_spec){.spec_id = "7up", .mean = "eta", .deviance = "(y - mu)^2"});
    ck_assert_str_eq(pirls_family_kernel_name(named), "pirls_row_jit_7up");
    ck_assert_str_eq(pirls_family_name(named), "custom");
    ck_assert(!pirls_family_describe(named)->has_fisher);
}

BACKEND_TEST(a_body_may_declare_its_locals_and_use_macros) {
    const pirls_family *family = make_spec_family((pirls_spec){
        .body = "#define value(x) ((x) * k) /* } return */\n"
                "unsigned flags = 4;\n"
                "double eta_c = eta_i, mu = value(eta_c);\n"
                "const double grad_eta = PIRLS_CURVATURE_OBSERVED + 2 * PIRLS_CURVATURE_FISHER;\n"
                "#ifdef PIRLS_CURVATURE_FISHER\n"
                "if (y_i > 0) dev = M_PI;\n"
                "#else\n"
                "dev = -INFINITY;\n"
                "#endif\n" WEIGHTS "// the end \\",
        .param_count = 1,
        .param_names = (const char *[]){"k"},
        .param_values = (double[]){3}});
    pirls_row row = run_row(family, 1000, 0);
    ck_assert(row.mu == 3000 && row.grad_eta == 1 && row.dev == -INFINITY && row.flags == 4);
    row_set rows = make_row_set(2);
    rows.y[1] = 1;
    run_rows(family, PIRLS_FISHER, &rows);
    ck_assert(rows.out.grad_eta[0] == 2 && isnan(rows.out.dev[0]) && rows.out.dev[1] == acos(-1));
}

BACKEND_TEST(the_shell_clamps_and_flags) {
    pirls_family *family = make_spec_family((pirls_spec){.body = SQUARES "mu = eta_c + shift;",
                                                         .eta_lower = -0.1,
                                                         .eta_upper = INFINITY,
                                                         .param_count = 1,
                                                         .param_names = (const char *[]){"shift"}});
    ASSERT_FAILS(pirls_family_check_params(family, true, &error), PIRLS_ERROR_ARGUMENT, "`shift`");
    for (int shift = 0; shift < 2; shift++) {
        ASSERT_OK(pirls_family_set_param(family, "shift", shift, &error));
        pirls_row row = run_row(family, 1000, 0);
        ck_assert(row.mu == 700 + shift && row.flags == PIRLS_FLAG_ETA_CLAMPED);
    }
    ck_assert_uint_eq(run_row(family, -0.1, 0).flags, PIRLS_FLAG_OUTSIDE_DOMAIN);
    ck_assert_uint_eq(run_row(family, nextafter(-0.1, 0), 0).flags, 0);
}

BACKEND_TEST(a_compile_error_quotes_the_users_line) {
    const pirls_family *family =
        make_spec_family((pirls_spec){.body = SQUARES "mu = lgo(mu);\nmu += 1;"});
    double one = 1;
    ASSERT_FAILS(pirls_family_rows(context, family, backend, PIRLS_FISHER, 1, &one, &one, NULL,
                                   &(pirls_rows){0}, &error),
                 PIRLS_ERROR_COMPILE, "Line 3 of the body is: mu = lgo(mu);");
}

static double start_of(pirls_spec spec, double y) {
    double wp = 2, eta = NAN;
    const pirls_family *family = make_spec_family(spec);
    pirls_host_start(host_code(family, PIRLS_FISHER, false), pirls_family_params(family), 1, &y,
                     &wp, &eta);
    return eta;
}

TEST(a_family_starts_where_it_says_or_inside_its_interval) {
    ck_assert(start_of((pirls_spec){.body = SQUARES, .start = "y / wp"}, 3) == 1.5);
    ck_assert(start_of((pirls_spec){.body = SQUARES, .eta_lower = -1, .eta_upper = 9}, 3) == 0);
    ck_assert(start_of((pirls_spec){.body = SQUARES, .eta_lower = -INFINITY}, 3) == -0.1);
    ck_assert(start_of((pirls_spec){.body = SQUARES, .eta_lower = 4, .eta_upper = 4.5}, 3) == 4.25);
}

TEST(a_custom_loglik_sees_the_mean) {
    const pirls_family *family =
        make_spec_family((pirls_spec){.body = SQUARES, .loglik = "wp * (mu + y) / dispersion"});
    double eta[] = {1, 2, NAN}, y[] = {3, 4, 5}, wp[] = {1, 2, 0}, sums[3] = {0};
    pirls_host_likelihood(host_code(family, PIRLS_FISHER, true), pirls_family_params(family),
                          PIRLS_LIKELIHOOD_WHOLE, 2, 3, eta, y, wp, sums);
    ck_assert(sums[0] == 8);
}
