/* What a fit's absorbed effects make of each row of a host design. */
#ifndef PIRLS_ABSORBED_ROWS_H
#define PIRLS_ABSORBED_ROWS_H

#include "results/results.h"

typedef struct pirls_effect_rows {
    double *effects; /* their sum, which is finite */
    int8_t *sides;   /* the infinity that separation sends the row to, or 0 */
    uint8_t *undetermined;
    /* Only if they are asked for. */
    uint8_t *kept;   /* the row is neither separated nor a singleton */
    double *centred; /* the regressors less their centres, column-major */
} pirls_effect_rows;

/* Checks that the design goes with the fit, and fills the rows, which are to be freed whatever this
 * returns. With `scores`, the effects include the regressors' part of eta. */
pirls_status pirls_effect_rows_find(pirls_context *context, const pirls_fit *fit,
                                    const pirls_data *data, bool scores, pirls_effect_rows *rows,
                                    pirls_error *error);
void pirls_effect_rows_free(pirls_effect_rows *rows);

/* Writes the marks of a record. The caller holds the context. */
pirls_status pirls_absorbed_mark(pirls_context *context, const pirls_data *data,
                                 const pirls_response *response, double *marks, pirls_error *error);
/* Whether they are those of the fit. */
pirls_status pirls_absorbed_recognise(pirls_context *context, const pirls_fit *fit,
                                      const pirls_data *data, const pirls_response *response,
                                      bool *same, pirls_error *error);

/* Whether a call with these is one for absorbed effects, if only to be refused. */
static inline bool pirls_absorbed_takes(const pirls_fit *fit, const pirls_data *data) {
    return fit && data && (fit->absorbed || data->absorbed_count > 0);
}

#endif
