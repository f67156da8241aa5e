/* What can be checked with no GPU: that every plan fits its card, and that the kernels compile. */
#include "families/family.h"
#include "fit/many/device.h"
#include "gpu/dense/factor.h"
#include "gpu/dense/plan.h"
#include "gpu/query.h"
#include "gpu/rowwise.h"
#include "support/gpu_support.h"

enum { TARGETS = 4 };
static const pirls_gpu_target targets[TARGETS] = {{75, 40, 64 << 10, false},
                                                  {80, 108, 163 << 10, true},
                                                  {90, 132, 227 << 10, true},
                                                  {120, 170, 99 << 10, false}};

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

/* Each card meets every other width, or in a thorough run all, with the forms in turn. */
TEST_IN(tile_kernels_compile, PART_COMMON, TARGETS) {
    static const int widths[] = {5, 64, 83, 128, 160, 280, 512, 700, 1000};
    const pirls_gpu_target *target = &targets[_i];
    const pirls_nvrtc *nvrtc = find_nvrtc(target);
    const char *family = pirls_family_device_code(make_family("binomial", NULL), PIRLS_FISHER);
    for (int k = 0; nvrtc && k < (int)(sizeof widths / sizeof *widths); k++) {
        if ((k + _i) % 2 && !is_thorough()) continue;
        pirls_gpu_columns columns = columns_of(widths[k], (k + 3 * _i) % 8);
        pirls_gpu_plan triangle, rectangle;
        bool whole = pirls_gpu_plan_whole(target, &columns.x, &triangle);
        if (!whole) {
            pirls_gpu_gradient_plan gradient;
            if (pirls_gpu_plan_gradient(target, &columns.x, &gradient))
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
        assert_compiles(nvrtc, pirls_gpu_sum_source(sum, family), &targets[_i]);
    assert_compiles(nvrtc, (pirls_gpu_source){.files = {PIRLS_GPU_FACTOR}}, &targets[_i]);
    assert_compiles(nvrtc, pirls_gpu_query_source(_i % 2 ? family : NULL), &targets[_i]);
    assert_compiles(nvrtc, pirls_gpu_events_source(family), &targets[_i]);
    assert_compiles(nvrtc, (pirls_gpu_source){.files = {PIRLS_GPU_ALGEBRA}}, &targets[_i]);
}

TEST_IN(the_kernel_for_many_models_compiles, PART_COMMON, TARGETS) {
    static const int widths[TARGETS] = {32, 1, 10, 17};
    const pirls_nvrtc *nvrtc = find_nvrtc(&targets[_i]);
    if (!nvrtc) return;
    pirls_many_call call = {
        .problem = {.family = make_family("negative_binomial", NULL), .curvature = PIRLS_OBSERVED},
        .p = widths[_i],
        .param_count = 1,
        .estimates_theta = _i >= 2};
    pirls_gpu_many_plan plan;
    assert_compiles(nvrtc, pirls_gpu_many_source(&targets[_i], &call, &plan), &targets[_i]);
}
