#include "support/specs.h"

#include "support/pairs.h"

pirls_spec body_spec(const char *body) {
    pirls_spec spec = PIRLS_SPEC_INIT;
    spec.body = body;
    return spec;
}

pirls_spec expression_spec(const char *mean, const char *deviance, const char *variance) {
    pirls_spec spec = PIRLS_SPEC_INIT;
    spec.mean = mean;
    spec.deviance = deviance;
    spec.variance = variance;
    return spec;
}

pirls_spec with_param(pirls_spec spec, const char *name, double value) {
    const char **names = scratch(1, sizeof *names);
    double *values = DOUBLES(1);
    names[0] = name;
    values[0] = value;
    spec.param_count = 1;
    spec.param_names = names;
    spec.param_values = values;
    return spec;
}

pirls_family *make_builtin_pair(int index) {
    static const char *const names[] = {
        "gaussian",     "student_t",         "binomial", "quasibinomial",    "beta",   "poisson",
        "quasipoisson", "negative_binomial", "gamma",    "inverse_gaussian", "tweedie"};
    static const char *const links[] = {"identity",        "log",    "logit",   "probit",
                                        "cloglog",         "loglog", "cauchit", "inverse",
                                        "inverse_squared", "sqrt"};
    pirls_family *family = make_family(names[index / 10], links[index % 10]);
    for (int k = 0; k < pirls_family_param_count(family); k++)
        ASSERT_OK(pirls_family_set_param(family, pirls_family_param_name(family, k), 1.7, &error));
    return family;
}

static const char poisson_body[] =
    "double mu = exp(eta_c);\n"
    "if (y_i < 0) flags |= 0x8;\n"
    "grad_eta = wp * (y_i - mu);\n"
    "w_fisher = w_hessian = w_solver = wp * mu;\n"
    "z_f = z_h = eta_c + (y_i - mu) / mu;\n"
    "dev = 2 * wp * ((y_i > 0 ? y_i * log(y_i / mu) : 0) - y_i + mu);\n";

static const char probit_body[] =
    "mu = std_norm_cdf(eta_c);\n"
    "double d = std_norm_pdf(eta_c), v = fmax(mu * (1 - mu), 1e-300), h = d / v;\n"
    "grad_eta = wp * (y_i - mu) * h;\n"
    "w_fisher = wp * d * h;\n"
    "#ifdef PIRLS_CURVATURE_OBSERVED\n"
    "w_hessian = w_fisher + grad_eta * (eta_c + h * (1 - 2 * mu));\n"
    "#else\n"
    "w_hessian = w_fisher;\n"
    "#endif\n"
    "w_solver = w_hessian > 0 ? w_hessian : w_fisher;\n"
    "z_f = bernoulli_z(eta_c, y_i, mu, d);\n"
    "z_h = eta_c + grad_eta / w_solver;\n"
    "dev = bernoulli_deviance(y_i, mu, wp);\n";

static const char gamma_body[] =
    "mu = exp(eta_c);\n"
    "double ratio = y_i / mu;\n"
    "if (y_i <= 0) flags |= 0x8;\n"
    "grad_eta = wp * (ratio - 1);\n"
    "w_fisher = wp;\n"
    "w_hessian = w_solver = PIRLS_CURVATURE_FISHER ? wp : wp * ratio;\n"
    "z_f = eta_c + ratio - 1;\n"
    "z_h = eta_c + grad_eta / w_solver;\n"
    "dev = 2 * wp * (ratio - 1 - log(ratio));\n";

restatement restate(int index) {
    const restatement all[RESTATEMENTS] = {
        {"poisson", "log", "poisson_log_insurance", body_spec(poisson_body)},
        {"binomial", "probit", "binomial_probit_menarche", body_spec(probit_body)},
        {"gamma", "log", "gamma_log_cpus", body_spec(gamma_body)},
        {"poisson", "log", "poisson_log_insurance",
         expression_spec("exp(eta)", "2 * (xlogy(y, y / mu) - y + mu)", "mu")},
        {"binomial", "probit", "binomial_probit_menarche",
         expression_spec("std_norm_cdf(eta)", BINOMIAL_DEVIANCE, "mu * (1 - mu)")},
        {"gamma", "log", "gamma_log_cpus",
         expression_spec("exp(eta)", "2 * ((y - mu) / mu - log(y / mu))", "mu^2")}};
    static const char *const logliks[] = {
        "wp * (xlogy(y, mu) - mu - lgamma(y + 1))",
        "lgamma(wp + 1) - lgamma(wp * y + 1) - lgamma(wp * (1 - y) + 1)"
        " + wp * (xlogy(y, mu) + xlogy(1 - y, 1 - mu))",
        NULL};
    restatement chosen = all[index];
    chosen.spec.loglik = logliks[index % 3];
    chosen.spec.estimate_dispersion = index % 3 == 2;
    return chosen;
}

pirls_spec negative_binomial_spec(double size) {
    const char *deviance = "2 * (xlogy(y, y / mu) - (y + size) * log((y + size) / (mu + size)))";
    pirls_spec spec = expression_spec("exp(eta)", deviance, "mu + mu^2 / size");
    return with_param(spec, "size", size);
}

pirls_rows evaluate_rows(const pirls_family *family, pirls_curvature curvature, int64_t count,
                         const double *eta, const double *y, const double *weights) {
    pirls_rows rows = make_row_set((int)count).out;
    ASSERT_OK(pirls_family_rows(context, family, backend, curvature, count, eta, y, weights, &rows,
                                &error));
    return rows;
}
