/* The loops over built-in row code. The file that includes this defines KERNELS, the name of the
 * table, and KERNEL, which begins the definition of a function for its instruction set. */
#include "families/builtins.h"
#include "families/catalog.h"
#include "families/kernels.h"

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

#define LINK_KERNELS(name)                                                                         \
    KERNEL pirls_mean name##_mean(double eta) { return pirls_##name##_mean(eta); }                 \
    KERNEL double name##_start(double mu) { return pirls_##name##_start(mu); }                     \
    KERNEL void name##_means(const double *eta, means *restrict out) {                             \
        PIRLS_EACH_ROW set_mean(out, i, pirls_##name##_mean(eta[i]));                              \
    }
PIRLS_LINKS(LINK_KERNELS)

static const struct {
    pirls_mean (*mean)(double eta);
    double (*start)(double mu);
    void (*means)(const double *eta, means *restrict out);
} links[] = {
#define LINK_ENTRY(name) {name##_mean, name##_start, name##_means},
    PIRLS_LINKS(LINK_ENTRY)};

/* One loop, with a second form for blocks whose y are all 0 or 1 if the distribution has one. */
#define BLOCK_LOOP(name, mean, binary)                                                             \
    PIRLS_EACH_ROW {                                                                               \
        pirls_mean m = mean;                                                                       \
        pirls_unit unit = pirls_##name##_unit(m, y[i], binary, shape);                             \
        pirls_block_set(out, i, pirls_pair_row(eta[i], wp[i], m, unit, domain, observed));         \
    }
#define BLOCK_LOOPS(name, mean)                                                                    \
    if (PIRLS_DISTRIBUTION_##name == PIRLS_DISTRIBUTION_binomial && pirls_block_is_binary(y))      \
        BLOCK_LOOP(name, mean, true)                                                               \
    else                                                                                           \
        BLOCK_LOOP(name, mean, false)

#define DISTRIBUTION_KERNELS(name)                                                                 \
    KERNEL pirls_row name##_row(const pirls_host_code *code, double eta, double y, double wp,      \
                                const double *params) {                                            \
        pirls_mean m = links[code->link].mean(eta);                                                \
        pirls_interval domain = pirls_links[code->link].domain(pirls_##name##_support(params));    \
        return pirls_pair_row(eta, wp, m, pirls_##name##_unit(m, y, false, params), domain,        \
                              code->observed);                                                     \
    }                                                                                              \
    KERNEL double name##_start(const pirls_host_code *code, double y, double wp,                   \
                               const double *params) {                                             \
        return links[code->link].start(pirls_##name##_guess(y, wp, params));                       \
    }                                                                                              \
    KERNEL void name##_block(const pirls_host_code *code, const pirls_inputs *in,                  \
                             pirls_block *restrict out) {                                          \
        READ_INPUTS;                                                                               \
        means all;                                                                                 \
        links[code->link].means(eta, &all);                                                        \
        pirls_interval domain = pirls_links[code->link].domain(pirls_##name##_support(shape));     \
        bool observed = code->observed;                                                            \
        BLOCK_LOOPS(name, get_mean(&all, i))                                                       \
    }
PIRLS_DISTRIBUTIONS(DISTRIBUTION_KERNELS)

/* ---- Common pairs: one loop, which drops what the distribution does not ask of the link ------ */

#define FUSED_PAIRS(X)                                                                             \
    X(gaussian, identity)                                                                          \
    X(binomial, logit) X(binomial, probit) X(poisson, log) X(negative_binomial, log) X(gamma, log)

#define FUSED_KERNEL(name, link)                                                                   \
    KERNEL void name##_##link##_block(const pirls_host_code *code, const pirls_inputs *in,         \
                                      pirls_block *restrict out) {                                 \
        READ_INPUTS;                                                                               \
        pirls_interval domain = pirls_##link##_domain(pirls_##name##_support(shape));              \
        bool observed =                                                                            \
            code->observed && !pirls_is_canonical(PIRLS_DISTRIBUTION_##name, PIRLS_LINK_##link);   \
        BLOCK_LOOPS(name, pirls_##link##_mean(eta[i]))                                             \
    }
FUSED_PAIRS(FUSED_KERNEL)

/* ---- Likelihoods ----------------------------------------------------------------------------- */

#define WITH_LOGLIK(X)                                                                             \
    X(gaussian)                                                                                    \
    X(student_t) X(binomial) X(beta) X(poisson) X(negative_binomial) X(gamma) X(inverse_gaussian)
#define WITH_THETA(X) X(beta) X(negative_binomial)

#define LOGLIK_KERNEL(name)                                                                        \
    KERNEL void name##_loglik(const pirls_host_code *code, const pirls_inputs *in,                 \
                              double dispersion, double *restrict out) {                           \
        READ_INPUTS;                                                                               \
        (void)code, (void)eta;                                                                     \
        if (PIRLS_DISTRIBUTION_##name == PIRLS_DISTRIBUTION_binomial && pirls_block_is_binary(y))  \
            PIRLS_EACH_ROW out[i] = 0;                                                             \
        else                                                                                       \
            PIRLS_EACH_ROW out[i] = pirls_##name##_saturated(y[i], wp[i], dispersion, shape);      \
    }
WITH_LOGLIK(LOGLIK_KERNEL)

#define THETA_KERNEL(name)                                                                         \
    KERNEL void name##_theta(const pirls_host_code *code, const pirls_inputs *in,                  \
                             double *restrict score, double *restrict slope) {                     \
        READ_INPUTS;                                                                               \
        means all;                                                                                 \
        links[code->link].means(eta, &all);                                                        \
        PIRLS_EACH_ROW {                                                                           \
            pirls_jet jet = pirls_##name##_theta(get_mean(&all, i), y[i], shape);                  \
            score[i] = wp[i] * jet.value;                                                          \
            slope[i] = wp[i] * jet.slope;                                                          \
        }                                                                                          \
    }
WITH_THETA(THETA_KERNEL)

/* ---- The table ------------------------------------------------------------------------------- */

static void bind(pirls_host_code *code) {
#define IS(name) (code->distribution == PIRLS_DISTRIBUTION_##name)
#define BIND(name)                                                                                 \
    if (IS(name)) code->row = name##_row, code->start = name##_start, code->block = name##_block;
#define BIND_FUSED(name, to)                                                                       \
    if (IS(name) && code->link == PIRLS_LINK_##to) code->block = name##_##to##_block;
#define BIND_LOGLIK(name)                                                                          \
    if (IS(name)) code->loglik = name##_loglik;
#define BIND_THETA(name)                                                                           \
    if (IS(name)) code->theta = name##_theta;
    PIRLS_DISTRIBUTIONS(BIND)
    FUSED_PAIRS(BIND_FUSED)
    WITH_LOGLIK(BIND_LOGLIK)
    WITH_THETA(BIND_THETA)
}

KERNEL unsigned terms(const pirls_inputs *in, const pirls_block *block, const double *chosen,
                      double *restrict gradient, double *restrict weight,
                      pirls_lanes *restrict lanes) {
    const double *eta = in->eta, *wp = in->wp;
    pirls_word flags = 0, unbounded = 0;
    PIRLS_EACH_ROW {
        pirls_word counts = wp[i] > 0 ? ~0ULL : 0;
        double score = block->grad_eta[i], fisher = block->w_fisher[i];
        double pearson = fisher > 0 ? score * score / fisher : 0;
        gradient[i] = pirls_from_bits(pirls_bits(score) & counts);
        weight[i] = pirls_from_bits(pirls_bits(chosen[i]) & counts);
        lanes->deviance[i] += pirls_from_bits(pirls_bits(block->dev[i]) & counts);
        lanes->pearson[i] += pirls_from_bits(pirls_bits(pearson) & counts);
        lanes->prior_weight[i] += wp[i];
        flags |= block->flags[i] & counts;
        unbounded |= pirls_bits(0 * eta[i]);
    }
    return (unsigned)flags | (unbounded << 1 ? PIRLS_STAGE_BAD_ETA : 0);
}

const pirls_kernels KERNELS = {bind, terms};
