/* Steps on Gram matrices that are not formed in doubles, and on those that a backend keeps. */
#include <string.h>

#include "gpu/dense/price.h"
#include "support/gpu_support.h"
#include "support/simulate.h"
#include "systems/dense/dense.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Gives a card the rates of an RTX 3060. */
static void assume_slow_doubles(void) {
    set_variable("PIRLS_RATES", "360,12740,64");
    if (backend == PIRLS_BACKEND_GPU) {
        pirls_gpu *gpu = NULL;
        ASSERT_OK(pirls_gpu_enter(context, NULL, &gpu, &error));
        pirls_gpu_assume_rates(&gpu->target);
        pirls_gpu_leave(gpu);
    }
}

static pirls_sums ask(opened *own, pirls_request request) {
    int64_t p = own->problem.data->columns;
    pirls_reply reply = pirls_reply_empty();
    request.kind = PIRLS_ASK_SUMS;
    request.gram = true;
    request.stage.mode = PIRLS_STAGE_FIT;
    pirls_reply_place(&reply, &request, p, DOUBLES(p + p * p));
    ASSERT_OK(own->table->answer(&own->problem, &request, &reply, &error));
    return reply.sums;
}

/* The largest difference, at a unit diagonal. */
static double gram_error(const double *gram, const double *exact, int64_t p) {
    double largest = 0;
    for (int64_t j = 0; j < p; j++)
        for (int64_t i = 0; i <= j; i++) {
            double gap = fabs(gram[j * p + i] - exact[j * p + i]) /
                         sqrt(exact[i * p + i] * exact[j * p + j]);
            if (!(gap <= largest)) largest = isnan(gap) ? INFINITY : gap;
        }
    return largest;
}

static void compare_rough(const pair *pair) {
    int64_t p = pair->columns;
    const pirls_request request = {.point = pair->point, .rough = true};
    pirls_sums exact = ask(pair->own, (pirls_request){.point = pair->point});
    pirls_sums rough = ask(pair->own, request), again = ask(pair->own, request);
    ASSERT_NEAR(rough.deviance / exact.deviance, 1, 1e-13);
    ASSERT_NEAR(rough.prior_weight / exact.prior_weight, 1, 1e-13);
    for (int64_t j = 0; j < p; j++)
        ASSERT_NEAR(rough.gradient[j], exact.gradient[j], 1e-11 * sqrt(exact.gram[j * p + j]));
    double off = gram_error(rough.gram, exact.gram, p);
    ck_assert_double_gt(off, 1e-12);
    ck_assert_double_lt(off, backend == PIRLS_BACKEND_CPU ? 1e-6 : p > 160 ? 2e-3 : 3e-4);
    ck_assert(gram_error(rough.gram, again.gram, p) == 0);
}

static const char *const schemas[] = {"C7+",  "r37",   "R128",  "c130", "C160",
                                      "C201", "R301+", "c290+", "r170", "R777"};

TEST_IN(only_the_gram_matrix_of_a_rough_pass_is_rough, PART_CPU | PART_GPU, COUNT(schemas)) {
    mix mix = make_mix(1001 + 37 * _i, schemas[_i]);
    pair pair = open_logistic(&mix, random_response(mix.rows));
    compare_rough(&pair);
    pair.point.stride = 3;
    compare_rough(&pair);
}

/* With the shapes of cards that have no clusters, less shared memory, or no tensor cores for it. */
TEST_IN(lesser_cards_make_rough_passes_too, PART_GPU, 6) {
    static const char *const own[] = {"C100", "C300", "R300"};
    pirls_gpu *gpu = NULL;
    ASSERT_OK(pirls_gpu_enter(context, NULL, &gpu, &error));
    gpu->target.cluster = 1;
    gpu->target.tensor = false;
    if (_i % 2) gpu->target.architecture = 75;
    if (gpu->target.shared_bytes > 64 << 10) gpu->target.shared_bytes = (_i % 2 ? 64 : 99) << 10;
    pirls_gpu_leave(gpu);
    mix mix = make_mix(1503, own[_i / 2]);
    pair pair = open_logistic(&mix, random_response(mix.rows));
    compare_rough(&pair);
}

/* Enough rows for several chunks, and for sums that are moved to doubles on the way. */
TEST_IN(a_rough_pass_adds_up_many_rows, PART_GPU, 2) {
    assume_slow_doubles();
    mix mix = make_mix(_i ? 600001 : 300001, _i ? "r260" : "C128");
    pair pair = open_logistic(&mix, random_response(mix.rows));
    compare_rough(&pair);
}

enum { ROWS = 60001, WIDTH = 64 };

static sample draw(const char *family, const char *link, int64_t columns) {
    assume_slow_doubles();
    sample s = sample_draw(sample_pair(family, link), ROWS, columns);
    s.weights = NULL;
    return s;
}

/* A fit that starts at its optimum has no use for a rough matrix. */
static void assert_exact(const sample *s, const pirls_fit *fit) {
    double *start = DOUBLES(s->p);
    for (int64_t j = 0; j < s->p; j++)
        start[j] = isnan(pirls_fit_coef(fit)[j]) ? 0 : pirls_fit_coef(fit)[j];
    pirls_options options = make_options();
    options.backend = PIRLS_BACKEND_CPU;
    options.start = doubles(start, s->p);
    options.tolerance = 1e-10;
    assert_same_fit(fit, sample_fit(s, &options), 1e-8);
}

static double *neighbours_penalty(int64_t p) {
    double *penalty = DOUBLES(p * p);
    for (int64_t j = 2; j < p; j++) {
        penalty[j * p + j] += 500, penalty[(j - 1) * (p + 1)] += 500;
        penalty[j * p + j - 1] = penalty[(j - 1) * p + j] = -500;
    }
    return penalty;
}

TEST_IN(a_fit_forms_one_gram_matrix_in_doubles, PART_CPU | PART_GPU, 4) {
    static const char *const pairs[][2] = {
        {"binomial", "logit"}, {"gamma", "log"}, {"binomial", "probit"}, {"poisson", "log"}};
    sample s = draw(pairs[_i][0], pairs[_i][1], _i == 3 ? 260 : 2 * WIDTH);
    if (_i == 3) s.penalty = neighbours_penalty(s.p);
    pirls_fit *fit = sample_fit(&s, NULL);
    ck_assert_int_eq(pirls_fit_passes(fit, PIRLS_PASS_GRAM), 1);
    assert_exact(&s, fit);
    ck_assert_mem_eq(pirls_fit_coef(fit), pirls_fit_coef(sample_fit(&s, NULL)),
                     s.p * sizeof(double));
}

enum {
    NEAR_TWIN,
    TWIN,
    LATE_TWIN,
    YEARS,
    HUGE_COLUMN,
    TINY_COLUMN,
    SORTED,
    RARE,
    INDEFINITE,
    SPOILERS
};

static void spoil(const sample *s, int how) {
    double *x = s->x + s->n, *last = s->x + (s->p - 1) * s->n;
    for (int64_t i = 0; i < s->n; i++) {
        if (how == NEAR_TWIN) last[i] = x[i] + 1e-5 * last[i];
        if (how == TWIN) last[i] = x[i] - 2;
        /* Only rows that no subsample has make these alike. */
        if (how == LATE_TWIN && i == 300) last[i] = x[i] = 3e6;
        if (how == YEARS) x[i] = 2000 + round(5 * x[i]), last[i] = x[i] * x[i];
        if (how == HUGE_COLUMN) last[i] *= 1e30;
        if (how == TINY_COLUMN) last[i] *= 1e-21;
        if (how == SORTED) x[i] += s->y[i] = i > ROWS / 3;
        if (how == RARE) s->y[i] = gsl_ran_bernoulli(rng, 2e-3 * exp(x[i]));
    }
}

TEST_IN(data_that_defeat_a_rough_matrix_are_fitted_as_well, PART_CPU | PART_GPU, SPOILERS) {
    sample s = draw("binomial", _i == INDEFINITE ? "cauchit" : "logit", WIDTH);
    spoil(&s, _i);
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "converged");
    ck_assert_int_eq(pirls_fit_rank(fit), s.p - (_i == TWIN));
    ck_assert_int_le(pirls_fit_iterations(fit), _i == LATE_TWIN ? 40 : 20);
    assert_exact(&s, fit);
}

typedef struct bench {
    pirls_run run;
    pirls_penalty penalty;
    pirls_dense dense;
} bench;

static void close_bench(void *own) {
    pirls_dense_free(&((bench *)own)->dense);
    pirls_run_close(&((bench *)own)->run);
}

/* A dense system at beta = 0. */
static pirls_model *open_model(const sample *s) {
    bench *own = scratch(1, sizeof *own);
    const pirls_response response = sample_response(s);
    ASSERT_OK(pirls_run_make(&own->run, context, make_dense(s->x, s->n, s->p), s->family, &response,
                             &error));
    pirls_status status = pirls_run_open(&own->run, backend, 1);
    double *memory = DOUBLES(PIRLS_DENSE_SIZE(s->p));
    defer(close_bench, own);
    ASSERT_OK(status);
    ASSERT_OK(pirls_run_survey(&own->run));
    pirls_dense_init(&own->dense, &own->run, (int)s->p, &own->penalty, memory);
    return &own->dense.model;
}

static pirls_step first_step(pirls_model *model, bool wants_rough) {
    pirls_step step = {.plan = PIRLS_NEXT_GRAM};
    model->wants_rough = wants_rough;
    ASSERT_OK(pirls_model_evaluate(model, model->beta, true));
    ASSERT_OK(model->system->step(model, &step));
    return step;
}

TEST_IN(a_matrix_that_is_too_rough_is_formed_again_in_doubles, PART_CPU | PART_GPU,
        TINY_COLUMN + 2) {
    sample s = draw("binomial", "logit", WIDTH);
    bool sound = _i > TINY_COLUMN;
    if (!sound) spoil(&s, _i);
    pirls_model *model = open_model(&s);
    pirls_step step = first_step(model, true);
    ck_assert(step.rough == sound && step.partial == sound && model->rank_known != sound);
    ck_assert(sound ? model->roughness < 1e-3 : model->roughness == 1);
    double exact = step.decrement;
    ASSERT_NEAR(first_step(model, false).decrement / exact, 1, sound ? 1e-4 : 1e-8);
    ck_assert(first_step(model, true).rough == sound);
}

/* A backend that says it keeps and factors each matrix, and then fails. */
static const pirls_backend_table *honest;

static pirls_status answer_and_keep(pirls_problem *problem, const pirls_request *request,
                                    pirls_reply *reply, pirls_error *failure) {
    pirls_status status = honest->answer(problem, request, reply, failure);
    reply->sums.ticket = (int64_t)request->keeps;
    return status;
}

static bool claim_factor(pirls_context *owner, int p, const pirls_kept *kept, const double *scale,
                         double shift, double least, double *pivots) {
    (void)owner, (void)kept, (void)scale, (void)shift, (void)least;
    for (int j = 0; j < p; j++) pivots[j] = 1;
    return true;
}

static bool fail_to_solve(pirls_context *owner, int p,
                          double *x) { /* NOLINT(readability-non-const-parameter) */
    (void)owner, (void)p, (void)x;
    return false;
}

CPU_TEST(a_factor_that_its_backend_loses_is_made_again) {
    sample s = sample_draw(sample_pair("poisson", "log"), 500, 12);
    pirls_model *model = open_model(&s);
    double expected = first_step(model, false).decrement;
    pirls_backend_table *table = scratch(1, sizeof *table);
    *table = *(honest = model->run->table);
    table->answer = answer_and_keep;
    table->factor_kept = claim_factor;
    table->solve = fail_to_solve;
    model->run->table = table;
    double decrement = first_step(model, false).decrement;
    model->run->table = honest;
    ck_assert(decrement == expected && pirls_dense_of(model)->factor.remake);
}

TEST_IN(separation_is_found_after_rough_steps, PART_CPU | PART_GPU, 1) {
    sample s = draw("poisson", "log", WIDTH);
    for (int64_t i = 0; i < s.n; i++) {
        s.x[3 * s.n + i] = i % 100 == 99;
        s.y[i] *= i % 100 != 99;
    }
    pirls_fit *fit = sample_fit(&s, NULL);
    int64_t count = 0;
    ASSERT_OUTCOME(fit, "separation");
    ck_assert_int_eq(pirls_fit_flagged_rows(fit, &count)[0], 99);
    ck_assert_int_eq(count, ROWS / 100);
}

enum { PLAIN, PENALIZED, ALIASED, BOUNDED, KEPT_CASES };

TEST_IN(a_matrix_that_stays_on_the_card_gives_the_hosts_fit, PART_GPU, KEPT_CASES) {
    sample s = sample_draw(sample_pair("poisson", "log"), 1500, 270);
    pirls_options options = make_options();
    if (_i != PLAIN && _i != ALIASED) s.penalty = neighbours_penalty(s.p);
    if (_i == ALIASED) spoil(&s, TWIN);
    double *lower = DOUBLES(s.p);
    for (int64_t j = 0; j < s.p; j++) lower[j] = j % 50 == 1 ? 0 : -INFINITY;
    if (_i == BOUNDED) options.lower = doubles(lower, s.p);
    pirls_fit *fit = sample_fit(&s, &options);
    options.backend = PIRLS_BACKEND_CPU;
    assert_same_fit(fit, sample_fit(&s, &options), 1e-8);
}
