/* The design, the family and the response of a request. */
#include "call.h"

#include <string.h>

static pirls_status add_factors(pirls_data *data, SEXP block, pirls_error *error) {
    SEXP from = r_field(block, "factors");
    int count = Rf_length(from);
    pirls_factor *factors = (pirls_factor *)R_alloc(count, sizeof *factors);
    pirls_array *contrasts = (pirls_array *)R_alloc(count, sizeof *contrasts);
    for (int k = 0; k < count; k++) {
        SEXP factor = VECTOR_ELT(from, k);
        contrasts[k] = r_array(factor, "matrix");
        factors[k] = (pirls_factor){.codes = r_array(factor, "values"),
                                    .levels = r_integer(factor, "levels"),
                                    .reference = r_integer(factor, "reference") - 1,
                                    .first_code = Rf_isLogical(r_field(factor, "values")) ? 0 : 1};
    }
    return pirls_data_add_contrasts(data, factors, contrasts, count, r_array(block, "values"), 1,
                                    error);
}

/* The kinds of block are described in R/design.R. */
static pirls_status add_block(pirls_data *data, SEXP block, pirls_error *error) {
    const char *kind = r_string(block, "kind");
    pirls_array values = r_array(block, "values");
    if (strcmp(kind, "intercept") == 0) return pirls_data_add_intercept(data, error);
    if (strcmp(kind, "column") == 0) return pirls_data_add_column(data, values, 1, error);
    if (strcmp(kind, "factors") == 0) return add_factors(data, block, error);
    if (strcmp(kind, "absorbed") == 0)
        return pirls_data_add_absorbed(
            data, &(pirls_factor){values, r_integer(block, "levels"), -1, 1}, error);
    if (strcmp(kind, "slopes") == 0)
        return pirls_data_add_absorbed_slope(
            data, &(pirls_factor){values, r_integer(block, "levels"), -1, 1},
            r_array(block, "number"), error);
    if (strcmp(kind, "random") == 0)
        return pirls_data_add_random(data,
                                     &(pirls_factor){values, r_integer(block, "levels"), -1, 1},
                                     r_array(block, "number"), error);
    if (strcmp(kind, "sparse") == 0)
        return pirls_data_add_sparse(
            data, r_array(block, "starts"), r_array(block, "indices"), values,
            r_integer(block, "width"),
            !Rf_isNull(r_field(block, "by_rows")) ? PIRLS_ROW_MAJOR : PIRLS_COLUMN_MAJOR, error);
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

/* The fields are those that joined_design() in R/joint-inputs.R gives. */
static pirls_status join(r_call *call, SEXP from, const pirls_family *family, pirls_data **data) {
    SEXP joined = r_field(from, "joined"), designs = r_field(joined, "designs");
    SEXP uses = r_field(joined, "uses"), given = r_field(joined, "columns");
    if (!pirls_family_needs_join(family)) return r_data(VECTOR_ELT(designs, 0), data, &call->error);
    pirls_data **parts = call->parts + call->part_count;
    for (int k = 0; k < Rf_length(designs) && k < PIRLS_MAX_CLASSES; k++)
        R_PASS(r_data(VECTOR_ELT(designs, k), call->parts + call->part_count++, &call->error));
    pirls_predictor predictors[PIRLS_MAX_CLASSES] = {0};
    for (int k = 0; k < pirls_family_predictor_count(family); k++) {
        int part = INTEGER_ELT(uses, k);
        predictors[k].design = part ? parts[part - 1] : NULL;
        predictors[k].offset = r_values(VECTOR_ELT(r_field(joined, "offsets"), k));
    }
    pirls_array columns[PIRLS_MAX_PREDICTORS] = {0};
    for (int k = 0; k < pirls_family_column_count(family); k++)
        columns[k] = r_array(given, pirls_family_column_name(family, k));
    return pirls_data_join(family, r_integer(from, "rows"), predictors, columns, data,
                           &call->error);
}

pirls_status r_model_of(r_call *call, SEXP from, pirls_family **family, pirls_data **data) {
    R_PASS(r_family(call, r_field(from, "family"), family));
    if (Rf_isNull(r_field(from, "joined"))) return r_data(from, data, &call->error);
    return join(call, from, *family, data);
}

pirls_status r_model(r_call *call) {
    return r_model_of(call, call->request, &call->family, &call->data);
}

int64_t r_prediction_length(const r_call *call, pirls_scale scale) {
    int64_t classes = scale == PIRLS_SCALE_RESPONSE ? pirls_family_classes(call->family) : 0;
    return pirls_data_rows(call->data) * (classes > 0 ? classes : 1);
}

pirls_response r_response(SEXP request) {
    return (pirls_response){r_array(request, "y"), r_array(request, "weights"),
                            r_array(request, "offset")};
}
