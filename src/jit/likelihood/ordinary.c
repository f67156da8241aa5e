/* A likelihood of one predictor and no columns is also a family of the one-predictor row contract,
 * so it has all that those have: paths, large factors, separation and many responses. */
#include <string.h>

#include "base/error.h"
#include "families/family.h"
#include "jit/interpreter/family.h"
#include "jit/likelihood/draft.h"
#include "jit/source.h"
#include "jit/symbolic/algebra.h"

/* Where the parameter is about the mean, a row starts from its own y. */
static pirls_id start_of(pirls_draft *d) {
    const pirls_loglik *own = d->family->loglik;
    const pirls_linked *p = &own->predictors[0];
    pirls_id start = pirls_graph_number(
        d->out.graph, isnan(p->start) ? pirls_family_default_start(&d->family->traits)
                                      : pirls_linked_eta(p, p->start));
    bool is_mean = own->definition || (own->traits.has_mean ? d->mean == d->parameters[0]
                                                            : strcmp(p->name, "mu") == 0);
    const char *text = p->link == PIRLS_LINK_log          ? "y > 0 ? log(y) : -2"
                       : p->link != PIRLS_LINK_identity   ? NULL
                       : d->family->traits.eta_lower == 0 ? "y > 0 ? y : 0.1"
                       : own->definition                  ? "y"
                                                          : NULL;
    if (is_mean && text && isnan(p->start) && d->family->traits.eta_upper == INFINITY)
        (void)pirls_parse(d->out.graph, &d->out.scope, "start", text, &start, NULL);
    return start;
}

pirls_status pirls_draft_ordinary(pirls_draft *d, pirls_interval domain) {
    pirls_family *family = d->family;
    pirls_graph *graph = d->out.graph;
    const pirls_definition *definition = family->loglik->definition;
    family->traits.eta_lower = domain.lower;
    family->traits.eta_upper = domain.upper;
    family->traits.raw_deviance = true;
    family->traits.response_range = definition ? definition->range : family->traits.response_range;

    char *body = NULL, *start = NULL, *loglik = NULL;
    pirls_write_body(
        &d->out,
        (pirls_body_nodes){d->eta[0], family->loglik->traits.has_mean ? d->mean : d->parameters[0],
                           pirls_sym_scale(graph, -2, d->kernel),
                           .invalid = pirls_graph_op(graph, OP_NOT, d->valid, NODE_ZERO)});
    pirls_status status = pirls_writer_finish(&d->out, PIRLS_OK, PIRLS_MAX_SOURCE, &body, d->error);
    pirls_write_value(&d->out, start_of(d), "eta_start = $0;\n", PIRLS_PROGRAM_START);
    status = pirls_writer_finish(&d->out, status, PIRLS_MAX_SOURCE, &start, d->error);
    pirls_write_value(&d->out, pirls_graph_op(graph, OP_MULTIPLY, d->wp, d->value),
                      "loglik = $0;\n", PIRLS_PROGRAM_LOGLIK);
    status = pirls_writer_finish(&d->out, status, PIRLS_MAX_SOURCE, &loglik, d->error);
    if (status == PIRLS_OK)
        status = pirls_source_generate(
            family, &(pirls_statements){body, start, loglik, .at_mean = ""}, d->error);
    if (status == PIRLS_OK) status = pirls_interpreted_create(family, false, d->error);
    pirls_free(body);
    pirls_free(start);
    pirls_free(loglik);
    return status;
}
