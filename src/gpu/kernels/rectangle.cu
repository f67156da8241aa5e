/* X'WX for a pair of panels, blockIdx.x, over a slice of the rows, blockIdx.y. Blocks that run
 * together so read the same rows, and all but the first find them in the L2 cache. The weights are
 * multiplied in as fragments leave shared memory.
 *
 * The eight warps cover the square two by four. */
enum {
    PIRLS_LEFT_GROUPS = PIRLS_GROUPS / 2,
    PIRLS_RIGHT_GROUPS = PIRLS_GROUPS / 4,
    PIRLS_PATCHES = PIRLS_LEFT_GROUPS / 2 * PIRLS_RIGHT_GROUPS
};

PIRLS_DEVICE_FN void pirls_add_tiles(const pirls_element *left, const pirls_element *right,
                                     const double *weights, double (&sums)[PIRLS_PATCHES][4]) {
    constexpr int UNROLL = PIRLS_UNROLL;
#pragma unroll UNROLL
    for (int step = 0; step < PIRLS_STEPS; step++) {
        double weighted[PIRLS_RIGHT_GROUPS];
#pragma unroll
        for (int j = 0; j < PIRLS_RIGHT_GROUPS; j++)
            weighted[j] = pirls_fragment(right, step, j) * weights[4 * step];
#pragma unroll
        for (int i = 0; i < PIRLS_LEFT_GROUPS; i += 2) {
            double top = pirls_fragment(left, step, i), bottom = pirls_fragment(left, step, i + 1);
#pragma unroll
            for (int j = 0; j < PIRLS_RIGHT_GROUPS; j++)
                pirls_mma(sums[i / 2 * PIRLS_RIGHT_GROUPS + j], top, bottom, weighted[j]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(PIRLS_GPU_THREADS, 1)
    pirls_rectangle(const pirls_gpu_tile_args args) {
    __shared__ double weights[PIRLS_STAGES][PIRLS_GPU_TILE_ROWS];
    pirls_element *tiles = (pirls_element *)pirls_shared;
    const pirls_gpu_span &span = args.rows.span;
    const long long hop = gridDim.y * PIRLS_GPU_TILE_ROWS;
    const int warp = threadIdx.x / 32;
    const int top = warp / 4 * PIRLS_LEFT_GROUPS, right = warp % 4 * PIRLS_RIGHT_GROUPS;
    int panels[2];
    pirls_panel_pair(blockIdx.x, panels[0], panels[1]);
    auto load = [&](long long index, int stage) {
        if (index < span.count) {
            int rows = pirls_tile_rows(span, index);
#pragma unroll
            for (int side = 0; side < 2; side++)
                pirls_tile_load<PIRLS_GPU_THREADS>(tiles + (2 * stage + side) * PIRLS_TILE, args.x,
                                                   pirls_span_row(span, index), rows,
                                                   panels[side] * PIRLS_WIDTH, threadIdx.x);
            if (warp == 0)
                pirls_copy_async<1>(&weights[stage][threadIdx.x], args.weight + index + threadIdx.x,
                                    threadIdx.x < rows);
        }
        pirls_copy_commit();
    };

    double sums[PIRLS_PATCHES][4] = {};
    long long index = blockIdx.y * PIRLS_GPU_TILE_ROWS;
#pragma unroll 1
    for (int stage = 0; stage < PIRLS_STAGES - 1; stage++) load(index + stage * hop, stage);
    for (int stage = 0; index < span.count; index += hop, stage = (stage + 1) % PIRLS_STAGES) {
        auto load_ahead = [&] {
            load(index + (PIRLS_STAGES - 1) * hop, (stage + PIRLS_STAGES - 1) % PIRLS_STAGES);
        };
        if (PIRLS_STAGES == 1) {
            __syncthreads();
            load_ahead();
        }
        pirls_copy_wait<(PIRLS_STAGES > 1 ? PIRLS_STAGES - 2 : 0)>();
        __syncthreads();
        /* Two warps share a tensor core. One copies while the other multiplies. */
        if (PIRLS_STAGES > 1 && (PIRLS_STAGES == 2 || warp < 4)) load_ahead();
        const pirls_element *view = pirls_lane_view(tiles + 2 * stage * PIRLS_TILE);
        pirls_add_tiles(view + pirls_tile_index(0, 8 * top),
                        view + PIRLS_TILE + pirls_tile_index(0, 8 * right),
                        &weights[stage][threadIdx.x % 4], sums);
        if (PIRLS_STAGES > 2 && warp >= 4) load_ahead();
    }

    double *part = args.parts + ((long long)blockIdx.x * gridDim.y + blockIdx.y) * PIRLS_PART;
#pragma unroll
    for (int k = 0; k < PIRLS_PATCHES; k++)
        pirls_patch_store(sums[k], top + k / PIRLS_RIGHT_GROUPS * 2, right + k % PIRLS_RIGHT_GROUPS,
                          part);
}
