/* From a pirls_likelihood_spec to a family's names, links and shape. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "families/family.h"
#include "jit/body.h"
#include "jit/builtin.h"
#include "jit/likelihood/draft.h"

static pirls_status check_list(const char *what, int64_t count, int limit, const char *const *names,
                               pirls_error *error) {
    if (count < 0 || count > limit)
        return PIRLS_FAIL(error, count < 0 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
                          "the family has %" PRId64 " %ss, and may have up to %d. Fix: use fewer.",
                          count, what, limit);
    for (int k = 0; k < count; k++) {
        if (!names || !names[k])
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT, "%s %d has no name. Fix: give it one.",
                              what, k);
        if (!pirls_is_word(names[k]) || (names[k][0] >= '0' && names[k][0] <= '9'))
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "\"%.100s\" cannot name a %s. Fix: use a letter, then up to 63 "
                              "letters, digits and underscores.",
                              names[k], what);
    }
    return PIRLS_OK;
}

/* A body declares the names in C. Those of the one-predictor contract's outputs are free there. */
static bool is_taken(const char *name, bool in_body) {
    if (strcmp(name, "y") == 0) return true;
    if (!in_body || strcmp(name, "mu") == 0 || strcmp(name, "dispersion") == 0) return false;
    return pirls_name_is_reserved(name, strlen(name)) || strcmp(name, "slope") == 0 ||
           strcmp(name, "curvature") == 0;
}

static pirls_status check_names(const pirls_likelihood_spec *spec, pirls_error *error) {
    PIRLS_TRY(check_list("predictor", spec->predictor_count, PIRLS_MAX_PREDICTORS,
                         spec->predictor_names, error));
    PIRLS_TRY(
        check_list("column", spec->column_count, PIRLS_MAX_PREDICTORS, spec->column_names, error));
    PIRLS_TRY(
        check_list("parameter", spec->param_count, PIRLS_MAX_PARAMS, spec->param_names, error));
    const char *names[2 * PIRLS_MAX_PREDICTORS + PIRLS_MAX_PARAMS];
    int count = 0;
    for (int k = 0; k < spec->predictor_count; k++) names[count++] = spec->predictor_names[k];
    for (int k = 0; k < spec->column_count; k++) names[count++] = spec->column_names[k];
    for (int k = 0; k < spec->param_count; k++) names[count++] = spec->param_names[k];
    for (int k = 0; k < count; k++) {
        if (is_taken(names[k], spec->body))
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "the name `%s` is reserved. Fix: choose another.", names[k]);
        for (int other = 0; other < k; other++)
            if (strcmp(names[k], names[other]) == 0)
                return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                                  "two of the predictors, columns and parameters are named `%s`. "
                                  "Fix: rename one.",
                                  names[k]);
    }
    return PIRLS_OK;
}

static pirls_status check_kind(const pirls_likelihood_spec *spec, pirls_error *error) {
    if (!!spec->builtin + !!spec->loglik + !!spec->body != 1)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "a likelihood needs exactly one definition. Fix: give `builtin`, `loglik` or `body`.");
    if (spec->builtin && (spec->predictor_count || spec->mean || spec->predictor_starts))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`builtin` brings its own predictors and mean. Fix: leave those unset.");
    if (!spec->builtin && (spec->link || spec->classes))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`link` and `classes` are for a built-in family. Fix: leave them unset, "
                          "and give each predictor its link.");
    if (!spec->builtin && spec->predictor_count == 0)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the likelihood has no predictors. Fix: name at least one, with its link.");
    if (spec->body && strlen(spec->body) > PIRLS_MAX_SOURCE)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "`body` is longer than %d bytes. Fix: shorten it.", PIRLS_MAX_SOURCE);
    return PIRLS_OK;
}

static pirls_status link_up(pirls_linked *made, const char *name, const char *link,
                            pirls_error *error) {
    static const char shifted[] = "logit(power - 1)";
    (void)snprintf(made->name, sizeof made->name, "%s", name);
    made->start = NAN;
    made->shift = strcmp(link, shifted) == 0;
    pirls_pair pair;
    PIRLS_TRY(pirls_catalog_find("gaussian", made->shift ? "logit" : link, &pair, error));
    made->link = pair.link;
    if (pair.link == PIRLS_LINK_POWER)
        PIRLS_TRY(pirls_link_read_power(link, &made->link, &made->exponent, error));
    pirls_link_spell(made->link, made->exponent, made->link_name);
    if (made->shift) memcpy(made->link_name, shifted, sizeof shifted);
    return PIRLS_OK;
}

static pirls_status describe_custom(const pirls_likelihood_spec *spec, pirls_family *family,
                                    pirls_error *error) {
    pirls_loglik *own = family->loglik;
    PIRLS_REQUIRE(spec->predictor_links, error);
    for (int k = 0; k < spec->predictor_count; k++) {
        pirls_linked *made = &own->predictors[own->predictor_count++];
        PIRLS_REQUIRE(spec->predictor_links[k], error);
        PIRLS_TRY(link_up(made, spec->predictor_names[k], spec->predictor_links[k], error));
        if (spec->predictor_starts) made->start = spec->predictor_starts[k];
        if (!isnan(made->start) && !isfinite(pirls_linked_eta(made, made->start)))
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "`%s` cannot start at %g, which its %s link does not reach. Fix: "
                              "give a value of the parameter, inside its range.",
                              made->name, made->start, made->link_name);
    }
    for (int k = 0; k < spec->param_count; k++)
        family->params[k] = spec->param_values ? spec->param_values[k] : NAN;
    return PIRLS_OK;
}

static pirls_status count_classes(const pirls_likelihood_spec *spec, pirls_loglik *own,
                                  pirls_error *error) {
    if (own->traits.shape == PIRLS_SHAPE_PLAIN && spec->classes)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the %s family has no classes. Fix: leave `classes` unset.",
                          spec->builtin);
    if (spec->classes < 0 || spec->classes == 1)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the %s family needs at least 2 classes, and has %" PRId64
                          ". Fix: give a response that varies.",
                          spec->builtin, spec->classes);
    if (spec->classes > PIRLS_MAX_CLASSES)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_LIMIT,
            "the response has %" PRId64
            " classes, and may have up to %d. Fix: merge some, or use a family for numbers.",
            spec->classes, PIRLS_MAX_CLASSES);
    own->traits.classes = (int)spec->classes;
    for (int k = 0; k < spec->classes; k++)
        (void)snprintf(own->class_names[k], sizeof *own->class_names, "%u", (unsigned)k % 1000);
    return PIRLS_OK;
}

/* A parameter of the spec takes the place of the predictor of its name. */
static pirls_status describe_builtin(const pirls_likelihood_spec *spec, pirls_family *family,
                                     pirls_error *error) {
    pirls_loglik *own = family->loglik;
    PIRLS_TRY(pirls_definition_find(spec, &own->definition, error));
    const pirls_definition *d = own->definition;
    own->traits.shape = d->shape;
    PIRLS_TRY(count_classes(spec, own, error));

    int count = 0, fixed[PIRLS_DEFINED_PREDICTORS] = {0};
    while (count < PIRLS_DEFINED_PREDICTORS && d->predictors[count].name) count++;
    for (int k = 0; k < spec->param_count; k++) {
        int place = d->shape == PIRLS_SHAPE_PLAIN ? 1 : count;
        while (place < count && strcmp(spec->param_names[k], d->predictors[place].name) != 0)
            place++;
        if (place == count)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "the %s family has no parameter \"%s\" that can be fixed. Fix: leave "
                              "it out or correct its name.",
                              d->name, spec->param_names[k]);
        fixed[place] = k + 1;
    }
    own->predictor_count = count - (int)spec->param_count;
    for (int place = 0, next = 0; place < count; place++) {
        int k = fixed[place] ? own->predictor_count + fixed[place] - 1 : next++;
        const char *link = place == 0 && spec->link ? spec->link : d->predictors[place].link;
        PIRLS_TRY(link_up(&own->predictors[k], d->predictors[place].name, link, error));
        own->predictors[k].place = place;
        if (!fixed[place]) own->traits.limit[k] = d->predictors[place].limit;
    }
    memcpy(family->link_name, own->predictors[0].link_name, sizeof family->link_name);
    for (int k = 0; k < spec->param_count; k++)
        PIRLS_TRY(pirls_family_set_param(family, spec->param_names[k],
                                         spec->param_values ? spec->param_values[k] : NAN, error));
    return PIRLS_OK;
}

static pirls_status describe(const pirls_likelihood_spec *spec, pirls_family *family,
                             pirls_error *error) {
    PIRLS_TRY(check_kind(spec, error));
    PIRLS_TRY(check_names(spec, error));
    for (; family->param_count < spec->param_count; family->param_count++)
        (void)snprintf(family->param_names[family->param_count], PIRLS_NAME_SIZE, "%s",
                       spec->param_names[family->param_count]);
    PIRLS_TRY((spec->builtin ? describe_builtin : describe_custom)(spec, family, error));

    pirls_loglik *own = family->loglik;
    pirls_likelihood_traits *traits = &own->traits;
    const pirls_definition *d = own->definition;
    traits->columns = d ? !!d->columns[0] + !!d->columns[1] : (int)spec->column_count;
    for (int k = 0; k < traits->columns; k++) {
        const char *name = d && !spec->column_count ? d->columns[k] : spec->column_names[k];
        (void)snprintf(own->columns[k].name, PIRLS_NAME_SIZE, "%s", name);
        own->columns[k].place =
            d && d->columns[1] && strcmp(own->columns[k].name, d->columns[1]) == 0;
        own->columns[k].takes_gaps = d ? d->takes_gaps : spec->body != NULL;
    }
    bool softmax = traits->shape == PIRLS_SHAPE_MULTINOMIAL;
    traits->width = traits->shape == PIRLS_SHAPE_ORDINAL ? 3
                    : softmax && traits->classes         ? traits->classes - 1
                                                         : own->predictor_count;
    traits->curvatures = softmax ? traits->width : traits->width * (traits->width + 1) / 2;
    traits->ordinary = traits->shape == PIRLS_SHAPE_PLAIN && traits->width == 1 &&
                       traits->columns == 0 && !spec->body;
    traits->has_mean = (d ? d->mean : spec->mean) != NULL;
    traits->has_variance = d && d->variance;
    traits->has_distribution = d && d->tails;
    traits->mean_is_of_location = d && d->mean_is_of_location;
    return PIRLS_OK;
}

pirls_status pirls_family_create_likelihood(const pirls_likelihood_spec *spec,
                                            pirls_family **family, pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    *family = NULL;
    PIRLS_REQUIRE(spec, error);
    pirls_likelihood_spec own = PIRLS_LIKELIHOOD_SPEC_INIT;
    PIRLS_TRY(
        pirls_sized_read(spec, &own, sizeof own,
                         offsetof(pirls_likelihood_spec, param_values) + sizeof own.param_values,
                         "PIRLS_LIKELIHOOD_SPEC_INIT", error));
    pirls_family *made = pirls_alloc_zeros(1, sizeof *made);
    pirls_draft *draft = pirls_alloc(1, sizeof *draft);
    pirls_graph *graph = pirls_graph_create();
    if (made) made->loglik = pirls_alloc_zeros(1, sizeof *made->loglik);
    pirls_status status = made && made->loglik && draft && graph
                              ? pirls_family_custom_traits(false, 0, 0, &made->traits, error)
                              : PIRLS_FAIL_MEMORY(error);
    if (status == PIRLS_OK) status = describe(&own, made, error);
    if (status == PIRLS_OK) {
        made->custom = made->traits.has_loglik = true;
        made->traits.has_fisher = false;
        made->traits.convex = made->loglik->traits.shape == PIRLS_SHAPE_MULTINOMIAL;
        *draft = (pirls_draft){&own, made, {graph, .programs = made->programs}, .error = error};
        status = pirls_likelihood_write(draft);
    }
    if (status == PIRLS_OK) status = pirls_family_seal(made, NULL, error);
    pirls_graph_destroy(graph);
    pirls_free(draft);
    if (status == PIRLS_OK)
        *family = made;
    else
        pirls_family_destroy(made);
    return status;
}
