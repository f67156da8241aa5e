/* The listed columns' share of X'g and X'WX. Column j of X'WX is the sum, over the rows in j's
 * list, of w x_j times the row.
 *
 * A warp takes a piece of one list, 32 rows at a time. First each lane fetches the weight of one
 * row. Then groups of lanes take a row each, a lane to an entry, and add it to the group's own
 * vector in shared memory. The entries of a row lie in different columns, so every sum has one
 * writer and a fixed order. */

/* Hands out the entries of a piece that the subsample keeps, a lane to an entry. */
struct table_reader {
    enum { TURNS = 7, RING = 32 * (TURNS + 1) };
    const unsigned *rows;
    int *ring; /* kept entries that wait for a lane */
    int length, next, head, held;
    unsigned ahead; /* without a subsample: the row of this lane's next entry */

    __device__ __forceinline__ int entry(int turn) const {
        return min(next + 32 * turn + (int)threadIdx.x % 32, length - 1);
    }

    /* Looks through several turns' entries, fetched together. */
    __device__ __forceinline__ void sift(const pirls_table_cross_args &args) {
        int lane = threadIdx.x % 32;
        unsigned runs[TURNS];
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) runs[turn] = rows[entry(turn)] / PIRLS_GPU_RUN;
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++, next += 32) {
            bool kept = next + lane < length && runs[turn] % args.stride == args.phase;
            unsigned keepers = __ballot_sync(PIRLS_ALL_LANES, kept);
            if (kept) ring[(head + held + __popc(keepers & ((1U << lane) - 1))) % RING] = entry(0);
            held += __popc(keepers);
        }
    }

    /* Returns how many lanes got an entry of their own. The others repeat one. */
    __device__ __forceinline__ int take(const pirls_table_cross_args &args, int &at,
                                        unsigned &row) {
        if (args.stride == 1) {
            int count = min(length - next, 32);
            at = entry(0);
            row = next == 0 ? rows[at] : ahead;
            ahead = rows[entry(1)];
            next += 32;
            return count;
        }
        while (held < 32 && next < length) sift(args);
        int count = min(held, 32);
        if (count == 0) return 0;
        __syncwarp();
        at = ring[(head + min((int)threadIdx.x % 32, count - 1)) % RING];
        row = rows[at];
        __syncwarp();
        head += count;
        held -= count;
        return count;
    }
};

/* A factor's value in a row of the panel, and entry k of the sparse blocks. */
#ifdef PIRLS_TABLE_TURNED
PIRLS_DEVICE_FN double table_level_in(const pirls_table_cross_args &args, int factor,
                                      long long row) {
    return args.levels[row * PIRLS_TABLE_FACTORS + factor];
}

PIRLS_DEVICE_FN double table_value_in(const pirls_table_cross_args &args, long long k) {
    return args.values[k - args.table.starts[args.first]];
}
#else
PIRLS_DEVICE_FN double table_level_in(const pirls_table_cross_args &args, int factor,
                                      long long row) {
    return table_level(args.table, factor, args.first + row);
}

PIRLS_DEVICE_FN double table_value_in(const pirls_table_cross_args &args, long long k) {
    return args.table.values[k];
}
#endif

/* One entry of a list. */
struct table_visit {
    unsigned row, record; /* within the panel */
    double scale;         /* x_j, and then w x_j */
    long long start;      /* of the CSR row */
    int depth;

    __device__ __forceinline__ table_visit from_lane(int lane) const {
        return {__shfl_sync(PIRLS_ALL_LANES, row, lane), __shfl_sync(PIRLS_ALL_LANES, record, lane),
                __shfl_sync(PIRLS_ALL_LANES, scale, lane),
                PIRLS_TABLE_SPARSE ? __shfl_sync(PIRLS_ALL_LANES, start, lane) : 0,
                PIRLS_TABLE_SPARSE ? __shfl_sync(PIRLS_ALL_LANES, depth, lane) : 0};
    }
};

PIRLS_DEVICE_FN table_visit table_visit_at(const pirls_table_cross_args &args, int factor,
                                           long long at, unsigned row) {
    const pirls_table_view &table = args.table;
    table_visit visit = {row, row, 1, 0, 0};
    if (args.stride > 1)
        visit.record = row / PIRLS_GPU_RUN / args.stride * PIRLS_GPU_RUN + row % PIRLS_GPU_RUN;
    if (PIRLS_TABLE_SPARSE && factor == PIRLS_TABLE_FACTORS) {
        visit.start = table.starts[args.first + row];
        visit.depth = table.depths[at - table.sparse];
        visit.scale = table_value_in(args, visit.start + visit.depth);
    } else {
        visit.scale = table_level_in(args, factor, row);
    }
    return visit;
}

/* A lane of a group, with the few rows that the group has in hand: their loads go out together. */
struct table_group {
    enum { ROWS = PIRLS_TABLE_ROWS_AT_ONCE };
    const pirls_table_cross_args &args;
    const pirls_table_piece &piece;
    double *window;
    int member;
    table_visit visits[ROWS];

    __device__ __forceinline__ void add_listed(int column, double value) const {
        unsigned at = PIRLS_SUM_PRODUCTS + args.table.numbers + column - piece.low;
        if (at < piece.width) window[at] += value;
    }

    __device__ __forceinline__ void add_numbers() const {
        int begin = max(piece.low - PIRLS_SUM_PRODUCTS, 0);
        int end = min(piece.low + piece.width - PIRLS_SUM_PRODUCTS, args.table.numbers);
#pragma unroll 2
        for (int j = begin + member; j < end; j += piece.lanes) {
            const double *numbers = args.records + PIRLS_RECORD_NUMBERS + j;
            double sum = 0;
#pragma unroll
            for (int u = 0; u < ROWS; u++)
                sum += visits[u].scale * numbers[visits[u].record * args.record_length];
            window[PIRLS_SUM_PRODUCTS + j - piece.low] += sum;
        }
    }

    __device__ __forceinline__ void add_factors() const {
#pragma unroll 1
        for (int f = member; f < piece.factor; f += piece.lanes) {
            int first = args.table.factors[f].first;
            table_cell cells[ROWS];
            double values[ROWS];
#pragma unroll
            for (int u = 0; u < ROWS; u++) {
                long long row = args.first + visits[u].row;
                cells[u] = table_cell_of(args.table, f, row);
                values[u] = visits[u].scale * table_level_in(args, f, visits[u].row);
            }
#pragma unroll
            for (int u = 0; u < ROWS; u++)
                if (cells[u] != TABLE_NO_CELL) add_listed(first + cells[u], values[u]);
        }
    }

    /* Here a column may fall to a different lane in the next row, hence the barriers. */
    __device__ __forceinline__ void add_sparse() const {
        int deepest = 0;
#pragma unroll
        for (int u = 0; u < ROWS; u++) deepest = max(deepest, visits[u].depth);
#pragma unroll 1
        for (int k = member; __ballot_sync(PIRLS_ALL_LANES, k < deepest); k += piece.lanes) {
            int columns[ROWS];
            double values[ROWS];
#pragma unroll
            for (int u = 0; u < ROWS; u++) {
                bool there = k < visits[u].depth;
                columns[u] = there ? args.table.indices[visits[u].start + k] : -1;
                values[u] = there ? table_value_in(args, visits[u].start + k) : 0;
            }
#pragma unroll
            for (int u = 0; u < ROWS; u++) {
                if (columns[u] >= 0) add_listed(columns[u], visits[u].scale * values[u]);
                __syncwarp();
            }
        }
    }

    /* Adds the rows that the first `count` lanes of the warp hold. The other lanes hold zeros. */
    __device__ __forceinline__ void add(const table_visit &mine, int count, int group, int groups) {
        for (int done = 0; done < count; done += ROWS * groups) {
#pragma unroll
            for (int u = 0; u < ROWS; u++) visits[u] = mine.from_lane(done + u * groups + group);
            add_numbers();
            add_factors();
            if (PIRLS_TABLE_SPARSE) add_sparse();
        }
    }
};

template <bool GRAM> PIRLS_DEVICE_FN void table_cross(const pirls_table_cross_args &args) {
    extern __shared__ __align__(16) unsigned char pirls_shared[];
    __shared__ int rings[PIRLS_TABLE_CROSS_WARPS][table_reader::RING];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (table_thread() / 32 >= args.count) return;
    const pirls_table_piece piece = args.pieces[table_thread() / 32];
    if (!GRAM && piece.low > 0) return;

    double *windows = (double *)pirls_shared + (GRAM ? warp * args.room : 0);
    int groups = 32 / piece.lanes, group = lane / piece.lanes, pitch = piece.width | 1;
    for (int k = lane; GRAM && k < groups * pitch; k += 32) windows[k] = 0;
    __syncwarp();

    table_reader reader = {args.table.rows + piece.begin, rings[warp], piece.length, 0, 0, 0, 0};
    table_group adder = {args, piece, windows + group * pitch, lane % piece.lanes, {}};
    double gradient = 0, diagonal = 0, ones = 0;
    unsigned row;
    for (int at, count; (count = reader.take(args, at, row)) > 0;) {
        table_visit visit = table_visit_at(args, piece.factor, piece.begin + at, row);
        double x = lane < count ? visit.scale : 0;
        const double *record = args.records + visit.record * args.record_length;
        double2 term = GRAM ? *(const double2 *)record : make_double2(*record, 0);
        gradient += x * term.x;
        if (!GRAM) continue;
        visit.scale = x * term.y;
        diagonal += x * visit.scale;
        ones += visit.scale;
        adder.add(visit, count, group, groups);
    }

    double *out = args.partials + piece.out;
    gradient = pirls_warp_sum(gradient);
    if (!GRAM) {
        if (lane == 0) out[PIRLS_SUM_GRADIENT] = gradient;
        return;
    }
    diagonal = pirls_warp_sum(diagonal);
    ones = pirls_warp_sum(ones);
    if (lane == 0 && piece.low == 0) {
        windows[PIRLS_SUM_GRADIENT] = gradient;
        windows[PIRLS_SUM_DIAGONAL] = diagonal;
        windows[PIRLS_SUM_ONES] = ones;
    }
    __syncwarp();
    for (int k = lane; k < piece.width; k += 32) {
        double sum = 0;
        for (int g = 0; g < groups; g++) sum += windows[g * pitch + k];
        out[k] = sum;
    }
}

extern "C" __global__ void __launch_bounds__(32 * PIRLS_TABLE_CROSS_WARPS)
    pirls_table_gram(pirls_table_cross_args args) {
    table_cross<true>(args);
}

extern "C" __global__ void __launch_bounds__(32 * PIRLS_TABLE_CROSS_WARPS)
    pirls_table_gradient(pirls_table_cross_args args) {
    table_cross<false>(args);
}

/* A block adds one column's partial sums to its total. The threads stand `across` wide over the
 * sums, and as deep as that leaves over the pieces. */
extern "C" __global__ void __launch_bounds__(PIRLS_TABLE_COLLECT_THREADS)
    pirls_table_collect(pirls_table_collect_args args) {
    enum { THREADS = PIRLS_TABLE_COLLECT_THREADS };
    __shared__ double shares[THREADS];
    pirls_table_bundle bundle = args.bundles[blockIdx.x];
    if (bundle.count == 0) return;
    int width = args.pitch == 1 ? 1 : bundle.length, across = THREADS, thread = threadIdx.x;
    while (across / 2 >= width || (across > 16 && bundle.count > 16 * (THREADS / across)))
        across /= 2;
    for (int first = 0; first < width; first += across) {
        int k = first + thread % across;
        double sum = 0;
#pragma unroll 8
        for (int i = thread / across; k < width && i < bundle.count; i += THREADS / across)
            sum += args.partials[bundle.first + (long long)i * bundle.length + k];
        for (int half = THREADS / 2; half >= across; half /= 2) {
            if (thread >= half && thread < 2 * half) shares[thread] = sum;
            __syncthreads();
            if (thread < half) sum += shares[thread + half];
        }
        if (thread < across && k < width) args.sums[blockIdx.x * args.pitch + k] += sum;
        __syncthreads();
    }
}

/* Entry (a, b) of the Gram matrix in working order, for a <= b. */
PIRLS_DEVICE_FN double table_entry(const pirls_table_publish_args &args, int a, int b) {
    int numeric = args.table.numeric;
    if (b < numeric) return args.numeric[PIRLS_GPU_TOTALS + (long long)(b + 1) * numeric + a];
    int k = a == b ? PIRLS_SUM_DIAGONAL : PIRLS_SUM_PRODUCTS + a - args.table.ones;
    return args.sums[(b - numeric) * args.pitch + k];
}

/* Writes the result in the design's order. Block 0 takes the totals and the gradient, and block
 * j + 1 column j of the Gram matrix. */
extern "C" __global__ void pirls_table_publish(pirls_table_publish_args args) {
    const pirls_table_view &table = args.table;
    int columns = table.numeric + table.listed;
    double *out = args.result + PIRLS_GPU_TOTALS + (long long)blockIdx.x * columns;
    if (blockIdx.x > 0) {
        int b = table.ranks[blockIdx.x - 1];
        for (int i = threadIdx.x; i < blockIdx.x; i += blockDim.x)
            out[i] = table_entry(args, min(table.ranks[i], b), max(table.ranks[i], b));
        return;
    }
    if (threadIdx.x < PIRLS_GPU_TOTALS) args.result[threadIdx.x] = args.numeric[threadIdx.x];
    for (int i = threadIdx.x; i < columns; i += blockDim.x) {
        int a = table.ranks[i];
        out[i] = a < table.numeric ? args.numeric[PIRLS_GPU_TOTALS + a]
                                   : args.sums[(a - table.numeric) * args.pitch];
    }
}
