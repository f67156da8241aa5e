/* The gradient and the upper triangle of the Gram matrix of one panel, blockIdx.y. With a family
 * eta and the terms come from the same tile: the fused pass. The panel is then the whole design, or
 * else the panels are the blocks of a cluster.
 *
 * The triangle stays in registers to the end. While it fits those of one warp, PIRLS_CREW is 1 and
 * each warp works alone in a slot of its own, the others hiding its waits. Past that, a crew splits
 * the triangle and is fed through a pirls_pipeline. */
enum {
    PIRLS_WARPS = PIRLS_CREW == 1 ? PIRLS_SLOTS : PIRLS_CREW + PIRLS_SLOTS,
    PIRLS_PATCHES = (PIRLS_GROUPS + 1) * (PIRLS_GROUPS + 1) / 4,
    PIRLS_OWN_PATCHES = (PIRLS_PATCHES + PIRLS_CREW - 1) / PIRLS_CREW,
    PIRLS_OWN_GROUPS = (PIRLS_GROUPS + PIRLS_CREW - 1) / PIRLS_CREW,
    PIRLS_SUMS = PIRLS_OWN_GROUPS + 4 * PIRLS_OWN_PATCHES /* a lane's: gradient, then patches */
};

struct __align__(16) pirls_factors {
    double gradient, weight;
};

/* Patches are numbered along the rows of the triangle, two groups high. */
struct pirls_patch {
    int top, right;
    __device__ constexpr pirls_patch(int number) : top(0), right(number) {
        while (right >= PIRLS_GROUPS && top < PIRLS_GROUPS) {
            top += 2;
            right += top - PIRLS_GROUPS;
        }
    }
    __device__ void advance() {
        if (++right == PIRLS_GROUPS) right = top += 2;
    }
};

/* A warp's `own`-th group, for the gradient. It has none at or past PIRLS_GROUPS. */
PIRLS_DEVICE_FN int pirls_own_group(int member, int own) { return member + own * PIRLS_CREW; }

PIRLS_DEVICE_FN void pirls_add_gradient(const pirls_element *view, int step, int member,
                                        double factor, double *sums) {
#pragma unroll
    for (int own = 0; own < PIRLS_OWN_GROUPS; own++) {
        int group = pirls_own_group(member, own);
        if (group < PIRLS_GROUPS) sums[own] += pirls_fragment(view, step, group) * factor;
    }
}

/* Registers need constant indices, so each member of a crew gets code of its own. */
template <int MEMBER>
PIRLS_DEVICE_FN void pirls_add_tile(const pirls_element *view, const pirls_factors *factors,
                                    int member, double *sums) {
    if constexpr (MEMBER + 1 < PIRLS_CREW)
        if (member != MEMBER) return pirls_add_tile<MEMBER + 1>(view, factors, member, sums);
    constexpr pirls_patch first(MEMBER * PIRLS_OWN_PATCHES);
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
            pirls_add_gradient(view, step + k, MEMBER, row.gradient, sums);
        }
        pirls_patch patch = first;
#pragma unroll
        for (int own = 0; own < PIRLS_OWN_PATCHES; own++, patch.advance())
            if (patch.top < PIRLS_GROUPS)
                pirls_mma(sums + PIRLS_OWN_GROUPS + 4 * own, x[patch.top] * weight,
                          x[patch.top + 1] * weight, x[patch.right]);
    }
}

#ifdef PIRLS_WITH_FAMILY
/* Lane i gets X beta for row i. */
PIRLS_DEVICE_FN double pirls_tile_eta(const pirls_element *view, const double *beta) {
    double eta[PIRLS_STEPS] = {};
#pragma unroll 2
    for (int group = 0; group < PIRLS_GROUPS; group++) {
        double coefficient = beta[8 * group + threadIdx.x % 32 / 4];
#pragma unroll
        for (int step = 0; step < PIRLS_STEPS; step++)
            eta[step] += pirls_fragment(view, step, group) * coefficient;
    }
    /* Eight lanes share each row. At each exchange a lane gives away half of its steps. */
#pragma unroll
    for (int half = PIRLS_STEPS / 2; half > 0; half /= 2) {
        bool upper = threadIdx.x & 4 * half;
#pragma unroll
        for (int k = 0; k < half; k++) {
            double kept = upper ? eta[k + half] : eta[k], given = upper ? eta[k] : eta[k + half];
            eta[k] = kept + __shfl_xor_sync(PIRLS_ALL_LANES, given, 4 * half);
        }
    }
    return eta[0];
}

/* Lane i turns row i of X into that of X T. */
PIRLS_DEVICE_FN void pirls_turn_tile(const pirls_gpu_tile_args &args, pirls_element *tile) {
    if (sizeof(pirls_element) < sizeof(double) || PIRLS_CLUSTER > 1 || args.turn_count == 0) return;
    __syncwarp();
#pragma unroll 1
    for (int k = 0; k < args.turn_count; k++) {
        const pirls_gpu_turn turn = args.turns[k];
        tile[pirls_tile_index(threadIdx.x % 32, turn.target)] +=
            turn.value * tile[pirls_tile_index(threadIdx.x % 32, turn.source)];
    }
}

/* The rows' factors from the family. */
struct pirls_row_source : pirls_totals {
    const pirls_gpu_call *call;
    const double *beta;
#if PIRLS_CLUSTER > 1
    pirls_exchange *exchange; /* of this warp's slot */
    unsigned round = 0;
#endif

    __device__ __forceinline__ pirls_row_source(const pirls_gpu_tile_args &args) {
        __shared__ pirls_gpu_call shared_call;
        __shared__ double shared_beta[PIRLS_PANEL];
        for (int k = threadIdx.x; k < sizeof shared_call / 8; k += blockDim.x)
            ((long long *)&shared_call)[k] = ((const long long *)args.rows.call)[k];
        const int first = blockIdx.y * PIRLS_PANEL;
        for (int k = threadIdx.x; k < PIRLS_PANEL; k += blockDim.x)
            shared_beta[k] = first + k < args.x.columns ? args.beta[first + k] : 0;
#if PIRLS_CLUSTER > 1
        __shared__ pirls_exchange exchanges[PIRLS_SLOTS];
        if (threadIdx.x < PIRLS_SLOTS) exchanges[threadIdx.x].open();
        exchange = exchanges + threadIdx.x / 32 % PIRLS_SLOTS;
#endif
        pirls_cluster_wait();
        call = &shared_call;
        beta = shared_beta;
    }

    /* For the row that is number `index` in the span, while its tile is still on its way. */
    __device__ __forceinline__ pirls_factors factors(const pirls_gpu_tile_args &args,
                                                     long long index, pirls_element *tile) {
        bool inside = index < args.rows.span.count;
        pirls_observation row = pirls_observe(args.rows, index);
        double extra = inside ? pirls_extra_eta(args.x, pirls_span_row(args.rows.span, index)) : 0;
        pirls_copy_wait();
        double eta = pirls_tile_eta(pirls_lane_view(tile), beta);
#if PIRLS_CLUSTER > 1
        eta = exchange->sum(eta, round++);
#endif
        eta += row.offset + extra;
        pirls_term term = pirls_row_term(*call, eta, row.y, row.wp);
        if (PIRLS_CLUSTER > 1 && inside && blockIdx.y == 0) args.kept[index] = term.weight;
        if (inside) pirls_keep_term(args.x, index, term);
        add(term, row.wp);
        order += pirls_row_order(*call, args.rows.span, index, eta, row, term);
        pirls_turn_tile(args, tile);
        return {term.gradient, term.weight};
    }
};
#else
/* The rows' factors as given. */
struct pirls_row_source {
    __device__ pirls_row_source(const pirls_gpu_tile_args &) {}
    __device__ pirls_factors factors(const pirls_gpu_tile_args &args, long long index,
                                     const pirls_element *) {
        bool inside = index < args.rows.span.count;
        pirls_factors row = {inside ? args.gradient[index] : 0,
                             inside && args.gram ? args.weight[index] : 0};
        pirls_copy_wait();
        return row;
    }
    __device__ void finish(double *) {}
};
#endif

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
#pragma unroll
    for (int own = 0; own < PIRLS_OWN_GROUPS; own++) {
        double sum = sums[own] + __shfl_xor_sync(PIRLS_ALL_LANES, sums[own], 1);
        sum += __shfl_xor_sync(PIRLS_ALL_LANES, sum, 2);
        int group = pirls_own_group(member, own);
        if (group < PIRLS_GROUPS && threadIdx.x % 4 == 0)
            part[PIRLS_GPU_TOTALS + 8 * group + threadIdx.x % 32 / 4] = sum;
    }
    pirls_patch patch(member * PIRLS_OWN_PATCHES);
#pragma unroll
    for (int own = 0; own < PIRLS_OWN_PATCHES; own++, patch.advance())
        if (patch.top < PIRLS_GROUPS)
            pirls_patch_store(sums + PIRLS_OWN_GROUPS + 4 * own, patch.top, patch.right, part);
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
        const pirls_factors *own = &factors[slot][lane % 4];
        if (args.gram) return pirls_add_tile<0>(view, own, member, sums);
#pragma unroll 2
        for (int step = 0; step < PIRLS_STEPS; step++)
            pirls_add_gradient(view, step, member, own[4 * step].gradient, sums);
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
