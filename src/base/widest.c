#include "base/widest.h"

/* Between these numbers of levels, the rows decide. Elimination saves factoring the whole matrix,
 * and adds to each entry of each row about as much as ENTRY_WORK of the columns' cube. */
enum { LEAST_LEVELS = 256, SURE_LEVELS = 2048, ENTRY_WORK = 100 };

const pirls_block *pirls_data_widest(const pirls_data *data) {
    const pirls_block *widest = NULL;
    for (int64_t b = 0; b < data->block_count; b++) {
        const pirls_block *block = &data->blocks[b];
        if (block->kind == PIRLS_BLOCK_FACTOR &&
            (!widest || pirls_widest_rank(block) >= pirls_widest_rank(widest)))
            widest = block;
    }
    return widest;
}

static bool pays(const pirls_data *data, int64_t levels) {
    double p = (double)data->columns, q = p - (double)levels;
    if (levels < LEAST_LEVELS || 3 * levels < data->columns) return false;
    return levels >= SURE_LEVELS ||
           p * p * p - q * q * q >= ENTRY_WORK * (double)data->rows * pirls_data_row_entries(data);
}

const pirls_block *pirls_data_large(const pirls_data *data) {
    const pirls_block *widest = pirls_data_widest(data);
    if (!widest) return NULL;
    return data->columns > PIRLS_MAX_COLUMNS || pays(data, widest->width) ? widest : NULL;
}

bool pirls_data_is_wide(const pirls_data *data) {
    if (data->columns <= PIRLS_MAX_COLUMNS) return false;
    const pirls_block *widest = pirls_data_widest(data);
    return data->columns - (widest && !widest->contrasts ? widest->width : 0) > PIRLS_MAX_COLUMNS;
}

static void release(void *others) { pirls_data_destroy(others); }

static pirls_data *make_others(const pirls_data *data) {
    const pirls_block *widest = pirls_data_widest(data);
    pirls_data *others = NULL;
    pirls_status status = pirls_data_create(data->rows, &others, NULL);
    for (int64_t b = 0; b < data->block_count && status == PIRLS_OK; b++)
        if (&data->blocks[b] != widest) status = pirls_data_append(others, data->blocks[b], NULL);
    if (status == PIRLS_OK) return others;
    pirls_data_destroy(others);
    return NULL;
}

const pirls_data *pirls_data_others(const pirls_data *data) {
    pirls_attachment *slot = &data->notes->others;
    pthread_mutex_lock(&data->notes->lock);
    if (!slot->state) *slot = (pirls_attachment){make_others(data), release};
    const pirls_data *others = slot->state;
    pthread_mutex_unlock(&data->notes->lock);
    return others;
}
