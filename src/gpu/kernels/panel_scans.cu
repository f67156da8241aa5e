/* Questions about a panel's rows that would otherwise bring them to the host. */

/* As add_marks in results/absorbed/rows.c. */
PIRLS_KERNEL pirls_panel_mark(const pirls_panel_mark_args args) {
    double marks[2] = {};
    PIRLS_FOR_EACH(i, args.rows) {
        double value = args.values ? args.values[i] : 1;
        if (args.codes) value *= pirls_order_of_place(args.codes[i] - (unsigned)args.first_level);
        if (isinf(value)) value = 0;
        marks[0] += pirls_order_of_place(args.order[i]) * value;
        marks[1] += fabs(value);
    }
    pirls_block_merge<2, 0, 0>(marks, args.parts + 2 * blockIdx.x);
}

PIRLS_DEVICE_FN int panel_side(const pirls_panel_scan_args &args, double y) {
    return y == 0 ? args.sides[0] : y == 1 ? args.sides[1] : 0;
}

/* Shares the numbers below `count` among the threads. The total is how many pass the test. */
template <typename Test>
PIRLS_DEVICE_FN void panel_count(const pirls_panel_scan_args &args, long long count, Test test) {
    double passed[1] = {};
    PIRLS_FOR_EACH(i, count) passed[0] += test(i);
    pirls_block_merge<1, 0, 0>(passed, args.parts + blockIdx.x);
}

/* Counts the responses that might have a side, and are neither 0 nor 1. */
PIRLS_KERNEL pirls_panel_find_states(const pirls_panel_scan_args args) {
    const pirls_panel_view &view = args.view;
    panel_count(args, view.layout.groups.count, [&](long long i) {
        const double y = view.y[i];
        const bool counts = view.wp[i] > 0;
        view.states[i] = counts << (panel_side(args, y) + 1);
        return counts && (y < 0 || (y >= args.bound && y != 1));
    });
}

PIRLS_KERNEL pirls_panel_find_light(const pirls_panel_scan_args args) {
    const pirls_panel_view &view = args.view;
    panel_count(args, view.layout.groups.count, [&](long long i) {
        const double wp = view.wp[i];
        return view.w[i] <= args.bound + 1e-12 * (wp + view.diagonal[view.layout.groups.keys[i]]) &&
               wp > 0 && panel_side(args, view.y[i]) != 0;
    });
}

/* How many rows of each level have each state. */
PIRLS_KERNEL pirls_panel_tally(const pirls_panel_scan_args args) {
    const pirls_panel_view &view = args.view;
    const pirls_panel_list list = args.of_rest ? view.layout.rest : view.layout.groups;
    panel_add_up<PIRLS_PANEL_STATES>(list, view.sums, view.heads, [&](long long entry, unsigned) {
        const int state = view.states[args.of_rest ? view.layout.entry_rows[entry] : entry];
        return panel_values<PIRLS_PANEL_STATES>{
            {(double)(state == 1), (double)(state == 2), (double)(state == 4)}};
    });
}

/* Marks and counts the levels that are pure, or have one row. `out` says which have any. */
PIRLS_KERNEL pirls_panel_judge(const pirls_panel_scan_args args) {
    const pirls_panel_view &view = args.view;
    const long long groups = view.layout.groups.levels, first = args.of_rest ? groups : 0;
    panel_count(args, args.of_rest ? view.layout.rest.levels : groups, [&](long long level) {
        const auto tally = panel_read<PIRLS_PANEL_STATES>(view.sums, level);
        const double rows = tally[0] + tally[1] + tally[2];
        const int pure = rows == 0 ? 0 : rows == tally[0] ? 1 : rows == tally[2] ? 4 : 0;
        args.out[first + level] = rows > 0;
        return (view.marks[first + level] = args.singles ? rows == 1 : pure) != 0;
    });
}

/* Clears and counts the states of the marked levels' rows. Only those get a cell of 0. */
PIRLS_KERNEL pirls_panel_drop(const pirls_panel_scan_args args) {
    const pirls_panel_view &view = args.view;
    const pirls_panel_layout &layout = view.layout;
    panel_count(args, layout.groups.count, [&](long long i) {
        int marked = view.marks[layout.groups.keys[i]];
        for (long long k = 0; k < layout.others; k++)
            marked |= view.marks[layout.groups.levels + layout.codes[k * layout.groups.count + i]];
        const bool dropped = marked && view.states[i];
        if (dropped) view.states[i] = 0;
        args.cells[i] = !dropped;
        return dropped;
    });
}

/* For the rows whose numbers are the `cells`. */
PIRLS_KERNEL pirls_panel_lose(const pirls_panel_scan_args args) {
    const pirls_panel_view &view = args.view;
    PIRLS_FOR_EACH(k, args.count) {
        const long long i = args.cells[k];
        args.lost[k] = {i, view.layout.groups.keys[i], view.layout.order[i], view.y[i], view.wp[i],
                        0};
        view.wp[i] = 0;
    }
}

PIRLS_KERNEL pirls_panel_weigh(const pirls_panel_scan_args args) {
    PIRLS_FOR_EACH(k, args.count)
    args.view.wp[args.lost[k].row] = args.restored ? args.lost[k].wp : 0;
}

PIRLS_KERNEL pirls_panel_lost_slopes(const pirls_panel_scan_args args) {
    PIRLS_FOR_EACH(k, args.count) args.out[k] = panel_eta(args.view, args.v, args.lost[k].row);
}

PIRLS_KERNEL pirls_panel_lead(const pirls_panel_scan_args args) {
    const pirls_panel_view &view = args.view;
    const pirls_panel_list &groups = view.layout.groups;
    PIRLS_FOR_EACH(group, groups.levels) {
        long long i = groups.starts[group];
        while (i < groups.starts[group + 1] && !(view.wp[i] > 0)) i++;
        args.out[group] = i < groups.starts[group + 1] ? panel_row<1>(view, args.v, i)[0]
                                                       : __longlong_as_double(-1);
    }
}
