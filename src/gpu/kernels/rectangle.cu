/* X'WX for a pair of panels, blockIdx.x, over a slice of the rows, blockIdx.y. Blocks that run
 * together so read the same rows, and all but the first find them in the L2 cache. The weights are
 * multiplied in as fragments leave shared memory.
 *
 * The crew of eight covers the square two by four. Narrower strips would weight fewer columns, but
 * read half as much again from shared memory. */
enum {
    PIRLS_ACROSS = 4,
    PIRLS_LEFT_GROUPS = PIRLS_GROUPS * PIRLS_ACROSS / PIRLS_CREW,
    PIRLS_RIGHT_GROUPS = PIRLS_GROUPS / PIRLS_ACROSS,
    PIRLS_OWN = PIRLS_LEFT_GROUPS / 2 * PIRLS_RIGHT_GROUPS
};

PIRLS_DEVICE_FN void pirls_add_tiles(const pirls_element *left, const pirls_element *right,
                                     const double *weights, double (&sums)[PIRLS_OWN][4]) {
#pragma unroll 1
    for (int step = 0; step < PIRLS_STEPS; step += PIRLS_DEPTH) {
        pirls_strip weight, weighted[PIRLS_RIGHT_GROUPS];
#pragma unroll
        for (int k = 0; k < PIRLS_DEPTH; k++) weight.steps[k] = weights[4 * (step + k)];
#pragma unroll
        for (int j = 0; j < PIRLS_RIGHT_GROUPS; j++)
            weighted[j] = pirls_strip_at(right, step, j) * weight;
#pragma unroll
        for (int i = 0; i < PIRLS_LEFT_GROUPS; i += 2) {
            pirls_strip top = pirls_strip_at(left, step, i),
                        bottom = pirls_strip_at(left, step, i + 1);
#pragma unroll
            for (int j = 0; j < PIRLS_RIGHT_GROUPS; j++)
                pirls_mma(sums[i / 2 * PIRLS_RIGHT_GROUPS + j], top, bottom, weighted[j]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(32 * (PIRLS_CREW + PIRLS_SLOTS), 1)
    pirls_rectangle(const pirls_gpu_tile_args args) {
    __shared__ double weights[PIRLS_SLOTS][PIRLS_GPU_TILE_ROWS];
    pirls_element *tiles = (pirls_element *)pirls_shared; /* two a slot */
    const pirls_gpu_span &span = args.rows.span;
    const int warp = pirls_warp(), lane = threadIdx.x % 32;
    pirls_pipeline pipeline(span, blockIdx.y, gridDim.y);
    if (warp >= PIRLS_CREW) {
        const int slot = warp - PIRLS_CREW;
        int left, right;
        pirls_panel_pair(blockIdx.x, left, right);
        return pipeline.produce(slot, [&](long long index) {
            int rows = pirls_tile_rows(span, index);
#pragma unroll 1
            for (int side = 0; side < 2; side++)
                pirls_tile_load<32>(tiles + (2 * slot + side) * PIRLS_TILE, args.x,
                                    pirls_span_row(span, index), rows,
                                    (side ? right : left) * PIRLS_PANEL, lane);
            weights[slot][lane] = lane < rows ? args.weight[index + lane] : 0;
            pirls_copy_wait();
        });
    }

    const int top = warp / PIRLS_ACROSS * PIRLS_LEFT_GROUPS,
              right = warp % PIRLS_ACROSS * PIRLS_RIGHT_GROUPS;
    double sums[PIRLS_OWN][4] = {};
    pipeline.consume([&](int slot) {
        const pirls_element *view = pirls_lane_view(tiles + 2 * slot * PIRLS_TILE);
        pirls_add_tiles(view + pirls_tile_index(0, 8 * top),
                        view + PIRLS_TILE + pirls_tile_index(0, 8 * right),
                        &weights[slot][lane % 4], sums);
    });
    double *part = args.parts + ((long long)blockIdx.x * gridDim.y + blockIdx.y) * PIRLS_PART;
#pragma unroll
    for (int k = 0; k < PIRLS_OWN; k++)
        pirls_patch_store(sums[k], top + k / PIRLS_RIGHT_GROUPS * 2, right + k % PIRLS_RIGHT_GROUPS,
                          part);
}
