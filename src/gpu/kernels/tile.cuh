/* A tile is 32 rows of a panel of the design, in shared memory and in the design's own layout. A
 * panel is PIRLS_GROUPS groups of 8 columns. The host defines the PIRLS_ settings; see plan.c.
 *
 * A warp reads a tile in 8 steps of 4 rows. A fragment is one step of one group, with row
 * lane % 4 and column lane / 4 in each lane. PIRLS_PITCH puts those in different banks. */
typedef PIRLS_ELEMENT pirls_element;

enum {
    PIRLS_PANEL = 8 * PIRLS_GROUPS,
    PIRLS_STEPS = PIRLS_GPU_TILE_ROWS / 4,
    PIRLS_TILE = PIRLS_PITCH * (PIRLS_BY_ROWS ? (int)PIRLS_GPU_TILE_ROWS : (int)PIRLS_PANEL),
    PIRLS_PART = PIRLS_GPU_TOTALS + PIRLS_PANEL + PIRLS_PANEL * PIRLS_PANEL
};

extern __shared__ __align__(16) unsigned char pirls_shared[];

PIRLS_DEVICE_FN int pirls_tile_index(int row, int column) {
    return PIRLS_BY_ROWS ? row * PIRLS_PITCH + column : column * PIRLS_PITCH + row;
}

/* The rows of the tile that starts at `index` in the span: 32, or fewer at its end. */
PIRLS_DEVICE_FN int pirls_tile_rows(const pirls_gpu_span &span, long long index) {
    long long left = span.count - index;
    return left < PIRLS_GPU_TILE_ROWS ? (int)left : PIRLS_GPU_TILE_ROWS;
}

/* Where this lane's fragments start. */
PIRLS_DEVICE_FN const pirls_element *pirls_lane_view(const pirls_element *tile) {
    return tile + pirls_tile_index(threadIdx.x % 4, threadIdx.x % 32 / 4);
}

PIRLS_DEVICE_FN double pirls_fragment(const pirls_element *view, int step, int group) {
    return view[pirls_tile_index(4 * step, 8 * group)];
}

/* The fragments of one group over PIRLS_DEPTH steps. A plain product waits for the tensor cores to
 * drain, so the weights go in for several steps at once. */
struct pirls_strip {
    double steps[PIRLS_DEPTH];

    __device__ __forceinline__ pirls_strip operator*(const pirls_strip &other) const {
        pirls_strip product;
#pragma unroll
        for (int k = 0; k < PIRLS_DEPTH; k++) product.steps[k] = steps[k] * other.steps[k];
        return product;
    }
};

PIRLS_DEVICE_FN pirls_strip pirls_strip_at(const pirls_element *view, int step, int group) {
    pirls_strip strip;
#pragma unroll
    for (int k = 0; k < PIRLS_DEPTH; k++) strip.steps[k] = pirls_fragment(view, step + k, group);
    return strip;
}

/* Adds [top bottom]' right to a patch of 16 by 8 sums. */
PIRLS_DEVICE_FN void pirls_mma(double *sums, const pirls_strip &top, const pirls_strip &bottom,
                               const pirls_strip &right) {
#if PIRLS_TENSOR
    pirls_tensor_steps<PIRLS_DEPTH>(sums, top.steps, bottom.steps, right.steps);
#else
    static_assert(PIRLS_DEPTH == 1, "only tensor cores gain from more");
#pragma unroll 1
    for (int k = 0; k < 4; k++) {
        int row = (threadIdx.x & 28) + k, column = threadIdx.x % 4 * 8 + k;
        double a = __shfl_sync(PIRLS_ALL_LANES, *top.steps, row);
        double b = __shfl_sync(PIRLS_ALL_LANES, *bottom.steps, row);
        double c = __shfl_sync(PIRLS_ALL_LANES, *right.steps, column);
        double d = __shfl_sync(PIRLS_ALL_LANES, *right.steps, column + 4);
        sums[0] = fma(a, c, sums[0]);
        sums[1] = fma(a, d, sums[1]);
        sums[2] = fma(b, c, sums[2]);
        sums[3] = fma(b, d, sums[3]);
    }
#endif
}

/* Writes a patch, whose corner is at these groups, to the square of the block's part. */
PIRLS_DEVICE_FN void pirls_patch_store(const double *sums, int top, int right, double *part) {
    double *corner = part + PIRLS_GPU_TOTALS + PIRLS_PANEL +
                     (8 * right + threadIdx.x % 4 * 2) * PIRLS_PANEL + 8 * top +
                     threadIdx.x % 32 / 4;
    corner[0] = sums[0];
    corner[PIRLS_PANEL] = sums[1];
    if (top + 1 == PIRLS_GROUPS) return;
    corner[8] = sums[2];
    corner[PIRLS_PANEL + 8] = sums[3];
}

/* Through a shuffle, so that the compiler knows that the lanes agree. */
PIRLS_DEVICE_FN int pirls_warp() { return __shfl_sync(PIRLS_ALL_LANES, threadIdx.x / 32, 0); }

/* A block that shares its tiles has a crew of PIRLS_CREW warps, which do nothing but multiply, and
 * then one warp for each of its PIRLS_SLOTS slots of shared memory, which fills it. The block takes
 * tile `first` of the span and every `every`-th after it, through the slots in turn. */
struct pirls_pipeline {
    pirls_signal *full, *empty;
    long long index, hop, count;

    __device__ __forceinline__ pirls_pipeline(const pirls_gpu_span &span, int first, int every)
        : index(first * PIRLS_GPU_TILE_ROWS), hop(every * PIRLS_GPU_TILE_ROWS), count(span.count) {
        __shared__ pirls_signal signals[2][PIRLS_SLOTS];
        full = signals[0];
        empty = signals[1];
#if PIRLS_BULK
        pirls_bulk_open();
#endif
        if (threadIdx.x < PIRLS_SLOTS) {
            pirls_signal_init(full + threadIdx.x, 1);
            pirls_signal_init(empty + threadIdx.x, PIRLS_CREW);
        }
        __syncthreads();
    }

    /* Calls fill(index) for each tile of the slot. */
    template <typename Fill> __device__ __forceinline__ void produce(int slot, Fill fill) {
        index += slot * hop;
        for (int parity = 0; index < count; parity ^= 1) {
            fill(index);
            pirls_signal_raise<PIRLS_CREW + 1>(full + slot, 1 + 2 * slot);
            index += PIRLS_SLOTS * hop;
            if (index < count)
                pirls_signal_await<PIRLS_CREW + 1>(empty + slot, 2 + 2 * slot, parity);
        }
    }

    /* Calls use(slot) for each tile of the block. */
    template <typename Use> __device__ __forceinline__ void consume(Use use) {
        long long left = (count - index + hop - 1) / hop;
        for (int slot = 0, parity = 0; left > 0; left--) {
            pirls_signal_await<PIRLS_CREW + 1>(full + slot, 1 + 2 * slot, parity);
            use(slot);
            if (left > PIRLS_SLOTS) pirls_signal_raise<PIRLS_CREW + 1>(empty + slot, 2 + 2 * slot);
            if (++slot == PIRLS_SLOTS) slot = 0, parity ^= 1;
        }
    }
};
