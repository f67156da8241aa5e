/* From a user's expressions to C statements. Results are for pirls_free. Errors are
 * PIRLS_ERROR_COMPILE or PIRLS_ERROR_LIMIT, and quote the place in the user's text. Unless
 * `programs` is NULL, each also sets its own among a family's programs. */
#ifndef PIRLS_EXPRESSION_H
#define PIRLS_EXPRESSION_H

#include "base/text.h"
#include "jit/interpreter/program.h"
#include "jit/symbolic/parse.h"

/* The body for the spec's `mean`, `deviance`, `variance` and parameter names. It needs
 * only the row contract, and sets every output. */
pirls_status pirls_expression_body(const pirls_spec *spec, char **body, pirls_program **programs,
                                   pirls_error *error);

/* Statements that set `dev` from `mu`, `y_i` and the parameters, or none if the spec's `deviance`
 * needs eta. */
pirls_status pirls_expression_at_mean(const pirls_spec *spec, char **code, pirls_program **programs,
                                      pirls_error *error);

/* Statements that set `eta_start` from `y_i`, `wp` and the parameters, for the spec's `start`. */
pirls_status pirls_expression_start(const pirls_spec *spec, char **code, pirls_program **programs,
                                    pirls_error *error);

/* Statements that set `loglik` from `eta_i`, `y_i`, `wp`, `mu`, `dispersion` and the parameters,
 * for the spec's `loglik`. */
pirls_status pirls_expression_loglik(const pirls_spec *spec, char **code, pirls_program **programs,
                                     pirls_error *error);

/* ---- The same from nodes. Failures show in the graph and the text. ---- */

typedef struct pirls_writer {
    pirls_graph *graph;
    pirls_scope scope;
    pirls_text code;
    pirls_program **programs;
} pirls_writer;

typedef struct pirls_body_nodes {
    pirls_id eta, mean, deviance, variance;
    pirls_id invalid; /* a condition, or NODE_ZERO */
    bool has_variance;
} pirls_body_nodes;

void pirls_write_body(pirls_writer *w, pirls_body_nodes nodes);
/* `pattern` is as for pirls_print, and `program` is a PIRLS_PROGRAM_. */
void pirls_write_value(pirls_writer *w, pirls_id root, const char *pattern, int program);
/* Hands over the code, if `status` and the writer show no failure and it has at most `limit` bytes.
 */
pirls_status pirls_writer_finish(pirls_writer *w, pirls_status status, size_t limit, char **code,
                                 pirls_error *error);

#endif
