/* A radix sort, which is stable: for each digit, a count by chapter, a scan, and the same walk
 * again to place. */

/* A warp takes a chapter, 32 entries at a time. Those that share a digit go in the order of lanes.
 */
extern "C" __global__ void __launch_bounds__(32) pirls_sort_walk(pirls_sort_args args) {
    __shared__ unsigned next[PIRLS_SORT_DIGITS];
    const unsigned lane = threadIdx.x, first = blockIdx.x * PIRLS_SORT_CHAPTER;
    unsigned *counts = args.counts + blockIdx.x;
    for (int d = lane; d < PIRLS_SORT_DIGITS; d += 32)
        next[d] = args.to ? counts[d * gridDim.x] : 0;
    __syncwarp();
    const unsigned end = min(first + PIRLS_SORT_CHAPTER, args.rows);
    for (unsigned at = first + lane; at - lane < end; at += 32) {
        const unsigned row = at < end && args.from ? args.from[at] : at;
        const unsigned digit =
            at < end ? args.cells[row] >> args.shift & (PIRLS_SORT_DIGITS - 1) : PIRLS_SORT_DIGITS;
        const unsigned peers = __match_any_sync(PIRLS_ALL_LANES, digit);
        const unsigned before = __popc(peers & ((1U << lane) - 1));
        if (at < end && args.to) args.to[next[digit] + before] = row;
        __syncwarp();
        if (at < end && before == 0) next[digit] += __popc(peers);
        __syncwarp();
    }
    for (int d = lane; !args.to && d < PIRLS_SORT_DIGITS; d += 32) {
        counts[d * gridDim.x] = next[d];
        if (next[d]) atomicAdd(args.totals + d, next[d]);
    }
}

/* A warp turns one digit's counts into places. */
extern "C" __global__ void __launch_bounds__(32) pirls_sort_place(pirls_sort_args args) {
    const unsigned lane = threadIdx.x, chapters = (args.rows - 1) / PIRLS_SORT_CHAPTER + 1;
    unsigned *counts = args.counts + blockIdx.x * chapters, base = 0;
    for (unsigned d = lane; d < blockIdx.x; d += 32) base += args.totals[d];
    for (int gap = 16; gap > 0; gap /= 2) base += __shfl_xor_sync(PIRLS_ALL_LANES, base, gap);
    for (unsigned c = lane; c - lane < chapters; c += 32) {
        const unsigned own = c < chapters ? counts[c] : 0;
        unsigned sum = own;
        for (unsigned gap = 1; gap < 32; gap *= 2) {
            const unsigned lower = __shfl_up_sync(PIRLS_ALL_LANES, sum, gap);
            if (lane >= gap) sum += lower;
        }
        if (c < chapters) counts[c] = base + sum - own;
        base += __shfl_sync(PIRLS_ALL_LANES, sum, 31);
    }
}
