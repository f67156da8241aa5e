#include "scale/hash.h"

#include <string.h>

#include "base/contrasts.h"
#include "families/family.h"
#include "pass/joint.h"

enum { LANES = 8 };

/* One to one in either argument, so a change to a single word always shows. */
static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash << 29U | hash >> 35U;
}

/* The lanes keep several multiplications in flight. */
uint64_t pirls_hash_bytes(uint64_t seed, const void *bytes, size_t length) {
    const char *at = bytes;
    uint64_t lanes[LANES] = {0}, words[LANES] = {0};
    seed = mix(seed, length);
    for (; length >= sizeof words; at += sizeof words, length -= sizeof words) {
#pragma GCC unroll 8
        for (int k = 0; k < LANES; k++) {
            uint64_t word = 0;
            memcpy(&word, at + k * sizeof word, sizeof word);
            lanes[k] = mix(lanes[k], word);
        }
    }
    if (length > 0) memcpy(words, at, length);
    for (int k = 0; k < LANES; k++) seed = mix(seed, mix(lanes[k], words[k]));
    return seed;
}

uint64_t pirls_hash_words(uint64_t seed, const uint64_t *words, size_t count) {
    for (size_t k = 0; k < count; k++) seed = mix(mix(seed, words[k]), 1);
    return seed;
}

static uint64_t hash_array(uint64_t hash, const pirls_array *array, int64_t first, int64_t count) {
    hash = mix(hash, array->type);
    if (!array->values || array->memory != PIRLS_HOST) return mix(hash, count);
    /* What follows the last of some four-bit values is not theirs. */
    while (array->type == PIRLS_INT4 && count % 8 != 0)
        hash = mix(hash, pirls_array_integer(array, --count));
    return pirls_hash_bytes(hash,
                            (const char *)array->values + pirls_type_bytes(array->type, first),
                            pirls_type_bytes(array->type, count));
}

static uint64_t hash_whole(uint64_t hash, const pirls_array *array) {
    return hash_array(hash, array, 0, array->length);
}

static uint64_t hash_matrix(uint64_t hash, const pirls_block *block, int64_t rows) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    int64_t inner = by_rows ? block->width : rows, outer = by_rows ? rows : block->width;
    if (block->leading == inner) return hash_array(hash, &block->values, 0, inner * outer);
    for (int64_t k = 0; k < outer; k++)
        hash = hash_array(hash, &block->values, k * block->leading, inner);
    return hash;
}

static uint64_t hash_block(uint64_t hash, const pirls_block *block, int64_t rows) {
    hash = pirls_hash_bytes(mix(hash, block->width), &block->scale, sizeof block->scale);
    if (block->kind == PIRLS_BLOCK_MATRIX) return hash_matrix(hash, block, rows);
    if (block->contrasts)
        hash = pirls_hash_bytes(hash, block->contrasts->entries,
                                block->contrasts->starts[block->width] * sizeof(pirls_multiple));
    for (int k = 0; k < block->factor_count; k++) {
        const pirls_factor *factor = &block->factors[k];
        hash = hash_whole(mix(mix(hash, factor->reference), factor->first_code), &factor->codes);
    }
    return hash_whole(hash_whole(hash_whole(hash, &block->starts), &block->indices),
                      &block->values);
}

uint64_t pirls_hash_rows(const pirls_data *data, const pirls_response *response) {
    if (!data) return 0;
    uint64_t hash = mix(1, data->rows);
    const pirls_data *base = pirls_data_base(data);
    const pirls_joint *joint = data->joint;
    for (int64_t b = 0; b < base->block_count; b++)
        hash = hash_block(hash, &base->blocks[b], data->rows);
    for (int k = 0; joint && k < joint->count; k++) hash = hash_whole(hash, &joint->offsets[k]);
    for (int c = 0; joint && c < joint->column_count; c++)
        hash = hash_whole(hash, &joint->columns[c]);
    return hash_whole(hash_whole(hash_whole(hash, &response->y), &response->weights),
                      &response->offset);
}

uint64_t pirls_hash_family(const pirls_family *family) {
    const char *code = pirls_family_device_code(family, PIRLS_OBSERVED);
    /* A likelihood reads its parameters from its family, and not from a request. */
    size_t params = pirls_family_needs_join(family) ? PIRLS_MAX_PARAMS * sizeof(double) : 0;
    return pirls_hash_bytes(pirls_hash_bytes(0, pirls_family_params(family), params), code,
                            strlen(code));
}
