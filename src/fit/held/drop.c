/* The likelihood-ratio test of each of some sets of coefficients being zero. */
#include "fit/held/held.h"

static pirls_status hold_at_zero(const pirls_holder *h, int64_t column) {
    PIRLS_TRY(pirls_holder_check_column(h, column));
    if (pirls_holder_is_threshold(h, column) ||
        pirls_array_value_or(&h->options.lower, column, 0) > 0 ||
        pirls_array_value_or(&h->options.upper, column, 0) < 0)
        return PIRLS_FAIL_AT(h->error, PIRLS_ERROR_ARGUMENT, -1, column,
                             "it is a threshold, or has bounds that rule out 0, so it cannot be "
                             "dropped. Fix: name the other terms.");
    h->held[column] = 0;
    return PIRLS_OK;
}

static pirls_status drop(const pirls_holder *h, const int64_t *columns, int64_t count,
                         pirls_dropped *out) {
    pirls_fit *smaller = NULL;
    pirls_holder_release(h);
    for (int64_t k = 0; k < count; k++) PIRLS_TRY(hold_at_zero(h, columns[k]));
    PIRLS_TRY(pirls_holder_fit(h, h->free, &smaller));
    /* Under a penalty the others' edf move too, perhaps by more than these have. */
    double df = h->free->edf - smaller->edf;
    if (h->fit->mixed) {
        df = h->free->df_loglik - smaller->df_loglik;
    } else if (h->free->edf != floor(h->free->edf)) {
        df = 0;
        for (int64_t k = 0; k < count; k++) df += h->fit->column_edf[columns[k]];
    }
    df = fmax(df, 0);
    *out = (pirls_dropped){.df = df,
                           .deviance = smaller->deviance,
                           .aic = pirls_fit_aic(h->fit) +
                                  (pirls_fit_aic(smaller) - pirls_fit_aic(h->free)),
                           .statistic = pirls_holder_rise(h, smaller, h->fit->firth),
                           .df_test = df > 0 ? fmax(df, 1) : 0};
    pirls_fit_destroy(smaller);
    return PIRLS_OK;
}

pirls_status pirls_fit_drop(pirls_context *context, const pirls_refit *refit, const int64_t *starts,
                            const int64_t *columns, int64_t count, pirls_dropped *dropped,
                            pirls_error *error) {
    PIRLS_REQUIRE(starts, error);
    PIRLS_REQUIRE(columns, error);
    PIRLS_REQUIRE(dropped, error);
    pirls_holder holder;
    pirls_status status = pirls_holder_open(&holder, context, refit, error);
    for (int64_t k = 0; status == PIRLS_OK && k < count; k++)
        status = drop(&holder, columns + starts[k], starts[k + 1] - starts[k], &dropped[k]);
    pirls_holder_close(&holder);
    return status;
}
