/* Cards and releases of NVRTC other than the ones that pirls has run on, played by a mock. */
#include <string.h>
#include <sys/param.h>

#include "fit/many/device.h"
#include "gpu/dense/plan.h"
#include "support/gpu_support.h"
#include "support/mock_cuda.h"
#include "support/responses.h"

static const mock_card rtx3060 = {.architecture = 86,
                                  .processors = 28,
                                  .shared_bytes = 99 << 10,
                                  .kilohertz = 1777000,
                                  .memory_kilohertz = 7501000,
                                  .bus_bits = 192,
                                  .double_ratio = 64};

static pirls_gpu *session(pirls_context *owner) {
    ASSERT_OK(pirls_context_probe(owner, PIRLS_BACKEND_GPU, &error));
    return owner->attached[PIRLS_BACKEND_GPU].state;
}

TEST(a_cards_figures_are_those_of_its_data_sheet) {
    if (!in_own_process(_i)) return;
    mock_cuda_install()->card = rtx3060;
    const pirls_gpu_target *target = &session(context)->target;
    ASSERT_NEAR(target->bandwidth, 360e9, 1e9);
    ASSERT_NEAR(target->single_rate, 12.74e12, 1e10);
    ASSERT_NEAR(pirls_gpu_double_rate(target), 199e9, 1e9);
    ck_assert(!target->tensor && !target->watchdog && target->cluster == 1);
}

static const struct {
    int architecture, cluster; /* as the driver reports them */
    int nvrtc_minor, newest;   /* the last architecture that it knows */
    const char *option;
    int most_in_cluster;
} pairings[] = {{90, 8, 0, 90, "sm_90", 1},         {90, 8, 1, 90, "sm_90", 8},
                {90, 4, 1, 90, "sm_90", 4},         {90, 0, 1, 90, "sm_90", 1},
                {89, 0, 0, 90, "sm_89", 1},         {88, 0, 9, 120, "compute_80", 1},
                {120, 8, 0, 90, "compute_90", 1},   {120, 8, 8, 120, "sm_120", 8},
                {121, 8, 8, 120, "compute_120", 8}, {103, 8, 8, 120, "compute_100", 8}};

TEST_IN(kernels_suit_both_the_card_and_nvrtc, PART_COMMON, sizeof pairings / sizeof *pairings) {
    if (!in_own_process(_i)) return;
    mock_cuda *mock = mock_cuda_install();
    mock->card.architecture = pairings[_i].architecture;
    mock->card.cluster = pairings[_i].cluster;
    mock->nvrtc_minor = pairings[_i].nvrtc_minor;
    mock->newest = pairings[_i].newest;
    const pirls_gpu_target *target = &session(context)->target;
    ck_assert_str_eq(strchr(mock->option, '=') + 1, pairings[_i].option);
    ck_assert(mock->loaded_ptx == (*pairings[_i].option == 'c'));
    int largest = 1;
    for (int columns = 161; columns < 4000; columns += 50) {
        const pirls_gpu_matrix x = {.leading = 1024, .columns = columns};
        pirls_gpu_plan gram;
        pirls_gpu_gradient_plan gradient;
        if (pirls_gpu_plan_cluster(target, &x, &gram)) largest = MAX(largest, gram.cluster);
        if (pirls_gpu_plan_gradient(target, &x, false, &gradient))
            largest = MAX(largest, gradient.cluster);
    }
    ck_assert_int_eq(largest, pairings[_i].most_in_cluster);
}

TEST(a_card_older_than_turing_is_refused) {
    if (!in_own_process(_i)) return;
    mock_cuda_install()->card.architecture = 70;
    ASSERT_FAILS(pirls_context_probe(context, PIRLS_BACKEND_GPU, &error), PIRLS_ERROR_NO_GPU,
                 "sm_70, which is older than Turing");
}

TEST(nvrtc_is_sought_under_the_toolkit_unless_it_is_named) {
    if (!in_own_process(_i)) return;
    mock_cuda_install()->nvrtc_path = "/toolkit/lib/libnvrtc.so.12";
    set_variable("CUDA_HOME", "/toolkit");
    set_variable("PIRLS_NVRTC", "/misspelt/libnvrtc.so.12");
    ASSERT_FAILS(pirls_context_probe(context, PIRLS_BACKEND_GPU, &error), PIRLS_ERROR_NO_GPU,
                 "PIRLS_NVRTC is \"/misspelt/libnvrtc.so.12\"");
    set_variable("PIRLS_NVRTC", NULL);
    ASSERT_OK(pirls_context_probe(context, PIRLS_BACKEND_GPU, &error));
}

/* ---- Watchdogs ---- */

static struct { int64_t count, total, longest; /* launches, and their rows or models */ } seen;

static void note_launch(const char *kernel, const void *arguments) {
    int64_t size = 0;
    if (strcmp(kernel, "pirls_triangle") == 0)
        size = ((const pirls_gpu_tile_args *)arguments)->rows.span.count;
    if (strcmp(kernel, "pirls_ladder") == 0)
        size = ((const pirls_gpu_rowwise_args *)arguments)->rows.span.count;
    if (strcmp(kernel, "pirls_many") == 0) size = ((const pirls_gpu_many_args *)arguments)->models;
    seen.count += size > 0;
    seen.total += size;
    seen.longest = MAX(seen.longest, size);
}

/* An RTX 3060 at a thousandth of its clock, so that little data takes seconds. */
static mock_cuda *install_slow_card(bool watchdog) {
    mock_cuda *mock = mock_cuda_install();
    mock->card = rtx3060;
    mock->card.kilohertz /= 1000;
    mock->card.watchdog = watchdog;
    mock->launched = note_launch;
    set_variable("PIRLS_GRAPH", "0");
    return mock;
}

static const char *const schemas[] = {"C60", "r200", "1 C40", "1 C40 F5"};

TEST_IN(launches_are_short_under_a_watchdog_and_whole_without, PART_COMMON, 2 * 4) {
    if (!in_own_process(_i)) return;
    bool watchdog = _i % 2;
    install_slow_card(watchdog);
    mix mix = make_mix(_i / 2 == 1 ? 4000 : 20000, schemas[_i / 2]);
    opened *own = open_on(PIRLS_BACKEND_GPU, context, mix.data, make_family("binomial", NULL),
                          PIRLS_FISHER, random_response(mix.rows));
    const pirls_point point = {.beta = random_beta(&mix, 1), .params = DOUBLES(PIRLS_MAX_PARAMS)};
    const pirls_stage stage = {.mode = PIRLS_STAGE_FIT};
    for (int ladder = 0; ladder < 2; ladder++) {
        memset(&seen, 0, sizeof seen);
        if (ladder)
            run_ladder(own, &point, stage, point.beta, 4);
        else
            run_pass(own, &point, stage, NULL, true);
        double operations = ladder ? 4 * 400 : pow((double)mix.columns - 5, 2);
        ck_assert_int_eq(seen.total, mix.rows);
        ck_assert(watchdog ? (double)seen.longest * operations / 199e6 < 0.1 : seen.count == 1);
    }
}

static const char *const real_schemas[] = {"C9", "r100", "C300", "1 V3 c4", "1 C3 F6 S4"};

TEST_IN(short_launches_match_the_reference, PART_GPU, 5) {
    assume_watchdog();
    mix mix = make_mix(1500, real_schemas[_i]);
    pair pair = open_logistic(&mix, random_response(mix.rows));
    compare_all(&pair);
    pair.point.stride = 2;
    compare_pass(&pair, (pirls_stage){.mode = PIRLS_STAGE_FIT}, NULL);
    pair.point.stride = 0;
    pair.point.intercept_only = true;
    compare_pass(&pair, (pirls_stage){.mode = PIRLS_STAGE_FIT}, NULL);
}

/* ---- Many models ---- */

static pirls_cost without_setup(const pirls_problem *problem) {
    pirls_cost cost = pirls_gpu_backend.cost(problem);
    cost.setup = 0;
    return cost;
}

/* The mock's kernel leaves every model to the host's full solver. */
static pirls_backend fit_many_on(pirls_backend where, int64_t models) {
    static pirls_backend_table card;
    card.cost = without_setup;
    context->card = &card;
    ASSERT_OK(pirls_context_set_threads(context, 1, &error));
    responses b = responses_draw(sample_pair("poisson", "log"), 100, 3, models);
    b.options.backend = where;
    return pirls_many_backend(responses_fit(&b));
}

TEST_IN(many_models_go_to_a_card_only_if_it_proves_fast, PART_COMMON, 2) {
    if (!in_own_process(_i)) return;
    mock_cuda *mock = install_slow_card(false);
    if (_i) mock->card.kilohertz *= 1000, mock->card.double_ratio = 2;
    ck_assert_int_eq(fit_many_on(PIRLS_BACKEND_AUTO, 500),
                     _i ? PIRLS_BACKEND_GPU : PIRLS_BACKEND_CPU);
    ck_assert_ptr_nonnull(pirls_gpu_device_find(0));
    ck_assert_int_eq(seen.total, _i ? 500 : 0);
}

TEST(many_models_go_in_short_launches_under_a_watchdog) {
    if (!in_own_process(_i)) return;
    mock_cuda *mock = install_slow_card(true);
    mock->card.processors = 1;
    mock->card.kilohertz *= 100;
    fit_many_on(PIRLS_BACKEND_GPU, 500);
    ck_assert(seen.total == 500 && seen.count > 1);
}
