#include "support/passes.h"

#include "families/family.h"
#include "rows/backends.h"

static const double ROUNDING = 1e-11;

static void close_problem(void *handle) {
    opened *opened = handle;
    opened->table->close(&opened->problem);
}

opened *open_on(pirls_backend id, pirls_context *owner, const pirls_data *data,
                const pirls_family *family, pirls_curvature curvature, pirls_response response) {
    opened *opened = scratch(1, sizeof *opened);
    opened->problem = (pirls_problem){.context = owner,
                                      .data = data,
                                      .family = family,
                                      .curvature = curvature,
                                      .response = response};
    ASSERT_OK(pirls_backend_find(id, &opened->table, &error));
    ASSERT_OK(opened->table->open(&opened->problem, &error));
    defer(close_problem, opened);
    return opened;
}

static void release_context(void *handle) { pirls_context_destroy(handle); }

pirls_context *make_context(int64_t threads) {
    pirls_context *made = NULL;
    ASSERT_OK(pirls_context_create(&made, &error));
    defer(release_context, made);
    ASSERT_OK(pirls_context_set_threads(made, threads, &error));
    return made;
}

pair open_pair(const mix *mix, const pirls_family *family, pirls_curvature curvature,
               pirls_response response) {
    pair pair = {.rows = mix->rows, .columns = mix->columns};
    pair.own = open_on(backend, context, mix->data, family, curvature, response);
    pair.reference =
        open_on(PIRLS_BACKEND_REFERENCE, make_context(1), mix->data, family, curvature, response);
    pair.point.beta = random_beta(mix, 0.7);
    pair.point.params = family ? pirls_family_params(family) : NULL;
    return pair;
}

pair open_logistic(const mix *mix, pirls_response response) {
    return open_pair(mix, make_family("binomial", NULL), PIRLS_FISHER, response);
}

pirls_response random_response(int64_t rows) {
    double *y = DOUBLES(rows), *weights = DOUBLES(rows), *offset = DOUBLES(rows);
    for (int64_t i = 0; i < rows; i++) {
        y[i] = gsl_rng_uniform_pos(rng);
        weights[i] = i % 10 == 7 ? 0 : gsl_ran_flat(rng, 0.5, 3);
        offset[i] = gsl_ran_flat(rng, -0.5, 0.5);
    }
    return (pirls_response){doubles(y, rows), doubles(weights, rows), doubles(offset, rows)};
}

static double *not_numbers(int64_t count) {
    double *values = DOUBLES(count);
    for (int64_t k = 0; k < count; k++) values[k] = NAN;
    return values;
}

double *random_triangle(int64_t columns) {
    double *triangle = not_numbers(columns * columns);
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i <= j; i++)
            triangle[j * columns + i] = gsl_ran_flat(rng, -1, 1) / sqrt(1.0 + (double)j);
    return triangle;
}

const pirls_transform *transform_of(const double *triangle, int64_t columns) {
    pirls_transform *transform = scratch(1, sizeof *transform);
    int64_t *starts = scratch(columns + 1, sizeof *starts), count = 0;
    pirls_multiple *sources = scratch(columns * columns / 2, sizeof *sources);
    for (int64_t j = 0; j < columns; starts[++j] = count)
        for (int64_t i = 0; i < j; i++)
            if (triangle[j * columns + i] != 0)
                sources[count++] = (pirls_multiple){i, triangle[j * columns + i]};
    *transform = (pirls_transform){columns, starts, sources};
    return transform;
}

const pirls_transform *random_transform(int64_t columns, int64_t changes) {
    double *triangle = changes < columns ? DOUBLES(columns * columns) : random_triangle(columns);
    for (int64_t k = 0; k < 3 * changes && changes < columns; k++) {
        int64_t j = 1 + k / 3 * (columns - 1) / changes + (columns - 2) / changes;
        if (j >= columns) j = columns - 1;
        triangle[j * columns + gsl_rng_uniform_int(rng, j)] = gsl_ran_flat(rng, -1, 1);
    }
    return transform_of(triangle, columns);
}

pirls_status try_pass(opened *opened, const pirls_point *point, pirls_stage stage,
                      const pirls_transform *transform, pirls_sums *sums) {
    const pirls_request request = {.kind = PIRLS_ASK_SUMS,
                                   .point = *point,
                                   .stage = stage,
                                   .transform = transform,
                                   .gram = sums->gram != NULL};
    pirls_reply reply = {.sums = {.gradient = sums->gradient, .gram = sums->gram}};
    pirls_status status = opened->table->answer(&opened->problem, &request, &reply, &error);
    *sums = reply.sums;
    return status;
}

pirls_sums run_pass(opened *opened, const pirls_point *point, pirls_stage stage,
                    const pirls_transform *transform, bool gram) {
    int64_t p = point->intercept_only ? 1 : opened->problem.data->columns;
    pirls_sums sums = {.gradient = not_numbers(p), .gram = gram ? not_numbers(p * p) : NULL};
    ASSERT_OK(try_pass(opened, point, stage, transform, &sums));
    return sums;
}

static pirls_reply ask(opened *opened, pirls_request request) {
    pirls_reply reply = pirls_reply_empty();
    ASSERT_OK(opened->table->answer(&opened->problem, &request, &reply, &error));
    return reply;
}

pirls_rungs run_ladder(opened *opened, const pirls_point *point, pirls_stage stage,
                       const double *direction, int count) {
    pirls_request request = {.kind = PIRLS_ASK_LADDER,
                             .point = *point,
                             .stage = stage,
                             .direction = direction,
                             .rungs = count};
    for (int k = 0; k < count; k++) request.step[k] = ldexp(1, -k);
    return ask(opened, request).ladder;
}

pirls_survey run_survey(opened *opened) {
    return ask(opened, (pirls_request){.kind = PIRLS_ASK_SURVEY, .point = pirls_point_zero(NULL)})
        .survey;
}

/* For sums of `terms` values that are of the order of 1 and may cancel. */
#define ASSERT_SUM(value, expected, terms)                                                         \
    ASSERT_NEAR(value, expected, ROUNDING *(fabs(expected) + sqrt(terms)))

void compare_pass(const pair *pair, pirls_stage stage, const pirls_transform *transform) {
    int64_t p = pair->point.intercept_only ? 1 : pair->columns;
    pirls_sums expected = run_pass(pair->reference, &pair->point, stage, transform, true);
    ck_assert(isfinite(expected.deviance));
    for (int gram = 0; gram < 2; gram++) {
        pirls_sums sums = run_pass(pair->own, &pair->point, stage, transform, gram);
        ck_assert_uint_eq(sums.flags, expected.flags);
        ASSERT_SUM(sums.deviance, expected.deviance, 1);
        ASSERT_SUM(sums.pearson, expected.pearson, 1);
        ASSERT_SUM(sums.prior_weight, expected.prior_weight, 1);
        if (stage.mode == PIRLS_STAGE_FIT && !pair->point.intercept_only && pair->point.stride <= 1)
            ASSERT_SUM(sums.order, expected.order, pair->rows);
        for (int64_t j = 0; j < p; j++) {
            ASSERT_SUM(sums.gradient[j], expected.gradient[j], pair->rows);
            for (int64_t k = j * p; gram && k <= j * p + j; k++)
                ASSERT_SUM(sums.gram[k], expected.gram[k], pair->rows);
        }
    }
}

void compare_ladder(const pair *pair, pirls_stage stage, int count) {
    double *direction = DOUBLES(pair->columns);
    for (int64_t j = 0; j < pair->columns; j++)
        direction[j] = pair->point.beta[j] * gsl_ran_flat(rng, -2, 1);
    pirls_rungs own = run_ladder(pair->own, &pair->point, stage, direction, count);
    pirls_rungs expected = run_ladder(pair->reference, &pair->point, stage, direction, count);
    ASSERT_SUM(own.movement, expected.movement, 1);
    for (int k = 0; k < count; k++) {
        ASSERT_SUM(own.deviance[k], expected.deviance[k], 1);
        ck_assert_uint_eq(own.flags[k], expected.flags[k]);
    }
}

/* The etas, then the squares. */
static double *run_predict(opened *opened, const double *beta, const double *root, int64_t first,
                           int64_t count) {
    double *out = not_numbers(2 * count);
    ASSERT_OK(opened->table->predict(&opened->problem, beta,
                                     root ? &(pirls_root){.others = root} : NULL, first, count, out,
                                     root ? out + count : NULL, &error));
    return out;
}

void compare_predict(const pair *pair, int64_t first, int64_t count) {
    const double *root = random_triangle(pair->columns), *beta = pair->point.beta;
    double *expected = run_predict(pair->reference, beta, root, first, count);
    double *both = run_predict(pair->own, beta, root, first, count);
    double *eta = run_predict(pair->own, beta, NULL, first, count);
    for (int64_t i = 0; i < 2 * count; i++) ASSERT_SUM(both[i], expected[i], 1);
    for (int64_t i = 0; i < count; i++) ASSERT_SUM(eta[i], expected[i], 1);
}

void compare_survey(const pair *pair) {
    pirls_survey own = run_survey(pair->own), expected = run_survey(pair->reference);
    ck_assert_int_eq(own.clean, expected.clean);
    if (!own.clean) return;
    ck_assert_int_eq(own.positive, expected.positive);
    ASSERT_SUM(own.weight, expected.weight, 1);
    ASSERT_SUM(own.weighted_y, expected.weighted_y, 1);
    ck_assert_int_eq(own.zeros, expected.zeros);
    ck_assert_int_eq(own.ones, expected.ones);
}

void compare_all(const pair *pair) {
    const pirls_stage fit = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_HESSIAN};
    compare_pass(pair, fit, NULL);
    compare_pass(pair, fit, random_transform(pair->columns, 5));
    compare_pass(pair, fit, random_transform(pair->columns, pair->columns));
    compare_ladder(pair, fit, 3);
    compare_predict(pair, 0, pair->rows);
    compare_survey(pair);
}

void compare_likelihood(const pair *pair, int part) {
    pirls_request request = {
        .kind = PIRLS_ASK_LIKELIHOOD, .point = pair->point, .part = part, .dispersion = 1};
    if (part == PIRLS_LIKELIHOOD_SATURATED) request.point = pirls_point_zero(pair->point.params);
    pirls_likelihood own = ask(pair->own, request).likelihood;
    pirls_likelihood expected = ask(pair->reference, request).likelihood;
    ck_assert(part == PIRLS_LIKELIHOOD_THETA ? expected.theta_score != 0 : expected.loglik < 0);
    ASSERT_SUM(own.loglik, expected.loglik, 1);
    ASSERT_NEAR(own.theta_score, expected.theta_score, 1e-8);
    ASSERT_NEAR(own.theta_curvature, expected.theta_curvature, 1e-8);
}
