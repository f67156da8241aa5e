/* pirls_host_code over programs. It follows the statements that jit/expression.c puts round the
 * printed expressions, and jit/shells/module.inc, operation for operation. The file that includes
 * this defines BIND, as run.inc's does RUN. */
#include "jit/interpreter/family.h"

#include <string.h>

static const pirls_interpreted *shared_of(const pirls_host_code *code) {
    return ((const pirls_interpreted_form *)code)->shared;
}

/* The body's roots, then the two of an implied variance. */
enum { ROOT_EXPECTED = BODY_ROOTS, ROOT_SLOPE, ALL_ROOTS };
typedef double root_table[ALL_ROOTS][PIRLS_BLOCK];

static void find_roots(const pirls_interpreted *self, const pirls_inputs *in, int count,
                       root_table roots) {
    double *outputs[ALL_ROOTS];
    for (int k = 0; k < ALL_ROOTS; k++) outputs[k] = roots[k];
    pirls_program_rows rows = {
        count, 0, {in->eta, in->y, in->wp, roots[ROOT_MEAN], in->params}, outputs, 0};
    RUN(self->programs[PIRLS_PROGRAM_BODY], &rows);
    rows.outputs += BODY_ROOTS;
    if (self->programs[PIRLS_PROGRAM_IMPLIED]) RUN(self->programs[PIRLS_PROGRAM_IMPLIED], &rows);
}

/* How a row's weights come about. */
typedef struct weighting {
    bool observed, has_variance, implied;
    pirls_interval domain;
} weighting;

static weighting weighting_of(const pirls_host_code *code) {
    const pirls_interpreted *self = shared_of(code);
    return (weighting){code->observed, self->has_variance,
                       self->programs[PIRLS_PROGRAM_IMPLIED] != NULL, self->domain};
}

PIRLS_FN pirls_row row_of(root_table roots, int i, double eta, double y, double wp, weighting how,
                          const bool implied) {
    pirls_row row = {.mu = roots[ROOT_MEAN][i],
                     .grad_eta = wp * roots[ROOT_GRADIENT][i],
                     .dev = wp * roots[ROOT_DEVIANCE][i]};
    double observed = wp * roots[ROOT_OBSERVED][i];
    double flags = 4 * roots[ROOT_KINK][i] + 8 * roots[ROOT_INVALID][i] + (wp == 0 ? 16 : 0);
    row.w_fisher = pirls_pick(how.has_variance, wp * roots[ROOT_FISHER][i], observed);
    if (implied) {
        double expected = wp * roots[ROOT_EXPECTED][i], pull = row.grad_eta * roots[ROOT_SLOPE][i];
        bool other = (fabs(observed - expected) > 1e-9 * fabs(expected)) &
                     (fabs(pull - expected * (y - row.mu)) >
                      1e-3 * fabs(pull) + 1e-9 * fabs(expected) * (fabs(y) + fabs(row.mu)));
        flags += other ? 64 : 0;
        row.w_fisher = !other & (expected > 0) ? expected : fabs(observed);
    }
    row.w_hessian = pirls_pick(how.observed, observed, row.w_fisher);
    row.w_solver = pirls_pick(how.has_variance | implied,
                              row.w_hessian > 0 ? row.w_hessian : row.w_fisher, fabs(observed));
    row.z_f = row.w_fisher != 0 ? eta + row.grad_eta / row.w_fisher : eta;
    row.z_h = row.w_solver != 0 ? eta + row.grad_eta / row.w_solver : eta;
    bool bounded = how.domain.lower > -PIRLS_INFINITY || how.domain.upper < PIRLS_INFINITY;
    double beyond =
        pirls_pick(bounded, (eta > how.domain.lower) & (eta < how.domain.upper) ? 0 : 32, 0);
    row.flags = (unsigned)(int)(flags + (roots[ROOT_OUTSIDE][i] != 0 ? 32 : beyond));
    return row;
}

static double run_one(const pirls_program *program, double eta, double y, double wp,
                      const double *params) {
    double value = PIRLS_NAN, *outputs[] = {&value};
    if (program)
        RUN(program, &(pirls_program_rows){1, 0, {&eta, &y, &wp, &eta, params}, outputs, 0});
    return value;
}

static double start_row(const pirls_host_code *code, double y, double wp, const double *params) {
    const pirls_program *program = shared_of(code)->programs[PIRLS_PROGRAM_START];
    return program ? run_one(program, 0, y, wp, params) : shared_of(code)->start;
}

KERNEL pirls_row one_row(const pirls_host_code *code, double eta, double y, double wp,
                         const double *params) {
    root_table roots;
    weighting how = weighting_of(code);
    find_roots(shared_of(code), &(pirls_inputs){params, &eta, &y, &wp}, 1, roots);
    return row_of(roots, 0, eta, y, wp, how, how.implied);
}

/* The search for a saturated value hands on only the parameters, so the code travels behind them.
 */
typedef struct parcel {
    double params[PIRLS_MAX_PARAMS];
    const pirls_host_code *code;
} parcel;
#define CODE_OF(params) (((const parcel *)(params))->code)
#define pirls_row_eval(eta, y, wp, params) one_row(CODE_OF(params), eta, y, wp, params)
#define pirls_row_start(y, wp, params) start_row(CODE_OF(params), y, wp, params)
#define pirls_row_at_mean(mu, y, params)                                                           \
    run_one(shared_of(CODE_OF(params))->programs[PIRLS_PROGRAM_AT_MEAN], mu, y, 1, params)
#define pirls_row_domain() shared_of(CODE_OF(params))->domain
#define PIRLS_SHARED_FN KERNEL
#include "jit/shells/least.h"

static pirls_row any_row(const pirls_host_code *code, double eta, double y, double wp,
                         const double *params) {
    if (pirls_bits(eta) != PIRLS_LEAST_ETA) return one_row(code, eta, y, wp, params);
    parcel both = {.code = code};
    memcpy(both.params, params, sizeof both.params);
    return (pirls_row){.dev = wp * pirls_row_least(y, (const double *)&both)};
}

#define TERMS_LOOP(implied)                                                                        \
    PIRLS_EACH_ROW {                                                                               \
        pirls_row row = row_of(roots, i, eta[i], y[i], wp[i], how, implied);                       \
        double chosen =                                                                            \
            pirls_pick(weight_kind == PIRLS_WEIGHT_HESSIAN, row.w_hessian, row.w_fisher);          \
        chosen = pirls_pick(weight_kind == PIRLS_WEIGHT_SOLVER, row.w_solver, chosen);             \
        flags |= pirls_block_add_any(i, eta[i], wp[i], row, chosen, gradient, weight, lanes);      \
    }

KERNEL unsigned block_terms(const pirls_host_code *code, const pirls_inputs *in, int weight_kind,
                            double *restrict gradient, double *restrict weight,
                            pirls_lanes *restrict lanes) {
    _Alignas(64) root_table roots;
    find_roots(shared_of(code), in, PIRLS_BLOCK, roots);
    const double *eta = in->eta, *y = in->y, *wp = in->wp;
    const weighting how = weighting_of(code);
    pirls_block_flags flags = 0;
    if (how.implied) {
        TERMS_LOOP(true)
    } else {
        TERMS_LOOP(false)
    }
    return flags;
}

KERNEL void block_loglik(const pirls_host_code *code, const pirls_inputs *in, double dispersion,
                         double *restrict out) {
    double values[PIRLS_BLOCK], *outputs[] = {values};
    const double *wp = in->wp;
    RUN(shared_of(code)->programs[PIRLS_PROGRAM_LOGLIK],
        &(pirls_program_rows){
            PIRLS_BLOCK, 0, {in->eta, in->y, wp, NULL, in->params, &dispersion}, outputs, 0});
    PIRLS_EACH_ROW out[i] += pirls_if_counted(wp[i], values[i]);
}

void BIND(pirls_host_code *code) {
    code->row = any_row, code->start = start_row, code->terms = block_terms;
    if (shared_of(code)->programs[PIRLS_PROGRAM_LOGLIK]) code->loglik = block_loglik;
    code->raw_deviance = true;
}
