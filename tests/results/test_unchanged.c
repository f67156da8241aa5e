/* A fit knows its rows again. */
#include "support/simulate.h"

static pirls_status check_on(pirls_backend where, const sample *s, const pirls_fit *fit) {
    pirls_response response = sample_response(s);
    return pirls_fit_check_rows(context, fit, make_dense(s->x, s->n, s->p), s->family, where,
                                &response, &error);
}

static void assert_changed(const sample *s, const pirls_fit *fit) {
    ASSERT_FAILS(check_on(backend, s, fit), PIRLS_ERROR_DATA, "have changed");
}

static void swap(double *values, int64_t a, int64_t b) {
    double kept = values[a];
    values[a] = values[b], values[b] = kept;
}

static void swap_rows(sample *s, int64_t a, int64_t b) {
    for (int64_t j = 0; j < s->p; j++) swap(s->x + j * s->n, a, b);
    swap(s->y, a, b);
    if (s->weights) swap(s->weights, a, b);
    if (s->offset) swap(s->offset, a, b);
}

/* Each change is made, noticed and undone. */
static void assert_knows_rows(sample *s, const pirls_fit *fit) {
    ASSERT_OK(check_on(backend, s, fit));
    ASSERT_OK(check_on(backend == PIRLS_BACKEND_CPU ? PIRLS_BACKEND_REFERENCE : PIRLS_BACKEND_CPU,
                       s, fit));
    swap_rows(s, s->n - 2, s->n - 1);
    assert_changed(s, fit);
    swap_rows(s, s->n - 2, s->n - 1);
    double *cells[] = {s->x + s->p * s->n - 3, s->y + s->n - 4}, values[] = {*cells[0] + 1, NAN};
    for (int k = 0; k < 2; k++) {
        double kept = *cells[k];
        *cells[k] = values[k];
        assert_changed(s, fit);
        *cells[k] = kept;
    }
}

BACKEND_LOOP(every_family_knows_its_rows, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, 500, 4);
    assert_knows_rows(&s, sample_fit(&s, NULL));
}

BACKEND_TEST(a_long_fit_notices_two_rows_changing_places) {
    sample s = sample_draw(sample_pair("binomial", "logit"), 200000, 3);
    s.y[s.n - 1] = s.y[s.n - 2];
    assert_knows_rows(&s, sample_fit(&s, NULL));
}

BACKEND_LOOP(hard_fits_know_their_rows, 5) {
    sample s = sample_draw(sample_pair("binomial", "logit"), 600, 5);
    pirls_options options = make_options();
    const double upper[] = {INFINITY, -1, INFINITY, INFINITY, INFINITY};
    for (int64_t i = 0; i < s.n; i++) {
        double *row = s.x + i, year = 2014 + (double)(i % 9);
        if (_i == 0) row[s.n] = year, row[2 * s.n] = year * year, row[3 * s.n] = pow(year, 3);
        if (_i == 1) row[s.n] = i < 30, s.y[i] *= i >= 30;
        if (_i == 2) row[2 * s.n] = 3 * row[s.n];
    }
    options.firth = _i == 3;
    if (_i == 4) options.upper = doubles(upper, 5);
    assert_knows_rows(&s, sample_fit(&s, &options));
}

BACKEND_TEST(a_column_without_an_effect_is_watched_too) {
    sample s = sample_blank("gaussian", "identity", 4, 2);
    for (int i = 0; i < 4; i++) s.x[4 + i] = i % 2 ? 1 : -1, s.y[i] = i < 2 ? 1 : 2;
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OK(check_on(backend, &s, fit));
    s.x[4] = 5;
    assert_changed(&s, fit);
}

BACKEND_TEST(weights_offsets_and_the_number_of_rows_are_watched) {
    sample s = sample_draw(sample_pair("poisson", "log"), 300, 1);
    s.weights = DOUBLES(s.n);
    s.offset = DOUBLES(s.n);
    for (int i = 0; i < s.n; i++) s.weights[i] = 1 + i % 2, s.offset[i] = 0.1 * (i % 3);
    pirls_fit *fit = sample_fit(&s, NULL);
    double *arrays[] = {s.weights, s.offset};
    for (int k = 0; k < 2; k++) {
        swap(arrays[k], 0, 1);
        assert_changed(&s, fit);
        swap(arrays[k], 0, 1);
    }
    ASSERT_OK(check_on(backend, &s, fit));
    s.n--;
    assert_changed(&s, fit);
}

BACKEND_LOOP(a_change_beside_a_cubic_in_years_shows, 6) {
    sample s = sample_draw(sample_pair("poisson", "log"), 20000, 5);
    for (int64_t i = 0; i < s.n; i++)
        for (int j = 2; j < 5; j++) s.x[j * s.n + i] = pow(2014 + (double)(i % 10), j - 1);
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OK(check_on(PIRLS_BACKEND_REFERENCE, &s, fit));
    s.x[s.n + 1000L * _i] += 1;
    assert_changed(&s, fit);
}
