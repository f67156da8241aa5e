/* From a likelihood's formulas to its derivatives, as programs and as code. */
#include <stdio.h>

#include "base/error.h"
#include "jit/body.h"
#include "jit/likelihood/draft.h"
#include "jit/symbolic/algebra.h"
#include "jit/symbolic/derive.h"
#include "jit/symbolic/lower.h"
#include "jit/symbolic/print.h"

/* The derivatives of several predictors outgrow the limit on what a user writes. */
enum { MOST_CODE = 16 * PIRLS_MAX_SOURCE };
enum { MOST_REWRITES = 64 };

#define INVERSE_OF(link) [PIRLS_LINK_##link] = PIRLS_INVERSE_##link,
static const char *const inverses[] = {PIRLS_LINKS(INVERSE_OF)[PIRLS_LINK_POWER] = "eta^(1 / k)"};

static pirls_status parse(pirls_draft *d, const char *label, const char *text, pirls_id *id) {
    return pirls_parse(d->out.graph, &d->out.scope, label, text, id, d->error);
}

static pirls_id declare(pirls_draft *d, const char *array, int kind, int index, unsigned traits) {
    char *name = d->names[d->name_count++];
    (void)snprintf(name, sizeof *d->names, "%s[%d]", array, index);
    return pirls_graph_input(d->out.graph, name, kind, index, traits);
}

/* Whether each eta lies where its link and its parameter are defined. NODE_ZERO if all do. */
static pirls_id within(pirls_graph *graph, pirls_id so_far, pirls_id eta, pirls_interval domain) {
    const pirls_id sides[] = {
        pirls_graph_op(graph, OP_LESS, pirls_graph_number(graph, domain.lower), eta),
        pirls_graph_op(graph, OP_LESS, eta, pirls_graph_number(graph, domain.upper))};
    for (int k = 0; k < 2; k++)
        if (isfinite(k ? domain.upper : domain.lower))
            so_far = so_far ? pirls_graph_op(graph, OP_AND, so_far, sides[k]) : sides[k];
    return so_far;
}

static pirls_interval domain_of(const pirls_loglik *own, int k) {
    double params[PIRLS_MAX_PARAMS] = {[PIRLS_EXPONENT] = own->predictors[k].exponent};
    int support = own->definition && k == 0 ? own->definition->support : PIRLS_MEAN_REAL;
    return own->traits.shape == PIRLS_SHAPE_PLAIN
               ? pirls_catalog_domain(own->predictors[k].link, support, params)
               : pirls_whole_line();
}

static pirls_id or_nan(pirls_graph *graph, pirls_id condition, pirls_id value) {
    pirls_id nan = pirls_graph_op(graph, OP_DIVIDE, NODE_ZERO, NODE_ZERO);
    return condition ? pirls_sym_select(graph, condition, value, nan) : value;
}

/* A shape that a fit may follow to its limit stops where the likelihood has long since reached it,
 * and before any power of it overflows. Derivatives are by the result, so the stop does not show in
 * them. */
static pirls_id held_in_range(pirls_graph *graph, pirls_id eta) {
    eta = pirls_sym_call(graph, OP_FMIN, eta, pirls_graph_number(graph, 200));
    return pirls_sym_call(graph, OP_FMAX, eta, pirls_graph_number(graph, -200));
}

static pirls_id parameter_at(pirls_graph *graph, const pirls_linked *p, pirls_id eta) {
    pirls_scope scope = {
        2, {{"eta", eta}, {"k", pirls_graph_number(graph, p->exponent)}}, .internal = true};
    pirls_id value = NODE_ZERO;
    (void)pirls_parse(graph, &scope, "link", inverses[p->link], &value, NULL);
    return pirls_sym_add(graph, pirls_graph_number(graph, p->shift), value);
}

/* The names of everything but y, which a mean may not use. */
static void declare_all(pirls_draft *d) {
    pirls_graph *graph = d->out.graph;
    pirls_scope *scope = &d->out.scope;
    const pirls_loglik *own = d->family->loglik;
    const unsigned varies = TRAIT_VARIES | TRAIT_BY_ROW;
    scope->internal = own->definition != NULL;
    scope->switches = !scope->internal;
    graph->rewrites = scope->internal ? 0 : MOST_REWRITES;
    d->y = pirls_graph_input(graph, "y_i", INPUT_Y, 0, TRAIT_BY_ROW);
    d->wp = pirls_graph_input(graph, "wp", INPUT_WP, 0, TRAIT_BY_ROW);
    for (int k = 0; k < own->traits.width; k++)
        d->eta[k] = own->traits.ordinary ? pirls_graph_input(graph, "eta_i", INPUT_ETA, 0, varies)
                                         : declare(d, "eta", INPUT_ETA, k, varies);
    for (int k = 0; own->traits.shape == PIRLS_SHAPE_PLAIN && k < own->traits.width; k++) {
        if (own->traits.limit[k] > 0) d->eta[k] = held_in_range(graph, d->eta[k]);
        d->parameters[k] = pirls_scope_let(scope, own->predictors[k].name,
                                           parameter_at(graph, &own->predictors[k], d->eta[k]));
    }
    static const char *const ordinal[] = {"mu", "below", "above"};
    for (int k = 0; own->traits.shape == PIRLS_SHAPE_ORDINAL && k < 3; k++)
        pirls_scope_let(scope, ordinal[k], d->eta[k]);
    for (int k = 0; k < own->traits.columns; k++)
        d->columns[k] = pirls_scope_let(scope, own->columns[k].name,
                                        declare(d, "pirls_columns", INPUT_COLUMN, k,
                                                TRAIT_BY_ROW | (scope->internal ? 0 : TRAIT_OPEN)));
    for (int k = 0; k < d->family->param_count; k++)
        pirls_scope_let(scope, d->family->param_names[k],
                        declare(d, "pirls_values", INPUT_PARAM, k, 0));
    if (!scope->internal) return;
    pirls_scope_let(scope, "wp", d->wp);
    pirls_scope_let(scope, "classes", pirls_graph_number(graph, own->traits.classes));
}

static void add_program(pirls_draft *d, int which, pirls_id *roots, int count) {
    pirls_lower(d->out.graph, roots, count, LOWER_VALUES);
    d->out.programs[which] = pirls_program_create(d->out.graph, roots, count);
}

/* What results and starts need, which is never compiled. */
static void write_others(pirls_draft *d, pirls_id variance, pirls_id *starts) {
    const pirls_likelihood_traits *traits = &d->family->loglik->traits;
    pirls_id roots[2 * PIRLS_MAX_PREDICTORS] = {d->mean};
    if (traits->shape != PIRLS_SHAPE_PLAIN) return;
    for (int k = 0; k < traits->width; k++)
        roots[1 + k] = pirls_derive(d->out.graph, d->mean, d->eta[k]);
    if (traits->has_mean) add_program(d, PIRLS_PROGRAM_MEAN, roots, 1 + traits->width);
    if (traits->has_variance) add_program(d, PIRLS_PROGRAM_VARIANCE, &variance, 1);
    if (d->family->loglik->definition) add_program(d, PIRLS_PROGRAM_STARTS, starts, traits->width);
    for (int k = 0; k < traits->width; k++) {
        /* Here eta is not held in range, so that a limit is reported as one. */
        pirls_id eta =
            pirls_graph_input(d->out.graph, "eta", INPUT_ETA, k, TRAIT_VARIES | TRAIT_BY_ROW);
        roots[k] = parameter_at(d->out.graph, &d->family->loglik->predictors[k], eta);
        roots[traits->width + k] = pirls_derive(d->out.graph, roots[k], eta);
    }
    add_program(d, PIRLS_PROGRAM_PARAMETERS, roots, 2 * traits->width);
}

static pirls_id all_valid(pirls_graph *graph, pirls_id so_far, pirls_id condition) {
    return so_far ? pirls_graph_op(graph, OP_AND, so_far, condition) : condition;
}

/* The formulas that only a built-in has. */
static pirls_status parse_builtin(pirls_draft *d, pirls_id *variance, pirls_id *location,
                                  pirls_id *starts) {
    pirls_graph *graph = d->out.graph;
    const pirls_loglik *own = d->family->loglik;
    const pirls_definition *definition = own->definition;
    if (definition->variance) PIRLS_TRY(parse(d, "variance", definition->variance, variance));
    if (definition->location) PIRLS_TRY(parse(d, "location", definition->location, location));
    pirls_id checks[PIRLS_DEFINED_CHECKS] = {0};
    for (int k = 0; k < PIRLS_DEFINED_CHECKS && definition->checks[k].holds; k++) {
        PIRLS_TRY(parse(d, "check", definition->checks[k].holds, &checks[k]));
        d->valid = all_valid(graph, d->valid, pirls_node_at(graph, checks[k]).c);
    }
    add_program(d, PIRLS_PROGRAM_CHECKS, checks, PIRLS_DEFINED_CHECKS);
    pirls_scope moments = {2,
                           {{"mean", pirls_graph_input(graph, "mean", INPUT_Y, 0, 0)},
                            {"variance", pirls_graph_input(graph, "variance", INPUT_WP, 0, 0)}},
                           .internal = true};
    for (int k = 0; own->traits.shape == PIRLS_SHAPE_PLAIN && k < own->traits.width; k++)
        PIRLS_TRY(pirls_parse(graph, &moments, "start",
                              definition->predictors[own->predictors[k].place].start, &starts[k],
                              d->error));
    return PIRLS_OK;
}

/* The value, then the slopes, then the curvatures. */
static void differentiate(pirls_draft *d, pirls_id *terms) {
    pirls_graph *graph = d->out.graph;
    int width = d->family->loglik->traits.width;
    pirls_id inside = NODE_ZERO, *slopes = terms + 1, *curvatures = slopes + width;
    for (int k = 0; k < width; k++) {
        inside = within(graph, inside, d->eta[k], domain_of(d->family->loglik, k));
        slopes[k] = pirls_derive(graph, d->value, d->eta[k]);
        for (int j = 0; j <= k; j++)
            *curvatures++ = pirls_sym_scale(graph, -1, pirls_derive(graph, slopes[j], d->eta[k]));
    }
    terms[0] = or_nan(graph, inside, d->value);
}

static void write_parted(pirls_draft *d, const pirls_id *terms, int count, const char *pattern) {
    pirls_parted *parted = &d->family->loglik->parted;
    pirls_text text = {0};
    parted->kept = pirls_print_parted(d->out.graph, &d->out.scope, terms, count, pattern,
                                      PIRLS_READS_Y, &text);
    parted->statements = pirls_text_finish(&text);
    d->out.code.failed |= !parted->statements;
}

static void write_terms(pirls_draft *d) {
    const pirls_likelihood_traits *traits = &d->family->loglik->traits;
    bool softmax = traits->shape == PIRLS_SHAPE_MULTINOMIAL;
    int count = 1 + traits->width + traits->curvatures, next = 1;
    pirls_id terms[PIRLS_MAX_TERMS];
    (softmax ? pirls_draft_softmax : differentiate)(d, terms);
    pirls_lower(d->out.graph, terms, count,
                d->out.scope.internal ? LOWER_VALUES : LOWER_DERIVATIVES);
    d->out.programs[PIRLS_PROGRAM_TERMS] = pirls_program_create(d->out.graph, terms, count);
    d->out.programs[PIRLS_PROGRAM_VALUE] = pirls_program_create(d->out.graph, terms, 1);

    pirls_text lines = {0};
    pirls_text_append(&lines, "loglik = $0;\n");
    for (int k = 0; k < traits->width; k++)
        pirls_text_format(&lines, "slope[%d] = $%d;\n", k, next++);
    for (int k = 0; k < traits->width; k++) {
        if (softmax) pirls_text_format(&lines, "pirls_curvatures[%d] = $%d;\n", k, next++);
        for (int j = 0; !softmax && j <= k; j++)
            pirls_text_format(&lines, "curvature(%d, %d) = $%d;\n", j, k, next++);
    }
    char *pattern = pirls_text_finish(&lines);
    if (pattern) pirls_print(d->out.graph, &d->out.scope, terms, count, pattern, &d->out.code);
    if (pattern && traits->shape == PIRLS_SHAPE_PLAIN && !traits->ordinary)
        write_parted(d, terms, count, pattern);
    d->out.code.failed |= !pattern;
    pirls_free(pattern);
}

/* For a user's body: each predictor by name, in a block of its own so that no temporary escapes. */
static void write_parameters(pirls_draft *d) {
    const pirls_loglik *own = d->family->loglik;
    pirls_text_append(&d->out.code, "double pirls_parameters[PIRLS_WIDTH];\n");
    for (int k = 0; k < own->traits.width; k++) {
        char pattern[96];
        pirls_id roots[] = {d->parameters[k],
                            within(d->out.graph, NODE_ZERO, d->eta[k], domain_of(own, k))};
        (void)snprintf(pattern, sizeof pattern, "pirls_parameters[%d] = $0;\n%s}\n", k,
                       roots[1] ? "flags |= @1 ? 0u : 0x20u;\n" : "");
        pirls_text_append(&d->out.code, "{\n");
        pirls_lower(d->out.graph, roots, 2, LOWER_VALUES);
        pirls_print(d->out.graph, &d->out.scope, roots, 2, pattern, &d->out.code);
    }
}

static pirls_status parse_all(pirls_draft *d, pirls_id *location) {
    pirls_graph *graph = d->out.graph;
    const pirls_definition *definition = d->family->loglik->definition;
    const char *mean = definition ? definition->mean : d->spec->mean,
               *loglik = definition ? definition->loglik : d->spec->loglik;
    pirls_id variance = NODE_ZERO, starts[PIRLS_MAX_PREDICTORS];
    declare_all(d);
    if (mean && !definition) PIRLS_TRY(parse(d, "mean", mean, &d->mean));
    *location = pirls_scope_let(&d->out.scope, "y", d->y);
    if (mean && definition) PIRLS_TRY(parse(d, "mean", mean, &d->mean));
    if (loglik) PIRLS_TRY(parse(d, "loglik", loglik, &d->value));
    d->valid = pirls_graph_op(graph, OP_LESS, pirls_graph_op(graph, OP_FABS, d->y, NODE_ZERO),
                              pirls_graph_number(graph, INFINITY));
    if (definition) PIRLS_TRY(parse_builtin(d, &variance, location, starts));
    if (loglik) PIRLS_TRY(pirls_draft_find_support(d));
    *location = or_nan(graph, d->valid, *location);
    write_others(d, variance, starts);
    return PIRLS_OK;
}

pirls_status pirls_likelihood_write(pirls_draft *d) {
    const char *body = d->spec->body;
    char *statements = NULL, *located = NULL;
    pirls_text undo = {0};
    pirls_id location = NODE_ZERO;
    pirls_status status = parse_all(d, &location);
    if (status == PIRLS_OK && body)
        status = pirls_body_check(body, "loglik ", &(bool){false}, &undo, d->error);
    if (status == PIRLS_OK) (body ? write_parameters : write_terms)(d);
    d->out.code.failed |= undo.failed;
    status = pirls_writer_finish(&d->out, status, MOST_CODE, &statements, d->error);
    if (status == PIRLS_OK)
        pirls_write_value(&d->out, location, "location = $0;\n", PIRLS_PROGRAM_LOCATION);
    status = pirls_writer_finish(&d->out, status, MOST_CODE, &located, d->error);
    if (status == PIRLS_OK)
        status =
            pirls_likelihood_source(d->family, body ? statements : NULL, body ? body : statements,
                                    undo.buffer.memory, located, d->error);
    if (status == PIRLS_OK && d->family->loglik->traits.ordinary)
        status = pirls_draft_ordinary(d, domain_of(d->family->loglik, 0));
    pirls_buffer_free(&undo.buffer);
    pirls_free(statements);
    pirls_free(located);
    return status;
}
