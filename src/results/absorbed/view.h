/* A fit with absorbed effects and a design, put as ordinary ones for the results by row. */
#ifndef PIRLS_ABSORBED_VIEW_H
#define PIRLS_ABSORBED_VIEW_H

#include "results/absorbed/rows.h"

typedef struct pirls_view {
    pirls_effect_rows rows;
    pirls_fit fit;
    pirls_data *data;
    pirls_response response;
    double *memory;
} pirls_view;

/* For means and residuals. The design gains the rows' effects and sides as two columns, and the fit
 * has no covariance. A view is to be freed whatever these return. */
pirls_status pirls_view_means(pirls_view *view, pirls_context *context, const pirls_fit *fit,
                              const pirls_data *data, pirls_error *error);

/* For sandwiches, whose scores for the regressors are those of the centred ones. Eta is all in the
 * offset, and rows that are not kept have no weight. */
pirls_status pirls_view_scores(pirls_view *view, pirls_context *context, const pirls_fit *fit,
                               const pirls_data *data, const pirls_response *response,
                               pirls_error *error);

void pirls_view_free(pirls_view *view);

/* Fails over something that needs the covariance of the effects themselves. */
pirls_status pirls_view_refuse(const char *what, pirls_error *error);

#endif
