#include "results/absorbed/view.h"

#include "base/algebra.h"

static pirls_status begin(pirls_view *view, pirls_context *context, const pirls_fit *fit,
                          const pirls_data *data, bool scores, pirls_error *error) {
    *view = (pirls_view){.fit = *fit};
    view->fit.absorbed = NULL;
    PIRLS_TRY(pirls_effect_rows_find(context, fit, data, scores, &view->rows, error));
    int64_t width = fit->columns + 2;
    view->memory = pirls_alloc_zeros(4 * width + (scores ? 2 * data->rows : 0), sizeof(double));
    if (!view->memory) return PIRLS_FAIL_MEMORY(error);
    view->fit.finite = view->memory;
    view->fit.direction = view->memory + width;
    view->fit.sway = view->memory + 2 * width;
    view->fit.alias = view->memory + 3 * width;
    return pirls_data_create(data->rows, &view->data, error);
}

pirls_status pirls_view_means(pirls_view *view, pirls_context *context, const pirls_fit *fit,
                              const pirls_data *data, pirls_error *error) {
    PIRLS_TRY(begin(view, context, fit, data, false, error));
    pirls_copy(fit->columns, fit->finite, view->fit.finite);
    view->fit.finite[fit->columns] = view->fit.direction[fit->columns + 1] = 1;
    view->fit.columns += 2;
    view->fit.cut = 0.5;
    for (int64_t b = 0; b < data->block_count; b++)
        PIRLS_TRY(pirls_data_append(view->data, data->blocks[b], error));
    const pirls_array effects = {.values = view->rows.effects, .length = data->rows};
    const pirls_array sides = {view->rows.sides, data->rows, PIRLS_INT8, PIRLS_HOST};
    PIRLS_TRY(pirls_data_add_column(view->data, effects, 1, error));
    return pirls_data_add_column(view->data, sides, 1, error);
}

pirls_status pirls_view_scores(pirls_view *view, pirls_context *context, const pirls_fit *fit,
                               const pirls_data *data, const pirls_response *response,
                               pirls_error *error) {
    PIRLS_TRY(begin(view, context, fit, data, true, error));
    if (pirls_needs_device(data, response))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the response is in device memory. Fix: copy it to the host.");
    int64_t n = data->rows;
    double *weights = view->memory + 4 * (fit->columns + 2), *offset = weights + n;
    pirls_array_widen(&response->weights, 0, n, 1, weights);
    pirls_array_widen(&response->offset, 0, n, 0, offset);
    for (int64_t i = 0; i < n; i++) {
        if (!view->rows.kept[i] && weights[i] > 0) weights[i] = 0;
        offset[i] += view->rows.effects[i];
    }
    view->response = (pirls_response){
        response->y, {.values = weights, .length = n}, {.values = offset, .length = n}};
    const pirls_array centred = {.values = view->rows.centred, .length = n * fit->columns};
    return pirls_data_add_matrix(view->data, centred, fit->columns, PIRLS_COLUMN_MAJOR, 0, error);
}

void pirls_view_free(pirls_view *view) {
    pirls_data_destroy(view->data);
    pirls_effect_rows_free(&view->rows);
    pirls_free(view->memory);
}

pirls_status pirls_view_refuse(const char *what, pirls_error *error) {
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "%s would need the covariance of the absorbed effects, which the fit does "
                      "not have. Fix: do without, or give the factors as ordinary terms.",
                      what);
}
