/* pirls_data_add_random. */
#include <inttypes.h>
#include <math.h>

#include "base/data.h"
#include "base/error.h"

static pirls_status check_slope(const pirls_data *data, pirls_array slope, pirls_error *error) {
    PIRLS_TRY(pirls_array_check(slope, "slope", data->rows, error));
    if (slope.memory != PIRLS_HOST)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a random slope is in device memory. Fix: copy it to the host.");
    for (int64_t i = 0; i < data->rows; i++)
        if (!(fabs(pirls_array_value(&slope, i)) <= 1e100))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the variable of a random slope is %g. Fix: give a finite value "
                                 "under 1e100.",
                                 pirls_array_value(&slope, i));
    return PIRLS_OK;
}

pirls_status pirls_data_add_random(pirls_data *data, const pirls_factor *factor, pirls_array slope,
                                   pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(factor, error);
    if (data->joint || factor->reference != -1)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the factor of a random term has no reference, and its design is not "
            "joined. Fix: give -1 as the reference, and a design with one predictor.");
    if (data->random_count == PIRLS_MAX_RANDOM)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "there may be %d random terms at most. Fix: use fewer.",
                          PIRLS_MAX_RANDOM);
    if (factor->levels > PIRLS_MAX_LEVELS)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "a random term has %" PRId64 " levels, and may have %d at most. Fix: "
                          "pool rare levels.",
                          factor->levels, PIRLS_MAX_LEVELS);
    PIRLS_TRY(pirls_data_check_codes(data, factor, -1, error));
    if (pirls_array_given(slope)) PIRLS_TRY(check_slope(data, slope, error));
    if (!data->random) data->random = pirls_data_own(data, sizeof(pirls_random[PIRLS_MAX_RANDOM]));
    if (!data->random) return PIRLS_FAIL_MEMORY(error);
    ((pirls_random *)data->random)[data->random_count++] = (pirls_random){*factor, slope};
    return PIRLS_OK;
}
