/* Sums with the widest factor eliminated, against those of the whole matrix and the reference's. */
#include <string.h>

#include "base/widest.h"
#include "support/passes.h"

static const pirls_stage FIT = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_HESSIAN};

static pirls_request request_for(const pair *pair) {
    const pirls_block *widest = pirls_data_widest(pair->own->problem.data);
    return (pirls_request){.kind = PIRLS_ASK_SUMS,
                           .point = pair->point,
                           .stage = FIT,
                           .gram = true,
                           .eliminated = {widest->first, widest->width}};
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
    request.eliminated = (pirls_elimination){1, 7, 1, &column, means};
    cells = ask(pair.own, &request).cells;
    for (int64_t k = 0; k < 7; k++) {
        ck_assert(means[k] != 0);
        ASSERT_NEAR(cells[k * pitch + PIRLS_CELL_PRODUCTS + column], 0, 1e-12);
    }
}
