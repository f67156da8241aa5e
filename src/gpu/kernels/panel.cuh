/* Sums by level over a panel's lists. Each has one writer, and an order that the codes decide. */

template <int WIDTH> struct panel_values {
    double lane[WIDTH];

    __device__ __forceinline__ double &operator[](int k) { return lane[k]; }
    __device__ __forceinline__ double operator[](int k) const { return lane[k]; }
    /* Adds `times` the other. */
    __device__ __forceinline__ void add(const panel_values &other, double times = 1) {
#pragma unroll
        for (int k = 0; k < WIDTH; k++) lane[k] += times * other.lane[k];
    }
    __device__ __forceinline__ panel_values scaled(double times) const {
        panel_values out;
#pragma unroll
        for (int k = 0; k < WIDTH; k++) out[k] = times * lane[k];
        return out;
    }
};

typedef panel_values<PIRLS_PANEL_LANES> panel_quad;

/* Item `index` of an array of such values. An even number of them moves in pairs. */
template <int WIDTH>
PIRLS_DEVICE_FN panel_values<WIDTH> panel_read(const double *array, long long index) {
    panel_values<WIDTH> out;
#pragma unroll
    for (int k = 0; k < WIDTH; k += 2 - WIDTH % 2)
        if constexpr (WIDTH % 2) {
            out[k] = array[index * WIDTH + k];
        } else {
            const double2 pair = *(const double2 *)(array + index * WIDTH + k);
            out[k] = pair.x, out[k + 1] = pair.y;
        }
    return out;
}

template <int WIDTH>
PIRLS_DEVICE_FN void panel_write(double *array, long long index, const panel_values<WIDTH> &value) {
#pragma unroll
    for (int k = 0; k < WIDTH; k += 2 - WIDTH % 2)
        if constexpr (WIDTH % 2)
            array[index * WIDTH + k] = value[k];
        else
            *(double2 *)(array + index * WIDTH + k) = make_double2(value[k], value[k + 1]);
}

PIRLS_DEVICE_FN double panel_inverse(double weight) { return weight > 1e-290 ? 1 / weight : 0; }

/* A row of D v. */
template <int WIDTH>
PIRLS_DEVICE_FN panel_values<WIDTH> panel_row(const pirls_panel_view &view, const double *v,
                                              long long row) {
    const pirls_panel_layout &layout = view.layout;
    panel_values<WIDTH> sum = {};
#pragma unroll 2
    for (int k = 0; k < (int)layout.plain; k++)
        sum.add(panel_read<WIDTH>(v, layout.codes[k * layout.groups.count + row]));
#pragma unroll 1
    for (int k = (int)layout.plain; k < (int)layout.others; k++)
        sum.add(panel_read<WIDTH>(v, layout.codes[k * layout.groups.count + row]),
                view.values[(k - layout.plain) * layout.groups.count + row]);
    return sum;
}

/* What D has for an entry of the rest. */
PIRLS_DEVICE_FN double panel_times(const pirls_panel_view &view, long long entry) {
    const long long rows = view.layout.groups.count;
    long long first = view.layout.plain * rows;
    if (entry < first) return 1;
    const double *values = view.values;
    for (first += rows; entry >= first; first += rows) values += rows;
    return values[view.layout.entry_rows[entry]];
}

/* Adds up value(entry, level) for each level of the list, with a warp for each piece.
 * `scale(level)` multiplies the sums. pirls_panel_finish must follow. */
template <int WIDTH, typename Value, typename Scale>
PIRLS_DEVICE_FN void panel_add_up(const pirls_panel_list &list, double *sums, double *heads,
                                  Value value, Scale scale) {
    const unsigned lane = threadIdx.x % 32;
    const long long piece = ((long long)blockIdx.x * blockDim.x + threadIdx.x) / 32;
    const long long first = piece * PIRLS_PANEL_PIECE;
    if (first >= list.count) return;
    const int count = (int)min(list.count - first, (long long)PIRLS_PANEL_PIECE);
    const unsigned *keys = list.keys + first, begun = first > 0 ? keys[-1] : ~0U;
    /* The sums so far of a level that goes on: in the first lane, or if `spread` in all. */
    panel_values<WIDTH> carry = {};
    bool spread = false;
#pragma unroll 1
    for (int at = lane; at - (int)lane < count; at += 32) {
        const unsigned key = keys[min(at, count - 1)], next = keys[min(at + 1, count - 1)];
        panel_values<WIDTH> own = {};
        if (at < count) own = value(first + at, key);
        const bool last = key != next || at == count - 1;
        const unsigned ends = __ballot_sync(PIRLS_ALL_LANES, last);
        if (!ends) {
            carry.add(own);
            spread = true;
            continue;
        }
#pragma unroll
        for (int k = 0; k < WIDTH; k++) {
            if (spread) carry[k] = pirls_warp_sum(carry[k]);
            if (lane == 0) own[k] += carry[k];
        }
        const unsigned behind = lane - (32 - __clz(ends & ((1U << lane) - 1)));
#pragma unroll 1
        for (unsigned gap = 1; __any_sync(PIRLS_ALL_LANES, gap <= behind); gap *= 2)
#pragma unroll
            for (int k = 0; k < WIDTH; k++) {
                const double lower = __shfl_up_sync(PIRLS_ALL_LANES, own[k], gap);
                if (gap <= behind) own[k] += lower;
            }
        if (last)
            panel_write(key == begun ? heads : sums, key == begun ? piece : key,
                        own.scaled(scale(key)));
#pragma unroll
        for (int k = 0; k < WIDTH; k++) {
            const double rest = __shfl_sync(PIRLS_ALL_LANES, own[k], 31);
            carry[k] = lane == 0 && !(ends >> 31) ? rest : 0;
        }
        spread = false;
    }
}

template <int WIDTH, typename Value>
PIRLS_DEVICE_FN void panel_add_up(const pirls_panel_list &list, double *sums, double *heads,
                                  Value value) {
    panel_add_up<WIDTH>(list, sums, heads, value, [](unsigned) { return 1.0; });
}

/* A thread takes the level that begins in its piece and goes on. Its warp helps with a long one. */
PIRLS_KERNEL pirls_panel_finish(const pirls_panel_finish_args args) {
    constexpr int SHORT = 8, MOST = PIRLS_PANEL_REST_SUMS;
    const pirls_panel_list &list = args.list;
    const int width = (int)args.width, lane = threadIdx.x % 32;
    PIRLS_FOR_EACH(level, list.levels)
    for (int k = 0; k < width && list.starts[level] == list.starts[level + 1]; k++)
        args.sums[level * width + k] = 0;

    const long long piece = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    long long level = 0, more = 0;
    if ((piece + 1) * PIRLS_PANEL_PIECE < list.count) {
        level = list.keys[(piece + 1) * PIRLS_PANEL_PIECE - 1];
        if (list.starts[level] >= piece * PIRLS_PANEL_PIECE)
            more = (list.starts[level + 1] - 1) / PIRLS_PANEL_PIECE - piece;
    }
    panel_values<MOST> sum = {};
    auto add = [&](panel_values<MOST> &to, long long head) {
#pragma unroll
        for (int k = 0; k < MOST; k++)
            if (k < width) to[k] += args.heads[head * width + k];
    };
    for (int k = 1; k <= more && more <= SHORT; k++) add(sum, piece + k);
    for (unsigned left = __ballot_sync(PIRLS_ALL_LANES, more > SHORT); left; left &= left - 1) {
        const int owner = __ffs(left) - 1, count = __shfl_sync(PIRLS_ALL_LANES, (int)more, owner);
        panel_values<MOST> part = {};
#pragma unroll 4
        for (int k = lane; k < count; k += 32) add(part, piece - lane + owner + 1 + k);
#pragma unroll
        for (int k = 0; k < MOST; k++) part[k] = pirls_warp_sum(part[k]);
        if (lane == owner) sum = part;
    }
#pragma unroll
    for (int k = 0; k < MOST; k++)
        if (k < width && more > 0) args.sums[level * width + k] += sum[k];
}
