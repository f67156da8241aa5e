/* Kernels that give a thread a row, and take it entry by entry. A table's source comes before. */

/* Calls use(column, value). */
template <class Use>
PIRLS_DEVICE_FN void pirls_each_entry(const pirls_gpu_matrix &x, long long row, Use use) {
#ifdef PIRLS_TABLE_FACTORS
    const pirls_table_view &table = ((const pirls_table_rows_args *)x.values)->table;
    for (int j = 0; j < table.numeric; j++)
        use(table.places[j], table_number(table_column(table, j), row));
    table_each_listed(table, row, use);
#else
    const pirls_gpu_array values = {x.values, x.single};
    for (int j = 0; j < x.columns; j++)
        use(j, pirls_load(values, x.row_major ? row * x.leading + j : j * x.leading + row, 0));
#endif
}

PIRLS_DEVICE_FN long long pirls_level(const pirls_gpu_root_view &root, long long column) {
    return column >= root.first && column < root.first + root.levels ? column - root.first : -1;
}

PIRLS_DEVICE_FN long long pirls_other(const pirls_gpu_root_view &root, long long column) {
    return column < root.first ? column : column - root.levels;
}

/* x' covariance x, from a few values of x F at a time. */
PIRLS_KERNEL pirls_entry_squares(const pirls_gpu_squares_args args) {
    constexpr int PANEL = 16;
    const pirls_gpu_root_view &root = args.root;
    PIRLS_FOR_EACH(index, args.span.count) {
        double square = 0;
        for (long long first = 0; first == 0 || first < root.q; first += PANEL) {
            double sums[PANEL] = {};
            pirls_each_entry(args.x, args.span.first + index, [&](long long column, double x) {
                long long level = pirls_level(root, column), other = pirls_other(root, column);
                if (level >= 0 && first == 0) square += x * x * root.variance[level];
                long long from = level < 0 ? other : 0, step = level < 0 ? root.q : 1;
                if (from >= first + PANEL) return;
                const double *line =
                    level < 0 ? root.others + other : root.by_level + level * root.q;
#pragma unroll
                for (int k = 0; k < PANEL; k++)
                    if (first + k >= from && first + k < root.q)
                        sums[k] += x * line[(first + k) * step];
            });
#pragma unroll
            for (int k = 0; k < PANEL; k++) square += sums[k] * sums[k];
        }
        args.out[index] = square;
    }
}

/* ---- Sums by cluster ----
 * Integers add up the same in any order. So one kernel finds each sum's largest term, and the next
 * adds the terms in fixed point on that scale, in two limbs that leave room for a span's carries.
 */

enum { PIRLS_LIMB_BITS = 36, PIRLS_EXPONENT_BIAS = 1022 };

/* Calls use(place among the lines, term). */
template <class Use>
PIRLS_DEVICE_FN void pirls_each_term(const pirls_gpu_clusters_args &args, Use use) {
    const pirls_gpu_root_view &root = args.root;
    PIRLS_FOR_EACH(index, args.span.count) {
        long long row = args.span.first + index;
        long long cluster = (long long)pirls_load(args.labels, row, 0) - args.first;
        if (cluster < 0 || cluster >= args.count || !(pirls_load(args.weights, row, 1) > 0))
            continue;
        long long line = cluster * args.width;
        if (args.lines[line] == 0) args.lines[line] = (double)(cluster + 1);
        if (args.slopes && fabs(args.slopes[index]) > args.cut) continue;
        double score = args.scores[index];
        pirls_each_entry(args.x, row, [&](long long column, double x) {
            long long level = pirls_level(root, column);
            if (level < 0) use(line + 1 + pirls_other(root, column), score * x);
            if (level < 0 || x == 0) return;
            for (long long j = 0; j < root.q; j++)
                use(line + 1 + root.q + j, score * x * root.by_level[level * root.q + j]);
            if (args.picks && args.picks[level] >= 0)
                use(line + 1 + 2 * root.q + args.picks[level], score * x);
        });
    }
}

PIRLS_KERNEL pirls_cluster_scales(const pirls_gpu_clusters_args args) {
    pirls_each_term(args, [&](long long at, double term) {
        int exponent = (int)(__double_as_longlong(term) >> 52) & 0x7ff;
        if (exponent == 0x7ff) args.lines[args.count * args.width] = 1;
        if (exponent > args.exponents[at]) atomicMax(args.exponents + at, exponent);
    });
}

PIRLS_KERNEL pirls_cluster_terms(const pirls_gpu_clusters_args args) {
    long long copy = ((long long)blockIdx.x * blockDim.x + threadIdx.x) % args.copies;
    unsigned long long *limbs = args.limbs + 2 * copy * args.count * args.width;
    pirls_each_term(args, [&](long long at, double term) {
        if (term == 0 || args.exponents[at] == 0x7ff) return;
        double scaled = ldexp(term, PIRLS_LIMB_BITS + PIRLS_EXPONENT_BIAS - args.exponents[at]);
        long long high = (long long)scaled;
        long long low = (long long)rint((scaled - (double)high) * (double)(1LL << PIRLS_LIMB_BITS));
        atomicAdd(limbs + 2 * at, (unsigned long long)high);
        atomicAdd(limbs + 2 * at + 1, (unsigned long long)low);
    });
}

PIRLS_KERNEL pirls_cluster_sums(const pirls_gpu_clusters_args args) {
    PIRLS_FOR_EACH(at, args.count * args.width) {
        long long high = 0, low = 0;
        for (long long copy = 0; copy < args.copies; copy++) {
            const unsigned long long *limbs =
                args.limbs + 2 * (copy * args.count * args.width + at);
            high += (long long)limbs[0], low += (long long)limbs[1];
        }
        args.lines[at] += ldexp((double)high + (double)low / (double)(1LL << PIRLS_LIMB_BITS),
                                args.exponents[at] - PIRLS_EXPONENT_BIAS - PIRLS_LIMB_BITS);
    }
}
