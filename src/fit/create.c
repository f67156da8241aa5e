/* pirls_fit_create: hands the call to the kind of fit that its design needs. */
#include "fit/absorbed/fit.h"
#include "fit/fit.h"
#include "fit/mixed/fit.h"
#include "fit/wide/route.h"
#include "rows/inspect.h"

pirls_status pirls_fit_create(pirls_context *context, const pirls_data *data,
                              const pirls_family *family, const pirls_response *response,
                              const pirls_options *options, pirls_fit **fit, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    *fit = NULL;
    pirls_run run;
    pirls_options settings;
    PIRLS_TRY(pirls_options_read(options, &settings, error));
    PIRLS_REQUIRE(data, error);
    if (data->random_count > 0 || data->absorbed_count > 0)
        PIRLS_TRY(pirls_wide_forgo(data, &settings, "absorbed or random effects", error));
    if (data->random_count > 0)
        return pirls_mixed_fit(context, data, family, response, &settings, fit, error);
    if (data->absorbed_count > 0) {
        PIRLS_TRY(pirls_options_check(&settings, data->columns, error));
        return pirls_absorbed_fit(context, data, family, response, &settings, fit, error);
    }
    PIRLS_TRY(pirls_run_make(&run, context, data, family, response, error));
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    return pirls_fit_run(&run, &settings, fit);
}
