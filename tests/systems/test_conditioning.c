/* Raw years, timestamps and nearly collinear columns: covariances keep their digits, and tables
 * their zeros. */
#include "linalg/whiten.h"
#include "pass/split.h"
#include "support/batches.h"
#include "support/exact.h"
#include "support/faults.h"
#include "support/panels.h"
#include "support/passes.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { ROWS = 900, UNITS = 16, CLUSTERS = 41 };

/* Coefficients in doubles allow about 1e-16 times the condition number of X. */
static const struct {
    const char *terms;
    double tolerance;
    int most_filled;
} models[] = {
    {"1 g y q", 1e-8, 2},      {"1 y q g", 1e-8, 2},
    {"G y q", 1e-8, 2},        {"y q G", 1e-8, 3},
    {"1 g y q c", 1e-6, 3},    {"1 g y gy", 1e-9, 2},
    {"1 g t gt", 1e-9, 2},     {"1 t gt g", 1e-9, 2},
    {"1 Gy Gq", 1e-8, 3},      {"1 g y q gy gq", 1e-8, 3},
    {"G Gy Gq Gc", 1e-5, 0},   {"1 g w x", 1e-8, 1},
    {"1 g h y q hy", 1e-8, 3}, {"1 x z n g", 1e-8, 1},
    {"G Gx Gz Gn", 1e-8, 0},   {"1 g x St", 1e-9, 2},
    {"1 g- y q", 1e-8, 2},     {"1 g| t gt-", 1e-9, 2},
    {"G Gt'", 1e-9, 0},        {"1 y q t x", 1e-8, 3},
    {"1 g a y q", 1e-8, -1},   {"1 s g y q gy Sy", 1e-8, -1},
    {"y q G s a", 1e-8, -1},
};

static void assert_matrix(const double *matrix, const double *expected, int64_t p,
                          double tolerance) {
    for (int64_t j = 0; j < p; j++)
        for (int64_t i = 0; i < p; i++)
            ASSERT_NEAR(matrix[j * p + i], expected[j * p + i],
                        tolerance * sqrt(expected[i * p + i] * expected[j * p + j]));
}

static void assert_covariance(const pirls_fit *fit, const exact *truth, double tolerance) {
    int64_t p = pirls_fit_columns(fit);
    double *covariance = DOUBLES(p * p);
    ASSERT_OUTCOME(fit, "converged");
    pirls_fit_covariance(fit, covariance);
    assert_matrix(covariance, truth->covariance, p, tolerance);
}

typedef struct trial {
    panel all;
    mix design;
    pirls_family *family;
    pirls_response response;
    int32_t *clusters;
    double *ridge;
} trial;

static trial make_trial(const char *terms, bool lone) {
    trial t = {.all = make_panel(ROWS, UNITS, lone),
               .family = make_family("poisson", NULL),
               .clusters = scratch(ROWS, sizeof *t.clusters)};
    t.design = panel_design(&t.all, terms, 0, ROWS);
    t.response.y = doubles(t.all.counts, ROWS);
    t.ridge = DOUBLES(t.design.columns);
    for (int i = 0; i < ROWS; i++) t.clusters[i] = i % CLUSTERS;
    return t;
}

static exact truth_of(const trial *t) {
    return fit_exactly(&t->design, t->all.counts, t->ridge, t->clusters);
}

static pirls_status sandwich(const trial *t, const pirls_fit *fit, int kind, double *out) {
    pirls_array clusters = {t->clusters, ROWS, PIRLS_INT32, PIRLS_HOST};
    return pirls_fit_sandwich(context, fit, t->design.data, t->family, backend, &t->response, kind,
                              kind == PIRLS_CLUSTERED ? clusters : (pirls_array){0}, out, &error);
}

static void assert_all(const trial *t, const pirls_options *options, double tolerance) {
    const exact truth = truth_of(t);
    const pirls_fit *fit = make_fit(t->design.data, t->family, t->response, options);
    int64_t p = t->design.columns;
    double *covariance = DOUBLES(p * p), *eta = DOUBLES(ROWS), *se = DOUBLES(ROWS);
    assert_covariance(fit, &truth, tolerance);
    for (int kind = PIRLS_HC0; kind <= PIRLS_CLUSTERED; kind++) {
        ASSERT_OK(sandwich(t, fit, kind, covariance));
        assert_matrix(covariance, truth.sandwich[kind], p, tolerance);
    }
    ASSERT_OK(pirls_fit_predict(context, fit, t->design.data, t->family, backend, (pirls_array){0},
                                PIRLS_SCALE_LINK, eta, se, &error));
    for (int i = 0; i < ROWS; i++) ASSERT_NEAR(se[i] / truth.eta_se[i], 1, tolerance);
}

BACKEND_LOOP(covariances_match_long_doubles, COUNT(models)) {
    const trial t = make_trial(models[_i].terms, false);
    assert_all(&t, NULL, models[_i].tolerance);
}

BACKEND_LOOP(covariances_of_a_dense_matrix_match_long_doubles, 3) {
    trial t = make_trial(models[4L * _i].terms, false);
    t.design.data = make_dense(t.design.x, ROWS, t.design.columns);
    assert_all(&t, NULL, models[4L * _i].tolerance);
}

BACKEND_LOOP(covariances_under_a_penalty_match_long_doubles, 2) {
    const trial t = make_trial(_i ? "1 g t gt" : "1 g y q", false);
    int64_t p = t.design.columns;
    double *penalty = DOUBLES(p * p);
    for (int64_t j = 1; j < UNITS; j++) penalty[j * p + j] = t.ridge[j] = _i ? 1e-7 : 30;
    pirls_options options = make_options();
    options.penalty = doubles(penalty, p * p);
    assert_all(&t, &options, 1e-8);
}

/* Bounds that do not bind: on one column, on all but the intercept, and on all. */
BACKEND_LOOP(covariances_within_bounds_match_long_doubles, 6) {
    const trial t = make_trial(_i < 3 ? "1 g y q" : "1 g t gt", false);
    int64_t p = t.design.columns;
    double *upper = DOUBLES(p);
    for (int64_t j = 0; j < p; j++) upper[j] = j >= (_i % 3 == 2 ? p - 1 : _i % 3) ? 1e9 : INFINITY;
    pirls_options options = make_options();
    options.upper = doubles(upper, p);
    assert_all(&t, &options, 1e-8);
}

BACKEND_TEST(a_reference_level_of_one_row_has_a_leverage_of_one) {
    const trial t = make_trial("1 g y q c", true);
    const exact truth = truth_of(&t);
    const pirls_fit *fit = make_fit(t.design.data, t.family, t.response, NULL);
    double *covariance = DOUBLES(t.design.columns * t.design.columns);
    assert_covariance(fit, &truth, 1e-6);
    ASSERT_OK(sandwich(&t, fit, PIRLS_HC1, covariance));
    assert_matrix(covariance, truth.sandwich[PIRLS_HC1], t.design.columns, 1e-6);
    ASSERT_FAILS(sandwich(&t, fit, PIRLS_HC3, covariance), PIRLS_ERROR_DATA, "the leverage is 1");
}

BACKEND_LOOP(covariances_from_batches_match_long_doubles, COUNT(models)) {
    const trial t = make_trial(models[_i].terms, false);
    const exact truth = truth_of(&t);
    batches *all = cut_sample(&(sample){ROWS, 1, t.design.x, t.all.counts, .family = t.family});
    for (int k = 0; k < BATCHES; k++) {
        int64_t first = batch_start(ROWS, k), rows = batch_start(ROWS, k + 1) - first;
        if (rows > 0) all->batch[k].data = panel_design(&t.all, models[_i].terms, first, rows).data;
    }
    pirls_fit *fit = NULL;
    ASSERT_OK(fit_batches(all, _i % WAYS, NULL, &fit));
    assert_covariance(fit, &truth, models[_i].tolerance);
}

/* Long enough to start from a subsample, which finds the transform for the rest. */
BACKEND_LOOP(a_long_table_takes_no_more_full_passes_than_if_centred, 2) {
    enum { LONG = 120000 };
    const panel all = make_panel(LONG, 5, false);
    const pirls_response response = {.y = doubles(all.counts, LONG)};
    const pirls_fit *fits[2];
    for (int centred = 0; centred < 2; centred++) {
        for (int i = 0; centred && i < LONG; i++) {
            double year = all.numbers['y' - 'a'][i] -= 2018;
            all.numbers['q' - 'a'][i] = year * year;
        }
        fits[centred] = make_fit(panel_design(&all, _i ? "1 y q g" : "1 g x y q", 0, LONG).data,
                                 make_family("poisson", NULL), response, NULL);
    }
    int square = _i ? 2 : 7;
    ASSERT_NEAR(pirls_fit_se(fits[0])[square] / pirls_fit_se(fits[1])[square], 1, 1e-8);
    ck_assert_int_le(pirls_fit_passes(fits[0], PIRLS_PASS_GRAM),
                     pirls_fit_passes(fits[1], PIRLS_PASS_GRAM));
}

/* The rows of one unit are separated, and those of another have no weight and no exposure. */
BACKEND_LOOP(a_sandwich_leaves_out_rows_that_count_for_nothing, 2) {
    enum { KEPT = ROWS - 100 };
    trial t = make_trial("1 g y q", false);
    int32_t *units = t.all.codes[0];
    double *weights = DOUBLES(ROWS), *offset = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) {
        units[i] = i < KEPT ? i % (UNITS - 2) : UNITS - 1 - i % 2;
        weights[i] = units[i] != UNITS - 1;
        offset[i] = weights[i] ? 0 : -INFINITY;
        if (i >= KEPT) t.all.counts[i] = 0;
    }
    t.design = panel_design(&t.all, "1 g y q", 0, KEPT);
    const exact truth = truth_of(&t);
    t.design = panel_design(&t.all, "1 g y q", 0, ROWS);
    t.response.weights = doubles(weights, ROWS);
    t.response.offset = doubles(offset, ROWS);
    const pirls_fit *fit = make_fit(t.design.data, t.family, t.response, NULL);
    ASSERT_OUTCOME(fit, "separation");
    int64_t p = t.design.columns;
    double *covariance = DOUBLES(p * p);
    int kind = _i ? PIRLS_CLUSTERED : PIRLS_HC3;
    ASSERT_OK(sandwich(&t, fit, kind, covariance));
    assert_matrix(covariance, truth.sandwich[kind], p, 1e-8);
}

/* With the first level separated no coefficient of the factor is finite, but their contrasts are.
 */
BACKEND_TEST(the_finite_sandwich_holds_for_contrasts_under_separation) {
    trial t = make_trial("G x", false);
    for (int i = 0; i < ROWS; i += UNITS) t.all.counts[i] = 0;
    enum { P = UNITS + 1 };
    double means[P * P], contrasts[P * P];
    ASSERT_OK(sandwich(&t, make_fit(t.design.data, t.family, t.response, NULL), PIRLS_HC2, means));
    const pirls_data *data = panel_design(&t.all, "1 g x", 0, ROWS).data;
    ASSERT_OK(pirls_fit_finite_sandwich(context, make_fit(data, t.family, t.response, NULL), data,
                                        t.family, backend, &t.response, PIRLS_HC2, (pirls_array){0},
                                        contrasts, &error));
    ck_assert(isnan(means[0]));
    for (int64_t j = 1; j < UNITS; j++)
        ASSERT_NEAR((contrasts[0] + 2 * contrasts[j] + contrasts[j * P + j]) / means[j * P + j], 1,
                    1e-9);
}

BACKEND_LOOP(batches_may_have_no_exposure_in_rows_of_no_weight, WAYS) {
    sample s = sample_draw(sample_pair("poisson", "log"), 400, 3);
    s.weights = DOUBLES(s.n), s.offset = DOUBLES(s.n);
    for (int i = 0; i < s.n; i++) s.weights[i] = i % 9 != 0 || i < 200;
    const pirls_fit *expected = sample_fit(&s, NULL);
    for (int i = 0; i < s.n; i++) s.offset[i] = s.weights[i] ? 0 : -INFINITY;
    pirls_fit *fit = NULL;
    ASSERT_OK(fit_batches(cut_sample(&s), _i, NULL, &fit));
    assert_same_fit(fit, expected, 1e-9);
}

/* Each allocation of a fit and its sandwich is refused in turn. */
CPU_TEST(whitening_may_run_out_of_memory) {
    const trial t = make_trial("1 g| t gt- y q", false);
    double *covariance = DOUBLES(t.design.columns * t.design.columns);
    const pirls_options options = make_options();
    pirls_status status = PIRLS_ERROR_MEMORY;
    int64_t refused = 0;
    watch_host_memory();
    while (status == PIRLS_ERROR_MEMORY) {
        pirls_fit *fit = NULL;
        refused++;
        meter_arm(&host_memory, refused, INT64_MAX);
        status =
            pirls_fit_create(context, t.design.data, t.family, &t.response, &options, &fit, &error);
        if (status == PIRLS_OK) status = sandwich(&t, fit, PIRLS_HC0, covariance);
        pirls_fit_destroy(fit);
    }
    meter_arm(&host_memory, 0, 0);
    ASSERT_OK(status);
    ck_assert_int_gt(refused, 10);
    assert_matrix(covariance, truth_of(&t).sandwich[PIRLS_HC0], t.design.columns, 1e-8);
}

static void free_basis(void *basis) { pirls_buffer_free(&((pirls_basis *)basis)->storage); }
static void free_buffer(void *buffer) { pirls_buffer_free(buffer); }

/* Whitens until nothing changes, and compares the last pass with that of the reference. */
static const pirls_transform *whiten_fully(const pair *both, pirls_cholesky *factor) {
    const pirls_stage stage = {.mode = PIRLS_STAGE_INTERVAL};
    const pirls_transform *transform = NULL;
    pirls_basis *basis = scratch(1, sizeof *basis);
    defer(free_basis, basis);
    for (int round = 0;; round++) {
        bool changed = false;
        double *gram = factor->r = run_pass(both->own, &both->point, stage, transform, true).gram;
        const pirls_whitening job = {
            .factor = factor, .nearest = pirls_nearest_kin(round), .furthest = PIRLS_KIN_ALL};
        ASSERT_OK(pirls_whiten(&job, basis, &transform, &changed, &error));
        ck_assert(round < PIRLS_MAX_WHITENINGS || !changed);
        if (changed) continue;
        const double *expected =
            run_pass(both->reference, &both->point, stage, transform, true).gram;
        for (int64_t j = 0, p = factor->p; j < p; j++)
            for (int64_t i = 0; i <= j; i++)
                ASSERT_NEAR(gram[j * p + i], expected[j * p + i],
                            1e-6 * sqrt(expected[i * p + i] * expected[j * p + j]));
        return transform;
    }
}

/* How many columns are filled does not depend on how many levels there are. */
TEST_IN(whitening_keeps_a_table_sparse, PART_CPU | PART_GPU, COUNT(models) - 3) {
    const panel all = make_panel(3000, 60, false);
    const mix design = panel_design(&all, models[_i].terms, 0, all.rows);
    int p = (int)design.columns, filled = 0;
    pair both = open_logistic(&design, (pirls_response){.y = doubles(DOUBLES(all.rows), all.rows)});
    both.point.beta = DOUBLES(p);
    pirls_cholesky factor = {.p = p, .scale = DOUBLES(p), .work = DOUBLES(p)};
    const pirls_transform *transform = whiten_fully(&both, &factor);
    pirls_cholesky_factor(&factor, scratch(p, sizeof(bool)), 0, 0, NULL);
    ck_assert(factor.weak == 0 && pirls_cholesky_least(&factor) > 1e-7);

    pirls_buffer *storage = scratch(1, sizeof *storage);
    pirls_split split;
    defer(free_buffer, storage);
    ck_assert(pirls_split_make(context, design.data, transform, &(pirls_elimination){0}, NULL,
                               storage, &split));
    for (int j = 0; j < p; j++) filled += split.filled[j];
    ck_assert_int_le(filled, models[_i].most_filled);
}

/* Each column gains from those that lie within it, and a few from one that does not. */
TEST_IN(passes_that_keep_zeros_match_the_reference, PART_CPU | PART_GPU, 6) {
    static const char *const terms[] = {"1 g x gx Sz", "Gx G' h s 1", "G- Gx- Sz| x",
                                        "g| h Gz Sx-", "Gx Gz",       "x 1 h G S"};
    const panel all = make_panel(2500, 24, false);
    const mix design = panel_design(&all, terms[_i], 0, all.rows);
    int64_t n = all.rows, p = design.columns, kept = 0;
    double *triangle = DOUBLES(p * p);
    for (int64_t j = 0; j < p; j++)
        for (int64_t i = 0; i < j; i++) {
            bool within = true;
            for (int64_t k = 0; k < n; k++)
                within &= design.x[i * n + k] == 0 || design.x[j * n + k] != 0;
            if (within || (j % 17 == 5 && i == j - 1))
                triangle[j * p + i] = gsl_ran_flat(rng, -1, 1);
        }
    const pirls_transform *transform = transform_of(triangle, p);
    pair both = open_logistic(&design, random_response(n));
    compare_pass(&both, (pirls_stage){.mode = PIRLS_STAGE_FIT}, transform);
    both.point.stride = 3;
    compare_pass(&both, (pirls_stage){.mode = PIRLS_STAGE_FIT}, transform);

    pirls_buffer *storage = scratch(1, sizeof *storage);
    pirls_split split;
    defer(free_buffer, storage);
    ck_assert(pirls_split_make(context, design.data, transform, &(pirls_elimination){0}, NULL,
                               storage, &split));
    for (int64_t j = 0; j < p; j++)
        kept += pirls_transform_changes(transform, j) && !split.filled[j];
    ck_assert_int_ge(kept, 4);
}

/* Shards, and streamed segments. */
TEST_IN(covariances_of_divided_tables_match_long_doubles, PART_GPU, 4) {
    enum { LONG = 12000 };
    static const int64_t devices[2];
    const panel all = make_panel(LONG, UNITS, false);
    const mix design = panel_design(&all, _i / 2 ? "1 g- t gt| x" : "y q G hy", 0, LONG);
    const exact truth = fit_exactly(&design, all.counts, DOUBLES(design.columns), all.codes[2]);
    ASSERT_OK(_i % 2 ? pirls_context_set_devices(context, devices, 2, &error)
                     : pirls_context_set_device_memory(context, 40LL * LONG, &error));
    const pirls_response response = {.y = doubles(all.counts, LONG)};
    assert_covariance(make_fit(design.data, make_family("poisson", NULL), response, NULL), &truth,
                      1e-8);
    ck_assert(design.data->notes->divided.state);
}
