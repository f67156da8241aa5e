/* Auto's choice of backend, with the reference standing in for a card whose passes are free. */
#include <string.h>

#include "base/error.h"
#include "rows/run.h"
#include "support/paths.h"
#include "support/simulate.h"

/* Its prices are in Gram passes of the CPU. */
static struct {
    double start, upload, each;
    bool started;
    const pirls_data *resident;
    int probes, opens, answers;
    int refuses_at; /* the opening that finds no memory, from 1 */
    int fails_at;   /* the answer that finds no memory, from 1 */
} card;

static pirls_cost card_cost(const pirls_problem *problem) {
    double pass = pirls_cpu_backend.cost(problem).gram_pass;
    pirls_cost cost = {.start = card.started ? 0 : card.start * pass,
                       .upload = card.resident == problem->data ? 0 : card.upload * pass,
                       .gram_pass = 0x1p-30 * pass,
                       .gradient_pass = 0x1p-30 * pass};
    cost.setup = cost.start + cost.upload + card.each * pass;
    return cost;
}

static pirls_status card_probe(pirls_context *unused, pirls_error *failure) {
    (void)unused, (void)failure;
    card.probes++;
    return PIRLS_OK;
}

static pirls_status card_open(pirls_problem *problem, pirls_error *failure) {
    if (++card.opens == card.refuses_at) return PIRLS_FAIL_MEMORY(failure);
    card.started = true;
    card.resident = problem->data;
    return pirls_reference_backend.open(problem, failure);
}

/* The reference leaves its mask in the problem's weights, which a card does not. */
static void card_close(pirls_problem *problem) {
    pirls_reference_backend.close(problem);
    problem->response.weights = (pirls_array){0};
}

static pirls_status card_answer(pirls_problem *problem, const pirls_request *request,
                                pirls_reply *reply, pirls_error *failure) {
    pirls_status status = pirls_reference_backend.answer(problem, request, reply, failure);
    return ++card.answers == card.fails_at ? PIRLS_FAIL_MEMORY(failure) : status;
}

static void install(double start, double upload, double each) {
    static pirls_backend_table table;
    table = pirls_reference_backend;
    table.cost = card_cost;
    table.probe = card_probe;
    table.open = card_open;
    table.close = card_close;
    table.answer = card_answer;
    memset(&card, 0, sizeof card);
    card.start = start, card.upload = upload, card.each = each;
    context->card = &table;
    context->forgone = 0;
}

static pirls_fit *fit_on(pirls_backend where, const pirls_data *data, const sample *s) {
    pirls_options options = make_options();
    options.backend = where;
    return make_fit(data ? data : make_dense(s->x, s->n, s->p), s->family, sample_response(s),
                    &options);
}

static bool on_card(const pirls_fit *fit) { return pirls_fit_backend(fit) != PIRLS_BACKEND_CPU; }

/* The fits that stay on the CPU before one ends on the card, or `most`. */
static int fits_until_it_moves(const pirls_data *data, const sample *s, int most) {
    int count = 0;
    while (count < most && !on_card(fit_on(PIRLS_BACKEND_AUTO, data, s))) count++;
    return count;
}

/* It takes many more passes than were expected, some of them under a mask. */
static sample separated(void) {
    sample s = sample_draw(sample_pair("poisson", "log"), 300, 4);
    for (int64_t i = 0; i < s.n; i++) {
        s.x[3 * s.n + i] = s.x[s.n + i] + (i % 10 == 0);
        s.y[i] *= i % 10 != 0;
    }
    return s;
}

TEST(a_long_fit_moves_at_any_pass_and_keeps_its_answer) {
    sample s = separated();
    const pirls_fit *expected = fit_on(PIRLS_BACKEND_CPU, NULL, &s);
    int moves = 0;
    for (int start = 8; start < 30; start++) {
        install(start, 0, 0);
        const pirls_fit *fit = fit_on(PIRLS_BACKEND_AUTO, NULL, &s);
        assert_same_fit(fit, expected, 1e-8);
        ck_assert(on_card(fit) == (card.answers > 0));
        ck_assert(on_card(fit) == (strstr(pirls_fit_backend_reason(fit), "passes on") != NULL));
        moves += on_card(fit);
    }
    ck_assert(moves > 0 && moves < 22);
}

TEST(a_run_of_fits_moves_once_it_has_lost_the_start) {
    sample s = sample_draw(sample_pair("poisson", "log"), 300, 4);
    int64_t passes = pirls_fit_passes(fit_on(PIRLS_BACKEND_CPU, NULL, &s), PIRLS_PASS_GRAM);
    int counts[2];
    for (int k = 0; k < 2; k++) {
        install(20.0 * (double)(passes - 1), 1, 0);
        counts[k] = fits_until_it_moves(NULL, &s, 40);
        ck_assert(counts[k] >= 10 && counts[k] <= 20);
        ck_assert(on_card(fit_on(PIRLS_BACKEND_AUTO, NULL, &s)));
    }
    ck_assert_int_eq(counts[0], counts[1]);
}

TEST(only_refits_of_one_design_add_up_to_its_upload) {
    sample s = sample_draw(sample_pair("poisson", "log"), 300, 4);
    install(10, 40, 0);
    ck_assert_int_eq(fits_until_it_moves(NULL, &s, 30), 30);
    int count = fits_until_it_moves(make_dense(s.x, s.n, s.p), &s, 30);
    ck_assert(count > 2 && count < 30);
    install(10, 0, 40);
    ck_assert_int_eq(fits_until_it_moves(make_dense(s.x, s.n, s.p), &s, 30), 30);
    ck_assert_int_eq(card.probes, 0);
}

TEST(a_backend_that_was_asked_for_stays) {
    sample s = separated();
    install(8, 0, 0);
    for (int k = 0; k < 3; k++) ck_assert(!on_card(fit_on(PIRLS_BACKEND_CPU, NULL, &s)));
    ASSERT_NEAR(context->forgone, 0, 0);
}

TEST_IN(the_cpu_ends_a_fit_that_the_card_cannot, PART_COMMON, 2) {
    sample s = separated();
    const pirls_fit *expected = fit_on(PIRLS_BACKEND_CPU, NULL, &s);
    install(8 * _i, 0, 0);
    ck_assert(on_card(fit_on(PIRLS_BACKEND_AUTO, NULL, &s)));
    for (int k = card.answers; k >= 0; k--) {
        install(8 * _i, 0, 0);
        card.fails_at = k, card.refuses_at = k == 0;
        const pirls_fit *fit = fit_on(PIRLS_BACKEND_AUTO, NULL, &s);
        assert_same_fit(fit, expected, 1e-8);
        ck_assert(!on_card(fit));
        ck_assert_ptr_nonnull(strstr(pirls_fit_backend_reason(fit), "not usable"));
    }
}

TEST(the_cpu_ends_a_path_whose_columns_the_card_refuses) {
    sample s = sample_draw(sample_pair("poisson", "log"), 300, 4);
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.lambdas = doubles((double[]){0.01, 0}, 2);
    install(0, 0, 0);
    const pirls_path *expected = sample_path(&s, &options);
    ck_assert(pirls_path_backend(expected) != PIRLS_BACKEND_CPU && card.opens > 1);
    for (int k = card.opens; k > 0; k--) {
        install(0, 0, 0);
        card.refuses_at = k;
        const pirls_path *path = sample_path(&s, &options);
        ck_assert_int_eq(pirls_path_backend(path), PIRLS_BACKEND_CPU);
        for (int j = 0; j < 2 * s.p; j++)
            ASSERT_NEAR(pirls_path_coef(path)[j], pirls_path_coef(expected)[j], 1e-7);
    }
}

/* As a path does, if it leaves the card while it fits some of its columns. */
TEST(a_run_goes_on_to_a_design_with_contrasts) {
    const double y[] = {1, 2, 4, 8}, contrast[] = {1, -3};
    const pirls_factor factor = {{(int32_t[]){0, 1, 1, 0}, 4, PIRLS_INT32, PIRLS_HOST}, 2, -1, 0};
    pirls_data *coded = make_data(4);
    ASSERT_OK(pirls_data_add_contrasts(coded, &factor,
                                       &(pirls_array){.values = contrast, .length = 2}, 1,
                                       (pirls_array){0}, 1, &error));
    pirls_run run;
    double gradient = 0, gram = 0;
    ASSERT_OK(pirls_run_make(&run, context, make_dense(y, 4, 1), make_family("gaussian", NULL),
                             &(pirls_response){.y = doubles(y, 4)}, &error));
    ASSERT_OK(pirls_run_open(&run, PIRLS_BACKEND_AUTO, 1));
    ASSERT_OK(pirls_run_redesign(&run, coded));
    ASSERT_OK(pirls_run_pass(&run, &(pirls_point){.beta = &(double){0}},
                             &(pirls_stage){.mode = PIRLS_STAGE_FIT}, NULL,
                             &(pirls_sums){.gradient = &gradient, .gram = &gram}));
    pirls_run_close(&run);
    ASSERT_NEAR(gradient, 1 + 8 - 3 * (2 + 4), 0);
    ASSERT_NEAR(gram, 20, 0);
}
