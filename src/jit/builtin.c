#include "jit/builtin.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "families/definition.h"
#include "jit/cache.h"
#include "jit/source.h"
#include "jit/symbolic/print.h"

void pirls_link_spell(int link, double exponent, char name[32]) {
    if (link == PIRLS_LINK_POWER)
        (void)snprintf(name, 32, "power(%.24s)", pirls_print_number(exponent).text);
    else
        (void)snprintf(name, 32, "%s", pirls_links[link].name);
}

pirls_status pirls_family_adopt(pirls_family *family, pirls_pair pair, double exponent,
                                pirls_error *error) {
    const pirls_param *params = pair.distribution->params;
    family->pair = pair;
    family->params[PIRLS_EXPONENT] = exponent;
    pirls_link_spell(pair.link, exponent, family->link_name);
    for (int k = 0; k < 2 && params[k].name; k++) {
        (void)snprintf(family->param_names[k], PIRLS_NAME_SIZE, "%s", params[k].name);
        family->params[family->param_count++] = NAN;
    }
    family->traits = pirls_catalog_traits(pair, family->params);
    return pirls_source_builtin(family, error);
}

pirls_status pirls_family_seal(pirls_family *family, const char *spec_id, pirls_error *error) {
    if (spec_id) {
        (void)snprintf(family->spec_id, sizeof family->spec_id, "%s", spec_id);
    } else {
        pirls_digest digest = pirls_cache_key(&(const char *){family->code[0]}, 1);
        for (size_t k = 0; k < 8; k++)
            (void)snprintf(family->spec_id + 2 * k, 3, "%02x", digest.bytes[k]);
    }
    (void)snprintf(family->kernel_name, sizeof family->kernel_name, "pirls_row_jit_%s",
                   family->spec_id);
    bool joint = family->loglik && !family->loglik->traits.ordinary;
    for (int k = 0; k < 2; k++) {
        family->source[k] = pirls_source_canonical(
            family->code[k], joint ? "jit/shells/likelihood.cuh" : "jit/shells/canonical.cuh",
            family->kernel_name);
        if (!family->source[k]) return PIRLS_FAIL_MEMORY(error);
    }
    return PIRLS_OK;
}

pirls_status pirls_link_read_power(const char *text, int *link, double *exponent,
                                   pirls_error *error) {
    pirls_graph *graph = pirls_graph_create();
    if (!graph) return PIRLS_FAIL_MEMORY(error);
    pirls_id id = NODE_ZERO;
    pirls_status status =
        pirls_parse(graph, &(pirls_scope){0}, "link", text + strlen("power"), &id, NULL);
    pirls_node node = pirls_node_at(graph, id);
    pirls_graph_destroy(graph);
    if (status == PIRLS_ERROR_MEMORY) return PIRLS_FAIL_MEMORY(error);
    double size = fabs(node.value);
    if (status != PIRLS_OK || node.op != OP_NUMBER || text[strlen(text) - 1] != ')' || size > 1e3 ||
        (size < 1e-3 && size != 0))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the link \"%.100s\" has no usable exponent. Fix: give 0, or a number "
                          "from 0.001 to 1000 in size, as in power(1/3).",
                          text);
    *exponent = node.value;
    for (int k = 0; k < PIRLS_LINK_COUNT; k++)
        if (node.value == pirls_links[k].power) *link = k, *exponent = 0;
    return PIRLS_OK;
}

pirls_status pirls_family_create(const char *name, const char *link, pirls_family **family,
                                 pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    *family = NULL;
    PIRLS_REQUIRE(name, error);
    for (const pirls_definition *d = NULL;
         !pirls_catalog_named(name) && (d = pirls_definition_after(d));)
        if (strcmp(name, d->name) == 0)
            return pirls_family_create_likelihood(
                &(pirls_likelihood_spec){sizeof(pirls_likelihood_spec), name, .link = link}, family,
                error);
    pirls_pair pair;
    PIRLS_TRY(pirls_catalog_find(name, link, &pair, error));
    double exponent = 0;
    if (pair.link == PIRLS_LINK_POWER)
        PIRLS_TRY(pirls_link_read_power(link, &pair.link, &exponent, error));
    pirls_family *made = pirls_alloc_zeros(1, sizeof *made);
    if (!made) return PIRLS_FAIL_MEMORY(error);

    char spec_id[PIRLS_NAME_SIZE];
    (void)snprintf(spec_id, sizeof spec_id, "%s_%s", name,
                   pair.link == PIRLS_LINK_POWER ? "power" : pirls_links[pair.link].name);
    pirls_status status = pirls_family_adopt(made, pair, exponent, error);
    if (status == PIRLS_OK) status = pirls_family_seal(made, spec_id, error);
    if (status == PIRLS_OK)
        *family = made;
    else
        pirls_family_destroy(made);
    return status;
}
