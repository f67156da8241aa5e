/* From a pirls_spec to a custom family. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "families/family.h"
#include "jit/body.h"
#include "jit/builtin.h"
#include "jit/expression.h"
#include "jit/interpreter/family.h"
#include "jit/source.h"
#include "jit/symbolic/functions.h"

static pirls_status check_level(const pirls_spec *spec, pirls_error *error) {
    bool expressions = spec->mean || spec->deviance || spec->variance;
    if (!!spec->builtin + !!spec->body + expressions != 1 ||
        (expressions && !(spec->mean && spec->deviance)))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a custom family needs exactly one definition. Fix: give `builtin`, or "
                          "`body`, or `mean` with `deviance`.");
    if (!spec->builtin) return PIRLS_OK;
    if (!spec->builtin->pair.distribution)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "`builtin` is a custom family. Fix: pass a built-in one, or pass its body as `body`.");
    if (spec->start || spec->loglik || spec->estimate_dispersion ||
        spec->eta_lower != spec->eta_upper)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "`builtin` brings its own start, log-likelihood, dispersion and range of eta. "
            "Fix: leave those unset, or pass its body as `body`.");
    return PIRLS_OK;
}

static pirls_status check_sizes(const pirls_spec *spec, pirls_error *error) {
    const struct {
        const char *name, *text;
    } texts[] = {{"body", spec->body},         {"mean", spec->mean},   {"deviance", spec->deviance},
                 {"variance", spec->variance}, {"start", spec->start}, {"loglik", spec->loglik}};
    for (size_t k = 0; k < sizeof texts / sizeof *texts; k++)
        if (texts[k].text && strlen(texts[k].text) > PIRLS_MAX_SOURCE)
            return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                              "`%s` is longer than %d bytes. Fix: shorten it.", texts[k].name,
                              PIRLS_MAX_SOURCE);
    if (spec->param_count < 0 || spec->param_count > PIRLS_MAX_PARAMS)
        return PIRLS_FAIL(
            error, spec->param_count < 0 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
            "the family has %" PRId64
            " parameters, and may have up to %d. Fix: write those that never change as numbers.",
            spec->param_count, PIRLS_MAX_PARAMS);
    return PIRLS_OK;
}

static pirls_status check_param_name(const pirls_spec *spec, int k, pirls_error *error) {
    PIRLS_REQUIRE(spec->param_names, error);
    PIRLS_REQUIRE(spec->param_names[k], error);
    const char *name = spec->param_names[k];
    if (!pirls_is_word(name) || (name[0] >= '0' && name[0] <= '9'))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "\"%.100s\" cannot name a parameter. Fix: use a letter, then up to 63 "
                          "letters, digits and underscores.",
                          name);
    if (pirls_name_is_reserved(name, strlen(name)) || pirls_function_is_named(name))
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the parameter `%s` has a name that C or the row contract reserves. Fix: rename it.",
            name);
    for (int other = 0; other < k; other++)
        if (strcmp(name, spec->param_names[other]) == 0)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "two parameters are named `%s`. Fix: rename one.", name);
    return PIRLS_OK;
}

static pirls_status check_spec(const pirls_spec *spec, pirls_error *error) {
    PIRLS_TRY(check_level(spec, error));
    PIRLS_TRY(check_sizes(spec, error));
    for (int k = 0; k < spec->param_count; k++) PIRLS_TRY(check_param_name(spec, k, error));
    if (spec->spec_id && !pirls_is_word(spec->spec_id))
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "\"%.100s\" cannot be a `spec_id`. Fix: use 1 to 64 letters, digits and underscores.",
            spec->spec_id);
    return PIRLS_OK;
}

/* A body, or expressions. */
static pirls_status define(pirls_family *family, const pirls_spec *spec, pirls_error *error) {
    PIRLS_TRY(pirls_family_custom_traits(spec->estimate_dispersion, spec->eta_lower,
                                         spec->eta_upper, &family->traits, error));
    family->traits.has_fisher = spec->body || spec->variance || spec->estimate_dispersion;
    family->traits.has_loglik = spec->loglik != NULL;
    family->traits.raw_deviance = true;
    for (; family->param_count < spec->param_count; family->param_count++) {
        int k = family->param_count;
        (void)snprintf(family->param_names[k], PIRLS_NAME_SIZE, "%s", spec->param_names[k]);
        family->params[k] = spec->param_values ? spec->param_values[k] : NAN;
    }
    char *body = NULL, *start = NULL, *loglik = NULL, *at_mean = NULL, constant[128];
    pirls_statements parts = {0};
    pirls_text undo = {0};
    pirls_program **programs = spec->body ? NULL : family->programs;
    pirls_status status = spec->body ? pirls_body_check(spec->body, PIRLS_ROW_OUTPUTS,
                                                        &parts.reads_clamped, &undo, error)
                                     : pirls_expression_body(spec, &body, programs, error);
    if (status == PIRLS_OK && body)
        status = pirls_expression_at_mean(spec, &at_mean, programs, error);
    if (status == PIRLS_OK && spec->start)
        status = pirls_expression_start(spec, &start, programs, error);
    if (status == PIRLS_OK && spec->loglik)
        status = pirls_expression_loglik(spec, &loglik, programs, error);
    if (status == PIRLS_OK && undo.failed) status = PIRLS_FAIL_MEMORY(error);
    if (status == PIRLS_OK) {
        double eta = pirls_family_default_start(&family->traits);
        (void)snprintf(constant, sizeof constant, "eta_start = %s;",
                       pirls_source_literal(eta).text);
        parts.body = body ? body : spec->body;
        parts.after_body = undo.buffer.memory;
        parts.start = start ? start : constant;
        parts.likelihood = loglik ? loglik : "";
        parts.at_mean = at_mean ? at_mean : "";
        status = pirls_source_generate(family, &parts, error);
    }
    if (status == PIRLS_OK && programs)
        status = pirls_interpreted_create(family, spec->variance != NULL, error);
    pirls_buffer_free(&undo.buffer);
    pirls_free(body);
    pirls_free(start);
    pirls_free(loglik);
    pirls_free(at_mean);
    return status;
}

/* A built-in, generated as a custom family. The spec's parameters, if it has any, replace the
 * built-in's. */
static pirls_status restate(pirls_family *family, const pirls_spec *spec, pirls_error *error) {
    const pirls_family *builtin = spec->builtin;
    PIRLS_TRY(pirls_family_adopt(family, builtin->pair, builtin->params[PIRLS_EXPONENT], error));
    memcpy(family->params, builtin->params, sizeof family->params);
    family->traits = builtin->traits;
    for (int k = 0; spec->param_values && k < spec->param_count; k++)
        PIRLS_TRY(
            pirls_family_set_param(family, spec->param_names[k], spec->param_values[k], error));
    return PIRLS_OK;
}

static pirls_status build(pirls_family *family, const pirls_spec *spec, pirls_error *error) {
    family->custom = true;
    PIRLS_TRY(spec->builtin ? restate(family, spec, error) : define(family, spec, error));
    return pirls_family_seal(family, spec->spec_id, error);
}

pirls_status pirls_family_create_custom(const pirls_spec *spec, pirls_family **family,
                                        pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    *family = NULL;
    PIRLS_REQUIRE(spec, error);
    pirls_spec own = PIRLS_SPEC_INIT;
    PIRLS_TRY(pirls_sized_read(spec, &own, sizeof own,
                               offsetof(pirls_spec, eta_upper) + sizeof own.eta_upper,
                               "PIRLS_SPEC_INIT", error));
    PIRLS_TRY(check_spec(&own, error));
    pirls_family *made = pirls_alloc_zeros(1, sizeof *made);
    if (!made) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = build(made, &own, error);
    if (status == PIRLS_OK)
        *family = made;
    else
        pirls_family_destroy(made);
    return status;
}
