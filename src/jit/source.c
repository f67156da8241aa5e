#include "jit/source.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "families/handle.h"
#include "jit/embedded.h"

/* An empty text that need not grow for `size` bytes. Copying as it grows would be a large part of a
 * small fit. If there is no memory, the first append finds that out. */
static pirls_text text_with_room(size_t size) {
    pirls_text text = {0};
    (void)pirls_buffer_reserve(&text.buffer, 1, size);
    return text;
}

void pirls_source_append_file(pirls_text *text, const char *path) {
    const char *rest = pirls_embedded(path);
    for (const char *line; (line = strstr(rest, "#include \"")); rest = strchr(line, '\n') + 1)
        pirls_text_format(text, "%.*s", (int)(line - rest), rest);
    pirls_text_append(text, rest);
}

pirls_literal pirls_source_literal(double value) {
    pirls_literal literal;
    (void)snprintf(literal.text, sizeof literal.text, "pirls_from_bits(0x%016llxULL)",
                   pirls_bits(value));
    return literal;
}

static bool calls(const char *body, const char *name, const char *role) {
    char function[2 * PIRLS_NAME_SIZE];
    (void)snprintf(function, sizeof function, "pirls_%s_%s", name, role);
    return strstr(body, function) != NULL;
}

/* A built-in pair needs only the first of these. */
enum { PAIR_FILES = 5 };
static const char *const library[] = {"base/stage.h",          "families/numeric.h",
                                      "families/special.h",    "families/pair.h",
                                      "jit/shells/contract.h", "jit/shells/tails.h",
                                      "families/stirling.h",   "families/compound.h",
                                      "jit/shells/limits.h",   NULL};

void pirls_source_append_library(pirls_text *text) {
    for (int k = 0; library[k]; k++) pirls_source_append_file(text, library[k]);
}

/* Appends a link or a distribution, after what else it includes. */
static void append_builtin(pirls_text *text, const char *folder, const char *name) {
    char path[2 * PIRLS_NAME_SIZE], base[sizeof path];
    (void)snprintf(path, sizeof path, "families/%s/%s.h", folder, name);
    const char *code = pirls_embedded(path);
    for (int k = PAIR_FILES; library[k]; k++)
        if (strstr(code, library[k])) pirls_source_append_file(text, library[k]);
    (void)snprintf(base, sizeof base, "families/%s/", folder);
    const char *include = strstr(code, base);
    if (include) {
        (void)snprintf(base, sizeof base, "%.*s", (int)strcspn(include, "\""), include);
        pirls_source_append_file(text, base);
    }
    pirls_source_append_file(text, path);
}

/* The built-in code that a body calls comes with it, so a built-in's body works as a custom one. */
static void append_library(pirls_text *text, const char *body, bool custom) {
    if (custom) pirls_source_append_library(text);
    for (int k = 0; !custom && k < PAIR_FILES; k++) pirls_source_append_file(text, library[k]);
    if (calls(body, "any_power", "mean")) append_builtin(text, "links", "power");
    for (int k = 0; k < PIRLS_LINK_COUNT; k++)
        if (calls(body, pirls_links[k].name, "mean"))
            append_builtin(text, "links", pirls_links[k].name);
    for (int k = 0; k < PIRLS_DISTRIBUTION_COUNT; k++)
        if (calls(body, pirls_distributions[k].name, "unit"))
            append_builtin(text, "distributions", pirls_distributions[k].name);
}

/* Begins a function, in which the parameters go by their names, unless the code is a likelihood's.
 */
static void open_function(pirls_text *text, const pirls_family *family, const char *head) {
    pirls_text_format(text, "\nPIRLS_FN %s {\n", head);
    for (int k = 0; !family->loglik && k < family->param_count; k++)
        pirls_text_format(text, "    const double %s = pirls_values[%d];\n    (void)%s;\n",
                          family->param_names[k], k, family->param_names[k]);
}

/* The blank line ends a last line that has a backslash. */
void pirls_source_append_marked(pirls_text *text, const char *name, const char *statements) {
    pirls_text_format(text, "#line 1 \"%s\"\n%s\n\n#line 1 \"after the %s\"\n", name, statements,
                      name);
}

static void append_body(pirls_text *text, const pirls_family *family,
                        const pirls_statements *parts) {
    const pirls_family_traits *traits = &family->traits;
    open_function(text, family,
                  "pirls_row pirls_row_body(double pirls_eta, double pirls_y, double pirls_wp,\n"
                  "    const double *pirls_values, const bool pirls_binary)");
    pirls_text_append(text, "    PIRLS_BODY_LOCALS;\n");
    if (parts->reads_clamped)
        pirls_text_append(text, "    eta_c = clamp_eta(eta_i, &pirls_flags);\n");
    if (!family->pair.distribution && (isfinite(traits->eta_lower) || isfinite(traits->eta_upper)))
        pirls_text_format(
            text, "    pirls_flags |= pirls_domain_flag(eta_i, pirls_between(\n        %s, %s));\n",
            pirls_source_literal(traits->eta_lower).text,
            pirls_source_literal(traits->eta_upper).text);
    pirls_text_append(text, "    {\n");
    pirls_source_append_marked(text, "body", parts->body);
    if (parts->after_body) pirls_text_append(text, parts->after_body);
    pirls_text_append(text, "    PIRLS_BODY_RESULT;\n    }\n}\n"
                            "\n"
                            "PIRLS_FN pirls_row pirls_row_eval(double eta, double y, double wp, "
                            "const double *params) {\n"
                            "    return pirls_row_body(eta, y, wp, params, false);\n}\n");
}

static void append_start(pirls_text *text, const pirls_family *family, const char *statements) {
    open_function(text, family,
                  "double pirls_row_start(double y_i, double wp, const double *pirls_values)");
    pirls_text_append(text, "    double eta_start;\n    {\n");
    pirls_source_append_marked(text, "start", statements);
    pirls_text_append(text, "    }\n    return eta_start;\n}\n");
}

static void append_least(pirls_text *text, const pirls_family *family, const char *at_mean) {
    const pirls_family_traits *traits = &family->traits;
    pirls_text_format(text, "\nenum { PIRLS_RAW_DEVIANCE = %d };\n", traits->raw_deviance);
    if (!traits->raw_deviance) {
        pirls_text_append(text, "PIRLS_FN double pirls_row_least(double y, const double *params) "
                                "{ return 0; }\n");
        return;
    }
    pirls_text_format(text,
                      "PIRLS_FN pirls_interval pirls_row_domain(void) {\n"
                      "    return pirls_between(%s, %s);\n}\n",
                      pirls_source_literal(traits->eta_lower).text,
                      pirls_source_literal(traits->eta_upper).text);
    open_function(text, family,
                  "double pirls_row_at_mean(double mu, double y_i, const double *pirls_values)");
    pirls_text_format(text, "    double dev = PIRLS_NAN;\n    {\n%s    }\n    return dev;\n}\n\n",
                      at_mean);
    pirls_source_append_file(text, "jit/shells/least.h");
}

static void append_likelihood(pirls_text *text, const pirls_family *family,
                              const char *statements) {
    open_function(text, family,
                  "void pirls_row_likelihood(int pirls_part, double dispersion, double eta_i,\n"
                  "    double y_i, double wp, const double *pirls_values, double pirls_out[3])");
    pirls_text_append(text, "    double loglik = 0;\n    pirls_jet pirls_theta = {0, 0};\n    {\n");
    if (!family->pair.distribution && family->traits.has_loglik)
        pirls_text_append(text, "    const double mu = pirls_row_eval(eta_i, y_i, wp, "
                                "pirls_values).mu;\n    (void)mu;\n");
    pirls_source_append_marked(text, "loglik", statements);
    pirls_text_append(text, "    }\n");
    if (family->traits.raw_deviance)
        pirls_text_format(text,
                          "    if (pirls_part == %d)\n"
                          "        loglik = -0.5 * wp * pirls_row_least(y_i, pirls_values);\n",
                          PIRLS_LIKELIHOOD_SATURATED);
    pirls_text_append(text,
                      "    pirls_out[0] = loglik;\n    pirls_out[1] = wp * pirls_theta.value;\n"
                      "    pirls_out[2] = wp * pirls_theta.slope;\n}\n");
}

pirls_status pirls_source_generate(pirls_family *family, const pirls_statements *parts,
                                   pirls_error *error) {
    pirls_text text = text_with_room(32768);
    pirls_text_format(&text, "struct pirls_params {\n    double value[%d];\n};\n\n",
                      PIRLS_MAX_PARAMS);
    append_library(&text, parts->body, !family->pair.distribution);
    append_body(&text, family, parts);
    append_start(&text, family, parts->start);
    append_least(&text, family, parts->at_mean);
    append_likelihood(&text, family, parts->likelihood);
    pirls_text_append(&text, "#line 1 \"pirls\"\n");
    char *shared = pirls_text_finish(&text);

    static const char *const curvatures[] = {"PIRLS_CURVATURE_FISHER", "PIRLS_CURVATURE_OBSERVED"};
    for (int k = 0; shared && k < 2; k++) {
        text = text_with_room(strlen(shared) + 128);
        pirls_text_format(&text, "#define %s 1\nenum { %s = 0 };\n\n", curvatures[k],
                          curvatures[1 - k]);
        pirls_text_append(&text, shared);
        family->code[k] = pirls_text_finish(&text);
    }
    pirls_free(shared);
    family->body = pirls_copy_string(parts->body);
    return family->body && family->code[0] && family->code[1] ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
}

pirls_status pirls_source_builtin(pirls_family *family, pirls_error *error) {
    bool power = family->pair.link == PIRLS_LINK_POWER;
    const char *name = family->pair.distribution->name,
               *link = power ? "any_power" : pirls_links[family->pair.link].name;
    int count = family->param_count;
    char body[1024], start[256], likelihood[512], exponent[64] = "";
    if (power)
        (void)snprintf(exponent, sizeof exponent, ", %s",
                       pirls_source_literal(family->params[PIRLS_EXPONENT]).text);
    (void)snprintf(
        body, sizeof body,
        "const double shape[] = {%s, %s};\n"
        "pirls_mean mean = pirls_%s_mean(eta_i%s);\n"
        "pirls_unit unit = pirls_%s_unit(mean, y_i, %s, shape);\n"
        "pirls_interval domain = pirls_%s_domain(pirls_%s_support(shape)%s);\n"
        "pirls_row row = pirls_pair_row(eta_i, wp, mean, unit, domain, %s);\n"
        "mu = row.mu;\ngrad_eta = row.grad_eta;\n"
        "w_fisher = row.w_fisher;\nw_hessian = row.w_hessian;\nw_solver = row.w_solver;\n"
        "z_f = row.z_f;\nz_h = row.z_h;\ndev = row.dev;\nflags |= row.flags;\n",
        count > 0 ? family->param_names[0] : "0", count > 1 ? family->param_names[1] : "0", link,
        exponent, name, family->pair.distribution->takes_trials ? "pirls_binary" : "false", link,
        name, exponent, family->traits.canonical ? "false" : "PIRLS_CURVATURE_OBSERVED");
    (void)snprintf(start, sizeof start,
                   "eta_start = pirls_%s_start(pirls_%s_guess(y_i, wp, pirls_values)%s);", link,
                   name, exponent);

    int length = 0;
    likelihood[0] = '\0';
    if (family->traits.theta_index >= 0)
        length = snprintf(likelihood, sizeof likelihood,
                          "if (pirls_part == %d)\n"
                          "    pirls_theta = pirls_%s_theta(pirls_%s_mean(eta_i%s), y_i,\n"
                          "        pirls_psi(theta), pirls_values);\n"
                          "else\n    ",
                          PIRLS_LIKELIHOOD_THETA, name, link, exponent);
    if (family->traits.has_loglik)
        (void)snprintf(likelihood + length, sizeof likelihood - (size_t)length,
                       "loglik = pirls_%s_saturated(y_i, wp,\n"
                       "    pirls_%s_constant(dispersion, pirls_values), pirls_values);",
                       name, name);
    return pirls_source_generate(
        family, &(pirls_statements){.body = body, .start = start, .likelihood = likelihood}, error);
}

char *pirls_source_canonical(const char *code, const char *shell_path, const char *kernel_name) {
    const char *shell = pirls_embedded(shell_path), *name = strstr(shell, "KERNEL_NAME");
    pirls_text text = text_with_room(strlen(code) + strlen(shell) + strlen(kernel_name));
    pirls_text_append(&text, code);
    pirls_text_format(&text, "%.*s%s%s", (int)(name - shell), shell, kernel_name,
                      name + strlen("KERNEL_NAME"));
    return pirls_text_finish(&text);
}
