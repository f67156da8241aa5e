/* Sets of the levels of a panel's rest, as trees whose roots are their least members. Threads join
 * them in any order, but choose what to join from the `roots` of the sweep before. So the sets
 * after each sweep are the same in every run. */

PIRLS_DEVICE_FN int panel_root(volatile int *parents, int level) {
    for (int parent; (parent = parents[level]) != level;) {
        const int above = parents[parent];
        if (above != parent) parents[level] = above;
        level = above;
    }
    return level;
}

/* Plain reads may be out of date, but a parent that two levels once shared still proves them one.
 */
PIRLS_DEVICE_FN void panel_join(int *parents, int a, int b) {
    if (parents[a] == parents[b]) return;
    for (a = panel_root(parents, a), b = panel_root(parents, b); a != b;) {
        const int low = min(a, b), high = max(a, b), was = atomicCAS(parents + high, high, low);
        if (was == high) return;
        a = panel_root(parents, was), b = panel_root(parents, low);
    }
}

/* `sums` has a tally of the rest. */
PIRLS_KERNEL pirls_panel_plant(const pirls_panel_unite_args args) {
    PIRLS_FOR_EACH(level, args.view.layout.rest.levels) {
        const bool present = args.view.sums[level * PIRLS_PANEL_STATES + 1] > 0;
        args.parents[level] = args.roots[level] = present ? (int)level : -1;
    }
}

PIRLS_KERNEL pirls_panel_flatten(const pirls_panel_unite_args args) {
    PIRLS_FOR_EACH(level, args.view.layout.rest.levels)
    if (args.roots[level] >= 0) args.roots[level] = panel_root(args.parents, (int)level);
}

/* Compares each row with the one before it in its group, as compare_rows in
 * fit/absorbed/structure.c does for classes. The totals count the rows that joined some, and those
 * whose equation is open. */
PIRLS_KERNEL pirls_panel_unite(const pirls_panel_unite_args args) {
    const pirls_panel_layout &layout = args.view.layout;
    const long long rows = layout.groups.count;
    double totals[2] = {};
    PIRLS_FOR_EACH(i, rows) {
        if (!args.view.states[i]) continue;
        const unsigned group = layout.groups.keys[i];
        long long before = i - 1;
        while (before >= 0 && layout.groups.keys[before] == group && !args.view.states[before])
            before--;
        if (before < 0 || layout.groups.keys[before] != group) before = i;
        int differ = 0, one = 0, other = 0;
        for (long long k = 0; k < layout.others; k++) {
            const int a = args.roots[layout.codes[k * rows + i]];
            const int b = args.roots[layout.codes[args.classes ? k * rows + before
                                                  : k          ? i
                                                               : before]];
            if (a == b) continue;
            differ++, one = a, other = b;
            if (!args.classes) panel_join(args.parents, a, b);
        }
        if (args.classes && differ == 1) panel_join(args.parents, one, other);
        totals[0] += differ == 1;
        totals[1] += differ > 1;
    }
    pirls_block_merge<2, 0, 0>(totals, args.parts + 2 * blockIdx.x);
}
