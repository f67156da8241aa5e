#include "families/definition.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

#define LISTED(file) pirls_##file##_definitions,
static const pirls_definition *const files[] = {PIRLS_LIKELIHOODS(LISTED) NULL};

const pirls_definition *pirls_definition_after(const pirls_definition *last) {
    if (!last) return files[0];
    if (last[1].name) return last + 1;
    for (int k = 0;; k++)
        for (const pirls_definition *d = files[k]; d->name; d++)
            if (d == last) return files[k + 1];
}

static bool has_columns(const pirls_definition *d, const pirls_likelihood_spec *spec) {
    int count = 0;
    for (; count < PIRLS_DEFINED_COLUMNS && d->columns[count]; count++) {
        bool given = false;
        for (int k = 0; k < spec->column_count; k++)
            given |= strcmp(spec->column_names[k], d->columns[count]) == 0;
        if (!given) return false;
    }
    return count == spec->column_count;
}

enum { LIST_SIZE = 1024 };

/* Adds "first" or "first and second" to a list with commas, unless it ends with that. */
static void list(char names[LIST_SIZE], const char *first, const char *second) {
    char item[128];
    size_t size = (size_t)snprintf(item, sizeof item, "%s%s%s%s", *names ? ", " : "", first,
                                   second ? " with " : "", second ? second : "");
    size_t length = strlen(names), bare = size - (length ? 2 : 0);
    bool repeats = length >= bare && strcmp(names + length - bare, item + size - bare) == 0 &&
                   (length == bare || names[length - bare - 1] == ' ');
    if (!repeats) (void)snprintf(names + length, LIST_SIZE - length, "%s", item);
}

pirls_status pirls_definition_find(const pirls_likelihood_spec *spec,
                                   const pirls_definition **found, pirls_error *error) {
    char names[LIST_SIZE] = "", links[LIST_SIZE] = "", columns[LIST_SIZE] = "";
    const pirls_definition *first = NULL;
    for (const pirls_definition *d = NULL; (d = pirls_definition_after(d));) {
        list(names, d->name, NULL);
        if (strcmp(spec->builtin, d->name) != 0) continue;
        list(links, d->predictors[0].link, NULL);
        if (spec->link && d->fixed_link && strcmp(spec->link, d->predictors[0].link) != 0) continue;
        list(columns, d->columns[0] ? d->columns[0] : "none", d->columns[1]);
        if (!first) first = d;
        *found = d;
        if (has_columns(d, spec)) return PIRLS_OK;
    }
    *found = first;
    if (first && spec->column_count == 0) return PIRLS_OK;
    if (first)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the %s family cannot take these columns, which begin with \"%.100s\". "
                          "Fix: give it %s%s.",
                          spec->builtin, spec->column_names[0],
                          strchr(columns, ',') ? "one of: " : "", columns);
    if (*links)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the %s family cannot have the link \"%.100s\". Fix: use %s%s.",
                          spec->builtin, spec->link, strchr(links, ',') ? "one of " : "", links);
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "there is no family named \"%.100s\" that takes further predictors or "
                      "columns. Fix: use one of %s.",
                      spec->builtin, names);
}
