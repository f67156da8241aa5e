#include "fit/wide/route.h"

#include "base/widest.h"
#include "fit/elimination.h"

/* A direct step takes about a second from DEAR operations, and up to there it is worth having every
 * standard error. In the same operations, a step by conjugate gradients takes about BY_ENTRY for
 * each entry, and a direct one BY_PAIR for each pair of entries in a row. */
static const double DEAR = 2e10, BY_ENTRY = 2000, BY_PAIR = 50;

/* Columns without a penalty must be FEW, or mostly the levels of LARGE factors, unless there is no
 * choice. Any others are too often collinear. */
enum { FEW = 128, LARGE = 256 };

static bool has_limit(pirls_array bounds) {
    bool readable = bounds.values && bounds.memory == PIRLS_HOST && bounds.type == PIRLS_FLOAT64;
    for (int64_t j = 0; readable && j < bounds.length; j++)
        if (!isinf(pirls_array_value(&bounds, j))) return true;
    return !readable && pirls_array_given(bounds);
}

bool pirls_wide_has_bounds(const pirls_options *options) {
    return has_limit(options->lower) || has_limit(options->upper);
}

/* What rules it out, or NULL. */
static const char *obstacle(const pirls_run *run, const pirls_options *options) {
    if (run->problem.data->joint) return "several predictors";
    if (run->open) return "rows in batches or parts";
    if (run->problem.data->on_device) return "columns in device memory";
    if (options->firth) return "Firth's penalty";
    if (options->smooth_count != 0) return "smooths or selected penalties";
    if (pirls_array_given(options->penalty)) return "a penalty that is not diagonal";
    return pirls_wide_has_bounds(options) ? "bounds" : NULL;
}

static bool pays(const pirls_data *data, const pirls_options *options) {
    const pirls_block *large = pirls_data_large(data);
    double p = (double)data->columns, q = p - (double)(large ? large->width : 0);
    double each = pirls_data_row_entries(data), entries = each * (double)data->rows;
    if (p * q * q < DEAR || 8 * each > q || p * q * q < (BY_ENTRY - BY_PAIR * each) * entries)
        return false;
    double numbers = 0, levels = 0;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        bool factor = block->kind == PIRLS_BLOCK_FACTOR;
        if (block->kind == PIRLS_BLOCK_CONTRASTS && block->width > FEW) return false;
        for (int64_t j = 0; !(factor && block->width >= LARGE) && j < block->width; j++)
            *(factor ? &levels : &numbers) +=
                pirls_array_value_or(&options->diagonal_penalty, block->first + j, 0) == 0;
    }
    return numbers <= FEW && 2 * levels <= q;
}

pirls_status pirls_wide_forgo(const pirls_data *data, pirls_options *options, const char *what,
                              pirls_error *error) {
    if ((uint64_t)options->method > PIRLS_METHOD_ITERATIVE)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown method. Fix: use auto, direct or iterative.");
    if (!data->joint && pirls_data_is_wide(data)) return pirls_elimination_forgo(data, what, error);
    if (options->method == PIRLS_METHOD_ITERATIVE)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the iterative solver does not take %s. Fix: do without one of the two.",
                          what);
    options->method = PIRLS_METHOD_DIRECT;
    return PIRLS_OK;
}

pirls_status pirls_wide_choose(pirls_run *run, const pirls_options *options) {
    const pirls_data *data = run->problem.data;
    bool asked = options->method == PIRLS_METHOD_ITERATIVE;
    const char *what = asked || options->method == PIRLS_METHOD_AUTO ? obstacle(run, options)
                                                                     : "the direct solver";
    if (what)
        return pirls_wide_forgo(data, &(pirls_options){.method = options->method}, what,
                                run->error);
    run->problem.iterates = asked || pirls_data_is_wide(data) || pays(data, options);
    return PIRLS_OK;
}

bool pirls_wide_gives_way(const pirls_data *data, const pirls_options *options, pirls_status status,
                          const pirls_fit *fit) {
    if (options->method != PIRLS_METHOD_AUTO || pirls_data_is_wide(data)) return false;
    return status == PIRLS_OK ? pirls_fit_outcome(fit) == PIRLS_STALLED
                              : status == PIRLS_ERROR_LIMIT;
}
