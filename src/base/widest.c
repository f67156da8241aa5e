#include "base/widest.h"

enum { LEAST_LEVELS = 256 };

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

const pirls_block *pirls_data_large(const pirls_data *data) {
    const pirls_block *widest = pirls_data_widest(data);
    bool pays = widest && widest->width >= LEAST_LEVELS && 3 * widest->width >= data->columns;
    return pays || data->columns > PIRLS_MAX_COLUMNS ? widest : NULL;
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
