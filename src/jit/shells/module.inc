/* Makes a family's row functions into host code. */

static pirls_row pirls_module_row(const struct pirls_host_code *code, double eta, double y,
                                  double wp, const double *params) {
    if (pirls_bits(eta) == PIRLS_LEAST_ETA)
        return (pirls_row){.dev = wp * pirls_row_least(y, params)};
    return pirls_row_eval(eta, y, wp, params);
}

static double pirls_module_start(const struct pirls_host_code *code, double y, double wp,
                                 const double *params) {
    return pirls_row_start(y, wp, params);
}

/* GCC cannot vectorise choices that depend on the parameters alone, so each is made to look as if
 * it changed by row, through a zero that the compiler cannot see. */
static const volatile pirls_word pirls_hidden_zero = 0;

#define PIRLS_READ_INPUTS                                                                          \
    const double *eta = in->eta, *y = in->y, *wp = in->wp;                                         \
    const pirls_word zero = pirls_hidden_zero;                                                     \
    struct pirls_params params;                                                                    \
    __builtin_memcpy(&params, in->params, sizeof params)

#define PIRLS_BY_ROW(value) pirls_from_bits(pirls_bits(value) | (pirls_bits(wp[i]) & zero))
#define PIRLS_TWO(k) PIRLS_BY_ROW(params.value[k]), PIRLS_BY_ROW(params.value[(k) + 1])
#define PIRLS_EIGHT(k) PIRLS_TWO(k), PIRLS_TWO((k) + 2), PIRLS_TWO((k) + 4), PIRLS_TWO((k) + 6)
#define PIRLS_ROW_PARAMS ((const double[]){PIRLS_EIGHT(0), PIRLS_EIGHT(8)})
_Static_assert(sizeof(struct pirls_params) == 16 * sizeof(double), "one value for each parameter");

#define PIRLS_TERMS_LOOP(binary)                                                                   \
    PIRLS_EACH_ROW {                                                                               \
        pirls_row row = pirls_row_body(eta[i], y[i], wp[i], PIRLS_ROW_PARAMS, binary);             \
        double chosen =                                                                            \
            pirls_pick(weight_kind == PIRLS_WEIGHT_HESSIAN, row.w_hessian, row.w_fisher);          \
        chosen = pirls_pick(weight_kind == PIRLS_WEIGHT_SOLVER, row.w_solver, chosen);             \
        flags |= pirls_block_add_any(i, eta[i], wp[i], row, chosen, gradient, weight, lanes);      \
    }

static unsigned pirls_module_terms(const struct pirls_host_code *code, const pirls_inputs *in,
                                   int weight_kind, double *restrict gradient,
                                   double *restrict weight, pirls_lanes *restrict lanes) {
    PIRLS_READ_INPUTS;
    pirls_block_flags flags = 0;
    if (PIRLS_USES_BINARY && pirls_block_is_binary(y)) {
        PIRLS_TERMS_LOOP(true)
    } else {
        PIRLS_TERMS_LOOP(false)
    }
    return flags;
}

static void pirls_module_loglik(const struct pirls_host_code *code, const pirls_inputs *in,
                                double dispersion, double *restrict out) {
    PIRLS_READ_INPUTS;
    PIRLS_EACH_ROW {
        double parts[3];
        pirls_row_likelihood(PIRLS_WHOLE_PART, PIRLS_BY_ROW(dispersion), eta[i], y[i], wp[i],
                             PIRLS_ROW_PARAMS, parts);
        out[i] += pirls_if_counted(wp[i], parts[0]);
    }
}

static void pirls_module_theta(const struct pirls_host_code *code, const pirls_inputs *in,
                               double *restrict score, double *restrict slope) {
    PIRLS_READ_INPUTS;
    PIRLS_EACH_ROW {
        double parts[3];
        pirls_row_likelihood(PIRLS_THETA_PART, 1, eta[i], y[i], wp[i], PIRLS_ROW_PARAMS, parts);
        score[i] += pirls_if_counted(wp[i], parts[1]);
        slope[i] += pirls_if_counted(wp[i], parts[2]);
    }
}

__attribute__((visibility("default"))) const struct pirls_host_code pirls_module_code = {
    pirls_module_row,    pirls_module_start, pirls_module_terms,
    pirls_module_loglik, pirls_module_theta, .raw_deviance = PIRLS_RAW_DEVIANCE};
