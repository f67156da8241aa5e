/* The loops over built-in row code. The file that includes this defines BIND_KERNELS, the name of
 * its function in kernels.h, and KERNEL, which begins a function for its instruction set. */
#include "families/catalog.h"
#include "families/kernels.h"

/* A member of a distribution's description, as a constant. */
#define ABOUT(name, member) ((pirls_distribution){PIRLS_ABOUT_##name}.member)

/* ---- Any pair: a loop for the link, then one for the distribution ---------------------------- */

typedef struct means {
    _Alignas(64) double mu[PIRLS_BLOCK];
    double mc[PIRLS_BLOCK], d1[PIRLS_BLOCK], d2[PIRLS_BLOCK];
    double a1[PIRLS_BLOCK], a2[PIRLS_BLOCK], b1[PIRLS_BLOCK], b2[PIRLS_BLOCK];
    double mu_excess[PIRLS_BLOCK], mc_excess[PIRLS_BLOCK];
} means;

PIRLS_FN void set_mean(means *all, int i, pirls_mean m) {
    all->mu[i] = m.mu, all->mc[i] = m.mc, all->d1[i] = m.d1, all->d2[i] = m.d2;
    all->a1[i] = m.a1, all->a2[i] = m.a2, all->b1[i] = m.b1, all->b2[i] = m.b2;
    all->mu_excess[i] = m.mu_excess, all->mc_excess[i] = m.mc_excess;
}

PIRLS_FN pirls_mean get_mean(const means *all, int i) {
    return (pirls_mean){all->mu[i], all->mc[i], all->d1[i], all->d2[i],        all->a1[i],
                        all->a2[i], all->b1[i], all->b2[i], all->mu_excess[i], all->mc_excess[i]};
}

/* Local copies, which no store in a loop can change. */
#define READ_INPUTS                                                                                \
    const double *eta = in->eta, *y = in->y, *wp = in->wp;                                         \
    const double shape[] = {in->params[0], in->params[1]}

#define LINK_KERNELS(name, ...)                                                                    \
    KERNEL pirls_mean name##_mean(double eta, double exponent) {                                   \
        (void)exponent;                                                                            \
        return pirls_##name##_mean(eta __VA_ARGS__);                                               \
    }                                                                                              \
    KERNEL double name##_start(double mu, double exponent) {                                       \
        (void)exponent;                                                                            \
        return pirls_##name##_start(mu __VA_ARGS__);                                               \
    }                                                                                              \
    KERNEL void name##_means(const double *eta, double exponent, means *restrict out) {            \
        (void)exponent;                                                                            \
        PIRLS_EACH_ROW set_mean(out, i, pirls_##name##_mean(eta[i] __VA_ARGS__));                  \
    }
#define PLAIN_LINK_KERNELS(name) LINK_KERNELS(name, )
PIRLS_LINKS(PLAIN_LINK_KERNELS)
LINK_KERNELS(any_power, , exponent)

static const struct {
    pirls_mean (*mean)(double eta, double exponent);
    double (*start)(double mu, double exponent);
    void (*means)(const double *eta, double exponent, means *restrict out);
} links[] = {
#define LINK_ENTRY(name) {name##_mean, name##_start, name##_means},
    PIRLS_LINKS(LINK_ENTRY) LINK_ENTRY(any_power)};

KERNEL void write_means(const pirls_host_code *code, const pirls_inputs *in, double *restrict mu,
                        double *restrict slope) {
    means all;
    links[code->link].means(in->eta, in->params[PIRLS_EXPONENT], &all);
    PIRLS_EACH_ROW {
        double d1 = all.d1[i];
        mu[i] = all.mu[i];
        slope[i] = all.mu_excess[i] + all.mc_excess[i] == 0 ? d1 : NAN;
    }
}

/* Each kind of weight is the observed one where that exceeds a threshold, and else Fisher's. */
static double threshold_of(const pirls_host_code *code, int weight_kind) {
    if (!code->observed || weight_kind == PIRLS_WEIGHT_FISHER) return INFINITY;
    return weight_kind == PIRLS_WEIGHT_SOLVER ? 0 : -INFINITY;
}

#define TERMS_KERNEL(function)                                                                     \
    KERNEL unsigned function(const pirls_host_code *code, const pirls_inputs *in, int weight_kind, \
                             double *restrict gradient, double *restrict weight,                   \
                             pirls_lanes *restrict lanes)

/* Runs `add` on each row. Trials have a second loop, for blocks in which every y is 0 or 1. */
#define TERMS_LOOP(name, mean, observed, binary, add)                                              \
    PIRLS_EACH_ROW {                                                                               \
        pirls_mean m = mean;                                                                       \
        pirls_unit unit = pirls_##name##_unit(m, y[i], binary, shape);                             \
        pirls_row row = pirls_pair_row(eta[i], wp[i], m, unit, domain, observed);                  \
        double chosen = row.w_hessian > threshold ? row.w_hessian : row.w_fisher;                  \
        add;                                                                                       \
    }
#define TERMS_LOOPS(name, mean, observed, add)                                                     \
    double threshold = threshold_of(code, weight_kind);                                            \
    if (ABOUT(name, takes_trials) && pirls_block_is_binary(y)) {                                   \
        TERMS_LOOP(name, mean, observed, true, add)                                                \
    } else {                                                                                       \
        TERMS_LOOP(name, mean, observed, false, add)                                               \
    }

#define DISTRIBUTION_KERNELS(name)                                                                 \
    KERNEL pirls_row name##_row(const pirls_host_code *code, double eta, double y, double wp,      \
                                const double *params) {                                            \
        pirls_mean m = links[code->link].mean(eta, params[PIRLS_EXPONENT]);                        \
        pirls_interval domain =                                                                    \
            pirls_catalog_domain(code->link, pirls_##name##_support(params), params);              \
        return pirls_pair_row(eta, wp, m, pirls_##name##_unit(m, y, false, params), domain,        \
                              code->observed);                                                     \
    }                                                                                              \
    KERNEL double name##_start(const pirls_host_code *code, double y, double wp,                   \
                               const double *params) {                                             \
        return links[code->link].start(pirls_##name##_guess(y, wp, params),                        \
                                       params[PIRLS_EXPONENT]);                                    \
    }                                                                                              \
    TERMS_KERNEL(name##_terms) {                                                                   \
        READ_INPUTS;                                                                               \
        means all;                                                                                 \
        links[code->link].means(eta, in->params[PIRLS_EXPONENT], &all);                            \
        pirls_interval domain =                                                                    \
            pirls_catalog_domain(code->link, pirls_##name##_support(shape), in->params);           \
        pirls_block_flags flags = 0;                                                               \
        TERMS_LOOPS(name, get_mean(&all, i), true,                                                 \
                    flags |=                                                                       \
                    pirls_block_add_any(i, eta[i], wp[i], row, chosen, gradient, weight, lanes))   \
        return flags;                                                                              \
    }
PIRLS_DISTRIBUTIONS(DISTRIBUTION_KERNELS)

/* ---- Common pairs ----------------------------------------------------------------------------
 * In nearly every block each row has a positive weight, a valid y and a moderate eta. Then there
 * are no flags to set and no limits to apply, and the same arithmetic runs faster. */

#define FAST_KERNEL(name, link)                                                                    \
    TERMS_KERNEL(name##_##link##_terms) {                                                          \
        READ_INPUTS;                                                                               \
        bool linear = PIRLS_POWER_##link == 1;                                                     \
        double exps[PIRLS_BLOCK], limit = linear ? 1e300 : PIRLS_EXP_LIMIT;                        \
        pirls_word usual = 0;                                                                      \
        PIRLS_EACH_ROW {                                                                           \
            bool valid = pirls_##name##_unit((pirls_mean){0}, y[i], false, shape).valid;           \
            usual += (valid & (wp[i] > 0) & (fabs(eta[i]) <= limit)) ? 1 : 0;                      \
            exps[i] = linear ? 0 : pirls_exp_bounded(eta[i]);                                      \
        }                                                                                          \
        if (usual < PIRLS_BLOCK)                                                                   \
            return name##_terms(code, in, weight_kind, gradient, weight, lanes);                   \
        pirls_interval domain = pirls_whole_line();                                                \
        TERMS_LOOPS(name, pirls_##link##_inside(eta[i], exps[i]),                                  \
                    !(ABOUT(name, canonical) >> PIRLS_LINK_##link & 1),                            \
                    pirls_block_add(i, wp[i], row, chosen, gradient, weight, lanes))               \
        return 0;                                                                                  \
    }

/* ---- Likelihoods ----------------------------------------------------------------------------- */

/* A series is summed in vectors where a table of its terms will do, and then for the other rows. */
#define USUAL(name, constant)                                                                      \
    _Generic(constant, pirls_tweedie_shared                                                        \
             : pirls_tweedie_usual, pirls_gamma_shared                                             \
             : pirls_gamma_usual, default                                                          \
             : pirls_##name##_saturated)

#define LOGLIK_KERNEL(name)                                                                        \
    KERNEL void name##_loglik(const pirls_host_code *code, const pirls_inputs *in,                 \
                              double dispersion, double *restrict out) {                           \
        READ_INPUTS;                                                                               \
        (void)code, (void)eta;                                                                     \
        if (ABOUT(name, takes_trials) && pirls_block_is_binary(y)) return;                         \
        __typeof__(pirls_##name##_constant(0, shape)) constant =                                   \
            pirls_##name##_constant(dispersion, shape);                                            \
        double values[PIRLS_BLOCK];                                                                \
        PIRLS_EACH_ROW values[i] = USUAL(name, constant)(y[i], wp[i], constant, shape);            \
        if (sizeof constant > sizeof(double)) PIRLS_EACH_ROW {                                     \
                if (isnan(values[i]))                                                              \
                    values[i] = pirls_##name##_saturated(y[i], wp[i], constant, shape);            \
            }                                                                                      \
        PIRLS_EACH_ROW out[i] += pirls_if_counted(wp[i], values[i]);                               \
    }

#define THETA_KERNEL(name)                                                                         \
    KERNEL void name##_theta(const pirls_host_code *code, const pirls_inputs *in,                  \
                             double *restrict score, double *restrict slope) {                     \
        READ_INPUTS;                                                                               \
        means all;                                                                                 \
        links[code->link].means(eta, in->params[PIRLS_EXPONENT], &all);                            \
        pirls_jet psi = pirls_psi(shape[0]);                                                       \
        PIRLS_EACH_ROW {                                                                           \
            pirls_jet jet = pirls_##name##_theta(get_mean(&all, i), y[i], psi, shape);             \
            score[i] += pirls_if_counted(wp[i], wp[i] * jet.value);                                \
            slope[i] += pirls_if_counted(wp[i], wp[i] * jet.slope);                                \
        }                                                                                          \
    }

#define FURTHER_KERNELS(name) PIRLS_LOOPS_##name(LOGLIK_KERNEL, THETA_KERNEL, FAST_KERNEL)
PIRLS_DISTRIBUTIONS(FURTHER_KERNELS)

/* ---- Binding --------------------------------------------------------------------------------- */

#define BIND_LOGLIK(name) code->loglik = name##_loglik;
#define BIND_THETA(name) code->theta = name##_theta;
#define BIND_FAST(name, to)                                                                        \
    if (code->link == PIRLS_LINK_##to) code->terms = name##_##to##_terms;
#define BIND(name)                                                                                 \
    if (code->distribution == PIRLS_DISTRIBUTION_##name) {                                         \
        code->row = name##_row, code->start = name##_start, code->terms = name##_terms;            \
        PIRLS_LOOPS_##name(BIND_LOGLIK, BIND_THETA, BIND_FAST)                                     \
    }

void BIND_KERNELS(pirls_host_code *code) {
    code->means = write_means;
    PIRLS_DISTRIBUTIONS(BIND)
}
