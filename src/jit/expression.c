#include "jit/expression.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "jit/interpreter/family.h"
#include "jit/symbolic/algebra.h"
#include "jit/symbolic/derive.h"
#include "jit/symbolic/flags.h"
#include "jit/symbolic/functions.h"
#include "jit/symbolic/lower.h"
#include "jit/symbolic/print.h"

typedef struct writer {
    const pirls_spec *spec;
    pirls_writer out;
    pirls_error *error;
} writer;

static pirls_id declare(writer *w, const char *name, const char *in_code, int kind,
                        unsigned traits) {
    return pirls_scope_let(&w->out.scope, name,
                           pirls_graph_input(w->out.graph, in_code, kind, 0, traits));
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
        pirls_scope_let(&w->out.scope, name,
                        pirls_graph_input(w->out.graph, name, INPUT_PARAM, (int)k, 0));
    }
    return PIRLS_OK;
}

static pirls_status parse(writer *w, const char *label, const char *text, pirls_id *id) {
    return pirls_parse(w->out.graph, &w->out.scope, label, text, id, w->error);
}

/* ---- The body ---- */

/* The patterns number the roots as jit/interpreter/family.h does. */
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
static pirls_id fisher_weight(pirls_graph *graph, pirls_id eta, pirls_id mean, pirls_id variance) {
    pirls_id slope = pirls_derive(graph, mean, eta);
    pirls_id weight = pirls_sym_multiply(graph, slope, pirls_sym_divide(graph, slope, variance));
    if (!pirls_node_has(graph, weight, TRAIT_DIVIDES)) return weight;
    pirls_id finite = pirls_graph_op(graph, OP_LESS, weight, pirls_graph_number(graph, 1e308));
    return pirls_sym_select(graph, finite, weight, NODE_ZERO);
}

static void write_roots(pirls_writer *w, pirls_id *roots, int count, pirls_lowering purpose,
                        const char *pattern, int program) {
    pirls_lower(w->graph, roots, count, purpose);
    pirls_print(w->graph, &w->scope, roots, count, pattern, &w->code);
    if (w->programs) w->programs[program] = pirls_program_create(w->graph, roots, count);
}

void pirls_write_body(pirls_writer *w, pirls_body_nodes nodes) {
    pirls_graph *graph = w->graph;
    pirls_id roots[BODY_ROOTS] = {nodes.mean, nodes.deviance, [ROOT_INVALID] = nodes.invalid};
    roots[ROOT_GRADIENT] =
        pirls_sym_scale(graph, -0.5, pirls_derive(graph, nodes.deviance, nodes.eta));
    roots[ROOT_OBSERVED] =
        pirls_sym_scale(graph, -1, pirls_derive(graph, roots[ROOT_GRADIENT], nodes.eta));
    if (nodes.has_variance)
        roots[ROOT_FISHER] = fisher_weight(graph, nodes.eta, nodes.mean, nodes.variance);
    roots[ROOT_KINK] = pirls_find_kinks(graph, nodes.deviance);
    roots[ROOT_OUTSIDE] =
        pirls_find_outside(graph, nodes.mean, nodes.has_variance ? nodes.variance : NODE_ONE);

    char pattern[1024];
    (void)snprintf(pattern, sizeof pattern, "%s%s%s%s%s%s", values,
                   nodes.has_variance ? weights_with_variance : weights_without_variance, responses,
                   roots[ROOT_KINK] ? "flags |= @5 ? 0x4u : 0u;\n" : "",
                   roots[ROOT_INVALID] ? "flags |= @6 ? 0x8u : 0u;\n" : "",
                   roots[ROOT_OUTSIDE] ? "flags |= @7 ? 0x20u : 0u;\n" : "");
    write_roots(w, roots, BODY_ROOTS, LOWER_BODY, pattern, PIRLS_PROGRAM_BODY);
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
static pirls_status imply_variance(writer *w, pirls_id eta, pirls_id mean) {
    pirls_graph *graph = w->out.graph;
    pirls_id deviance = NODE_ZERO;
    w->out.scope.count--;
    declare(w, "y", "mu", INPUT_COLUMN, TRAIT_BY_ROW);
    graph->deriving = false;
    PIRLS_TRY(parse(w, "deviance", w->spec->deviance, &deviance));
    pirls_id curvature = pirls_derive(graph, pirls_derive(graph, deviance, eta), eta);
    pirls_id roots[] = {pirls_sym_scale(graph, 0.5, curvature), pirls_derive(graph, mean, eta)};
    pirls_text_append(&w->out.code, "{\n");
    write_roots(&w->out, roots, 2, LOWER_VALUES, implied_weights, PIRLS_PROGRAM_IMPLIED);
    pirls_text_format(&w->out.code, "%s}\n", responses);
    return PIRLS_OK;
}

/* The body reads eta_i, not eta_c: the link may be the identity, which no clamp suits. */
static pirls_status write_body(writer *w) {
    pirls_body_nodes nodes = {declare(w, "eta", "eta_i", INPUT_ETA, TRAIT_VARIES | TRAIT_BY_ROW),
                              .has_variance = w->spec->variance != NULL};
    PIRLS_TRY(parse(w, "mean", w->spec->mean, &nodes.mean));
    pirls_scope_let(&w->out.scope, "mu", nodes.mean);
    if (nodes.has_variance) PIRLS_TRY(parse(w, "variance", w->spec->variance, &nodes.variance));
    declare(w, "y", "y_i", INPUT_Y, TRAIT_BY_ROW);
    PIRLS_TRY(parse(w, "deviance", w->spec->deviance, &nodes.deviance));
    nodes.invalid = pirls_find_invalid_response(w->out.graph, nodes.deviance);
    pirls_write_body(&w->out, nodes);
    return w->spec->estimate_dispersion && !nodes.has_variance
               ? imply_variance(w, nodes.eta, nodes.mean)
               : PIRLS_OK;
}

/* ---- Single values ---- */

void pirls_write_value(pirls_writer *w, pirls_id root, const char *pattern, int program) {
    write_roots(w, &root, 1, LOWER_VALUES, pattern, program);
}

static pirls_status write_value(writer *w, const char *label, const char *text, const char *pattern,
                                int program) {
    pirls_id root = NODE_ZERO;
    declare(w, "y", "y_i", INPUT_Y, TRAIT_BY_ROW);
    declare(w, "wp", "wp", INPUT_WP, TRAIT_BY_ROW);
    PIRLS_TRY(parse(w, label, text, &root));
    pirls_write_value(&w->out, root, pattern, program);
    return PIRLS_OK;
}

static pirls_status write_at_mean(writer *w) {
    declare(w, "mu", "mu", INPUT_COLUMN, TRAIT_VARIES | TRAIT_BY_ROW);
    w->error = NULL;
    if (write_value(w, "deviance", w->spec->deviance, "dev = $0;\n", PIRLS_PROGRAM_AT_MEAN) !=
        PIRLS_OK)
        pirls_text_append(&w->out.code, "");
    return PIRLS_OK;
}

static pirls_status write_start(writer *w) {
    return write_value(w, "start", w->spec->start, "eta_start = $0;\n", PIRLS_PROGRAM_START);
}

/* Where the mean is an expression it stands in for mu, which keeps 1 - mu exact here too. */
static pirls_status write_loglik(writer *w) {
    declare(w, "eta", "eta_i", INPUT_ETA, TRAIT_VARIES | TRAIT_BY_ROW);
    if (w->spec->mean) {
        pirls_id mean = NODE_ZERO;
        PIRLS_TRY(parse(w, "mean", w->spec->mean, &mean));
        pirls_scope_let(&w->out.scope, "mu", mean);
    } else {
        declare(w, "mu", "mu", INPUT_COLUMN, TRAIT_VARIES | TRAIT_BY_ROW);
    }
    declare(w, "dispersion", "dispersion", INPUT_DISPERSION, 0);
    return write_value(w, "loglik", w->spec->loglik, "loglik = $0;\n", PIRLS_PROGRAM_LOGLIK);
}

pirls_status pirls_writer_finish(pirls_writer *w, pirls_status status, size_t limit, char **code,
                                 pirls_error *error) {
    if (w->graph->status == PIRLS_ERROR_LIMIT || w->code.length > limit)
        status = PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                            "the expressions and their derivatives are too large: their code may "
                            "take %zu bytes. Fix: simplify them, or write a body.",
                            limit);
    *code = status == PIRLS_OK && w->graph->status == PIRLS_OK ? pirls_text_finish(&w->code) : NULL;
    pirls_buffer_free(&w->code.buffer);
    w->code = (pirls_text){0};
    return status == PIRLS_OK && !*code ? PIRLS_FAIL_MEMORY(error) : status;
}

static pirls_status generate(const pirls_spec *spec, pirls_status (*write)(writer *), char **code,
                             pirls_program **programs, pirls_error *error) {
    *code = NULL;
    writer w = {spec, {pirls_graph_create(), .programs = programs}, error};
    if (!w.out.graph) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = declare_params(&w);
    if (status == PIRLS_OK) status = write(&w);
    status = pirls_writer_finish(&w.out, status, PIRLS_MAX_SOURCE, code, error);
    pirls_graph_destroy(w.out.graph);
    return status;
}

pirls_status pirls_expression_body(const pirls_spec *spec, char **body, pirls_program **programs,
                                   pirls_error *error) {
    return generate(spec, write_body, body, programs, error);
}

pirls_status pirls_expression_at_mean(const pirls_spec *spec, char **code, pirls_program **programs,
                                      pirls_error *error) {
    return generate(spec, write_at_mean, code, programs, error);
}

pirls_status pirls_expression_start(const pirls_spec *spec, char **code, pirls_program **programs,
                                    pirls_error *error) {
    return generate(spec, write_start, code, programs, error);
}

pirls_status pirls_expression_loglik(const pirls_spec *spec, char **code, pirls_program **programs,
                                     pirls_error *error) {
    return generate(spec, write_loglik, code, programs, error);
}
