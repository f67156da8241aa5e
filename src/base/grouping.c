#include "base/grouping.h"

static bool has_same_codes(const pirls_factor *a, const pirls_factor *b) {
    return a->codes.values == b->codes.values && a->codes.type == b->codes.type &&
           a->first_code == b->first_code && a->levels == b->levels;
}

/* Where those codes first appear. */
static int64_t number_codes(const pirls_data *data, const pirls_factor *factor) {
    for (int64_t b = 0;; b++)
        for (int k = 0; k < data->blocks[b].factor_count; k++)
            if (has_same_codes(&data->blocks[b].factors[k], factor))
                return b * PIRLS_MAX_FACTORS + k;
}

int64_t pirls_data_groupings(const pirls_data *data, pirls_grouping *out) {
    int64_t count = 0;
    for (int64_t b = 0; b < data->block_count; b++) {
        const pirls_block *block = &data->blocks[b];
        if (block->kind != PIRLS_BLOCK_FACTOR || block->values.values || !block->factor_count)
            continue;
        if (out) out[count] = (pirls_grouping){.first = block->first, .count = block->factor_count};
        for (int k = 0; out && k < block->factor_count; k++) {
            const pirls_factor *factor = &block->factors[k];
            out[count].axes[k] =
                (struct pirls_axis){number_codes(data, factor), factor->levels, factor->reference};
        }
        count++;
    }
    return count;
}

int64_t pirls_grouping_width(const pirls_grouping *grouping, int64_t columns) {
    int64_t width = 1;
    if (grouping->count < 1 || grouping->count > PIRLS_MAX_FACTORS || grouping->first < 0)
        return -1;
    for (const struct pirls_axis *axis = grouping->axes; axis < grouping->axes + grouping->count;
         axis++) {
        if (axis->levels < 1 || axis->levels > columns + 1 || axis->reference >= axis->levels)
            return -1;
        width *= axis->levels - (axis->reference >= 0);
        if (width < 1 || width > columns - grouping->first) return -1;
    }
    return width;
}
