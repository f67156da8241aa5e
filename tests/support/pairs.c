#include "support/pairs.h"

#include <string.h>

pirls_family *make_pair(int family, int link) {
    static const struct {
        const char *name;
        double params[2];
    } families[PAIR_FAMILIES] = {{"gaussian", {0}},
                                 {"student_t", {4, 0.7}},
                                 {"binomial", {0}},
                                 {"quasibinomial", {0}},
                                 {"beta", {8}},
                                 {"beta", {0.6}},
                                 {"poisson", {0}},
                                 {"quasipoisson", {0}},
                                 {"negative_binomial", {2.5}},
                                 {"negative_binomial", {INFINITY}},
                                 {"gamma", {0}},
                                 {"inverse_gaussian", {0}},
                                 {"tweedie", {0}},
                                 {"tweedie", {1}},
                                 {"tweedie", {1.5}},
                                 {"tweedie", {2}},
                                 {"tweedie", {3.5}}};
    static const char *const links[PAIR_LINKS] = {"identity",        "log",    "logit",   "probit",
                                                  "cloglog",         "loglog", "cauchit", "inverse",
                                                  "inverse_squared", "sqrt"};
    pirls_family *pair = make_family(families[family].name, links[link]);
    for (int k = 0; k < pirls_family_param_count(pair); k++)
        ASSERT_OK(pirls_family_set_param(pair, pirls_family_param_name(pair, k),
                                         families[family].params[k], &error));
    return pair;
}

row_set make_row_set(int count) {
    row_set rows = {count,
                    DOUBLES(count),
                    DOUBLES(count),
                    DOUBLES(count),
                    {DOUBLES(count), DOUBLES(count), DOUBLES(count), DOUBLES(count), DOUBLES(count),
                     DOUBLES(count), DOUBLES(count), DOUBLES(count),
                     scratch(count, sizeof(uint32_t))}};
    for (int i = 0; i < count; i++) rows.wp[i] = 1;
    return rows;
}

static double draw_response(const char *range) {
    double inside = gsl_ran_flat(rng, 0.02, 0.98);
    bool edge = gsl_rng_uniform(rng) < 0.4;
    if (strcmp(range, "finite") == 0) return gsl_ran_gaussian(rng, 2);
    if (strcmp(range, "positive") == 0) return 3 * inside;
    if (strcmp(range, "0 or more") == 0) return edge ? gsl_ran_poisson(rng, 1) : 3 * inside;
    return edge && strcmp(range, "between 0 and 1") == 0 ? round(inside) : inside;
}

row_set draw_rows(const pirls_family *family, int count) {
    const pirls_family_traits *traits = pirls_family_describe(family);
    row_set rows = make_row_set(count);
    for (int i = 0; i < count; i++) {
        rows.eta[i] = traits->link(gsl_ran_flat(rng, 0.1, 0.9));
        rows.y[i] = draw_response(traits->response_range);
        rows.wp[i] = gsl_ran_flat(rng, 0.5, 3);
    }
    return rows;
}

void run_rows(const pirls_family *family, pirls_curvature curvature, row_set *rows) {
    ASSERT_OK(pirls_family_rows(context, family, backend, curvature, rows->count, rows->eta,
                                rows->y, rows->wp, &rows->out, &error));
}

pirls_row run_row(const pirls_family *family, double eta, double y) {
    pirls_row row = {0};
    pirls_rows out = {&row.mu,  &row.grad_eta, &row.w_fisher, &row.w_hessian, &row.w_solver,
                      &row.z_f, &row.z_h,      &row.dev,      &row.flags};
    ASSERT_OK(pirls_family_rows(context, family, backend, PIRLS_CURVATURE_AUTO, 1, &eta, &y, NULL,
                                &out, &error));
    return row;
}

const pirls_host_code *host_code(const pirls_family *family, pirls_curvature curvature,
                                 bool vector) {
    const pirls_host_code *code = NULL;
    ASSERT_OK(pirls_host_code_get(context, family, curvature, vector, &code, &error));
    return code;
}
