/* pirls_data_add_absorbed and pirls_data_add_absorbed_slope. */
#include "base/data.h"
#include "base/error.h"
#include "base/spread.h"

static double has_stray(const void *factor, int64_t first, int64_t end) {
    return pirls_factor_stray(factor, first, end) >= 0;
}

pirls_status pirls_data_absorb(pirls_context *context, pirls_data *data, const pirls_factor *factor,
                               pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(factor, error);
    if (data->joint || factor->reference != -1)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "an absorbed factor has no reference, and its design is not joined. Fix: "
                          "give -1 as the reference, and a design with one predictor.");
    int64_t room = PIRLS_MAX_EFFECTS;
    for (int k = 0; k < data->absorbed_count; k++) room -= data->absorbed[k].levels;
    if (data->absorbed_count == PIRLS_MAX_ABSORBED || factor->levels > room)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "at most %d factors can be absorbed, with %d levels in all. Fix: absorb "
                          "fewer.",
                          PIRLS_MAX_ABSORBED, PIRLS_MAX_EFFECTS);
    PIRLS_TRY(pirls_data_check_levels(data, factor, -1, error));
    if (pirls_spread(context, data->rows, 5e-10, has_stray, factor) > 0)
        return pirls_data_check_codes(data, factor, -1, error);
    pirls_detach(&data->notes->sorted);
    data->absorbed[data->absorbed_count++] = *factor;
    return PIRLS_OK;
}

pirls_status pirls_data_add_absorbed(pirls_data *data, const pirls_factor *factor,
                                     pirls_error *error) {
    return pirls_data_absorb(NULL, data, factor, error);
}

pirls_status pirls_data_add_absorbed_slope(pirls_data *data, const pirls_factor *factor,
                                           pirls_array values, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_TRY(pirls_array_check(values, "the variable of a slope", data->rows, error));
    if (values.memory != PIRLS_HOST)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the variable of a slope is in device memory. Fix: copy it to the host.");
    PIRLS_TRY(pirls_data_add_absorbed(data, factor, error));
    data->slopes[data->absorbed_count - 1] = values;
    return PIRLS_OK;
}
