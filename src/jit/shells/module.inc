/* Makes a family's row functions into host code. */

static pirls_row pirls_module_row(const struct pirls_host_code *code, double eta, double y,
                                  double wp, const double *params) {
    return pirls_row_eval(eta, y, wp, params);
}

static double pirls_module_start(const struct pirls_host_code *code, double y, double wp,
                                 const double *params) {
    return pirls_row_start(y, wp, params);
}

/* Local copies, which no store in a loop can change. */
#define PIRLS_READ_INPUTS                                                                          \
    const double *eta = in->eta, *y = in->y, *wp = in->wp;                                         \
    struct pirls_params params;                                                                    \
    __builtin_memcpy(&params, in->params, sizeof params)

static void pirls_module_block(const struct pirls_host_code *code, const pirls_inputs *in,
                               pirls_block *restrict out) {
    PIRLS_READ_INPUTS;
    if (PIRLS_USES_BINARY && pirls_block_is_binary(y)) {
        PIRLS_EACH_ROW pirls_block_set(out, i,
                                       pirls_row_body(eta[i], y[i], wp[i], params.value, true));
    } else {
        PIRLS_EACH_ROW pirls_block_set(out, i, pirls_row_eval(eta[i], y[i], wp[i], params.value));
    }
}

static void pirls_module_loglik(const struct pirls_host_code *code, const pirls_inputs *in,
                                double dispersion, double *restrict out) {
    PIRLS_READ_INPUTS;
    PIRLS_EACH_ROW {
        double parts[3];
        pirls_row_likelihood(0, dispersion, eta[i], y[i], wp[i], params.value, parts);
        out[i] = parts[0];
    }
}

static void pirls_module_theta(const struct pirls_host_code *code, const pirls_inputs *in,
                               double *restrict score, double *restrict slope) {
    PIRLS_READ_INPUTS;
    PIRLS_EACH_ROW {
        double parts[3];
        pirls_row_likelihood(PIRLS_THETA_PART, 1, eta[i], y[i], wp[i], params.value, parts);
        score[i] = parts[1];
        slope[i] = parts[2];
    }
}

__attribute__((visibility("default"))) const struct pirls_host_code pirls_module_code = {
    pirls_module_row, pirls_module_start, pirls_module_block, pirls_module_loglik,
    pirls_module_theta};
