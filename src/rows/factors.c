/* Adding factors to a design. Those in device memory get a copy on the host, where their codes are
 * checked and where the core looks up a row's level. */
#include <inttypes.h>

#include "base/contrasts.h"
#include "base/error.h"

static pirls_status bring_home(pirls_data *data, pirls_array *array, const char *name,
                               pirls_error *error) {
    if (array->memory != PIRLS_DEVICE) return PIRLS_OK;
    PIRLS_TRY(pirls_array_check(*array, name, data->rows, error));
    void *copy = pirls_data_own(data, pirls_type_bytes(array->type, array->length));
    if (!copy) return PIRLS_FAIL_MEMORY(error);
    PIRLS_TRY(pirls_array_download(*array, copy, error));
    *array = (pirls_array){copy, array->length, array->type, PIRLS_HOST};
    return PIRLS_OK;
}

static pirls_status make_block(pirls_data *data, const pirls_factor *factors, int64_t count,
                               pirls_array number, double scale, pirls_block *block,
                               pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(factors, error);
    if (count < 1 || count > PIRLS_MAX_FACTORS)
        return PIRLS_FAIL(error, count < 1 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
                          "an interaction has %" PRId64 " factors. Fix: give from 1 to %d, "
                          "combining some into one if need be.",
                          count, PIRLS_MAX_FACTORS);
    *block = (pirls_block){.kind = PIRLS_BLOCK_FACTOR, .factor_count = (int)count, .scale = 1};
    for (int k = 0; k < count; k++) {
        block->factors[k] = factors[k];
        PIRLS_TRY(bring_home(data, &block->factors[k].codes, "codes", error));
    }
    if (pirls_array_given(number)) {
        block->values = number;
        block->scale = scale;
        PIRLS_TRY(bring_home(data, &block->values, "number", error));
    }
    return pirls_data_check_factors(data, block, error);
}

pirls_status pirls_data_add_interaction(pirls_data *data, const pirls_factor *factors,
                                        int64_t count, pirls_array number, double scale,
                                        pirls_error *error) {
    pirls_block block;
    PIRLS_TRY(make_block(data, factors, count, number, scale, &block, error));
    return pirls_data_append(data, block, error);
}

pirls_status pirls_data_add_contrasts(pirls_data *data, const pirls_factor *factors,
                                      const pirls_array *contrasts, int64_t count,
                                      pirls_array number, double scale, pirls_error *error) {
    PIRLS_REQUIRE(contrasts, error);
    pirls_block block;
    PIRLS_TRY(make_block(data, factors, count, number, scale, &block, error));
    PIRLS_TRY(pirls_contrasts_make(data, contrasts, &block, error));
    return pirls_data_append(data, block, error);
}

pirls_status pirls_data_add_factor(pirls_data *data, const pirls_factor *factor,
                                   pirls_error *error) {
    PIRLS_REQUIRE(factor, error);
    return pirls_data_add_interaction(data, factor, 1, (pirls_array){0}, 1, error);
}
