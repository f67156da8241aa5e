/* The reader of saved fits, on a sound one that the input writes over and cuts short. */
#include <stdlib.h>
#include <string.h>

#include "results/results.h"

static void use(const pirls_fit *fit) {
    int64_t p = pirls_fit_columns(fit);
    double *covariance = malloc(p * p * sizeof *covariance);
    if (!covariance) abort();
    pirls_fit_covariance(fit, covariance);
    free(covariance);
    for (int64_t j = 0; j < p; j++) (void)pirls_fit_at_bound(fit, j);
    if (strlen(pirls_fit_advice(fit)) + strlen(pirls_fit_backend_reason(fit)) > 2000) abort();
    if (!pirls_outcome_name(pirls_fit_outcome(fit))) abort();
    (void)pirls_fit_df_test(fit);
    (void)pirls_fit_aic(fit);
}

/* Three bytes give the sizes, two the place to write at, and one how much to cut off. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size < 6) return 0;
    pirls_fit *fit =
        pirls_fit_allocate(NULL, 1 + bytes[0] % 4, bytes[0] / 4 % 2, bytes[1] % 3, bytes[2] % 3);
    size_t length = pirls_fit_save(fit, NULL, 0), at = (256U * bytes[3] + bytes[4]) % length;
    char *saved = malloc(length);
    if (!saved) abort();
    (void)pirls_fit_save(fit, saved, (int64_t)length);
    pirls_fit_destroy(fit);
    memcpy(saved + at, bytes + 6, size - 6 < length - at ? size - 6 : length - at);
    pirls_error error;
    if (pirls_fit_load(saved, (int64_t)length - bytes[5], &fit, &error) == PIRLS_OK)
        use(fit);
    else if (fit || !strstr(error.message, "Fix: "))
        abort();
    pirls_fit_destroy(fit);
    free(saved);
    return 0;
}
