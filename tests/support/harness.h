/* The Check suite. Tests register themselves, and each file is one Check test case.
 *
 *   tests/suite PART [FILE|TEST]     PART is common, reference, cpu or gpu; FILE is as test_hard
 */
#ifndef PIRLS_TEST_HARNESS_H
#define PIRLS_TEST_HARNESS_H

#include <check.h>
#include <gsl/gsl_randist.h>
#include <gsl/gsl_rng.h>
#include <math.h>
#include <stdbool.h>

#include "pirls.h"

/* The backend of the running part (auto in `common`). */
extern pirls_backend backend;
/* Fresh for each test. The disk cache is in a folder that lasts for the run. */
extern pirls_context *context;
extern pirls_error error;
extern gsl_rng *rng;

/* Zeros that are freed when the test ends. */
void *scratch(int64_t count, size_t size);
#define DOUBLES(count) ((double *)scratch(count, sizeof(double)))
/* Calls release(handle) when the test ends, latest first. */
void defer(void (*release)(void *), void *handle);

/* Sets a variable of the environment until the test ends. NULL unsets it. */
void set_variable(const char *name, const char *value);

/* Handles that last until the test ends. */
pirls_family *make_family(const char *name, const char *link);
pirls_family *make_spec_family(pirls_spec spec); /* `size` need not be set */
pirls_data *make_data(int64_t rows);
pirls_data *make_dense(const double *column_major, int64_t rows, int64_t columns);
/* Default options, on the running part's backend. */
pirls_options make_options(void);
/* The fit must succeed. `options` may be NULL for make_options(). */
pirls_fit *make_fit(const pirls_data *data, const pirls_family *family, pirls_response response,
                    const pirls_options *options);

/* The same for a fit that may fail, and is not kept. */
pirls_status try_fit(const pirls_data *data, const pirls_family *family, pirls_response response,
                     const pirls_options *options);

static inline pirls_array doubles(const double *values, int64_t length) {
    return (pirls_array){.values = values, .length = values ? length : 0};
}

#define ASSERT_OK(call) ck_assert_msg((call) == PIRLS_OK, "%s: %s", #call, error.message)
/* The call fails with `expected`, and its message holds `text` and a fix. */
#define ASSERT_FAILS(call, expected, text) assert_fails(call, expected, text, __FILE__, __LINE__)
/* |value - expected| <= bound, or both are the same infinity, or both NaN. */
#define ASSERT_NEAR(value, expected, bound)                                                        \
    assert_near(value, expected, bound, #value, __FILE__, __LINE__)

void assert_fails(pirls_status status, pirls_status expected, const char *text, const char *file,
                  int line);
void assert_near(double value, double expected, double bound, const char *what, const char *file,
                 int line);

enum { PART_COMMON = 1, PART_REFERENCE = 2, PART_CPU = 4, PART_GPU = 8 };
void register_test(const TTest *test, int parts, int repeats);

/* Runs `repeats` times in each of `parts`, with `_i` counting from 0. */
#define TEST_IN(name, parts, repeats)                                                              \
    static void name##_body(int _i);                                                               \
    __attribute__((constructor)) static void name##_register(void) {                               \
        static const TTest test = {#name, name##_body, __FILE__, __LINE__};                        \
        register_test(&test, parts, repeats);                                                      \
    }                                                                                              \
    static void name##_body(int _i __attribute__((unused)))

#define TEST(name) TEST_IN(name, PART_COMMON, 1)
#define BACKEND_LOOP(name, repeats) TEST_IN(name, PART_REFERENCE | PART_CPU | PART_GPU, repeats)
#define BACKEND_TEST(name) BACKEND_LOOP(name, 1)
#define CPU_TEST(name) TEST_IN(name, PART_CPU, 1)
#define GPU_TEST(name) TEST_IN(name, PART_GPU, 1)

/* Whether PIRLS_TEST_SEEDS asks for a long run. */
bool is_thorough(void);

/* Says that a test lacks something it needs here. Return at once; it is counted as skipped.
 * The reason is printed only for the first of a run of tests that give it. */
void skip(const char *reason);
/* For a test that spoils its process. It runs the test again in a new one, where this gives true.
 * Here it gives false, once that has passed: return at once. `repeat` is `_i`. */
bool in_own_process(int repeat);

#endif
