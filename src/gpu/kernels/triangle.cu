/* The gradient and the upper triangle of the Gram matrix of one panel, blockIdx.y. With a family
 * eta and the terms come from the same tile: the fused pass. The panel is then the whole design, or
 * else the panels are the blocks of a cluster.
 *
 * The triangle stays in registers to the end. While it fits those of one warp, PIRLS_CREW is 1 and
 * each warp works alone in a slot of its own, the others hiding its waits. Past that, a crew splits
 * the triangle and is fed through a pirls_pipeline. */
enum {
    PIRLS_WARPS = PIRLS_CREW == 1 ? PIRLS_SLOTS : PIRLS_CREW + PIRLS_SLOTS,
    PIRLS_SUMS = PIRLS_OWN_GROUPS + 4 * PIRLS_OWN_PATCHES /* a lane's: gradient, then patches */
};

template <int MEMBER>
PIRLS_DEVICE_FN void pirls_add_gradient(const pirls_element *view, int step, double factor,
                                        double *sums) {
#pragma unroll
    for (int own = 0, group = MEMBER; group < PIRLS_GROUPS; own++, group += PIRLS_CREW)
        sums[own] += pirls_fragment(view, step, group) * factor;
}

template <int MEMBER>
PIRLS_DEVICE_FN void pirls_add_tile(const pirls_element *view, const pirls_factors *factors,
                                    int member, bool gram, double *sums) {
    if constexpr (MEMBER + 1 < PIRLS_CREW)
        if (member != MEMBER) return pirls_add_tile<MEMBER + 1>(view, factors, member, gram, sums);
    if (!gram) {
#pragma unroll 2
        for (int step = 0; step < PIRLS_STEPS; step++)
            pirls_add_gradient<MEMBER>(view, step, factors[4 * step].gradient, sums);
        return;
    }
#pragma unroll 1
    for (int step = 0; step < PIRLS_STEPS; step += PIRLS_DEPTH) {
        pirls_strip weight, x[PIRLS_GROUPS + 1] = {};
#pragma unroll
        for (int group = 0; group < PIRLS_GROUPS; group++)
            x[group] = pirls_strip_at(view, step, group);
#pragma unroll
        for (int k = 0; k < PIRLS_DEPTH; k++) {
            pirls_factors row = factors[4 * (step + k)];
            weight.steps[k] = row.weight;
            pirls_add_gradient<MEMBER>(view, step + k, row.gradient, sums);
        }
        pirls_for_patches<MEMBER>([&](int own, pirls_patch patch) {
            pirls_mma(sums + PIRLS_OWN_GROUPS + 4 * own, x[patch.top], x[patch.bottom],
                      x[patch.right] * weight);
        });
    }
}

/* Adds the sums of lone warps, pairwise and through the slots, into those of the first. */
PIRLS_DEVICE_FN void pirls_merge_warps(int warp, double *sums) {
    constexpr int RELAYS = PIRLS_SHARED_BYTES / sizeof(double[PIRLS_SUMS][32]);
    static_assert(RELAYS > 0 || PIRLS_SLOTS == 1, "the slots hold a warp's sums");
#pragma unroll 1
    for (int left = PIRLS_SLOTS; left > 1;) {
        int givers = min(left / 2, RELAYS);
        left -= givers;
        double *relay = (double *)pirls_shared + warp % left * PIRLS_SUMS * 32 + threadIdx.x % 32;
        __syncthreads();
        if (warp >= left && warp < left + givers)
#pragma unroll
            for (int k = 0; k < PIRLS_SUMS; k++) relay[32 * k] = sums[k];
        __syncthreads();
        if (warp < givers)
#pragma unroll
            for (int k = 0; k < PIRLS_SUMS; k++) sums[k] += relay[32 * k];
    }
}

PIRLS_DEVICE_FN void pirls_store_sums(const double *sums, int member, double *part) {
    pirls_store_gradient(sums, member, part);
    pirls_store_patches(sums + PIRLS_OWN_GROUPS, member, part);
}

extern "C" __global__ void PIRLS_IN_CLUSTERS(1, PIRLS_CLUSTER)
    __launch_bounds__(32 * PIRLS_WARPS, 1) pirls_triangle(const pirls_gpu_tile_args args) {
    __shared__ pirls_factors factors[PIRLS_SLOTS][PIRLS_GPU_TILE_ROWS];
    pirls_element *tiles = (pirls_element *)pirls_shared;
    const int warp = pirls_warp(), lane = threadIdx.x % 32;
    const pirls_gpu_span &span = args.rows.span;
    double *part = args.parts + ((long long)blockIdx.y * gridDim.x + blockIdx.x) * PIRLS_PART;
    pirls_row_source source(args);
    double sums[PIRLS_SUMS] = {};

    auto fill = [&](int slot, long long index) {
        pirls_element *tile = tiles + slot * PIRLS_TILE;
        pirls_tile_load<32>(tile, args.x, pirls_span_row(span, index), pirls_tile_rows(span, index),
                            blockIdx.y * PIRLS_PANEL, lane);
        factors[slot][lane] = source.factors(args, index + lane, tile);
    };
    auto use = [&](int slot, int member) {
        const pirls_element *view = pirls_lane_view(tiles + slot * PIRLS_TILE);
        pirls_add_tile<0>(view, &factors[slot][lane % 4], member, args.gram, sums);
    };

    if constexpr (PIRLS_CREW == 1) {
        for (long long index = (blockIdx.x * PIRLS_SLOTS + warp) * PIRLS_GPU_TILE_ROWS;
             index < span.count; index += gridDim.x * PIRLS_SLOTS * PIRLS_GPU_TILE_ROWS) {
            fill(warp, index);
            __syncwarp();
            use(warp, 0);
            __syncwarp();
        }
        pirls_merge_warps(warp, sums);
        if (warp == 0) pirls_store_sums(sums, 0, part);
    } else {
        pirls_pipeline pipeline(span, blockIdx.x, gridDim.x);
        if (warp < PIRLS_CREW) {
            pipeline.consume([&](int slot) { use(slot, warp); });
            pirls_store_sums(sums, warp, part);
        } else {
            pipeline.produce(warp - PIRLS_CREW,
                             [&](long long index) { fill(warp - PIRLS_CREW, index); });
        }
    }
    source.finish(part);
    if (PIRLS_CLUSTER > 1) pirls_cluster_wait();
}
