/* The Gram matrix of a packed matrix, for a pair of panels, blockIdx.x, over a slice of its rows,
 * blockIdx.y. A panel is paired with itself too. The tiles hold pirls_words in place of doubles, so
 * each of their steps is 16 rows of the design. */
enum {
    PIRLS_ACROSS = PIRLS_CREW / 2,
    PIRLS_LEFT_GROUPS = PIRLS_GROUPS / 2,
    PIRLS_RIGHT_GROUPS = PIRLS_GROUPS / PIRLS_ACROSS,
    PIRLS_OWN = PIRLS_LEFT_GROUPS / 2 * PIRLS_RIGHT_GROUPS,
    PIRLS_RECENT_TILES = 64 /* tensor cores round their sums towards zero */
};

PIRLS_DEVICE_FN void pirls_add_tiles(const pirls_words *left, const pirls_words *right,
                                     float (&sums)[PIRLS_OWN][4]) {
#pragma unroll
    for (int step = 0; step < PIRLS_STEPS; step++) {
        pirls_words others[PIRLS_RIGHT_GROUPS];
#pragma unroll
        for (int j = 0; j < PIRLS_RIGHT_GROUPS; j++)
            others[j] = right[pirls_tile_index(4 * step, 8 * j)];
#pragma unroll
        for (int i = 0; i < PIRLS_LEFT_GROUPS; i += 2) {
            const pirls_words top = left[pirls_tile_index(4 * step, 8 * i)],
                              bottom = left[pirls_tile_index(4 * step, 8 * i + 8)];
#pragma unroll
            for (int j = 0; j < PIRLS_RIGHT_GROUPS; j++)
                pirls_rough_mma<true>(sums[i / 2 * PIRLS_RIGHT_GROUPS + j], top, bottom, others[j]);
        }
    }
}

/* Moves the sums to the part, in which each place is one lane's alone, so the order is fixed. */
PIRLS_DEVICE_FN void pirls_settle(float (&sums)[PIRLS_OWN][4], bool first, double *corner) {
#pragma unroll
    for (int own = 0; own < PIRLS_OWN; own++)
#pragma unroll
        for (int k = 0; k < 4; k++) {
            double *place = corner + (8 * (own % PIRLS_RIGHT_GROUPS) + k % 2) * PIRLS_PANEL +
                            16 * (own / PIRLS_RIGHT_GROUPS) + 8 * (k / 2);
            if (first)
                *place = sums[own][k];
            else
                atomicAdd(place, (double)sums[own][k]);
            sums[own][k] = 0;
        }
}

extern "C" __global__ void __launch_bounds__(32 * (PIRLS_CREW + PIRLS_SLOTS), 1)
    pirls_rough_rectangle(const pirls_gpu_tile_args args) {
    pirls_element *tiles = (pirls_element *)pirls_shared; /* two a slot */
    const pirls_gpu_span &span = args.rows.span;
    const int warp = pirls_warp(), lane = threadIdx.x % 32;
    int left, right;
    pirls_panel_pair(blockIdx.x, left, right);
    const int sides = left == --right ? 1 : 2;
    pirls_pipeline pipeline(span, blockIdx.y, gridDim.y);
    if (warp >= PIRLS_CREW) {
        const int slot = warp - PIRLS_CREW;
        return pipeline.produce(slot, [&](long long index) {
#pragma unroll 1
            for (int side = 0; side < sides; side++)
                pirls_tile_load<32>(tiles + (2 * slot + side) * PIRLS_TILE, args.x, index,
                                    pirls_tile_rows(span, index),
                                    (side ? right : left) * PIRLS_PANEL, lane);
            pirls_copy_wait();
        });
    }

    const int top = 8 * PIRLS_LEFT_GROUPS * (warp / PIRLS_ACROSS),
              first = 8 * PIRLS_RIGHT_GROUPS * (warp % PIRLS_ACROSS);
    const bool wanted = sides == 2 || top < first + 8 * PIRLS_RIGHT_GROUPS;
    double *corner = args.parts + ((long long)blockIdx.x * gridDim.y + blockIdx.y) * PIRLS_PART +
                     PIRLS_GPU_TOTALS + (1 + first + lane % 4 * 2) * PIRLS_PANEL + top + lane / 4;
    float sums[PIRLS_OWN][4] = {};
    int count = 0;
    pipeline.consume([&](int slot) {
        if (!wanted) return;
        const pirls_words *view =
            (const pirls_words *)pirls_lane_view(tiles + 2 * slot * PIRLS_TILE);
        pirls_add_tiles(view + top, view + (sides - 1) * PIRLS_TILE + first, sums);
        if (++count % PIRLS_RECENT_TILES == 0)
            pirls_settle(sums, count == PIRLS_RECENT_TILES && !args.continues, corner);
    });
    pirls_settle(sums, count < PIRLS_RECENT_TILES && !args.continues, corner);
}
