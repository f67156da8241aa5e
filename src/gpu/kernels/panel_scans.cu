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
