/* The vectors of conjugate gradients on a panel's rest. A thread keeps to one lane, since every
 * stride is a multiple of their number. */

template <int COUNT>
PIRLS_DEVICE_FN void panel_merge_lanes(const double (&sums)[COUNT], double *parts) {
    constexpr int LANES = PIRLS_PANEL_LANES;
    double totals[COUNT * LANES];
#pragma unroll
    for (int k = 0; k < COUNT * LANES; k++)
        totals[k] = threadIdx.x % LANES == k % LANES ? sums[k / LANES] : 0;
    pirls_block_merge<COUNT * LANES, 0, 0>(totals, parts + blockIdx.x * COUNT * LANES);
}

PIRLS_KERNEL pirls_panel_turn(const pirls_panel_solver_args args) {
    const double turn = args.times[threadIdx.x % PIRLS_PANEL_LANES];
    PIRLS_FOR_EACH(k, args.count)
    args.direction[k] =
        args.r[k] * panel_inverse(args.reduced[k / PIRLS_PANEL_LANES]) + turn * args.direction[k];
}

PIRLS_KERNEL pirls_panel_curvature(const pirls_panel_solver_args args) {
    double sums[1] = {};
    PIRLS_FOR_EACH(k, args.count) sums[0] += args.direction[k] * args.image[k];
    panel_merge_lanes(sums, args.parts);
}

/* Its totals are the terms and the size. */
PIRLS_KERNEL pirls_panel_advance(const pirls_panel_solver_args args) {
    const double length = args.times[threadIdx.x % PIRLS_PANEL_LANES];
    double sums[2] = {};
    PIRLS_FOR_EACH(k, args.count) {
        const double diagonal = args.diagonal[k / PIRLS_PANEL_LANES];
        const double x = args.x[k] += length * args.direction[k];
        const double r = args.r[k] -= length * args.image[k];
        sums[0] += diagonal * x * x;
        sums[1] += r * (r * panel_inverse(args.reduced[k / PIRLS_PANEL_LANES]));
    }
    panel_merge_lanes(sums, args.parts);
}
