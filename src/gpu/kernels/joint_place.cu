/* The small kernels of a joint pass, which need neither its family nor its design. */

PIRLS_KERNEL pirls_joint_fill(const pirls_gpu_fill_args args) {
    const pirls_gpu_extras &extras = args.extras;
    const bool has_ones = extras.first_class > extras.base;
    pirls_for_rows(args.rows, [&](long long index, pirls_observation row) {
        double *out = args.out + index;
        for (int j = extras.base; j < extras.first_changed; j++, out += args.leading)
            *out = j < extras.first_class || row.y == j - extras.first_class + 1;
        for (long long j = 0; has_ones && j < extras.width - extras.first_changed; j++)
            out[j * args.leading] += args.changes[j * extras.width + extras.base];
    });
}

/* Integers add up the same in any order. A block counts the common responses by itself. */
PIRLS_KERNEL pirls_tally(const pirls_gpu_tally_args args) {
    constexpr int COMMON = 1024;
    __shared__ unsigned counts[COMMON + 1]; /* and then the top */
    for (int k = threadIdx.x; k <= COMMON; k += blockDim.x) counts[k] = 0;
    PIRLS_FOR_EACH(k, PIRLS_GPU_TALLIED) args.numbers[k] = k;
    __syncthreads();
    unsigned top = 0;
    pirls_for_rows(args.rows, [&](long long, pirls_observation row) {
        const bool whole = row.y >= 0 && row.y < PIRLS_GPU_TALLIED && row.y == floor(row.y);
        const unsigned y = whole ? (unsigned)row.y : PIRLS_GPU_TALLIED;
        top = max(top, y + 1);
        if (y < COMMON) atomicAdd(counts + y, 1U);
        if (y >= COMMON && top <= PIRLS_GPU_TALLIED) atomicAdd(args.counts + y, 1ULL);
    });
    atomicMax(counts + COMMON, top);
    __syncthreads();
    for (int k = threadIdx.x; k < COMMON; k += blockDim.x)
        if (counts[k]) atomicAdd(args.counts + k, (unsigned long long)counts[k]);
    if (threadIdx.x == 0) atomicMax(args.top, (unsigned long long)counts[COMMON]);
}

PIRLS_KERNEL pirls_times(const pirls_gpu_times_args args) {
    PIRLS_FOR_EACH(k, args.count) args.out[k] = args.left[k] * args.right[k];
}

PIRLS_DEVICE_FN bool joint_within(const pirls_gpu_range &range, int value) {
    return value >= range.first && value < range.end;
}

PIRLS_KERNEL pirls_place_gradient(const pirls_gpu_place_args args) {
    PIRLS_FOR_EACH(k, args.rows.end - args.rows.first) {
        const long long i = args.rows.first + k;
        double sum = args.j < 0 ? 0 : args.out[i];
        for (const pirls_gpu_seat seat : args.seats[i])
            if (args.j < 0 ? seat.eta >= 0
                           : seat.eta == args.j && joint_within(args.down, seat.column))
                sum += args.sums[seat.eta * args.pitch + seat.column - args.down.first];
        args.out[i] = sum;
    }
}

/* What the sums have for two seats. */
PIRLS_DEVICE_FN double joint_entry(const pirls_gpu_place_args &args, pirls_gpu_seat one,
                                   pirls_gpu_seat other) {
    const int j = min(one.eta, other.eta), k = max(one.eta, other.eta);
    const int a = min(one.column, other.column), b = max(one.column, other.column);
    if (j < 0 || (args.diagonal && j != k)) return 0;
    if (args.j < 0)
        return args
            .sums[(args.diagonal ? k : k * (k + 1) / 2 + j) * args.pitch + b * (b + 1) / 2 + a];
    if (j != args.j || k != args.k || !joint_within(args.down, a) || !joint_within(args.across, b))
        return 0;
    return args.sums[(b - args.across.first) * args.pitch + a - args.down.first];
}

PIRLS_KERNEL pirls_place_gram(const pirls_gpu_place_args args) {
    const long long height = args.rows.end - args.rows.first;
    PIRLS_FOR_EACH(k, height * (args.columns.end - args.columns.first)) {
        const long long i = args.rows.first + k % height, j = args.columns.first + k / height;
        if (i > j) continue;
        double sum = 0;
        for (const pirls_gpu_seat one : args.seats[i])
            for (const pirls_gpu_seat other : args.seats[j]) sum += joint_entry(args, one, other);
        if (args.j < 0)
            args.out[j * args.p + i] = sum;
        else if (sum != 0)
            args.out[j * args.p + i] += sum;
    }
}
