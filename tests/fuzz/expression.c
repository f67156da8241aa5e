/* Parsing, differentiation and printing. The input is deviance;mean;variance, the last optional. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "jit/expression.h"

static char *split(char *text) {
    char *mark = text ? strchr(text, ';') : NULL;
    if (mark) *mark++ = '\0';
    return mark;
}

static void check(pirls_status (*write)(const pirls_spec *, char **, pirls_program **,
                                        pirls_error *),
                  const pirls_spec *spec) {
    char *code = NULL;
    pirls_error error;
    if (write(spec, &code, NULL, &error) != PIRLS_OK) {
        if (code || !strstr(error.message, "Fix: ")) abort();
        return;
    }
    static const char *const not_c[] = {"inf", "nan", "--", "(null)", "logistic", "xlog"};
    for (size_t k = 0; k < sizeof not_c / sizeof *not_c; k++)
        if (strstr(code, not_c[k])) abort();
    pirls_free(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const names[] = {"k", "t1"};
    char *text = calloc(size + 1, 1);
    if (!text) abort();
    memcpy(text, bytes, size);
    char *mean = split(text);
    pirls_spec spec = PIRLS_SPEC_INIT;
    spec.variance = split(mean);
    spec.mean = mean ? mean : "exp(eta)";
    spec.deviance = spec.loglik = spec.start = text;
    spec.param_count = 2;
    spec.param_names = names;
    check(pirls_expression_body, &spec);
    check(pirls_expression_start, &spec);
    check(pirls_expression_loglik, &spec);
    free(text);
    return 0;
}
