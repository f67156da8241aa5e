/* Putting a panel's rows in order, around the sort of sort.cu. */

PIRLS_KERNEL pirls_panel_cells(const pirls_panel_sort_args args) {
    auto cell = [&](long long i) {
        return (unsigned)((long long)pirls_load(args.codes, args.order ? args.order[i] : i, 0) -
                          args.first_code);
    };
    bool falls = false;
    PIRLS_FOR_EACH(i, args.layout.groups.count) {
        args.cells[i] = cell(i);
        falls |= !args.order && i > 0 && cell(i - 1) > cell(i);
    }
    if (__any_sync(PIRLS_ALL_LANES, falls) && threadIdx.x % 32 == 0) *args.unsorted = 1;
}

/* Without an `order`, the rows were sorted already. */
PIRLS_KERNEL pirls_panel_group_keys(const pirls_panel_sort_args args) {
    PIRLS_FOR_EACH(i, args.layout.groups.count) {
        if (!args.order) args.layout.order[i] = (unsigned)i;
        args.layout.groups.keys[i] = args.cells[args.layout.order[i]];
    }
}

PIRLS_KERNEL pirls_panel_rest_keys(const pirls_panel_sort_args args) {
    const pirls_panel_layout &layout = args.layout;
    PIRLS_FOR_EACH(i, layout.groups.count) {
        const long long entry = args.other * layout.groups.count + i;
        const unsigned row = layout.entry_rows[entry];
        layout.codes[entry] = args.cells[i] + (unsigned)args.first_level;
        layout.rest.keys[entry] = args.cells[row] + (unsigned)args.first_level;
        layout.entry_groups[entry] = layout.groups.keys[row];
    }
}

PIRLS_DEVICE_FN void panel_find_starts(const pirls_panel_list &list) {
    PIRLS_FOR_EACH(level, list.levels + 1) {
        long long low = 0, high = list.count;
        while (low < high) {
            const long long middle = (low + high) / 2;
            if (list.keys[middle] < level)
                low = middle + 1;
            else
                high = middle;
        }
        list.starts[level] = low;
    }
}

PIRLS_KERNEL pirls_panel_index(const pirls_panel_sort_args args) {
    const pirls_panel_layout &layout = args.layout;
    panel_find_starts(layout.groups);
    panel_find_starts(layout.rest);
    PIRLS_FOR_EACH(entry, layout.mates ? layout.rest.count : 0) {
        const long long rows = layout.groups.count, own = entry / rows;
        for (long long k = 0; k < layout.others - 1; k++)
            layout.mates[k * layout.rest.count + entry] =
                layout.codes[(k + (k >= own)) * rows + layout.entry_rows[entry]];
    }
}

PIRLS_KERNEL pirls_panel_place(const pirls_panel_place_args args) {
    bool unclean = false;
    PIRLS_FOR_EACH(i, args.rows) {
        const double value = args.scale * pirls_load(args.values, args.order[i] * args.step, 1);
        unclean |= !isfinite(args.out[i] = value);
    }
    if (__any_sync(PIRLS_ALL_LANES, unclean) && threadIdx.x % 32 == 0 && args.unclean)
        *args.unclean = 1;
}
