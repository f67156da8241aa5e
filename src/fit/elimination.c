#include "fit/elimination.h"

#include <inttypes.h>

#include "base/widest.h"
#include "systems/given.h"

pirls_status pirls_elimination_forgo(const pirls_data *data, const char *what, pirls_error *error) {
    if (data->columns <= PIRLS_MAX_COLUMNS) return PIRLS_OK;
    const pirls_block *block = pirls_data_widest(data);
    double p = (double)data->columns;
    if (pirls_data_is_wide(data))
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "with %s, a design may have %d columns beside its widest factor, and the "
                          "matrix of all these %" PRId64 " would take %.1f GB. Fix: do without "
                          "that, or use fewer columns.",
                          what, PIRLS_MAX_COLUMNS, data->columns, 8e-9 * p * p);
    return PIRLS_FAIL_AT(error, PIRLS_ERROR_LIMIT, -1, block->first,
                         "a factor of %" PRId64 " columns cannot be eliminated with %s, and the "
                         "matrix of all %" PRId64 " would take %.1f GB. Fix: do without one of "
                         "the two, or pool rare levels to leave %d columns at most.",
                         block->width, what, data->columns, 8e-9 * p * p, PIRLS_MAX_COLUMNS);
}

pirls_status pirls_elimination_lacks_memory(const pirls_data *data, int64_t doubles,
                                            pirls_error *error) {
    const pirls_block *block = pirls_data_widest(data);
    return PIRLS_FAIL_AT(
        error, PIRLS_ERROR_MEMORY, -1, block->first,
        "out of host memory: the products of this term's %" PRId64 " columns with the "
        "other %" PRId64 " take %.1f GB. Fix: pool rare levels, or make one factor "
        "of the combinations that occur.",
        block->width, data->columns - block->width, 8e-9 * (double)doubles);
}

/* What rules it out, or NULL. */
static const char *obstacle(const pirls_options *options, const pirls_block *block, int64_t p) {
    if (options->firth) return "Firth's penalty";
    pirls_reach reach = pirls_given_reach(options, p, block->first, block->width);
    if (reach == PIRLS_REACH_MORE) return "a penalty that is not diagonal in them";
    bool listed = options->smooths && options->smooth_count <= PIRLS_MAX_SMOOTHS;
    for (int64_t k = 0; listed && k < options->smooth_count; k++) {
        const pirls_smooth *smooth = &options->smooths[k];
        if (smooth->first >= 0 && smooth->first < block->first + block->width &&
            smooth->columns > block->first - smooth->first)
            return "a selected penalty on them";
    }
    bool by_gcv = options->smooth_count > 0 && options->select == PIRLS_GCV;
    return by_gcv && reach == PIRLS_REACH_DIAGONAL ? "GCV and a penalty on them" : NULL;
}

pirls_status pirls_elimination_choose(pirls_run *run, const pirls_options *options) {
    const pirls_data *data = run->problem.data;
    const pirls_block *block =
        run->problem.context->eliminates_any ? pirls_data_widest(data) : pirls_data_large(data);
    int64_t p = data->columns;
    if (!block || data->joint) return PIRLS_OK;
    const char *what = obstacle(options, block, p);
    run->problem.eliminates = !what;
    run->problem.keeps_all = what;
    return what ? pirls_elimination_forgo(data, what, run->error) : PIRLS_OK;
}
