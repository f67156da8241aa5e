/* From a likelihood's statements to source that compiles by itself, as C and as CUDA C. */
#include "jit/source.h"

#include "base/error.h"
#include "jit/likelihood/draft.h"

static void declare(pirls_text *text, const char *name, const char *array, int k) {
    pirls_text_format(text, "    const double %s __attribute__((unused)) = %s[%d];\n", name, array,
                      k);
}

static void declare_names(pirls_text *text, const pirls_family *family) {
    const pirls_loglik *own = family->loglik;
    for (int k = 0; k < own->traits.width; k++)
        declare(text, own->predictors[k].name, "pirls_parameters", k);
    for (int k = 0; k < own->traits.columns; k++)
        declare(text, own->columns[k].name, "pirls_columns", k);
    for (int k = 0; k < family->param_count; k++)
        declare(text, family->param_names[k], "pirls_values", k);
}

pirls_status pirls_likelihood_source(pirls_family *family, const char *parameters, const char *body,
                                     const char *undo, const char *location, pirls_error *error) {
    pirls_loglik *own = family->loglik;
    pirls_text text = {0};
    pirls_text_format(&text,
                      "struct pirls_params {\n    double value[%d];\n};\n"
                      "enum { PIRLS_WIDTH = %d, PIRLS_CURVATURES = %d, PIRLS_COLUMNS = %d, "
                      "PIRLS_SOFTMAX = %d };\n\n",
                      PIRLS_MAX_PARAMS, own->traits.width, own->traits.curvatures,
                      own->traits.columns, own->traits.shape == PIRLS_SHAPE_MULTINOMIAL);
    pirls_source_append_library(&text);
    pirls_source_append_file(&text, "jit/shells/likelihood.h");
    pirls_text_append(
        &text, "\nPIRLS_FN double pirls_likelihood_body(const double *eta, double y_i, double wp,\n"
               "    const double *pirls_columns, const double *pirls_values, double *slope,\n"
               "    double *pirls_curvatures, unsigned *pirls_flags) {\n"
               "    const bool pirls_binary __attribute__((unused)) = false;\n"
               "    const double pirls_y __attribute__((unused)) = y_i, eta_i "
               "__attribute__((unused)) = eta[0];\n"
               "    double loglik = PIRLS_NAN;\n    unsigned flags = 0;\n");
    if (parameters) pirls_text_append(&text, parameters), declare_names(&text, family);
    pirls_text_append(&text, "    {\n");
    pirls_source_append_marked(&text, "body", body);
    if (undo) pirls_text_append(&text, undo);
    pirls_text_format(
        &text,
        "    *pirls_flags = flags;\n    return loglik;\n    }\n}\n\n"
        "PIRLS_FN double pirls_likelihood_location(double y_i, const double *pirls_columns,\n"
        "    const double *pirls_values) {\n    double location;\n%s"
        "    return %slocation;\n}\n\n#undef curvature\n#line 1 \"pirls\"\n",
        location,
        parameters ? "pirls_likelihood_flags(y_i, pirls_columns, pirls_values) ? PIRLS_NAN : "
                   : "");
    own->code = pirls_text_finish(&text);
    if (!own->code) return PIRLS_FAIL_MEMORY(error);
    if (own->traits.ordinary) return PIRLS_OK;
    family->body = pirls_copy_string(body);
    for (int k = 0; k < 2; k++) family->code[k] = pirls_copy_string(own->code);
    return family->body && family->code[0] && family->code[1] ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
}
