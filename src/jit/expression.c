#include "jit/expression.h"

#include <string.h>

#include "base/error.h"
#include "jit/symbolic/algebra.h"
#include "jit/symbolic/derive.h"
#include "jit/symbolic/flags.h"
#include "jit/symbolic/functions.h"
#include "jit/symbolic/lower.h"
#include "jit/symbolic/print.h"

typedef struct writer {
    const pirls_spec *spec;
    pirls_graph *graph;
    pirls_scope scope;
    pirls_text code;
    pirls_error *error;
} writer;

/* Lets the expressions parsed from now on use `name`. */
static pirls_id let(writer *w, const char *name, pirls_id id) {
    w->scope.names[w->scope.count].name = name;
    return w->scope.names[w->scope.count++].id = id;
}

static pirls_id declare(writer *w, const char *name, const char *in_code, unsigned traits) {
    pirls_node node = {.op = OP_VARIABLE, .name = in_code, .traits = traits};
    return let(w, name, pirls_graph_add(w->graph, node));
}

static bool is_reserved(const char *name) {
    static const char *const variables[] = {"eta", "y", "mu", "wp", "dispersion"};
    for (size_t k = 0; k < sizeof variables / sizeof *variables; k++)
        if (strcmp(name, variables[k]) == 0) return true;
    return pirls_function_is_named(name);
}

static pirls_status declare_params(writer *w) {
    for (int64_t k = 0; k < w->spec->param_count; k++) {
        const char *name = w->spec->param_names[k];
        if (is_reserved(name))
            return PIRLS_FAIL(w->error, PIRLS_ERROR_COMPILE,
                              "the parameter `%s` has the name of a variable or a function of the "
                              "expressions. Fix: rename it.",
                              name);
        declare(w, name, name, 0);
    }
    return PIRLS_OK;
}

static pirls_status parse(writer *w, const char *label, const char *text, pirls_id *id) {
    return pirls_parse(w->graph, &w->scope, label, text, id, w->error);
}

/* ---- The body ---- */

/* Numbered as in the patterns. */
enum { MEAN, DEVIANCE, GRADIENT, OBSERVED, FISHER, KINK, INVALID, OUTSIDE, ROOTS };

static const char values[] = "mu = $0;\n"
                             "dev = wp * @1;\n"
                             "grad_eta = wp * @2;\n";

static const char weights_with_variance[] = "w_fisher = wp * @4;\n"
                                            "#if PIRLS_CURVATURE_OBSERVED\n"
                                            "w_hessian = wp * @3;\n"
                                            "#else\n"
                                            "w_hessian = w_fisher;\n"
                                            "#endif\n"
                                            "w_solver = w_hessian > 0.0 ? w_hessian : w_fisher;\n";

static const char weights_without_variance[] = "w_hessian = wp * @3;\n"
                                               "w_fisher = w_hessian;\n"
                                               "w_solver = fabs(w_hessian);\n";

static const char responses[] = "z_f = w_fisher != 0.0 ? eta_i + grad_eta / w_fisher : eta_i;\n"
                                "z_h = w_solver != 0.0 ? eta_i + grad_eta / w_solver : eta_i;\n";

/* (d mu / d eta)^2 / variance, as s (s / v) to stay in range. Far enough into a tail s and v both
 * underflow, and the weight is their limit, 0. */
static pirls_id fisher_weight(pirls_graph *graph, pirls_id mean, pirls_id variance) {
    pirls_id slope = pirls_derive(graph, mean);
    pirls_id weight = pirls_sym_multiply(graph, slope, pirls_sym_divide(graph, slope, variance));
    if (!pirls_node_has(graph, weight, TRAIT_DIVIDES)) return weight;
    pirls_id finite = pirls_graph_op(graph, OP_LESS, weight, pirls_graph_number(graph, 1e308));
    return pirls_sym_select(graph, finite, weight, NODE_ZERO);
}

static void print_body(writer *w, pirls_id roots[ROOTS]) {
    pirls_text lines = {0};
    pirls_text_format(&lines, "%s%s%s", values,
                      w->spec->variance ? weights_with_variance : weights_without_variance,
                      responses);
    if (roots[KINK]) pirls_text_append(&lines, "flags |= @5 ? 0x4u : 0u;\n");
    if (roots[INVALID]) pirls_text_append(&lines, "flags |= @6 ? 0x8u : 0u;\n");
    if (roots[OUTSIDE]) pirls_text_append(&lines, "flags |= @7 ? 0x20u : 0u;\n");
    char *pattern = pirls_text_finish(&lines);
    pirls_lower(w->graph, roots, ROOTS, true);
    if (pattern) pirls_print(w->graph, &w->scope, roots, ROOTS, pattern, &w->code);
    w->code.failed |= !pattern;
    pirls_free(pattern);
}

/* Pearson's statistic needs the expected curvature. That is the curvature at y = mu if the score is
 * a multiple of y - mu, or if y makes no difference to it. Any other row is flagged. */
static const char implied_weights[] =
    "const double pirls_expected = wp * @0, pirls_pull = grad_eta * @1;\n"
    "const int pirls_other =\n"
    "    (fabs(w_hessian - pirls_expected) > 1e-9 * fabs(pirls_expected)) &\n"
    "    (fabs(pirls_pull - pirls_expected * (y_i - mu)) >\n"
    "     1e-3 * fabs(pirls_pull) + 1e-9 * fabs(pirls_expected) * (fabs(y_i) + fabs(mu)));\n"
    "flags |= pirls_other ? 0x40u : 0u;\n"
    "w_fisher = !pirls_other & (pirls_expected > 0.0) ? pirls_expected : fabs(w_hessian);\n"
    "#if !PIRLS_CURVATURE_OBSERVED\n"
    "w_hessian = w_fisher;\n"
    "#endif\n"
    "w_solver = w_hessian > 0.0 ? w_hessian : w_fisher;\n";

/* Amends a body without a variance. `y` must be the latest name in scope. */
static pirls_status imply_variance(writer *w, pirls_id mean) {
    pirls_graph *graph = w->graph;
    pirls_id deviance = NODE_ZERO;
    w->scope.count--;
    declare(w, "y", "mu", TRAIT_BY_ROW);
    graph->deriving = false;
    PIRLS_TRY(parse(w, "deviance", w->spec->deviance, &deviance));
    pirls_id curvature = pirls_derive(graph, pirls_derive(graph, deviance));
    pirls_id roots[] = {pirls_sym_scale(graph, 0.5, curvature), pirls_derive(graph, mean)};
    pirls_lower(graph, roots, 2, false);
    pirls_text_append(&w->code, "{\n");
    pirls_print(graph, &w->scope, roots, 2, implied_weights, &w->code);
    pirls_text_format(&w->code, "%s}\n", responses);
    return PIRLS_OK;
}

/* The body reads eta_i, not eta_c: the link may be the identity, which no clamp suits. */
static pirls_status write_body(writer *w) {
    pirls_graph *graph = w->graph;
    pirls_id roots[ROOTS] = {0}, variance = NODE_ONE;
    declare(w, "eta", "eta_i", TRAIT_VARIES | TRAIT_BY_ROW);
    PIRLS_TRY(parse(w, "mean", w->spec->mean, &roots[MEAN]));
    let(w, "mu", roots[MEAN]);
    if (w->spec->variance) PIRLS_TRY(parse(w, "variance", w->spec->variance, &variance));
    declare(w, "y", "y_i", TRAIT_BY_ROW);
    PIRLS_TRY(parse(w, "deviance", w->spec->deviance, &roots[DEVIANCE]));

    roots[GRADIENT] = pirls_sym_scale(graph, -0.5, pirls_derive(graph, roots[DEVIANCE]));
    roots[OBSERVED] = pirls_sym_scale(graph, -1, pirls_derive(graph, roots[GRADIENT]));
    if (w->spec->variance) roots[FISHER] = fisher_weight(graph, roots[MEAN], variance);
    roots[KINK] = pirls_find_kinks(graph, roots[DEVIANCE]);
    roots[INVALID] = pirls_find_invalid_response(graph, roots[DEVIANCE]);
    roots[OUTSIDE] = pirls_find_outside(graph, roots[MEAN], variance);
    pirls_id mean = roots[MEAN];
    print_body(w, roots);
    return w->spec->estimate_dispersion && !w->spec->variance ? imply_variance(w, mean) : PIRLS_OK;
}

/* ---- Single values ---- */

static pirls_status write_value(writer *w, const char *label, const char *text,
                                const char *pattern) {
    pirls_id root = NODE_ZERO;
    declare(w, "y", "y_i", TRAIT_BY_ROW);
    declare(w, "wp", "wp", TRAIT_BY_ROW);
    PIRLS_TRY(parse(w, label, text, &root));
    pirls_lower(w->graph, &root, 1, false);
    pirls_print(w->graph, &w->scope, &root, 1, pattern, &w->code);
    return PIRLS_OK;
}

static pirls_status write_at_mean(writer *w) {
    declare(w, "mu", "mu", TRAIT_VARIES | TRAIT_BY_ROW);
    w->error = NULL;
    if (write_value(w, "deviance", w->spec->deviance, "dev = $0;\n") != PIRLS_OK)
        pirls_text_append(&w->code, "");
    return PIRLS_OK;
}

static pirls_status write_start(writer *w) {
    return write_value(w, "start", w->spec->start, "eta_start = $0;\n");
}

/* Where the mean is an expression it stands in for mu, which keeps 1 - mu exact here too. */
static pirls_status write_loglik(writer *w) {
    declare(w, "eta", "eta_i", TRAIT_VARIES | TRAIT_BY_ROW);
    if (w->spec->mean) {
        pirls_id mean = NODE_ZERO;
        PIRLS_TRY(parse(w, "mean", w->spec->mean, &mean));
        let(w, "mu", mean);
    } else {
        declare(w, "mu", "mu", TRAIT_VARIES | TRAIT_BY_ROW);
    }
    declare(w, "dispersion", "dispersion", 0);
    return write_value(w, "loglik", w->spec->loglik, "loglik = $0;\n");
}

static pirls_status generate(const pirls_spec *spec, pirls_status (*write)(writer *), char **code,
                             pirls_error *error) {
    *code = NULL;
    writer w = {spec, pirls_graph_create(), .error = error};
    if (!w.graph) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = declare_params(&w);
    if (status == PIRLS_OK) status = write(&w);
    if (w.graph->status == PIRLS_ERROR_LIMIT || w.code.length > PIRLS_MAX_SOURCE)
        status = PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                            "the expressions and their derivatives are too large: their code may "
                            "take %d bytes. Fix: simplify them, or write a body.",
                            PIRLS_MAX_SOURCE);
    if (status == PIRLS_OK) *code = pirls_text_finish(&w.code);
    if (status == PIRLS_OK && !*code) status = PIRLS_FAIL_MEMORY(error);
    pirls_buffer_free(&w.code.buffer);
    pirls_graph_destroy(w.graph);
    return status;
}

pirls_status pirls_expression_body(const pirls_spec *spec, char **body, pirls_error *error) {
    return generate(spec, write_body, body, error);
}

pirls_status pirls_expression_at_mean(const pirls_spec *spec, char **code, pirls_error *error) {
    return generate(spec, write_at_mean, code, error);
}

pirls_status pirls_expression_start(const pirls_spec *spec, char **code, pirls_error *error) {
    return generate(spec, write_start, code, error);
}

pirls_status pirls_expression_loglik(const pirls_spec *spec, char **code, pirls_error *error) {
    return generate(spec, write_loglik, code, error);
}
