/* The design, the family and the response of a request. */
#include "call.h"

#include <string.h>

static pirls_status add_factors(pirls_data *data, SEXP block, pirls_error *error) {
    SEXP from = r_field(block, "factors");
    int count = Rf_length(from);
    pirls_factor *factors = (pirls_factor *)R_alloc(count, sizeof *factors);
    for (int k = 0; k < count; k++) {
        SEXP factor = VECTOR_ELT(from, k);
        factors[k] = (pirls_factor){.codes = r_array(factor, "values"),
                                    .levels = r_integer(factor, "levels"),
                                    .reference = r_integer(factor, "reference") - 1,
                                    .first_code = Rf_isLogical(r_field(factor, "values")) ? 0 : 1};
    }
    return pirls_data_add_interaction(data, factors, count, r_array(block, "values"), 1, error);
}

/* The kinds of block are described in R/design.R. */
static pirls_status add_block(pirls_data *data, SEXP block, pirls_error *error) {
    const char *kind = r_string(block, "kind");
    pirls_array values = r_array(block, "values");
    if (strcmp(kind, "intercept") == 0) return pirls_data_add_intercept(data, error);
    if (strcmp(kind, "column") == 0) return pirls_data_add_column(data, values, 1, error);
    if (strcmp(kind, "factors") == 0) return add_factors(data, block, error);
    if (strcmp(kind, "sparse") == 0)
        return pirls_data_add_sparse(data, r_array(block, "starts"), r_array(block, "indices"),
                                     values, r_integer(block, "width"), PIRLS_COLUMN_MAJOR, error);
    int64_t skipped = r_integer(block, "skip") * pirls_data_rows(data);
    values.values = (const double *)values.values + skipped;
    values.length -= skipped;
    return pirls_data_add_matrix(data, values, r_integer(block, "width"), PIRLS_COLUMN_MAJOR, 0,
                                 error);
}

pirls_status r_data(SEXP from, pirls_data **data, pirls_error *error) {
    SEXP blocks = r_field(from, "blocks");
    R_PASS(pirls_data_create(r_integer(from, "rows"), data, error));
    for (int k = 0; k < Rf_length(blocks); k++)
        R_PASS(add_block(*data, VECTOR_ELT(blocks, k), error));
    return PIRLS_OK;
}

pirls_status r_model(r_call *call) {
    R_PASS(r_data(call->request, &call->data, &call->error));
    return r_family(call, "family", &call->family);
}

pirls_response r_response(SEXP request) {
    return (pirls_response){r_array(request, "y"), r_array(request, "weights"),
                            r_array(request, "offset")};
}
