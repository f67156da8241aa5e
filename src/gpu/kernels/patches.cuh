/* What the kernels that hold the triangle of a panel share: how it is cut up, and where the rows'
 * factors come from. */

/* A patch is the products of one group with two others. Each pair of groups is in one patch, either
 * way round, so that the patches on the diagonal are full too. */
struct pirls_patch {
    int top = 0, bottom = 0, right = 0; /* `bottom` is PIRLS_GROUPS where there is none */
};

/* Which member of the crew has which patches. They are listed by squares of four groups a side, so
 * that each member reads few groups from shared memory. */
struct pirls_shares {
    pirls_patch patches[PIRLS_GROUPS * PIRLS_GROUPS] = {};
    int count = 0, first[PIRLS_CREW + 1] = {};

    __device__ constexpr void add(int top, int bottom, int right) {
        if (right < PIRLS_GROUPS)
            patches[count++] = {top, bottom < PIRLS_GROUPS ? bottom : PIRLS_GROUPS, right};
    }

    __device__ constexpr void list_patches() {
        for (int right = 4; right < PIRLS_GROUPS; right += 4)
            for (int top = 0; top < right; top += 2)
                for (int k = 0; k < 4; k++) add(top, top + 1, right + k);
        for (int at = 0; at < PIRLS_GROUPS; at += 4) {
            add(at, at + 2, at), add(at, at + 1, at + 1), add(at + 1, at + 2, at + 2);
            add(at, at + 1, at + 3), add(at + 2, at + 3, at + 3);
        }
    }

    /* Those who have one more come first, and so spread over the quarters of a multiprocessor. */
    __device__ constexpr pirls_shares() {
        list_patches();
        for (int member = 0; member < PIRLS_CREW; member++)
            first[member + 1] = first[member] + count / PIRLS_CREW + (member < count % PIRLS_CREW);
    }
};

constexpr pirls_shares PIRLS_SHARES;

/* The most that a member has. Its groups of the gradient are every PIRLS_CREW-th from its number.
 */
enum {
    PIRLS_OWN_PATCHES = PIRLS_SHARES.first[1],
    PIRLS_OWN_GROUPS = (PIRLS_GROUPS + PIRLS_CREW - 1) / PIRLS_CREW
};

/* Calls visit(own, patch) for each of a member's patches. Registers need constant indices, so each
 * member gets code of its own. */
template <int MEMBER, int OWN = 0, typename Visit>
PIRLS_DEVICE_FN void pirls_for_patches(Visit visit) {
    if constexpr (PIRLS_SHARES.first[MEMBER] + OWN < PIRLS_SHARES.first[MEMBER + 1]) {
        constexpr pirls_patch patch = PIRLS_SHARES.patches[PIRLS_SHARES.first[MEMBER] + OWN];
        visit(OWN, patch);
        pirls_for_patches<MEMBER, OWN + 1>(visit);
    }
}

/* Writes a member's groups of the gradient, from the sums of each lane's rows. */
PIRLS_DEVICE_FN void pirls_store_gradient(const double *sums, int member, double *part) {
#pragma unroll
    for (int own = 0, group = member; own < PIRLS_OWN_GROUPS; own++, group += PIRLS_CREW) {
        double sum = sums[own] + __shfl_xor_sync(PIRLS_ALL_LANES, sums[own], 1);
        sum += __shfl_xor_sync(PIRLS_ALL_LANES, sum, 2);
        if (group < PIRLS_GROUPS && threadIdx.x % 4 == 0)
            part[PIRLS_GPU_TOTALS + 8 * group + threadIdx.x % 32 / 4] = sum;
    }
}

/* Writes a member's patches to the upper triangle of the block's part. */
template <int MEMBER = 0, typename Sum>
PIRLS_DEVICE_FN void pirls_store_patches(const Sum *sums, int member, double *part) {
    if constexpr (MEMBER + 1 < PIRLS_CREW)
        if (member != MEMBER) return pirls_store_patches<MEMBER + 1>(sums, member, part);
    double *square = part + PIRLS_GPU_TOTALS + PIRLS_PANEL;
    pirls_for_patches<MEMBER>([&](int own, pirls_patch patch) {
#pragma unroll
        for (int k = 0; k < 4; k++) {
            const int left = k < 2 ? patch.top : patch.bottom;
            const int i = 8 * left + threadIdx.x % 32 / 4,
                      j = 8 * patch.right + threadIdx.x % 4 * 2 + k % 2;
            if (left < PIRLS_GROUPS)
                square[left > patch.right ? i * PIRLS_PANEL + j : j * PIRLS_PANEL + i] =
                    sums[4 * own + k];
        }
    });
}

struct __align__(16) pirls_factors {
    double gradient, weight;
};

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
