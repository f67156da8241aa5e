#include "scale/absorbed.h"

#include "fit/fit.h"
#include "results/absorbed/spelled.h"
#include "scale/tally.h"

pirls_status pirls_whole_absorb(pirls_whole *whole, pirls_run *run, const pirls_options *options,
                                pirls_fit **fit) {
    if (pirls_array_given(options->penalty) || pirls_array_given(options->diagonal_penalty) ||
        options->smooth_count != 0 || pirls_array_given(options->lower) ||
        pirls_array_given(options->upper) || pirls_array_given(options->start))
        return PIRLS_FAIL(run->error, PIRLS_ERROR_ARGUMENT,
                          "in batches or parts, an absorbed factor takes no penalty, smooth, "
                          "bounds or starting values. Fix: give it as an ordinary term.");
    pirls_options own = *options;
    pirls_fit *spelled = NULL;
    if (own.null_model == PIRLS_NULL_AUTO) own.null_model = PIRLS_NULL_INTERCEPT;
    run->problem.context->eliminates_any = true;
    PIRLS_TRY(pirls_fit_run(run, &own, &spelled));
    int64_t *counts = pirls_alloc_zeros(spelled->levels, sizeof *counts);
    pirls_status status = counts ? pirls_tally_rows(run, whole->parts, spelled, counts)
                                 : PIRLS_FAIL_MEMORY(run->error);
    if (status == PIRLS_OK &&
        !(*fit = pirls_spelled_absorb(spelled, whole->description.absorbed, counts)))
        status = PIRLS_FAIL_MEMORY(run->error);
    pirls_free(counts);
    pirls_fit_destroy(spelled);
    return status;
}
