/* For least squares the one-step estimates are those of the fit without the row. */
#include "support/simulate.h"

BACKEND_TEST(influence_equals_leaving_each_row_out) {
    enum { N = 12, P = 3 };
    sample s = sample_draw(sample_pair("gaussian", "identity"), N, P);
    s.weights = DOUBLES(N);
    for (int i = 0; i < N; i++) s.weights[i] = 1 + i % 3;
    const pirls_fit *fit = sample_fit(&s, NULL);
    pirls_response response = sample_response(&s);
    double leverage[N], sigma[N], dfbeta[N * P], trace = 0;
    ASSERT_OK(pirls_fit_influence(context, fit, make_dense(s.x, N, P), s.family, backend, &response,
                                  leverage, sigma, dfbeta, &error));
    for (int i = 0; i < N; i++) {
        s.weights[i] = 0;
        const pirls_fit *without = sample_fit(&s, NULL);
        s.weights[i] = 1 + i % 3;
        ASSERT_NEAR(sigma[i], sqrt(pirls_fit_dispersion(without)), 1e-10);
        for (int j = 0; j < P; j++)
            ASSERT_NEAR(dfbeta[j * N + i], pirls_fit_coef(fit)[j] - pirls_fit_coef(without)[j],
                        1e-10);
        trace += leverage[i];
    }
    ASSERT_NEAR(trace, P, 1e-12);
}
