/* A tile of a spread, which one warp fills. The base's columns are in their working order. */

PIRLS_DEVICE_FN void joint_tile_start(pirls_element *tile, const pirls_gpu_matrix &x,
                                      const pirls_gpu_span &span, long long index) {
    const int lane = threadIdx.x % 32;
    if (x.columns > 0)
        return pirls_tile_load<32>(tile, x, pirls_span_row(span, index),
                                   pirls_tile_rows(span, index), 0, lane);
#pragma unroll 8
    for (int j = 0; j < PIRLS_PANEL; j++) tile[pirls_tile_index(lane, j)] = 0;
}

/* Each lane writes what is not stored in its row, whose response is `y`. */
PIRLS_DEVICE_FN void joint_tile_finish(pirls_element *tile, const pirls_gpu_matrix &x,
                                       const pirls_gpu_extras &extras, const pirls_gpu_span &span,
                                       long long index, double y) {
    const int lane = threadIdx.x % 32;
    auto at = [&](int column) -> pirls_element & { return tile[pirls_tile_index(lane, column)]; };
    pirls_copy_wait();
#ifdef PIRLS_TABLE_FACTORS
    const pirls_table_view &table = table_behind(x).table;
    if (index + lane < span.count)
        table_each_listed(table, pirls_span_row(span, index + lane),
                          [&](int place, double value) { at(table.ranks[place]) = value; });
#endif
    if (extras.first_class > extras.base) at(extras.base) = 1;
    if (y >= 1 && y <= extras.first_changed - extras.first_class)
        at(extras.first_class + (int)y - 1) = 1;
#pragma unroll 1
    for (int k = 0; k < extras.turn_count; k++) {
        const pirls_gpu_turn turn = extras.turns[k];
        at(turn.target) += turn.value * at(turn.source);
    }
    __syncwarp();
}
