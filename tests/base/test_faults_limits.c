/* Sizes past each stated limit, and sizes within them that memory cannot hold. The arrays are far
 * shorter than the sizes say, so a call that read them first would not survive a sanitizer. */
#include <string.h>

#include "support/faults.h"
#include "support/specs.h"

/* Just past a limit in the first repeat, and as far past as can be in the second. */
#define PAST(limit) (_i ? INT64_MAX : (int64_t)(limit) + 1)
#define LIMIT_TEST(name) TEST_IN(name, PART_COMMON, 2)

static void cap_memory(void) {
    watch_host_memory();
    largest_block = 1 << 20;
}

LIMIT_TEST(too_many_rows_are_refused) {
    sample s = sample_blank("poisson", "log", 2, 1);
    cap_memory();
    int64_t rows = PAST(PIRLS_MAX_ROWS);
    pirls_data *data = NULL;
    ASSERT_FAILS(pirls_data_create(rows, &data, &error), PIRLS_ERROR_LIMIT, "rows");
    ASSERT_FAILS(pirls_family_rows(context, s.family, backend, PIRLS_FISHER, rows, s.x, s.y, NULL,
                                   &(pirls_rows){0}, &error),
                 PIRLS_ERROR_LIMIT, "rows");
    pirls_validation validation = {sizeof validation, backend, NULL, rows, s.x, s.y, NULL, NULL};
    pirls_report *report = NULL;
    ASSERT_FAILS(pirls_family_validate(context, s.family, &validation, &report, &error),
                 PIRLS_ERROR_LIMIT, "rows");
}

LIMIT_TEST(too_many_columns_are_refused_in_every_kind_of_block) {
    cap_memory();
    pirls_data *data = make_data(1);
    int64_t columns = PAST(PIRLS_MAX_WIDTH);
    pirls_array one = doubles(DOUBLES(1), 1), none = {0};
    pirls_array codes = {scratch(1, sizeof(int32_t)), 1, PIRLS_INT32, PIRLS_HOST};
    pirls_factor wide = {codes, PAST(PIRLS_MAX_LEVELS), -1, 0},
                 full = {codes, PIRLS_MAX_COLUMNS, -1, 0};
    pirls_factor many[PIRLS_MAX_FACTORS] = {full, full, full, full};
    ASSERT_FAILS(pirls_data_add_matrix(data, one, columns, PIRLS_ROW_MAJOR, 0, &error),
                 PIRLS_ERROR_LIMIT, "columns");
    ASSERT_FAILS(
        pirls_data_add_sparse(data, codes, codes, one, columns, PIRLS_COLUMN_MAJOR, &error),
        PIRLS_ERROR_LIMIT, "columns");
    ASSERT_FAILS(pirls_data_add_factor(data, &wide, &error), PIRLS_ERROR_LIMIT, "columns");
    ASSERT_FAILS(pirls_data_add_interaction(data, many, PIRLS_MAX_FACTORS, none, 1, &error),
                 PIRLS_ERROR_LIMIT, "columns");
    ASSERT_FAILS(pirls_data_add_interaction(data, many, PAST(PIRLS_MAX_FACTORS), none, 1, &error),
                 PIRLS_ERROR_LIMIT, "factors");
    pirls_factor widest = {codes, PIRLS_MAX_LEVELS, -1, 0};
    for (int k = 0; k < PIRLS_MAX_WIDTH / PIRLS_MAX_LEVELS; k++)
        ASSERT_OK(pirls_data_add_factor(data, &widest, &error));
    ASSERT_FAILS(pirls_data_add_factor(data, &widest, &error), PIRLS_ERROR_LIMIT, "columns");
    ASSERT_FAILS(pirls_data_add_intercept(data, &error), PIRLS_ERROR_LIMIT, "columns");
    ASSERT_FAILS(pirls_data_add_column(data, one, 1, &error), PIRLS_ERROR_LIMIT, "columns");
    ck_assert_int_eq(pirls_data_columns(data), PIRLS_MAX_WIDTH);
}

LIMIT_TEST(too_many_threads_devices_or_smooths_are_refused) {
    sample s = sample_draw(sample_pair("poisson", "log"), 20, 2);
    cap_memory();
    ASSERT_FAILS(pirls_context_set_threads(context, PAST(PIRLS_MAX_THREADS), &error),
                 PIRLS_ERROR_LIMIT, "threads");
    ASSERT_FAILS(pirls_context_set_devices(context, &(int64_t){0}, PAST(PIRLS_MAX_DEVICES), &error),
                 PIRLS_ERROR_LIMIT, "devices");
    pirls_options options = make_options();
    options.smooths = &(pirls_smooth){0};
    options.smooth_count = PAST(PIRLS_MAX_SMOOTHS);
    ASSERT_FAILS(try_fit(make_dense(s.x, s.n, s.p), s.family, sample_response(&s), &options),
                 PIRLS_ERROR_LIMIT, "smooths");
    assert_optimal(&s, sample_fit(&s, NULL));
}

static pirls_status try_spec(pirls_spec spec) {
    pirls_family *family = NULL;
    pirls_status status = pirls_family_create_custom(&spec, &family, &error);
    pirls_family_destroy(family);
    return status;
}

LIMIT_TEST(a_family_that_is_too_large_is_refused) {
    int64_t length = _i ? 1 << 24 : PIRLS_MAX_SOURCE + 1;
    char *text = memset(scratch(length + 1, 1), '(', length);
    cap_memory();
    pirls_spec good = expression_spec("eta", "(y - mu)^2", "1"), spec = good;
    const char **fields[] = {&spec.mean, &spec.deviance, &spec.variance, &spec.start, &spec.loglik};
    for (int nested = 0; nested < 2; nested++) {
        const char *reason = nested ? "nest" : "longer";
        ASSERT_FAILS(try_spec(body_spec(text)), PIRLS_ERROR_LIMIT, reason);
        for (size_t k = 0; k < sizeof fields / sizeof *fields; k++) {
            *fields[k] = text;
            ASSERT_FAILS(try_spec(spec), PIRLS_ERROR_LIMIT, reason);
            spec = good;
        }
        text[_i ? PIRLS_MAX_SOURCE : PIRLS_MAX_NESTING + 2] = '\0';
    }
    spec.param_count = PAST(PIRLS_MAX_PARAMS);
    ASSERT_FAILS(try_spec(spec), PIRLS_ERROR_LIMIT, "param");
}

TEST_IN(work_that_memory_cannot_hold_is_an_error, PART_REFERENCE | PART_CPU, 1) {
    sample s = sample_draw(sample_pair("poisson", "log"), 20, 2);
    pirls_data *widest = make_data(s.n), *data = make_dense(s.x, s.n, s.p);
    pirls_factor factor = {
        {scratch(s.n, sizeof(int32_t)), s.n, PIRLS_INT32, PIRLS_HOST}, PIRLS_MAX_COLUMNS, -1, 0};
    ASSERT_OK(pirls_data_add_factor(widest, &factor, &error));
    cap_memory();
    ASSERT_FAILS(try_fit(widest, s.family, sample_response(&s), NULL), PIRLS_ERROR_MEMORY,
                 "host memory");
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.backend = backend;
    pirls_response response = sample_response(&s);
    pirls_path *path = NULL;
    for (int halvings = 0; halvings < 30; halvings++) {
        options.lambda_count = INT64_MAX >> halvings;
        ASSERT_FAILS(pirls_path_create(context, data, s.family, &response, &options, &path, &error),
                     PIRLS_ERROR_MEMORY, "host memory");
    }
    assert_optimal(&s, sample_fit(&s, NULL));
}
