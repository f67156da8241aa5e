/* Preparing a table, once: codes into cells, and the rows of each listed column into its list. */

/* Folds one array of codes into a factor's cells, as a step of pirls_block_cell. */
template <class Cell>
PIRLS_DEVICE_FN void table_fold(const pirls_table_encode_args &args, long long row, Cell *cell,
                                Cell none) {
    Cell before = args.fresh ? 0 : *cell;
    long long level = (long long)pirls_load(args.codes, row, 0) - args.first_code;
    bool dropped = args.reference >= 0;
    long long after =
        before * (args.levels - dropped) + level - (dropped && level > args.reference);
    *cell = before == none || level == args.reference ? none : (Cell)after;
}

extern "C" __global__ void pirls_table_encode(pirls_table_encode_args args) {
    const pirls_table_view &table = args.table;
    long long row = table_thread();
    if (row >= args.rows) return;
    if (args.factor < 0)
        table_fold(args, row, table.apart.cells + row, table.apart.width);
    else
        table_fold(args, row, (table_cell *)table.cells + row * PIRLS_TABLE_FACTORS + args.factor,
                   TABLE_NO_CELL);
}

/* A stable counting sort in two calls: from cursors of zero this counts each chapter's entries by
 * column, and from their places in the lists it writes them. A warp takes a chapter a row at a
 * time, and no two entries of a row share a column, so no lane gets in another's way. */
extern "C" __global__ void pirls_table_walk(pirls_table_walk_args args) {
    const pirls_table_view &table = args.table;
    long long chapter = table_thread() / 32;
    int lane = threadIdx.x % 32;
    long long *cursors = args.cursors + chapter * table.listed;
    long long end = min((chapter + 1) * args.chapter, args.rows);
    for (long long i = chapter * args.chapter; i < end; i++) {
        long long row = args.first + i;
        for (int f = lane; f < PIRLS_TABLE_FACTORS; f += 32) {
            table_cell cell = table_cell_of(table, f, row);
            if (cell == TABLE_NO_CELL) continue;
            long long at = cursors[table.factors[f].first + cell]++;
            if (args.write) table.rows[at] = (unsigned)i;
        }
        if (!PIRLS_TABLE_SPARSE) continue;
        long long start = table.starts[row];
        int entries = (int)(table.starts[row + 1] - start);
        for (int k = lane; k < entries; k += 32) {
            long long at = cursors[table.indices[start + k]]++;
            if (!args.write) continue;
            table.rows[at] = (unsigned)i;
            table.depths[at - table.sparse] = (unsigned short)k;
        }
        __syncwarp();
    }
}
