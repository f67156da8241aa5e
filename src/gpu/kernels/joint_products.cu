/* The matrices of many weights at once, over a slice of the rows, blockIdx.y.
 *
 * The sum of w x_a x_b, for each weight w and each a <= b, is one product of two matrices: of the
 * products x_a x_b by the weights. A lane forms such a product as its fragments leave shared
 * memory, and it then serves all the block's weights. No entry is found twice, and nothing is spent
 * on the corners of a triangle.
 *
 * Each four lanes of the crew have a run of products: those of one column b with JOINT_RUN columns
 * from a on. Runs are numbered by a and then by b. A warp so has JOINT_TOPS patches' height of
 * products, by JOINT_RIGHTS patches' width of weights. Blocks that run together read the same rows,
 * as in rectangle.cu. */
enum {
    JOINT_RUN = 2 * JOINT_TOPS,
    JOINT_WEIGHTS = 8 * JOINT_RIGHTS,
    JOINT_SLOT = PIRLS_SHARED_BYTES / PIRLS_SLOTS
};

/* Past the last, `a` is past the width. */
struct joint_run {
    int a = 0, b;

    __device__ __forceinline__ joint_run(int number, int width) {
        for (; a < width && number >= width - a; a += JOINT_RUN) number -= width - a;
        b = a + number;
    }
};

PIRLS_DEVICE_FN void joint_add_tile(const pirls_element *first, const pirls_element *second,
                                    const double *weights,
                                    double (&sums)[JOINT_TOPS][JOINT_RIGHTS][4]) {
#pragma unroll 1
    for (int step = 0; step < PIRLS_STEPS; step += PIRLS_DEPTH) {
        const pirls_strip b = pirls_strip_at(second, step, 0);
        pirls_strip products[JOINT_RUN];
#pragma unroll
        for (int i = 0; i < JOINT_RUN; i++)
            products[i] = pirls_strip_at(first + pirls_tile_index(0, i), step, 0) * b;
#pragma unroll
        for (int j = 0; j < JOINT_RIGHTS; j++) {
            pirls_strip right;
#pragma unroll
            for (int k = 0; k < PIRLS_DEPTH; k++)
                right.steps[k] = weights[8 * j * PIRLS_GPU_LINE + 4 * (step + k)];
#pragma unroll
            for (int i = 0; i < JOINT_TOPS; i++)
                pirls_mma(sums[i][j], products[2 * i], products[2 * i + 1], right);
        }
    }
}

/* A warp starts to copy a tile's rows of the block's weights. */
PIRLS_DEVICE_FN void joint_load_weights(double *lines, const pirls_gpu_products_args &args,
                                        int first, long long index) {
    const int line = threadIdx.x % 32 / 16, row = threadIdx.x % 16 * 2;
    const double *from = args.weights + (first + line) * args.leading + index + row;
#pragma unroll 4
    for (int k = line; k < JOINT_WEIGHTS; k += 2, from += 2 * args.leading)
        pirls_copy_async<2>(lines + k * PIRLS_GPU_LINE + row, from,
                            first + k < args.weight_count ? 2 : 0);
}

extern "C" __global__ void __launch_bounds__(32 * (PIRLS_CREW + PIRLS_SLOTS), JOINT_BLOCKS)
    pirls_joint_products(const pirls_gpu_products_args args) {
    const pirls_gpu_span &span = args.rows.span;
    const int warp = pirls_warp(), lane = threadIdx.x % 32;
    const int first_weight = blockIdx.x / args.shares * JOINT_WEIGHTS;
    auto tile_of = [](int slot) { return (pirls_element *)(pirls_shared + slot * JOINT_SLOT); };
    pirls_pipeline pipeline(span, blockIdx.y, gridDim.y);
    if (warp >= PIRLS_CREW) {
        pirls_element *tile = tile_of(warp - PIRLS_CREW);
        const bool has_classes = args.extras.first_changed > args.extras.first_class;
        return pipeline.produce(warp - PIRLS_CREW, [&](long long index) {
            joint_load_weights((double *)(tile + PIRLS_TILE), args, first_weight, index);
            joint_tile_start(tile, args.x, span, index);
            joint_tile_finish(tile, args.x, args.extras, span, index,
                              has_classes ? pirls_observe(args.rows, index + lane).y : 0);
        });
    }

    const int width = args.extras.width, first = (blockIdx.x % args.shares * PIRLS_CREW + warp) * 8;
    const joint_run run(first + lane / 4, width);
    const bool busy = joint_run(first, width).a < width;
    const int a = pirls_tile_index(lane % 4, run.a < width ? run.a : 0),
              b = pirls_tile_index(lane % 4, run.a < width ? run.b : 0);
    double sums[JOINT_TOPS][JOINT_RIGHTS][4] = {};
    pipeline.consume([&](int slot) {
        const pirls_element *tile = tile_of(slot);
        const double *weights = (const double *)(tile + PIRLS_TILE);
        if (busy)
            joint_add_tile(tile + a, tile + b, weights + lane / 4 * PIRLS_GPU_LINE + lane % 4,
                           sums);
    });
    const int count = width * (width + 1) / 2;
    double *part = args.parts + (long long)blockIdx.y * args.weight_count * count +
                   run.b * (run.b + 1) / 2 + run.a;
#pragma unroll
    for (int k = 0; k < JOINT_TOPS * JOINT_RIGHTS * 4; k++) {
        const int i = k / 4 / JOINT_RIGHTS, j = k / 4 % JOINT_RIGHTS, place = 2 * i + k % 4 / 2;
        const int weight = first_weight + 8 * j + lane % 4 * 2 + k % 2;
        if (run.a < width && run.a + place <= run.b && weight < args.weight_count)
            part[weight * count + place] = sums[i][j][k % 4];
    }
}
