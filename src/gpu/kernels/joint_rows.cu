/* The kernels that evaluate the rows of a joint design, a lane to a row. Each is a module.
 *
 * With JOINT_TILED each warp has a slot of shared memory, with a tile of the spread and JOINT_LINES
 * lines through which etas and slopes pass between its lanes and its fragments. The etas and the
 * gradient then come from one reading of the design. Block row y keeps the gradient of the y-th
 * JOINT_LINES etas. Without tiles, the base's part of the etas is given. */

#if JOINT_TILED
enum {
    JOINT_WARPS = PIRLS_SLOTS,
    JOINT_RIGHTS = JOINT_LINES / 8,
    JOINT_TOPS = (PIRLS_GROUPS + 1) / 2,
    JOINT_PADDED = (JOINT_ETAS + JOINT_LINES - 1) / JOINT_LINES * JOINT_LINES,
    JOINT_PART = PIRLS_GPU_TOTALS + JOINT_PADDED * PIRLS_PANEL
};

struct joint_source {
    pirls_element *tile;
    double *lines;

    __device__ __forceinline__ joint_source() {
        tile = (pirls_element *)(pirls_shared + pirls_warp() * (PIRLS_SHARED_BYTES / PIRLS_SLOTS));
        lines = (double *)(tile + PIRLS_TILE);
    }

    __device__ __forceinline__ void start(const pirls_gpu_joint_args &args, long long index) {
        __syncwarp();
        joint_tile_start(tile, args.x, args.rows.span, index);
    }

    __device__ __forceinline__ void finish(const pirls_gpu_joint_args &args, long long index,
                                           double y) {
        joint_tile_finish(tile, args.x, args.extras, args.rows.span, index, y);
    }

    /* Here a fragment has row lane / 4 and column lane % 4. */
    __device__ __forceinline__ void multiply(const double *beta) {
        const int lane = threadIdx.x % 32;
        const pirls_element *view = tile + pirls_tile_index(lane / 4, lane % 4);
        double sums[2][JOINT_RIGHTS][4] = {};
#pragma unroll 3
        for (int step = 0; step < 2 * PIRLS_GROUPS; step += PIRLS_DEPTH) {
            pirls_strip rows[4], right[JOINT_RIGHTS];
#pragma unroll
            for (int k = 0; k < PIRLS_DEPTH; k++) {
#pragma unroll
                for (int i = 0; i < 4; i++)
                    rows[i].steps[k] = view[pirls_tile_index(8 * i, 4 * (step + k))];
#pragma unroll
                for (int j = 0; j < JOINT_RIGHTS; j++)
                    right[j].steps[k] = __ldg(beta + 4 * JOINT_PADDED * (step + k) + 32 * j + lane);
            }
#pragma unroll
            for (int k = 0; k < 2 * JOINT_RIGHTS; k++)
                pirls_mma(sums[k % 2][k / 2], rows[k % 2 * 2], rows[k % 2 * 2 + 1], right[k / 2]);
        }
#pragma unroll
        for (int k = 0; k < 8 * JOINT_RIGHTS; k++)
            lines[(k / 8 * 8 + lane % 4 * 2 + k % 2) * PIRLS_GPU_LINE + k % 8 / 2 * 8 + lane / 4] =
                sums[k % 8 / 4][k / 8][k % 4];
    }

    __device__ __forceinline__ void find_etas(const pirls_gpu_joint_args &args, bool of_direction,
                                              long long, double, double *eta) {
#pragma unroll JOINT_UNROLL
        for (int first = 0; first < JOINT_ETAS; first += JOINT_LINES) {
            multiply((of_direction ? args.direction : args.beta) + 4 * first);
            __syncwarp();
#pragma unroll
            for (int k = 0; k < JOINT_LINES; k++)
                if (first + k < JOINT_ETAS)
                    eta[first + k] = lines[k * PIRLS_GPU_LINE + threadIdx.x % 32];
            __syncwarp();
        }
    }

    PIRLS_DEVICE_FN bool keeps(int eta) {
        return JOINT_ETAS <= JOINT_LINES || eta / JOINT_LINES == blockIdx.y;
    }
};

struct joint_gradient {
    double sums[JOINT_TOPS][JOINT_RIGHTS][4] = {};

    __device__ __forceinline__ void add(const joint_source &source, const double *slopes) {
        const int lane = threadIdx.x % 32;
        JOINT_EACH(k)
        if (source.keeps(k)) source.lines[k % JOINT_LINES * PIRLS_GPU_LINE + lane] = slopes[k];
        __syncwarp();
        const pirls_element *view = pirls_lane_view(source.tile);
        const double *own = source.lines + lane / 4 * PIRLS_GPU_LINE + lane % 4;
#pragma unroll 2
        for (int step = 0; step < PIRLS_STEPS; step += PIRLS_DEPTH) {
            pirls_strip right[JOINT_RIGHTS];
#pragma unroll
            for (int k = 0; k < JOINT_RIGHTS * PIRLS_DEPTH; k++)
                right[k / PIRLS_DEPTH].steps[k % PIRLS_DEPTH] =
                    own[k / PIRLS_DEPTH * 8 * PIRLS_GPU_LINE + 4 * (step + k % PIRLS_DEPTH)];
#pragma unroll
            for (int i = 0; i < JOINT_TOPS; i++) {
                pirls_strip top = pirls_strip_at(view, step, 2 * i), bottom = {};
                if (2 * i + 1 < PIRLS_GROUPS) bottom = pirls_strip_at(view, step, 2 * i + 1);
#pragma unroll
                for (int j = 0; j < JOINT_RIGHTS; j++) pirls_mma(sums[i][j], top, bottom, right[j]);
            }
        }
    }

    /* The warps add theirs in turn, where the first tile was. */
    __device__ __forceinline__ void store(double *part) const {
        const int lane = threadIdx.x % 32, warp = pirls_warp();
        double *total = (double *)pirls_shared;
#pragma unroll 1
        for (int turn = 0; turn < JOINT_WARPS; turn++) {
            __syncthreads();
            if (turn != warp) continue;
#pragma unroll
            for (int k = 0; k < JOINT_TOPS * JOINT_RIGHTS * 4; k++) {
                const int i = k / 4 / JOINT_RIGHTS, j = k / 4 % JOINT_RIGHTS,
                          group = 2 * i + k % 4 / 2;
                if (group == PIRLS_GROUPS) continue;
                double &sum =
                    total[(8 * j + lane % 4 * 2 + k % 2) * PIRLS_PANEL + 8 * group + lane / 4];
                sum = (turn ? sum : 0) + sums[i][j][k % 4];
            }
        }
        __syncthreads();
        for (int k = threadIdx.x; k < JOINT_LINES * PIRLS_PANEL; k += blockDim.x)
            part[PIRLS_GPU_TOTALS + blockIdx.y * JOINT_LINES * PIRLS_PANEL + k] = total[k];
    }
};
#else
enum { JOINT_WARPS = PIRLS_GPU_THREADS / 32, JOINT_PART = PIRLS_GPU_TOTALS };

struct joint_source {
    __device__ void start(const pirls_gpu_joint_args &, long long) {}
    __device__ void finish(const pirls_gpu_joint_args &, long long, double) {}

    __device__ __forceinline__ void find_etas(const pirls_gpu_joint_args &args, bool of_direction,
                                              long long index, double y, double *eta) {
        const pirls_gpu_extras &extras = args.extras;
        const double *products = args.products + of_direction * JOINT_ETAS * args.leading + index;
        JOINT_EACH(k) {
            const double *beta = (of_direction ? args.direction : args.beta) + k * extras.width;
            eta[k] = index < args.rows.span.count ? products[k * args.leading] : 0;
            if (extras.first_class > extras.base) eta[k] += beta[extras.base];
            if (JOINT_ORDINAL && y >= 1 && y <= extras.first_changed - extras.first_class)
                eta[k] += beta[extras.first_class + (int)y - 1];
        }
    }

    PIRLS_DEVICE_FN bool keeps(int) { return true; }
};

struct joint_gradient {
    __device__ void add(const joint_source &, const double *) {}
    __device__ void store(double *) const {}
};
#endif

/* Calls visit(index, row, etas) in every lane, for the warp's share of the span. */
template <class Visit>
PIRLS_DEVICE_FN void joint_for_rows(const pirls_gpu_joint_args &args, joint_source &source,
                                    Visit visit) {
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (long long top = (long long)blockIdx.x * blockDim.x + threadIdx.x - lane;
         top < args.rows.span.count; top += gridDim.x * blockDim.x) {
        source.start(args, top);
        joint_row row(args, top + lane);
        source.finish(args, top, row.y);
        double eta[JOINT_ETAS];
        source.find_etas(args, false, top + lane, row.y, eta);
        row.add_offsets(args, eta);
        visit(top + lane, row, eta);
    }
}

#if !JOINT_LADDER
extern "C" __global__ void __launch_bounds__(32 * JOINT_WARPS, 1)
    pirls_joint_pass(const pirls_gpu_joint_args args) {
    const pirls_gpu_call &call = *args.rows.call;
    joint_source source;
    joint_gradient gradient;
    double totals[PIRLS_GPU_TOTALS] = {};
    unsigned flags = 0;
    joint_for_rows(args, source, [&](long long index, joint_row &row, double *eta) {
        auto keep = [&](int number, double value) {
            if (number >= args.low && number < args.high)
                args.values[(number - args.low) * args.leading + index] = value;
        };
        totals[PIRLS_GPU_PRIOR_WEIGHT] += row.wp;
        if (call.stage.mode == PIRLS_STAGE_START) {
            row.check(call, totals, flags);
        } else {
            totals[PIRLS_GPU_DEVIANCE] += row.evaluate(args, 0, eta, flags);
            if (args.high > JOINT_ETAS)
                row.each_weight(
                    args, [&](int k) { return source.keeps(k); },
                    [&](int number, double w) { keep(JOINT_ETAS + number, w); });
        }
        JOINT_EACH(k)
        if (!JOINT_TILED) keep(k, row.slopes[k]);
        gradient.add(source, row.slopes);
    });
    double *part = args.parts + (long long)blockIdx.x * JOINT_PART;
    gradient.store(part);
    totals[PIRLS_GPU_FLAGS] = flags;
    if (blockIdx.y == 0) pirls_block_merge<PIRLS_GPU_TOTALS, 1 << PIRLS_GPU_FLAGS, 0>(totals, part);
}
#else
/* Lane r of each warp keeps the sums of rung r, so the body is compiled once. */
extern "C" __global__ void __launch_bounds__(32 * JOINT_WARPS, 1)
    pirls_joint_ladder(const pirls_gpu_joint_args args) {
    const pirls_gpu_call &call = *args.rows.call;
    const int lane = threadIdx.x % 32;
    joint_source source;
    double deviance = 0, movement = 0;
    unsigned flags = 0;
    joint_for_rows(args, source, [&](long long index, joint_row &row, const double *origin) {
        double slope[JOINT_ETAS], eta[JOINT_ETAS];
        source.find_etas(args, true, index, row.y, slope);
        JOINT_EACH(k)
        if (row.wp > 0) movement = fmax(movement, fabs(slope[k]) / (1 + fabs(origin[k])));
#pragma unroll 1
        for (int rung = 0; rung < args.rungs; rung++) {
            unsigned raised = 0;
            JOINT_EACH(k)
            eta[k] = origin[k] + call.step[rung] * slope[k];
            double sum = pirls_warp_sum(row.evaluate(args, rung, eta, raised));
            raised = pirls_warp_or(raised);
            if (lane == rung) deviance += sum, flags |= raised;
        }
    });
    double totals[PIRLS_GPU_LADDER_TOTALS];
#pragma unroll
    for (int k = 0; k < PIRLS_GPU_RUNGS; k++) {
        totals[k] = lane == k ? deviance : 0;
        totals[PIRLS_GPU_RUNG_FLAGS + k] = lane == k ? flags : 0;
    }
    totals[PIRLS_GPU_MOVEMENT] = movement;
    pirls_block_merge<PIRLS_GPU_LADDER_TOTALS, PIRLS_GPU_LADDER_FLAGS, 1 << PIRLS_GPU_MOVEMENT>(
        totals, args.parts + blockIdx.x * PIRLS_GPU_LADDER_TOTALS);
}
#endif
