#include "jit/builtin.h"

#include <stdio.h>

#include "base/error.h"
#include "jit/source.h"

pirls_status pirls_family_adopt(pirls_family *family, const pirls_family_entry *entry, int link,
                                pirls_error *error) {
    family->entry = entry;
    family->link = link;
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

pirls_status pirls_family_create(const char *name, const char *link, pirls_family **family,
                                 pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    *family = NULL;
    PIRLS_REQUIRE(name, error);
    const pirls_family_entry *entry = NULL;
    int link_index = 0;
    PIRLS_TRY(pirls_catalog_find(name, link, &entry, &link_index, error));
    pirls_family *made = pirls_alloc_zeros(1, sizeof *made);
    if (!made) return PIRLS_FAIL_MEMORY(error);

    char spec_id[PIRLS_NAME_SIZE];
    (void)snprintf(spec_id, sizeof spec_id, "%s_%s", entry->name, pirls_links[link_index].name);
    pirls_status status = pirls_family_adopt(made, entry, link_index, error);
    if (status == PIRLS_OK) status = pirls_family_seal(made, spec_id, error);
    if (status == PIRLS_OK)
        *family = made;
    else
        pirls_family_destroy(made);
    return status;
}
