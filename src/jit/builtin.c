#include "jit/builtin.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "jit/source.h"
#include "jit/symbolic/print.h"

pirls_status pirls_family_adopt(pirls_family *family, const pirls_family_entry *entry, int link,
                                double exponent, pirls_error *error) {
    family->entry = entry;
    family->link = link;
    family->params[PIRLS_EXPONENT] = exponent;
    if (link == PIRLS_LINK_POWER)
        (void)snprintf(family->link_name, sizeof family->link_name, "power(%.24s)",
                       pirls_print_number(exponent).text);
    else
        (void)snprintf(family->link_name, sizeof family->link_name, "%s", pirls_links[link].name);
    for (int k = 0; k < 2 && entry->params[k].name; k++) {
        (void)snprintf(family->param_names[k], PIRLS_NAME_SIZE, "%s", entry->params[k].name);
        family->params[family->param_count++] = NAN;
    }
    family->traits = pirls_catalog_traits(entry, link, family->params);
    return pirls_source_builtin(family, error);
}

pirls_status pirls_family_seal(pirls_family *family, const char *spec_id, pirls_error *error) {
    (void)snprintf(family->spec_id, sizeof family->spec_id, "%s", spec_id);
    (void)snprintf(family->kernel_name, sizeof family->kernel_name, "pirls_row_jit_%s", spec_id);
    for (int k = 0; k < 2; k++) {
        family->source[k] = pirls_source_canonical(family->code[k], family->kernel_name);
        if (!family->source[k]) return PIRLS_FAIL_MEMORY(error);
    }
    return PIRLS_OK;
}

/* Reads "power(...)". An exponent that has a link of its own gives that, and is then 0. */
static pirls_status read_power(const char *text, int *link, double *exponent, pirls_error *error) {
    static const struct {
        double exponent;
        int link;
    } named[] = {{1, PIRLS_LINK_identity},
                 {0.5, PIRLS_LINK_sqrt},
                 {0, PIRLS_LINK_log},
                 {-1, PIRLS_LINK_inverse},
                 {-2, PIRLS_LINK_inverse_squared}};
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
    for (size_t k = 0; k < sizeof named / sizeof *named; k++)
        if (node.value == named[k].exponent) *link = named[k].link, *exponent = 0;
    return PIRLS_OK;
}

pirls_status pirls_family_create(const char *name, const char *link, pirls_family **family,
                                 pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    *family = NULL;
    PIRLS_REQUIRE(name, error);
    const pirls_family_entry *entry = NULL;
    int link_index = 0;
    PIRLS_TRY(pirls_catalog_find(name, link, &entry, &link_index, error));
    double exponent = 0;
    if (link_index == PIRLS_LINK_POWER) PIRLS_TRY(read_power(link, &link_index, &exponent, error));
    pirls_family *made = pirls_alloc_zeros(1, sizeof *made);
    if (!made) return PIRLS_FAIL_MEMORY(error);

    char spec_id[PIRLS_NAME_SIZE];
    (void)snprintf(spec_id, sizeof spec_id, "%s_%s", entry->name,
                   link_index == PIRLS_LINK_POWER ? "power" : pirls_links[link_index].name);
    pirls_status status = pirls_family_adopt(made, entry, link_index, exponent, error);
    if (status == PIRLS_OK) status = pirls_family_seal(made, spec_id, error);
    if (status == PIRLS_OK)
        *family = made;
    else
        pirls_family_destroy(made);
    return status;
}
