/* A panel's linear maps: eta, the product with the reduced matrix, and the groups' part of a step.
 */

PIRLS_DEVICE_FN double panel_eta(const pirls_panel_view &view, const double *beta, long long row) {
    const pirls_panel_list &groups = view.layout.groups;
    const double *effects = beta + view.q;
    double eta = effects[groups.keys[row]] + panel_row<1>(view, effects + groups.levels, row)[0];
#pragma unroll 4
    for (int j = 0; j < (int)view.q; j++) eta += beta[j] * view.x[j * view.leading + row];
    return eta;
}

PIRLS_KERNEL pirls_panel_eta(const pirls_panel_map_args args) {
    const pirls_panel_view &view = args.view;
    PIRLS_FOR_EACH(index, args.span.count) {
        const long long row = args.span.first + index;
        const double eta = panel_eta(view, args.v, row);
        args.out[index] = view.offset ? eta + view.offset[row] : eta;
    }
}

/* Each group's weighted mean of D v. */
template <int WIDTH> PIRLS_DEVICE_FN void panel_average(const pirls_panel_map_args &args) {
    const pirls_panel_view &view = args.view;
    panel_add_up<WIDTH>(
        view.layout.groups, args.out, view.heads,
        [&](long long row, unsigned) {
            return panel_row<WIDTH>(view, args.v, row).scaled(view.w[row]);
        },
        [&](unsigned group) { return panel_inverse(view.diagonal[group]); });
}

PIRLS_KERNEL pirls_panel_average(const pirls_panel_map_args args) { panel_average<1>(args); }

PIRLS_KERNEL pirls_panel_average_quads(const pirls_panel_map_args args) {
    panel_average<PIRLS_PANEL_LANES>(args);
}

/* S v, once the view's `sums` are those means. */
PIRLS_KERNEL pirls_panel_pull(const pirls_panel_map_args args) {
    constexpr int LANES = PIRLS_PANEL_LANES;
    const pirls_panel_view &view = args.view;
    const pirls_panel_layout &layout = view.layout;
    panel_add_up<LANES>(layout.rest, args.out, view.heads, [&](long long entry, unsigned level) {
        const double w = view.entry_w[entry];
        const panel_quad mean = panel_read<LANES>(view.sums, layout.entry_groups[entry]);
        panel_quad sum;
        if (layout.mates || layout.others * layout.plain == 1) {
            sum = panel_read<LANES>(args.v, level);
#pragma unroll
            for (int k = 0; k < PIRLS_PANEL_MATED - 1; k++)
                if (k < layout.others - 1)
                    sum.add(panel_read<LANES>(args.v, layout.mates[k * layout.rest.count + entry]));
        } else {
            sum = panel_row<LANES>(view, args.v, layout.entry_rows[entry]);
        }
        sum.add(mean, -1);
        return sum.scaled(w * panel_times(view, entry));
    });
}

/* Its total is the gain. */
PIRLS_KERNEL pirls_panel_complete(const pirls_panel_step_args args) {
    constexpr int LANES = PIRLS_PANEL_LANES;
    const pirls_panel_view &view = args.view;
    const long long groups = view.layout.groups.levels;
    double gain[1] = {};
    PIRLS_FOR_EACH(group, groups) {
        double step = args.moves ? view.means[group * LANES] : 0;
        const double pull = step * view.diagonal[group];
        if (args.closed && step > -0.999) step = log1p(step);
        gain[0] += pull * step;
        for (long long j = 0; j < view.q; j++) {
            const long long at = ((j + 1) / LANES * groups + group) * LANES + (j + 1) % LANES;
            if (args.slopes[j] != 0) step -= args.slopes[j] * view.means[at];
        }
        args.out[group] = view.layout.others ? step - args.out[group] : step;
    }
    pirls_block_merge<1, 0, 0>(gain, args.parts + blockIdx.x);
}
