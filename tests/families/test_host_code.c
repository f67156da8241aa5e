/* The block kernels of the host against the definition of a stage, one row at a time. */
#include "base/isa.h"
#include "families/kernels.h"
#include "support/pairs.h"

enum { ROWS = 3 * PIRLS_BLOCK + 5 };

/* A block of ordinary rows, one with y in {0, 1} where that is valid, and awkward rows after. */
static row_set mixed_rows(const pirls_family *family) {
    row_set rows = draw_rows(family, ROWS);
    if (run_row(family, rows.eta[0], 0).flags == 0)
        for (int i = PIRLS_BLOCK; i < 2 * PIRLS_BLOCK; i++) rows.y[i] = i % 3 == 0;
    rows.wp[ROWS - 9] = 0;
    rows.eta[ROWS - 9] = -1e300;
    rows.y[ROWS - 9] = -1;
    return rows;
}

static void check_near(double value, double expected) {
    if (!(fabs(value - expected) <= 1e-11 * (1 + fabs(expected)))) ASSERT_NEAR(value, expected, 0);
}

static void check_terms(const pirls_family *family, const pirls_host_code *code,
                        const pirls_stage *stage, row_set *rows) {
    const pirls_host_code *plain =
        host_code(family, code->observed ? PIRLS_OBSERVED : PIRLS_FISHER, false);
    const double *params = pirls_family_params(family);
    double gradient[ROWS], weight[ROWS];
    pirls_totals totals = {1, 1, 1, 0}, expected = totals;
    pirls_host_terms(code, params, stage, ROWS, rows->eta, rows->y, rows->wp, gradient, weight,
                     &totals);
    for (int i = 0; i < ROWS; i++) {
        double y = rows->y[i], wp = rows->wp[i];
        double at =
            stage->mode == PIRLS_STAGE_START ? plain->start(plain, y, wp, params) : rows->eta[i];
        pirls_row row = plain->row(plain, at, y, wp, params);
        pirls_term term = pirls_stage_term(stage, rows->eta[i], at, wp, &row);
        check_near(gradient[i], term.gradient);
        check_near(weight[i], term.weight);
        expected.deviance += term.deviance;
        expected.pearson += term.pearson;
        expected.prior_weight += wp;
        expected.flags |= term.flags;
    }
    check_near(totals.deviance, expected.deviance);
    check_near(totals.pearson, expected.pearson);
    check_near(totals.prior_weight, expected.prior_weight);
    ck_assert_uint_eq(totals.flags, expected.flags);
}

static void check_likelihood(const pirls_family *family, const pirls_host_code *code,
                             const row_set *rows) {
    double sums[2][3] = {{0}};
    for (int k = 0; k < 2; k++)
        for (int part = PIRLS_LIKELIHOOD_SATURATED; part <= PIRLS_LIKELIHOOD_THETA; part += 2)
            pirls_host_likelihood(k ? code : host_code(family, PIRLS_FISHER, false),
                                  pirls_family_params(family), part, 0.7, ROWS, rows->eta, rows->y,
                                  rows->wp, sums[k]);
    double power = pirls_family_params(family)[0];
    bool has_none = strcmp(pirls_family_name(family), "tweedie") == 0 && !(power > 1 && power < 2);
    for (int k = 0; k < 3; k++) {
        ck_assert(has_none && k == 0 ? isnan(sums[0][k]) : isfinite(sums[0][k]));
        check_near(sums[1][k], sums[0][k]);
    }
}

/* The code for each instruction set that this processor has. Returns their number. */
static int bind_all(const pirls_family *family, pirls_curvature curvature,
                    pirls_host_code codes[3]) {
    codes[0] = codes[1] = codes[2] = *host_code(family, curvature, true);
    pirls_bind_portable(&codes[PIRLS_ISA_PORTABLE]);
#if PIRLS_X86
    pirls_bind_avx2(&codes[PIRLS_ISA_AVX2]);
    pirls_bind_avx512(&codes[PIRLS_ISA_AVX512]);
#endif
    return (int)pirls_isa_get() + 1;
}

TEST_IN(blocks_match_single_rows, PART_COMMON, PAIR_FAMILIES) {
    static const pirls_stage stages[] = {{.weight = PIRLS_WEIGHT_FISHER},
                                         {.weight = PIRLS_WEIGHT_HESSIAN},
                                         {.weight = PIRLS_WEIGHT_SOLVER},
                                         {.weight = PIRLS_WEIGHT_SOLVER,
                                          .barrier = 0.1,
                                          .lower = -9,
                                          .upper = INFINITY,
                                          .reach = 10},
                                         {.mode = PIRLS_STAGE_START},
                                         {.mode = PIRLS_STAGE_INTERVAL, .lower = 0, .upper = 0.5}};
    for (int link = 0; link < PAIR_LINKS; link++) {
        const pirls_family *family = make_pair(_i, link);
        row_set rows = mixed_rows(family);
        pirls_host_code codes[3];
        for (int isa = bind_all(family, PIRLS_OBSERVED, codes) - 1; isa >= 0; isa--) {
            for (size_t k = 0; k < sizeof stages / sizeof *stages; k++)
                check_terms(family, &codes[isa], &stages[k], &rows);
            check_likelihood(family, &codes[isa], &rows);
        }
        check_terms(family, host_code(family, PIRLS_FISHER, true), &stages[1], &rows);
    }
}

TEST_IN(one_bad_row_shows_in_the_flags, PART_COMMON, PAIR_FAMILIES) {
    static const double bad[][3] = {
        {NAN, 0.5, 1}, {INFINITY, 0.5, 0}, {-800, 0.5, 1}, {-0.5, NAN, 1}};
    for (int link = 0; link < 3; link++)
        for (int k = 0; k < 4; k++) {
            const pirls_family *family = make_pair(_i, link);
            row_set rows = draw_rows(family, ROWS);
            rows.eta[7] = bad[k][0], rows.y[7] = bad[k][1], rows.wp[7] = bad[k][2];
            pirls_totals totals = {0};
            pirls_host_terms(host_code(family, PIRLS_OBSERVED, true), pirls_family_params(family),
                             &(pirls_stage){0}, ROWS, rows.eta, rows.y, rows.wp, rows.out.grad_eta,
                             rows.out.w_fisher, &totals);
            unsigned own = bad[k][2] > 0 ? run_row(family, bad[k][0], bad[k][1]).flags : 0;
            ck_assert_uint_eq(totals.flags, own | (isfinite(bad[k][0]) ? 0 : PIRLS_STAGE_BAD_ETA));
        }
}

TEST_IN(every_valid_response_starts_inside_the_domain, PART_COMMON, PAIR_FAMILIES) {
    static const double ys[] = {-1e30, -2, 0, 1e-30, 0.5, 1 - 1e-16, 1, 7, 1e30},
                        weights[] = {1e-9, 1, 1e18};
    for (int link = 0; link < PAIR_LINKS; link++) {
        const pirls_family *family = make_pair(_i, link);
        row_set rows = make_row_set(54); /* each row twice, since starts are remembered */
        for (int i = 0; i < rows.count; i++) rows.y[i] = ys[i % 9], rows.wp[i] = weights[i / 9 % 3];
        pirls_host_start(host_code(family, PIRLS_FISHER, true), pirls_family_params(family),
                         rows.count, rows.y, rows.wp, rows.eta);
        run_rows(family, PIRLS_FISHER, &rows);
        for (int i = 0; i < rows.count; i++)
            ck_assert_msg(
                rows.out.flags[i] & PIRLS_FLAG_INVALID_RESPONSE ||
                    (rows.out.flags[i] == 0 &&
                     isfinite(rows.out.dev[i] + rows.out.grad_eta[i] + rows.out.w_fisher[i]) &&
                     rows.eta[i] == rows.eta[i % 27]),
                "%s starts y = %g at %g", pirls_family_spec_id(family), rows.y[i], rows.eta[i]);
    }
}
