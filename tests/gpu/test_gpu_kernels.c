/* What can be checked with no GPU: that every plan fits its card, and that the kernels compile. */
#include "families/family.h"
#include "fit/many/device.h"
#include "gpu/dense/factor.h"
#include "gpu/dense/plan.h"
#include "gpu/joint/plan.h"
#include "gpu/panel/panel.h"
#include "gpu/query.h"
#include "gpu/roster/resident.h"
#include "gpu/rowwise.h"
#include "gpu/sort.h"
#include "gpu/table/table.h"
#include "gpu/wide/wide.h"
#include "support/gpu_support.h"
#include "support/joints.h"

/* NVRTC 12.0 can compile for the first few. */
enum { OLD_TARGETS = 3, H100 = 3, RTX_5090, TARGETS };
static const pirls_gpu_target targets[TARGETS] = {
    /* A T4, an A100, an H100 without clusters and with them, and an RTX 5090. */
    {75, 40, 64 << 10, false, false, false, 1, 32, 1.59e9, 3.2e11, 8.1e12},
    {80, 108, 163 << 10, true, false, false, 1, 2, 1.41e9, 1.56e12, 1.95e13},
    {90, 132, 227 << 10, true, false, false, 1, 2, 1.98e9, 3.35e12, 6.7e13},
    {90, 132, 227 << 10, true, false, false, 8, 2, 1.98e9, 3.35e12, 6.7e13},
    {120, 170, 99 << 10, false, false, true, 8, 64, 2.41e9, 1.79e12, 1.05e14}};

/* Whether the target compiles a test's kernel `k`. Those of the oldest NVRTC take turns, and in a
 * thorough run every target compiles every kernel. */
static bool has_turn(int target, int k) { return is_thorough() || target == k % OLD_TARGETS; }

/* Bits of `form`: row-major, float32, misaligned. */
static pirls_gpu_columns columns_of(int count, int form) {
    return (pirls_gpu_columns){.x = {.leading = form & 4 ? 1001 : 1000,
                                     .columns = count,
                                     .single = form >> 1 & 1,
                                     .row_major = form & 1}};
}

static void assert_fits(const pirls_gpu_plan *plan, const pirls_gpu_target *target) {
    ck_assert(plan->slots >= 1 && plan->warps <= 32);
    ck_assert(plan->shared_bytes > 0 && plan->shared_bytes < target->shared_bytes);
}

TEST_IN(every_width_has_a_plan_that_fits, PART_COMMON, TARGETS) {
    for (int count = 1; count < 600; count += 3)
        for (int form = 0; form < 4; form++) {
            pirls_gpu_columns columns = columns_of(count, form);
            pirls_gpu_plan triangle, rectangle;
            if (pirls_gpu_plan_whole(&targets[_i], &columns.x, &triangle)) {
                ck_assert(8 * triangle.groups >= count);
            } else {
                pirls_gpu_plan_panels(&targets[_i], &columns.x, &triangle, &rectangle);
                ck_assert(8 * triangle.groups < count && triangle.groups == rectangle.groups);
                assert_fits(&rectangle, &targets[_i]);
            }
            assert_fits(&triangle, &targets[_i]);
        }
}

/* The forms come in turn. Newer cards add their clusters, and one kernel each besides. */
TEST_IN(tile_kernels_compile, PART_COMMON, TARGETS) {
    static const int widths[] = {5, 64, 83, 128, 160, 280, 512, 700, 1000};
    const pirls_gpu_target *target = &targets[_i];
    const pirls_nvrtc *nvrtc = find_nvrtc(target);
    const char *family = pirls_family_device_code(make_family("binomial", NULL), PIRLS_FISHER);
    for (int k = 0; nvrtc && k < (int)(sizeof widths / sizeof *widths); k++) {
        bool extra = widths[k] == (_i == H100 ? 700 : _i == RTX_5090 ? 5 : 0);
        if (!extra &&
            !(has_turn(_i, k) && ((widths[k] <= 280 && widths[k] != 128) || is_thorough())))
            continue;
        pirls_gpu_columns columns = columns_of(widths[k], (k + 3 * _i) % 8);
        pirls_gpu_plan triangle, rectangle;
        bool whole = pirls_gpu_plan_whole(target, &columns.x, &triangle);
        if (!whole) {
            pirls_gpu_gradient_plan gradient;
            if (pirls_gpu_plan_gradient(target, &columns.x, false, &gradient))
                assert_compiles(nvrtc, pirls_gpu_gradient_source(&gradient, family), target);
            if (pirls_gpu_plan_cluster(target, &columns.x, &triangle))
                assert_compiles(nvrtc, pirls_gpu_plan_source(&triangle, &columns, family), target);
            pirls_gpu_plan_panels(target, &columns.x, &triangle, &rectangle);
            assert_compiles(nvrtc, pirls_gpu_plan_source(&rectangle, &columns, NULL), target);
        }
        assert_compiles(nvrtc, pirls_gpu_plan_source(&triangle, &columns, whole ? family : NULL),
                        target);
    }
}

TEST_IN(other_kernels_compile, PART_COMMON, TARGETS) {
    const pirls_nvrtc *nvrtc = find_nvrtc(&targets[_i]);
    if (!nvrtc) return;
    const char *family =
        pirls_family_device_code(make_family("negative_binomial", NULL), PIRLS_OBSERVED);
    for (int sum = 0; sum <= PIRLS_GPU_SURVEY; sum++)
        if (has_turn(_i, sum))
            assert_compiles(nvrtc, pirls_gpu_sum_source(sum, family), &targets[_i]);
    const pirls_gpu_source others[] = {
        {.files = {PIRLS_GPU_FACTOR}},   pirls_gpu_query_source(NULL),
        pirls_gpu_query_source(family),  pirls_gpu_events_source(family),
        pirls_gpu_sort_source(),         pirls_gpu_panel_source(),
        pirls_gpu_roster_source(family), pirls_gpu_wide_source(),
        {.files = {PIRLS_GPU_ALGEBRA}}};
    for (int k = 0; k < (int)(sizeof others / sizeof *others); k++)
        if (has_turn(_i, k)) assert_compiles(nvrtc, others[k], &targets[_i]);
}

TEST(a_card_that_nvrtc_does_not_know_gets_ptx) {
    pirls_gpu_target target = targets[RTX_5090];
    target.architecture = 90, target.ptx = true, target.cluster = 1;
    const pirls_nvrtc *nvrtc = find_nvrtc(&target);
    if (nvrtc) assert_compiles(nvrtc, (pirls_gpu_source){.files = {PIRLS_GPU_BASICS}}, &target);
}

TEST_IN(the_kernel_for_many_models_compiles, PART_COMMON, TARGETS) {
    static const int widths[TARGETS] = {1, 32, 10, 24, 17};
    const pirls_nvrtc *nvrtc = find_nvrtc(&targets[_i]);
    if (!nvrtc || !(has_turn(_i, 0) || has_turn(_i, 2))) return;
    pirls_many_call call = {
        .problem = {.family = make_family("negative_binomial", NULL), .curvature = PIRLS_OBSERVED},
        .p = widths[_i],
        .param_count = 1,
        .estimates_theta = _i >= 2};
    pirls_gpu_many_plan plan;
    assert_compiles(nvrtc, pirls_gpu_many_source(&targets[_i], &call, &plan), &targets[_i]);
}

TEST_IN(joint_kernels_compile, PART_COMMON, TARGETS) {
    static const char *const schemas[JOINT_KINDS] = {"r40", "C170", "1 V3 F4 S5", "C9"};
    const pirls_gpu_target *target = &targets[_i];
    const pirls_nvrtc *nvrtc = find_nvrtc(target);
    for (int kind = 0; nvrtc && kind < JOINT_KINDS; kind++) {
        if (!has_turn(_i, kind)) continue;
        const joint_sample s = joint_draw(kind, 40, schemas[kind], NULL);
        pirls_gpu_columns columns = columns_of(0, kind == MULTINOMIAL ? 3 : 0);
        if (kind == ZINB) {
            pirls_table table = {
                .schema = {.factors = 1, .cell_bytes = 1, .sparse = true, .types = 8}};
            defer(pirls_free, table.source = pirls_table_source(&table.schema));
            columns = pirls_table_columns(&table, NULL);
        }
        pirls_gpu_route route = pirls_gpu_joint_route(
            s.data, kind == ZINB ? &pirls_gpu_table_design : &pirls_gpu_dense_design,
            &(pirls_request){.gram = true}, columns.x.single);
        pirls_gpu_joint_plan plan;
        route.shared = kind == ZINB ? PIRLS_READS_Y | 1U << 2 : 0;
        ck_assert(route.tiled == (kind != ORDINAL));
        for (int ladder = 0; ladder < 1 + (kind != ZINB || is_thorough()); ladder++)
            assert_compiles(nvrtc,
                            pirls_gpu_plan_rows(target, &route, &columns, s.family, ladder, &plan),
                            target);
        assert_compiles(nvrtc,
                        route.tiled ? pirls_gpu_plan_products(target, &route, &columns, &plan)
                                    : PIRLS_GPU_JOINT_SMALL,
                        target);
    }
}

TEST_IN(every_spread_that_is_tiled_has_a_plan_that_fits, PART_COMMON, TARGETS) {
    const pirls_family *family = make_likelihood("multinomial", 3, NULL);
    for (int width = 1; width <= PIRLS_GPU_WIDEST_PANEL; width++)
        for (int etas = 1; etas <= PIRLS_MAX_ETAS; etas += etas < 12 ? 1 : 61) {
            const pirls_gpu_columns columns = columns_of(width, etas % 4);
            const pirls_gpu_route route = {.etas = etas,
                                           .weights = etas * (etas + 1) / 2,
                                           .tiled = true,
                                           .extras.width = width};
            pirls_gpu_joint_plan rows, products;
            (void)pirls_gpu_plan_rows(&targets[_i], &route, &columns, family, false, &rows);
            (void)pirls_gpu_plan_products(&targets[_i], &route, &columns, &products);
            assert_fits(&rows.tiles, &targets[_i]);
            assert_fits(&products.tiles, &targets[_i]);
        }
}

TEST_IN(rough_kernels_and_bulk_copies_compile, PART_COMMON, TARGETS) {
    static const int widths[TARGETS] = {37, 128, 8, 160, 83};
    const pirls_gpu_target *target = &targets[_i];
    const char *family = pirls_family_device_code(make_family("binomial", NULL), PIRLS_FISHER);
    const pirls_gpu_columns narrow = columns_of(widths[_i], 3 * _i % 8),
                            wide = columns_of(280, _i != H100), packed = columns_of(512, 1);
    pirls_gpu_plan whole, pairs;
    pirls_gpu_gradient_plan gradient;
    ck_assert(pirls_gpu_plan_rough_whole(target, &narrow.x, &whole));
    ck_assert(pirls_gpu_plan_gradient(target, &wide.x, true, &gradient));
    pirls_gpu_plan_rough_pairs(target, &packed.x, &pairs);
    assert_fits(&whole, target);
    assert_fits(&pairs, target);
    const pirls_gpu_source sources[] = {pirls_gpu_plan_source(&pairs, &packed, NULL),
                                        pirls_gpu_plan_source(&whole, &narrow, family),
                                        pirls_gpu_gradient_source(&gradient, family),
                                        pirls_gpu_pack_source(),
                                        pirls_gpu_plan_source(&pairs, &packed, NULL)};
    const pirls_nvrtc *nvrtc = find_nvrtc(target);
    if (nvrtc && _i == H100) {
        pirls_gpu_plan triangle, rectangle;
        pirls_gpu_plan_panels(target, &packed.x, &triangle, &rectangle);
        ck_assert(rectangle.bulk);
        assert_compiles(nvrtc, pirls_gpu_plan_source(&rectangle, &packed, NULL), target);
    }
    for (int k = 0; nvrtc && k < (int)(sizeof sources / sizeof *sources); k++)
        if (has_turn(_i, k)) assert_compiles(nvrtc, sources[k], target);
}
