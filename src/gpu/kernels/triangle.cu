/* The gradient and the upper triangle of the Gram matrix of one panel, blockIdx.y. With a family
 * the panel is the whole design, and eta and the terms come from the same tile: the fused pass.
 *
 * A block is PIRLS_TEAMS teams of PIRLS_TEAM warps. A team takes tile after tile into shared memory
 * of its own and never waits for another, so one team's loads and row math overlap another's
 * products. Its warps split the triangle's patches, which stay in registers to the end. */
enum {
    PIRLS_TEAM_THREADS = 32 * PIRLS_TEAM,
    PIRLS_PATCHES = (PIRLS_GROUPS + 1) * (PIRLS_GROUPS + 1) / 4,
    PIRLS_OWN_PATCHES = (PIRLS_PATCHES + PIRLS_TEAM - 1) / PIRLS_TEAM,
    PIRLS_OWN_GROUPS = (PIRLS_GROUPS + PIRLS_TEAM - 1) / PIRLS_TEAM,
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

/* A warp's `own`-th group, for eta and the gradient. It has none at or past PIRLS_GROUPS. */
PIRLS_DEVICE_FN int pirls_own_group(int member, int own) { return member + own * PIRLS_TEAM; }

PIRLS_DEVICE_FN void pirls_team_sync(int team) {
    if (PIRLS_TEAM == 1)
        __syncwarp();
    else
        pirls_barrier<PIRLS_TEAM_THREADS>(1 + team);
}

PIRLS_DEVICE_FN void pirls_add_gradient(const pirls_element *view, int step, int member,
                                        double factor, double *sums) {
#pragma unroll
    for (int own = 0; own < PIRLS_OWN_GROUPS; own++) {
        int group = pirls_own_group(member, own);
        if (group < PIRLS_GROUPS) sums[own] += pirls_fragment(view, step, group) * factor;
    }
}

/* Registers need constant indices, so each member of a team gets code of its own. */
template <int MEMBER>
PIRLS_DEVICE_FN void pirls_add_tile(const pirls_element *view, const pirls_factors *factors,
                                    int member, double *sums) {
    if constexpr (MEMBER + 1 < PIRLS_TEAM)
        if (member != MEMBER) return pirls_add_tile<MEMBER + 1>(view, factors, member, sums);
    constexpr pirls_patch first(MEMBER * PIRLS_OWN_PATCHES);
    constexpr int UNROLL = PIRLS_UNROLL;
#pragma unroll UNROLL
    for (int step = 0; step < PIRLS_STEPS; step++) {
        pirls_factors row = factors[4 * step];
        double x[PIRLS_GROUPS + 1] = {};
#pragma unroll
        for (int group = 0; group < PIRLS_GROUPS; group++)
            x[group] = pirls_fragment(view, step, group);
        pirls_add_gradient(view, step, MEMBER, row.gradient, sums);
        pirls_patch patch = first;
#pragma unroll
        for (int own = 0; own < PIRLS_OWN_PATCHES; own++, patch.advance())
            if (patch.top < PIRLS_GROUPS)
                pirls_mma(sums + PIRLS_OWN_GROUPS + 4 * own, x[patch.top] * row.weight,
                          x[patch.top + 1] * row.weight, x[patch.right]);
    }
}

#ifdef PIRLS_WITH_FAMILY
/* Lane i gets the part of row i's X beta that is due to this warp's groups. */
PIRLS_DEVICE_FN double pirls_own_eta(const pirls_element *view, const double *beta, int member) {
    double eta[PIRLS_STEPS] = {};
#pragma unroll
    for (int own = 0; own < PIRLS_OWN_GROUPS; own++) {
        int group = pirls_own_group(member, own);
        if (group >= PIRLS_GROUPS) break;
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

/* The rows' factors from the family. One warp of the team, the leader, has a row in each lane. */
struct pirls_row_source {
    const pirls_gpu_call *call;
    const double *beta;
    pirls_observation next;
    double deviance = 0, pearson = 0, prior_weight = 0, eta;
    unsigned flags = 0;

    __device__ __forceinline__ pirls_row_source(const pirls_gpu_tile_args &args) {
        __shared__ pirls_gpu_call shared_call;
        __shared__ double shared_beta[PIRLS_WIDTH];
        for (int k = threadIdx.x; k < sizeof shared_call / 8; k += blockDim.x)
            ((long long *)&shared_call)[k] = ((const long long *)args.rows.call)[k];
        for (int k = threadIdx.x; k < PIRLS_WIDTH; k += blockDim.x)
            shared_beta[k] = k < args.x.columns ? args.beta[k] : 0;
        __syncthreads();
        call = &shared_call;
        beta = shared_beta;
    }

    __device__ __forceinline__ void fetch(const pirls_gpu_tile_args &args, long long index) {
        next = pirls_observe(args.rows, index);
        if (index < args.rows.span.count)
            next.offset += pirls_extra_eta(args.x, pirls_span_row(args.rows.span, index));
    }

    __device__ __forceinline__ void read(const pirls_element *view, int team, int member) {
        eta = pirls_own_eta(view, beta, member);
        if constexpr (PIRLS_TEAM > 1) {
            __shared__ double shares[PIRLS_TEAMS][PIRLS_TEAM][32];
            shares[team][member][threadIdx.x % 32] = eta;
            pirls_team_sync(team);
            eta = 0;
            for (int k = 0; k < PIRLS_TEAM; k++) eta += shares[team][k][threadIdx.x % 32];
        }
    }

    __device__ __forceinline__ pirls_factors factors(const pirls_gpu_tile_args &args,
                                                     long long index) {
        pirls_term term = pirls_row_term(*call, eta + next.offset, next.y, next.wp);
        if (index < args.rows.span.count) pirls_keep_term(args.x, index, term);
        deviance += term.deviance;
        pearson += term.pearson;
        prior_weight += next.wp;
        flags |= term.flags;
        return {term.gradient, term.weight};
    }

    __device__ __forceinline__ void finish(double *part) {
        double totals[] = {deviance, pearson, prior_weight, (double)flags};
        pirls_block_merge<PIRLS_GPU_TOTALS, 1 << PIRLS_GPU_FLAGS, 0>(totals, part);
    }
};
#else
/* The rows' factors as given. */
struct pirls_row_source {
    pirls_factors next;

    __device__ pirls_row_source(const pirls_gpu_tile_args &) {}
    __device__ void fetch(const pirls_gpu_tile_args &args, long long index) {
        bool inside = index < args.rows.span.count;
        next = {inside ? args.gradient[index] : 0, inside && args.gram ? args.weight[index] : 0};
    }
    __device__ void read(const pirls_element *, int, int) {}
    __device__ pirls_factors factors(const pirls_gpu_tile_args &, long long) { return next; }
    __device__ void finish(double *) {}
};
#endif

/* Passes the sums from team to team, through the memory of the tiles, until the first has all. */
PIRLS_DEVICE_FN void pirls_merge_teams(int team, int thread, double *sums) {
    double *relay = (double *)pirls_shared + thread;
#pragma unroll 1
    for (int giver = PIRLS_TEAMS - 1; giver > 0; giver--) {
        __syncthreads();
        if (team == giver)
#pragma unroll
            for (int k = 0; k < PIRLS_SUMS; k++) relay[k * PIRLS_TEAM_THREADS] = sums[k];
        __syncthreads();
        if (team == giver - 1)
#pragma unroll
            for (int k = 0; k < PIRLS_SUMS; k++) sums[k] += relay[k * PIRLS_TEAM_THREADS];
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

extern "C" __global__ void __launch_bounds__(PIRLS_TEAMS *PIRLS_TEAM_THREADS, 1)
    pirls_triangle(const pirls_gpu_tile_args args) {
    __shared__ pirls_factors factors[PIRLS_TEAMS][PIRLS_GPU_TILE_ROWS];
    const int team = threadIdx.x / PIRLS_TEAM_THREADS, thread = threadIdx.x % PIRLS_TEAM_THREADS;
    const int member = thread / 32, lane = thread % 32;
    /* Warps go round a multiprocessor's four schedulers. This spreads the leaders over them. */
    const bool leader = member == team * PIRLS_TEAM / 4 % PIRLS_TEAM;
    const pirls_gpu_span &span = args.rows.span;
    const long long hop = (long long)gridDim.x * PIRLS_TEAMS * PIRLS_GPU_TILE_ROWS;
    pirls_element *tiles = (pirls_element *)pirls_shared + team * PIRLS_STAGES * PIRLS_TILE;
    auto load = [&](long long index, int stage) {
        if (index < span.count)
            pirls_tile_load<PIRLS_TEAM_THREADS>(
                tiles + stage * PIRLS_TILE, args.x, pirls_span_row(span, index),
                pirls_tile_rows(span, index), blockIdx.y * PIRLS_WIDTH, thread);
        pirls_copy_commit();
    };

    pirls_row_source source(args);
    double sums[PIRLS_SUMS] = {};
    long long index = (blockIdx.x * PIRLS_TEAMS + team) * PIRLS_GPU_TILE_ROWS;
    if (PIRLS_STAGES > 1) load(index, 0);
    if (leader) source.fetch(args, index + lane);
    for (int stage = 0; index < span.count; index += hop, stage ^= PIRLS_STAGES - 1) {
        if (PIRLS_STAGES == 1) {
            pirls_team_sync(team);
            load(index, 0);
        }
        pirls_copy_wait<0>();
        pirls_team_sync(team);
        if (PIRLS_STAGES > 1) load(index + hop, stage ^ 1);

        const pirls_element *view = pirls_lane_view(tiles + stage * PIRLS_TILE);
        source.read(view, team, member);
        if (leader) {
            factors[team][lane] = source.factors(args, index + lane);
            source.fetch(args, index + hop + lane);
        }
        pirls_team_sync(team);
        const pirls_factors *own = &factors[team][lane % 4];
        if (args.gram)
            pirls_add_tile<0>(view, own, member, sums);
        else
            for (int step = 0; step < PIRLS_STEPS; step++)
                pirls_add_gradient(view, step, member, own[4 * step].gradient, sums);
    }

    double *part = args.parts + ((long long)blockIdx.y * gridDim.x + blockIdx.x) * PIRLS_PART;
    pirls_merge_teams(team, thread, sums);
    if (team == 0) pirls_store_sums(sums, member, part);
    source.finish(part);
}
