/* A path is the same wherever its columns lie. */
#include "support/mixes.h"
#include "support/paths.h"

static pirls_status add_sparse(pirls_data *data, const double *matrix, int64_t width,
                               pirls_layout layout) {
    int64_t lines = layout == PIRLS_ROW_MAJOR ? N : width, length = N * width / lines, count = 0;
    double *starts = DOUBLES(lines + 1), *indices = DOUBLES(N * width),
           *values = DOUBLES(N * width);
    for (int64_t k = 0; k < N * width; k++) {
        indices[count] = (double)(k % length);
        values[count] = matrix[k];
        count += matrix[k] != 0;
        starts[k / length + 1] = (double)count;
    }
    return pirls_data_add_sparse(data, narrowed(starts, lines + 1, PIRLS_INT64),
                                 narrowed(indices, count, PIRLS_INT32), doubles(values, count),
                                 width, layout, &error);
}

/* The columns in a matrix or a sparse block of either layout, then a scaled one, then a constant
 * column of 2. */
static pirls_data *in_blocks(const sample *s, pirls_layout layout, bool sparse) {
    int64_t width = s->p - 2;
    double *matrix = DOUBLES(N * width);
    for (int64_t i = 0; i < N; i++)
        for (int64_t j = 0; j < width; j++)
            matrix[layout == PIRLS_ROW_MAJOR ? i * width + j : j * N + i] = s->x[(j + 1) * N + i];
    pirls_data *data = make_data(N);
    ASSERT_OK(
        sparse ? add_sparse(data, matrix, width, layout)
               : pirls_data_add_matrix(data, doubles(matrix, N * width), width, layout, 0, &error));
    ASSERT_OK(pirls_data_add_column(data, doubles(s->x + (s->p - 1) * N, N), -2, &error));
    ASSERT_OK(pirls_data_add_column(data, doubles(s->x, N), 2, &error));
    return data;
}

/* Each value is rounded to what the shift leaves of it, so both designs hold the same numbers. */
static sample shifted(sample *s, const double *shift) {
    sample far = *s;
    far.x = DOUBLES(N * s->p);
    for (int64_t k = 0; k < N * s->p; k++) {
        far.x[k] = s->x[k] + shift[k / N];
        s->x[k] = far.x[k] - shift[k / N];
    }
    return far;
}

BACKEND_LOOP(shifting_a_column_moves_only_the_intercept, 16) {
    sample s = sample_draw(sample_pair("binomial", "logit"), N, _i & 1 ? WIDE : NARROW);
    add_weights_and_offset(&s);
    int64_t p = s.p;
    double *shift = DOUBLES(p);
    shift[1] = 1.7e9, shift[2] = -1e7, shift[5] = 1e5, shift[p - 2] = 1e12, shift[p - 1] = 1e8;
    sample far = shifted(&s, shift);
    s.weights[0] = far.x[N] = 0; /* a row that does not count may hold anything */
    pirls_layout layout = _i & 2 ? PIRLS_ROW_MAJOR : PIRLS_COLUMN_MAJOR;
    pirls_path_options options = path_options();
    options.lambda_count = 5;
    options.lambda_min_ratio = 0.1;
    options.fold_count = 3;
    options.standardize = (_i & 4) != 0;
    pirls_path *expected =
        make_path(in_blocks(&s, layout, _i & 8), s.family, sample_response(&s), &options);
    pirls_path *path =
        make_path(in_blocks(&far, layout, _i & 8), s.family, sample_response(&s), &options);
    assert_same_coef(pirls_path_lambdas(path), pirls_path_lambdas(expected), 5);
    assert_same_coef(pirls_path_deviance(path), pirls_path_deviance(expected), 5);
    assert_same_coef(pirls_path_cv_deviance(path), pirls_path_cv_deviance(expected), 5);
    ck_assert_mem_eq(pirls_path_nonzero(path), pirls_path_nonzero(expected), 5 * sizeof(int64_t));
    shift[p - 1] *= -2;
    for (int k = 0; k < 5; k++) {
        const double *coef = pirls_path_coef(path) + k * p,
                     *near = pirls_path_coef(expected) + k * p;
        double moved = 0, size = 0;
        for (int64_t j = 0; j < p - 1; j++) {
            moved += shift[j + 1] * coef[j] / 2;
            size += fabs(shift[j + 1] * coef[j]);
        }
        ck_assert_int_eq(pirls_path_outcome(path, k), PIRLS_CONVERGED);
        assert_same_coef(coef, near, p - 1);
        ck_assert_double_eq_tol(coef[p - 1] + moved, near[p - 1], 1e-8 + 1e-15 * size);
    }
    ck_assert_double_ne(pirls_path_coef(path)[4 * p] + pirls_path_coef(path)[4 * p + 1], 0);
}

BACKEND_TEST(a_sparse_column_keeps_its_zero_in_a_light_row) {
    sample s = sample_draw(sample_pair("gaussian", "identity"), N, NARROW);
    s.weights = DOUBLES(N);
    for (int i = 0; i < N; i++) s.weights[i] = s.x[N + i] = 1;
    s.x[2 * N - 1] = 0;
    s.weights[N - 1] = 1e-7;
    s.y[N - 1] = 1e3;
    pirls_path_options options = path_options();
    options.lambdas = doubles(&(double){0.01}, 1);
    options.standardize = 1;
    const double *coef[2];
    for (int sparse = 0; sparse < 2; sparse++)
        coef[sparse] = pirls_path_coef(make_path(in_blocks(&s, PIRLS_ROW_MAJOR, sparse), s.family,
                                                 sample_response(&s), &options));
    ck_assert_double_lt(coef[0][0], -100);
    ck_assert_double_eq_tol(coef[1][0] / coef[0][0], 1, 1e-5);
}
