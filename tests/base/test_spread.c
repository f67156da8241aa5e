#include "base/spread.h"
#include "support/harness.h"

/* One stretch, two, and more than there may be tasks for. */
TEST_IN(long_vectors_give_the_same_bits_on_any_threads, PART_COMMON, 3) {
    const int64_t n = (int64_t[]){2 * PIRLS_LEAST_STRETCH - 1, 70001, 2200003}[_i];
    double *x = DOUBLES(n), *y = DOUBLES(n + 1), products[2], expected = 0;
    for (int64_t i = 0; i < n; i++) x[i] = sin((double)i), expected += 3 * x[i] * x[i];
    for (int k = 0; k < 2; k++) {
        ASSERT_OK(pirls_context_set_threads(context, 1 + 2 * k, &error));
        y[n] = 7;
        pirls_spread_copy(context, n, x, y);
        pirls_spread_add(context, n, y, 2, x, y);
        products[k] = pirls_spread_dot(context, n, x, y);
        ASSERT_NEAR(products[k], expected, 1e-11 * expected);
        pirls_spread_pick(context, n / 2, x, 2, y);
        int64_t wrong = 0;
        for (int64_t i = 0; i < n; i++) wrong += y[i] != (i < n / 2 ? x[2 * i] : 3 * x[i]);
        pirls_spread_clear(context, n, y);
        for (int64_t i = 0; i < n; i++) wrong += y[i] != 0;
        ck_assert(wrong == 0 && y[n] == 7);
    }
    ASSERT_NEAR(products[0], products[1], 0);
}
