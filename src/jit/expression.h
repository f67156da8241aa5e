/* From a user's expressions to C statements. Results are for pirls_free. Errors are
 * PIRLS_ERROR_COMPILE or PIRLS_ERROR_LIMIT, and quote the place in the user's text. */
#ifndef PIRLS_EXPRESSION_H
#define PIRLS_EXPRESSION_H

#include "pirls.h"

/* The level C body for the spec's `mean`, `deviance`, `variance` and parameter names. It needs
 * only the row contract, and sets every output. */
pirls_status pirls_expression_body(const pirls_spec *spec, char **body, pirls_error *error);

/* Statements that set `dev` from `mu`, `y_i` and the parameters, or none if the spec's `deviance`
 * needs eta. */
pirls_status pirls_expression_at_mean(const pirls_spec *spec, char **code, pirls_error *error);

/* Statements that set `eta_start` from `y_i`, `wp` and the parameters, for the spec's `start`. */
pirls_status pirls_expression_start(const pirls_spec *spec, char **code, pirls_error *error);

/* Statements that set `loglik` from `eta_i`, `y_i`, `wp`, `mu`, `dispersion` and the parameters,
 * for the spec's `loglik`. */
pirls_status pirls_expression_loglik(const pirls_spec *spec, char **code, pirls_error *error);

#endif
