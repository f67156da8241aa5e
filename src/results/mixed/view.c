#include "results/mixed/view.h"

#include <inttypes.h>

#include "results/mixed/record.h"

static pirls_status check_terms(const pirls_fit *fit, const pirls_data *data, pirls_error *error) {
    int64_t terms = fit->mixed ? fit->mixed->about.terms : 0;
    bool alike = terms == data->random_count && data->absorbed_count == 0;
    for (int k = 0; alike && k < terms; k++)
        alike = fit->mixed->sloped[k] == (data->random[k].slope.values != NULL);
    if (alike) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the design's %d random terms are not the fit's %" PRId64
                      ". Fix: give those that were fitted, in the same order, or none.",
                      data->random_count, terms);
}

pirls_status pirls_mixed_view_make(pirls_mixed_view *view, const pirls_fit *fit,
                                   const pirls_data *data, const pirls_response *response,
                                   pirls_error *error) {
    *view = (pirls_mixed_view){pirls_mixed_fixed(fit), *data, *response, NULL};
    if (data->random_count == 0) return PIRLS_OK;
    view->data.random_count = 0;
    PIRLS_TRY(check_terms(fit, data, error));
    if (response->offset.memory == PIRLS_DEVICE)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the offset is in device memory. Fix: copy it to the host.");
    double *offset = view->offset = pirls_alloc(data->rows, sizeof *offset);
    if (!offset) return PIRLS_FAIL_MEMORY(error);
    pirls_array_widen(&response->offset, 0, data->rows, 0, offset);
    for (int k = 0; k < data->random_count; k++) {
        const pirls_random *term = &data->random[k];
        const double *modes = pirls_mixed_modes(fit->mixed, k);
        for (int64_t i = 0, levels = fit->mixed->about.term[k].levels; i < data->rows; i++) {
            int64_t level = pirls_factor_level(&term->factor, i);
            if (level < levels)
                offset[i] += modes[level] * pirls_array_value_or(&term->slope, i, 1);
        }
    }
    view->response.offset = (pirls_array){.values = offset, .length = data->rows};
    return PIRLS_OK;
}

bool pirls_mixed_recognise(const pirls_fit *fit, const pirls_data *data) {
    bool same = fit->mixed && fit->mixed->about.terms == data->random_count;
    for (int k = 0; same && k < data->random_count; k++)
        same = fit->mixed->marks[k] == pirls_random_mark(&data->random[k], data->rows);
    return same;
}

static bool has_term(const pirls_fit_mixed *record, uint64_t mark) {
    for (int k = 0; record && k < record->about.terms; k++)
        if (record->marks[k] == mark) return true;
    return false;
}

pirls_status pirls_mixed_check_nesting(const pirls_fit *smaller, const pirls_fit *larger,
                                       pirls_error *error) {
    const pirls_fit_mixed *less = smaller->mixed, *more = larger->mixed;
    if ((less && less->about.restricted) || (more && more->about.restricted))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a restricted likelihood depends on the columns, so it gives no "
                          "likelihood ratio. Fix: fit both by ML in place of REML.");
    for (int k = 0; less && k < less->about.terms; k++)
        if (!has_term(more, less->marks[k]))
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "the smaller fit has a random term that the larger lacks. Fix: keep "
                              "its terms in the larger, or compare their AIC.");
    return PIRLS_OK;
}
