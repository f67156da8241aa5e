/* A request for the sums of a panel, once the rows have their terms. The kernels run in this order
 * for each block, from the first. */

/* The regressor in a lane of the block, or -1. */
PIRLS_DEVICE_FN long long panel_regressor(const pirls_panel_sums_args &args, int lane) {
    const long long j = args.block * PIRLS_PANEL_LANES + lane - 1;
    return j < args.view.q ? j : -1;
}

/* The block of a row of X, and of X T - D C. */
PIRLS_DEVICE_FN panel_quad panel_block(const pirls_panel_sums_args &args, long long row,
                                       panel_quad &x) {
    const pirls_panel_view &view = args.view;
    const double *centres = view.centres + args.block * view.layout.rest.levels * PIRLS_PANEL_LANES;
#pragma unroll
    for (int lane = 0; lane < PIRLS_PANEL_LANES; lane++) {
        const long long j = panel_regressor(args, lane);
        x[lane] = j < 0 ? 0 : view.x[j * view.leading + row];
    }
    panel_quad z = x;
#pragma unroll
    for (int lane = 0; lane < PIRLS_PANEL_LANES; lane++) {
        const long long j = args.turned ? panel_regressor(args, lane) : 0;
#pragma unroll 1
        for (long long k = 0; k < j; k++) {
            const double times = view.transform[j * view.q + k];
            if (times != 0) z[lane] += times * view.x[k * view.leading + row];
        }
    }
    z.add(panel_row<PIRLS_PANEL_LANES>(view, centres, row), -1);
    return z;
}

/* As mend_weights in cpu/panel/sums.c. */
PIRLS_KERNEL pirls_panel_mend(const pirls_panel_sums_args args) {
    const pirls_panel_view &view = args.view;
    PIRLS_FOR_EACH(i, view.layout.groups.count) {
        double w = view.w[i];
        if (args.safe && w <= args.part * args.safe[i])
            w = (w > -args.part * args.safe[i] ? args.part : 1) * args.safe[i];
        view.w[i] = w + args.damping * view.wp[i];
    }
}

PIRLS_KERNEL pirls_panel_add_groups(const pirls_panel_sums_args args) {
    const pirls_panel_view &view = args.view;
    panel_add_up<PIRLS_PANEL_GROUP_SUMS>(
        view.layout.groups, view.sums, view.heads, [&](long long row, unsigned) {
            panel_quad x;
            const double w = view.w[row], g = args.block == 0 ? view.g[row] : 0;
            const panel_quad z = panel_block(args, row, x);
            return panel_values<PIRLS_PANEL_GROUP_SUMS>{
                {w * z[0] + g, w * z[1], w * z[2], w * z[3], w}};
        });
}

/* Its totals are the block of the shifts. */
PIRLS_KERNEL pirls_panel_find_means(const pirls_panel_sums_args args) {
    const pirls_panel_view &view = args.view;
    const long long groups = view.layout.groups.levels;
    panel_quad shifts = {};
    PIRLS_FOR_EACH(group, groups) {
        const auto sums = panel_read<PIRLS_PANEL_GROUP_SUMS>(view.sums, group);
        if (args.block == 0)
            view.gradient[group] = sums[0], view.diagonal[group] = sums[PIRLS_PANEL_WEIGHT];
        const panel_quad mean = panel_quad{{sums[0], sums[1], sums[2], sums[3]}}.scaled(
            panel_inverse(sums[PIRLS_PANEL_WEIGHT]));
        panel_write(view.means, args.block * groups + group, mean);
        shifts.add(mean, view.gradient[group]);
    }
    pirls_block_merge<PIRLS_PANEL_LANES, 0, 0>(shifts.lane,
                                               args.parts + blockIdx.x * PIRLS_PANEL_LANES);
}

/* Writes the block of Z and the records. After Z comes the gradient that the groups' own steps
 * leave. The totals are the block's squares of X, and then its X'g. A warp's records go by way of
 * shared memory, so that its stores lie side by side. */
PIRLS_KERNEL pirls_panel_centre(const pirls_panel_sums_args args) {
    constexpr int LANES = PIRLS_PANEL_LANES, PAIRS = PIRLS_PANEL_REST_SUMS / 2, PITCH = PAIRS + 1;
    __shared__ double2 staged[PIRLS_GPU_THREADS * PITCH];
    const pirls_panel_view &view = args.view;
    const pirls_panel_list &groups = view.layout.groups;
    const int lane = threadIdx.x % 32;
    double2 *own = staged + (threadIdx.x - lane) * PITCH;
    double totals[2 * LANES] = {};
    PIRLS_FOR_EACH(row, (groups.count + 31) / 32 * 32) {
        if (row < groups.count) {
            panel_quad x, z = panel_block(args, row, x);
            const double w = view.w[row], g = view.g[row];
            z.add(panel_read<LANES>(view.means, args.block * groups.levels + groups.keys[row]), -1);
            panel_quad pull = z.scaled(w);
            if (args.block == 0) view.z[view.q * view.leading + row] = pull[0] += g;
#pragma unroll
            for (int k = 0; k < LANES; k++) {
                const long long j = panel_regressor(args, k);
                if (j >= 0) view.z[j * view.leading + row] = z[k];
                totals[k] += w * x[k] * x[k];
                totals[LANES + k] += g * x[k];
            }
            own[lane * PITCH] = make_double2(pull[0], pull[1]);
            own[lane * PITCH + 1] = make_double2(pull[2], pull[3]);
            own[lane * PITCH + 2] = make_double2(w, g);
            own[lane * PITCH + 3] =
                make_double2(fabs(g), w * (1 - w * panel_inverse(view.diagonal[groups.keys[row]])));
        }
        if (view.layout.others == 0) continue;
        __syncwarp();
        for (int k = lane; k < 32 * PAIRS && row - lane + k / PAIRS < groups.count; k += 32)
            ((double2 *)view.records)[(row - lane) * PAIRS + k] =
                own[k / PAIRS * PITCH + k % PAIRS];
        __syncwarp();
    }
    pirls_block_merge<2 * LANES, 0, 0>(totals, args.parts + blockIdx.x * 2 * LANES);
}

PIRLS_KERNEL pirls_panel_add_rest(const pirls_panel_sums_args args) {
    const pirls_panel_view &view = args.view;
    panel_add_up<PIRLS_PANEL_REST_SUMS>(
        view.layout.rest, view.sums, view.heads, [&](long long entry, unsigned) {
            auto terms =
                panel_read<PIRLS_PANEL_REST_SUMS>(view.records, view.layout.entry_rows[entry]);
            if (args.block == 0) view.entry_w[entry] = terms[PIRLS_PANEL_WEIGHT];
            const double times = panel_times(view, entry);
            terms[PIRLS_PANEL_WEIGHT] *= times;
            terms[PIRLS_PANEL_REDUCED] *= times;
            terms[PIRLS_PANEL_SIZE] *= copysign(1.0, times);
            return terms.scaled(times);
        });
}

/* Its total is the noise. */
PIRLS_KERNEL pirls_panel_find_pulls(const pirls_panel_sums_args args) {
    const pirls_panel_view &view = args.view;
    const long long rest = view.layout.rest.levels, groups = view.layout.groups.levels;
    double noise[1] = {};
    PIRLS_FOR_EACH(level, rest) {
        const auto sums = panel_read<PIRLS_PANEL_REST_SUMS>(view.sums, level);
        const double weight = sums[PIRLS_PANEL_WEIGHT], size = sums[PIRLS_PANEL_SIZE];
        panel_write(view.pulls, args.block * rest + level,
                    panel_quad{{sums[0], sums[1], sums[2], sums[3]}});
        view.gradient[groups + level] = sums[PIRLS_PANEL_GRADIENT];
        view.diagonal[groups + level] = weight;
        view.reduced[level] = fmax(sums[PIRLS_PANEL_REDUCED], weight / 2);
        noise[0] += size * (size * panel_inverse(weight));
    }
    pirls_block_merge<1, 0, 0>(noise, args.parts + blockIdx.x);
}
