/* Sums with the widest factor eliminated, against those of the whole matrix and the reference's. */
#include <string.h>

#include "base/widest.h"
#include "families/traits.h"
#include "scale/narrow.h"
#include "support/passes.h"

static const pirls_stage FIT = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_HESSIAN};

static pirls_request request_for(const pair *pair) {
    const pirls_block *widest = pirls_data_widest(pair->own->problem.data);
    return (pirls_request){.kind = PIRLS_ASK_SUMS,
                           .point = pair->point,
                           .stage = FIT,
                           .gram = true,
                           .eliminated = {.first = widest->first, .width = widest->width}};
}

/* The room starts as NaN, but for the Gram matrix, of which only a triangle is written. */
static pirls_sums ask(opened *on, const pirls_request *request) {
    int64_t p = on->problem.data->columns, length = pirls_reply_length(request, p);
    int64_t q = pirls_request_others(request, p);
    pirls_reply reply = pirls_reply_empty();
    pirls_reply_place(&reply, request, p, memset(DOUBLES(length), 0xff, length * sizeof(double)));
    ASSERT_OK(on->table->answer(&on->problem, request, &reply, &error));
    for (int64_t j = 0; request->gram && j < q; j++)
        memset(reply.sums.gram + j * q + j + 1, 0, (q - j - 1) * sizeof(double));
    return reply.sums;
}

static double entry(const double *upper, int64_t p, int64_t i, int64_t j) {
    return i < j ? upper[j * p + i] : upper[i * p + j];
}

TEST_IN(cells_hold_the_factors_part_of_the_whole_matrix, PART_REFERENCE, 1) {
    mix design = make_mix(600, "1 V0 F9 F3 C2");
    pair pair = open_logistic(&design, random_response(design.rows));
    const pirls_request request = request_for(&pair);
    const pirls_elimination *cut = &request.eliminated;
    pirls_sums whole = run_pass(pair.own, &pair.point, FIT, NULL, true);
    pirls_sums sums = ask(pair.own, &request);
    int64_t p = design.columns, q = p - cut->width, pitch = PIRLS_CELL_PRODUCTS + q;
    for (int64_t j = 0; j < p; j++) ASSERT_NEAR(sums.gradient[j], whole.gradient[j], 1e-11);
    for (int64_t j = 0; j < q; j++) {
        int64_t column = pirls_other_column(cut, j);
        double total = 0;
        for (int64_t i = 0; i <= j; i++)
            ASSERT_NEAR(sums.gram[j * q + i],
                        entry(whole.gram, p, pirls_other_column(cut, i), column), 1e-11);
        for (int64_t cell = 0; cell <= cut->width; cell++) {
            const double *own = sums.cells + cell * pitch;
            int64_t level = cut->first + cell;
            total += own[PIRLS_CELL_PRODUCTS + j];
            if (cell == cut->width) break;
            ASSERT_NEAR(own[PIRLS_CELL_GRADIENT], whole.gradient[level], 1e-11);
            ASSERT_NEAR(own[PIRLS_CELL_DIAGONAL], entry(whole.gram, p, level, level), 1e-11);
            ASSERT_NEAR(own[PIRLS_CELL_PRODUCTS + j], entry(whole.gram, p, level, column), 1e-11);
        }
        ASSERT_NEAR(total, entry(whole.gram, p, 0, column), 1e-10);
    }
}

TEST_IN(a_column_that_is_centred_on_its_means_has_no_products, PART_REFERENCE, 1) {
    mix design = make_mix(600, "1 N7 C2");
    pair pair = open_logistic(&design, random_response(design.rows));
    pirls_request request = request_for(&pair);
    const int64_t column = 2, pitch = PIRLS_CELL_PRODUCTS + 3;
    const double *cells = ask(pair.own, &request).cells;
    double means[8] = {0};
    for (int64_t k = 0; k < 7; k++)
        means[k] = cells[k * pitch + PIRLS_CELL_PRODUCTS + column] /
                   cells[k * pitch + PIRLS_CELL_DIAGONAL];
    request.eliminated = (pirls_elimination){
        .first = 1, .width = 7, .centred = 1, .columns = &column, .centres = means};
    cells = ask(pair.own, &request).cells;
    for (int64_t k = 0; k < 7; k++) {
        ck_assert(means[k] != 0);
        ASSERT_NEAR(cells[k * pitch + PIRLS_CELL_PRODUCTS + column], 0, 1e-12);
    }
}

static void assert_close(const double *values, const double *expected, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        if (!(fabs(values[k] - expected[k]) <= 1e-11 * (30 + fabs(expected[k]))))
            ck_abort_msg("value %d is %g and not %g", (int)k, values[k], expected[k]);
}

/* With the Gram matrix and without. */
static void compare_sums(const pair *pair, pirls_request request) {
    pirls_sums expected = ask(pair->reference, &request);
    for (int gram = 0; gram < 2; gram++) {
        request.gram = gram;
        pirls_sums sums = ask(pair->own, &request);
        assert_close(&sums.deviance, &expected.deviance, 1);
        if (request.point.stride <= 1) assert_close(&sums.order, &expected.order, 1);
        assert_close(sums.gradient, expected.gradient, pirls_reply_length(&request, pair->columns));
    }
}

/* Every third of the other columns. */
static void add_centres(pirls_elimination *cut, int64_t others) {
    int64_t *columns = scratch(cut->centred = (others + 2) / 3, sizeof *columns);
    double *centres = DOUBLES(cut->centred * (cut->width + 1));
    for (int64_t k = 0; k < cut->centred; k++) columns[k] = 3 * k;
    for (int64_t k = 0; k < cut->centred * (cut->width + 1); k++) centres[k] = gsl_rng_uniform(rng);
    cut->columns = columns;
    cut->centres = centres;
}

static void compare_requests(const pair *pair) {
    pirls_request request = request_for(pair);
    int64_t others = pair->columns - request.eliminated.width;
    compare_sums(pair, request);
    request.point.stride = 2;
    compare_sums(pair, request);
    if (others < 2) return;
    add_centres(&request.eliminated, others);
    compare_sums(pair, request);
    request.point.stride = 0;
    request.transform = random_transform(others, 4);
    compare_sums(pair, request);
}

static const char *const SCHEMAS[] = {
    "F300",    "1 V3 F40 R17", "F3 N900 V0 S9 c2 Z5", "1 F5 I700 N4 C3", "1 C2 O3000 F4 V1",
    "A6 F4 Q3"};

TEST_IN(backends_agree_on_the_cells, PART_CPU | PART_GPU, sizeof SCHEMAS / sizeof *SCHEMAS) {
    mix design = make_mix(1100, SCHEMAS[_i]);
    pair pair = open_logistic(&design, random_response(design.rows));
    compare_requests(&pair);
}

/* More levels than 16 bits can count, of which the first few have most of the rows. */
static pair open_uneven(int64_t rows) {
    const int64_t levels = 140000;
    mix design = make_mix(rows, "1 C2 F3");
    int32_t *codes = scratch(rows, sizeof *codes);
    for (int64_t i = 0; i < rows; i++)
        codes[i] = (int32_t)((double)levels * pow(gsl_rng_uniform(rng), i % 2 ? 1 : 20));
    const pirls_factor factor = {{codes, rows, PIRLS_INT32, PIRLS_HOST}, levels, 1, 0};
    ASSERT_OK(pirls_data_add_factor(design.data, &factor, &error));
    ASSERT_OK(pirls_data_add_column(design.data, doubles(design.x + rows, rows), 2, &error));
    pair pair = open_logistic(&design, random_response(rows));
    double *beta = DOUBLES(pair.columns = pirls_data_columns(design.data));
    for (int64_t j = 0; j < pair.columns; j++) beta[j] = gsl_rng_uniform(rng) - 0.5;
    pair.point.beta = beta;
    return pair;
}

TEST_IN(every_request_takes_a_factor_past_the_limit_on_columns, PART_CPU | PART_GPU, 1) {
    pair pair = open_uneven(2500);
    compare_sums(&pair, request_for(&pair));
    compare_ladder(&pair, FIT, 2);
    compare_likelihood(&pair, PIRLS_LIKELIHOOD_WHOLE);
    for (int events = 0; events < 2; events++) {
        pair.point.events_only = events;
        pair.point.usual = pirls_array_value(&pair.own->problem.response.y, 0);
        assert_close(run_pass(pair.own, &pair.point, FIT, NULL, false).gradient,
                     run_pass(pair.reference, &pair.point, FIT, NULL, false).gradient,
                     pair.columns);
    }
}

BACKEND_LOOP(a_reply_for_the_levels_in_use_adds_up_to_the_whole_one, 2) {
    mix design = make_mix(200, "V0 F3 N900 1 S4");
    pair pair = open_logistic(&design, random_response(design.rows));
    pirls_request request = request_for(&pair);
    request.gram = _i;
    add_centres(&request.eliminated, 4);
    pirls_request own = request;
    ck_assert(pirls_narrow(design.data, &own.eliminated));
    defer(pirls_free, (void *)own.eliminated.lines);
    int64_t p = design.columns, length = pirls_reply_length(&own, p), kept = own.eliminated.kept;
    ck_assert(kept > 100 && kept <= 200);
    pirls_reply part = {.sums = ask(pair.own, &own)}, total = pirls_reply_empty();
    double *room = memcpy(DOUBLES(length + kept), part.sums.gradient, length * sizeof *room);
    pirls_narrow_list(&own.eliminated, (int64_t *)(room + length));
    pirls_reply_place(&total, &request, p, DOUBLES(pirls_reply_length(&request, p)));
    ck_assert(!pirls_narrow_add(&total, part, &request, p, 0, room, length + kept - 1));
    ck_assert(pirls_narrow_add(&total, part, &request, p, 0, room, length + kept));
    assert_close(total.sums.gradient, ask(pair.reference, &request).gradient,
                 pirls_reply_length(&request, p));
}

CPU_TEST(the_threads_change_no_bit_of_the_cells) {
    pair pair = open_uneven(150000);
    const pirls_problem *problem = &pair.own->problem;
    pirls_request request = request_for(&pair);
    for (; request.point.stride < 3; request.point.stride += 2, request.gram = false) {
        int64_t length = pirls_reply_length(&request, pair.columns);
        const double *first = NULL;
        for (int threads = 1; threads < 8; threads += 3) {
            opened *on = open_on(backend, make_context(threads), problem->data, problem->family,
                                 problem->curvature, problem->response);
            const double *sums = ask(on, &request).gradient;
            ck_assert(!first || memcmp(sums, first, length * sizeof *sums) == 0);
            first = sums;
        }
        assert_close(first, ask(pair.reference, &request).gradient, length);
    }
}

/* One device that streams most of the rows, and then two devices. */
TEST_IN(divided_rows_give_the_same_cells, PART_GPU, 2) {
    ASSERT_OK(pirls_context_set_devices(context, (int64_t[]){0, 0}, 1 + _i, &error));
    ASSERT_OK(pirls_context_set_device_memory(context, _i ? 0 : 250000, &error));
    pair pair = open_uneven(5000);
    pirls_request request = request_for(&pair);
    ck_assert(pair.own->problem.data->notes->divided.state);
    compare_sums(&pair, request);
    add_centres(&request.eliminated, 2);
    request.point.stride = 8;
    compare_sums(&pair, request);
    compare_ladder(&pair, FIT, 2);
}

GPU_TEST(a_problem_may_ask_for_the_whole_matrix_and_for_cells_in_turn) {
    mix design = make_mix(300, "1 F20 V0");
    pair pair = open_logistic(&design, random_response(design.rows));
    compare_sums(&pair, request_for(&pair));
    compare_predict(&pair, 0, design.rows);
    compare_pass(&pair, FIT, NULL);
    compare_sums(&pair, request_for(&pair));
}
