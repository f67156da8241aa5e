/* The fused pass with a rough Gram matrix, for a design of one panel. The crew goes over each tile
 * twice. First each member takes some groups, adds them to the gradient in doubles, and writes
 * sqrt(w) x in TF32 over them. Then it multiplies its patches. */

/* Tensor cores round their sums towards zero, so those are kept short. */
enum { PIRLS_RECENT_TILES = 4 };

/* A lane's words for a step and the next lie where its values were. */
PIRLS_DEVICE_FN void pirls_put_words(pirls_element *view, int step, int group, pirls_words words) {
    if constexpr (sizeof(pirls_element) == sizeof words)
        view[pirls_tile_index(4 * step, 8 * group)] =
            __longlong_as_double((long long)words.at[1] << 32 | words.at[0]);
    else
        for (int k = 0; k < 2; k++)
            view[pirls_tile_index(4 * (step + k), 8 * group)] = __int_as_float(words.at[k]);
}

PIRLS_DEVICE_FN pirls_words pirls_get_words(const pirls_element *view, int step, int group) {
    const pirls_element *first = view + pirls_tile_index(4 * step, 8 * group);
    if constexpr (sizeof(pirls_element) == sizeof(pirls_words))
        return *(const pirls_words *)first;
    else
        return {{(unsigned)__float_as_int(*first),
                 (unsigned)__float_as_int(first[pirls_tile_index(4, 0)])}};
}

struct __align__(16) pirls_rough_factors {
    double gradient;
    float root;
};

PIRLS_DEVICE_FN void pirls_round_groups(pirls_element *view, const pirls_rough_factors *factors,
                                        int member, double *gradient) {
    pirls_rough_factors rows[PIRLS_STEPS];
#pragma unroll
    for (int step = 0; step < PIRLS_STEPS; step++) rows[step] = factors[4 * step];
#pragma unroll
    for (int own = 0, group = member; own < PIRLS_OWN_GROUPS; own++, group += PIRLS_CREW) {
        if (PIRLS_GROUPS % PIRLS_CREW && group >= PIRLS_GROUPS) break;
        unsigned rounded[PIRLS_STEPS];
#pragma unroll
        for (int step = 0; step < PIRLS_STEPS; step++) {
            const pirls_element x = view[pirls_tile_index(4 * step, 8 * group)];
            gradient[own] += x * rows[step].gradient;
            rounded[step] = pirls_tf32((float)x * rows[step].root);
        }
#pragma unroll
        for (int step = 0; step < PIRLS_STEPS; step += 2)
            pirls_put_words(view, step, group, {{rounded[step], rounded[step + 1]}});
    }
}

template <int MEMBER>
PIRLS_DEVICE_FN void pirls_add_tile(const pirls_element *view, int member, float *sums) {
    if constexpr (MEMBER + 1 < PIRLS_CREW)
        if (member != MEMBER) return pirls_add_tile<MEMBER + 1>(view, member, sums);
#pragma unroll 1
    for (int step = 0; step < PIRLS_STEPS; step += 2) {
        pirls_words x[PIRLS_GROUPS + 1] = {};
#pragma unroll
        for (int group = 0; group < PIRLS_GROUPS; group++)
            x[group] = pirls_get_words(view, step, group);
        pirls_for_patches<MEMBER>([&](int own, pirls_patch patch) {
            pirls_rough_mma<false>(sums + 4 * own, x[patch.top], x[patch.bottom], x[patch.right]);
        });
    }
}

extern "C" __global__ void __launch_bounds__(32 * (PIRLS_CREW + PIRLS_SLOTS), 1)
    pirls_rough_triangle(const pirls_gpu_tile_args args) {
    __shared__ pirls_rough_factors factors[PIRLS_SLOTS][PIRLS_GPU_TILE_ROWS];
    __shared__ pirls_signal rounded;
    pirls_element *tiles = (pirls_element *)pirls_shared;
    const int warp = pirls_warp(), lane = threadIdx.x % 32;
    const pirls_gpu_span &span = args.rows.span;
    double *part = args.parts + (long long)blockIdx.x * PIRLS_PART;
    if (threadIdx.x == 0) pirls_signal_init(&rounded, PIRLS_CREW);
    pirls_row_source source(args);
    pirls_pipeline pipeline(span, blockIdx.x, gridDim.x);
    if (warp < PIRLS_CREW) {
        double gradient[PIRLS_OWN_GROUPS] = {};
        float sums[4 * PIRLS_OWN_PATCHES] = {}, recent[4 * PIRLS_OWN_PATCHES] = {};
        auto settle = [&] {
#pragma unroll
            for (int k = 0; k < 4 * PIRLS_OWN_PATCHES; k++) sums[k] += recent[k], recent[k] = 0;
        };
        int count = 0;
        pipeline.consume([&](int slot) {
            pirls_element *view = (pirls_element *)pirls_lane_view(tiles + slot * PIRLS_TILE);
            pirls_round_groups(view, &factors[slot][lane % 4], warp, gradient);
            /* A barrier is raised by waiting at it. */
            if (__CUDA_ARCH__ >= 800) pirls_signal_raise<PIRLS_CREW>(&rounded, 15);
            pirls_signal_await<PIRLS_CREW>(&rounded, 15, count % 2);
            pirls_add_tile<0>(view, warp, recent);
            if (++count % PIRLS_RECENT_TILES == 0) settle();
        });
        settle();
        pirls_store_patches(sums, warp, part);
        pirls_store_gradient(gradient, warp, part);
    } else {
        const int slot = warp - PIRLS_CREW;
        pirls_element *tile = tiles + slot * PIRLS_TILE;
        pipeline.produce(slot, [&](long long index) {
            pirls_tile_load<32>(tile, args.x, pirls_span_row(span, index),
                                pirls_tile_rows(span, index), 0, lane);
            const pirls_factors row = source.factors(args, index + lane, tile);
            factors[slot][lane] = {row.gradient, pirls_root_weight(row.weight)};
        });
    }
    source.finish(part);
}
