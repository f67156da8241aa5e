/* Factors from device memory, and host arrays that a device holds a copy of. */
#include "support/gpu_support.h"

enum { ROWS = 500, LEVELS = 5 };

typedef struct table {
    int16_t *codes;
    double *x, *y;
} table;

static table make_table(void) {
    table t = {scratch(ROWS, sizeof *t.codes), DOUBLES(ROWS), DOUBLES(ROWS)};
    for (int i = 0; i < ROWS; i++) {
        t.codes[i] = (int16_t)gsl_rng_uniform_int(rng, LEVELS);
        t.x[i] = gsl_rng_uniform(rng);
        t.y[i] = gsl_ran_poisson(rng, 1 + t.codes[i] * t.x[i]);
    }
    return t;
}

static double deviance_of(pirls_array codes, pirls_array x, const double *y) {
    const pirls_factor factor = {codes, LEVELS, -1, 0};
    pirls_data *data = make_data(ROWS);
    ASSERT_OK(pirls_data_add_factor(data, &factor, &error));
    ASSERT_OK(pirls_data_add_interaction(data, &factor, 1, x, 1, &error));
    return pirls_fit_deviance(make_fit(data, make_family("poisson", NULL),
                                       (pirls_response){.y = doubles(y, ROWS)}, NULL));
}

GPU_TEST(codes_may_be_in_device_memory) {
    const table t = make_table();
    const pirls_array codes = {t.codes, ROWS, PIRLS_INT16, PIRLS_HOST}, x = doubles(t.x, ROWS);
    ASSERT_NEAR(deviance_of(on_device(codes, 1), on_device(x, 0), t.y), deviance_of(codes, x, t.y),
                0);
    t.codes[77] = LEVELS;
    pirls_factor factor = {on_device(codes, 0), LEVELS, 0, 0};
    ASSERT_FAILS(pirls_data_add_factor(make_data(ROWS), &factor, &error), PIRLS_ERROR_DATA,
                 "row 77");
    factor.codes.values = t.codes;
    ASSERT_FAILS(pirls_data_add_factor(make_data(ROWS), &factor, &error), PIRLS_ERROR_ARGUMENT,
                 "marked as device memory");
}

GPU_TEST(an_upload_reads_the_mirror_while_the_context_has_it) {
    const table t = make_table();
    const pirls_array codes = {t.codes, ROWS, PIRLS_INT16, PIRLS_HOST}, x = doubles(t.x, ROWS);
    double before = deviance_of(codes, x, t.y);
    pirls_mirror *mirror = NULL;
    ASSERT_OK(pirls_mirror_create(context, x, &mirror, &error));
    const pirls_mirror *const mirrors[] = {mirror};
    for (int i = 0; i < ROWS; i++) t.x[i] = gsl_rng_uniform(rng);
    ASSERT_OK(pirls_context_set_mirrors(context, mirrors, 1, &error));
    ASSERT_NEAR(deviance_of(codes, x, t.y), before, 0);
    ASSERT_OK(pirls_context_set_mirrors(context, NULL, 0, &error));
    pirls_mirror_destroy(mirror);
    ck_assert(deviance_of(codes, x, t.y) > before);
}
