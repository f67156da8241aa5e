/* The instructions that CUDA C++ lacks, and what stands in for them on cards that lack them too. */

/* Starts a copy of COUNT values to shared memory, of which the first `valid` are read and the rest
 * become zero. Both ends are aligned to the whole, which is 4, 8 or 16 bytes. */
template <int COUNT, typename T>
PIRLS_DEVICE_FN void pirls_copy_async(T *to, const T *from, int valid) {
#if __CUDA_ARCH__ >= 800
    unsigned address = (unsigned)__cvta_generic_to_shared(to), bytes = valid * sizeof(T);
    if (COUNT * sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                     "r"(bytes));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(address), "l"(from),
                     "r"(bytes), "n"(COUNT * sizeof(T)));
#else
    for (int k = 0; k < COUNT; k++) to[k] = k < valid ? __ldg(from + k) : 0;
#endif
}

#if PIRLS_BULK
/* From sm_90, the copy engine can fill the tiles of a pirls_pipeline. */

/* The barrier that counts the bytes of this warp's bulk copies. */
PIRLS_DEVICE_FN unsigned pirls_bulk_barrier() {
    __shared__ unsigned long long barriers[32];
    return (unsigned)__cvta_generic_to_shared(barriers + threadIdx.x / 32);
}

/* By every warp, before the block synchronizes and any copy starts. */
PIRLS_DEVICE_FN void pirls_bulk_open() {
    if (threadIdx.x % 32 == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], 32;" ::"r"(pirls_bulk_barrier()) : "memory");
}

/* Has the copy engine fill `count` lines of BYTES, a multiple of 16, which are so many values
 * apart. */
template <int BYTES, int COUNT, typename T>
PIRLS_DEVICE_FN void pirls_copy_bulk(T *to, int to_step, const T *from, long long from_step) {
    const unsigned barrier = pirls_bulk_barrier();
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    if (threadIdx.x % 32 == 0)
        asm volatile("mbarrier.expect_tx.relaxed.cta.shared.b64 [%0], %1;" ::"r"(barrier),
                     "n"(COUNT * BYTES)
                     : "memory");
    __syncwarp();
#pragma unroll 1
    for (int line = threadIdx.x % 32; line < COUNT; line += 32)
        asm volatile(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, "
            "[%3];" ::"r"((unsigned)__cvta_generic_to_shared(to + line * to_step)),
            "l"(from + line * from_step), "n"(BYTES), "r"(barrier)
            : "memory");
}
#endif

/* Waits for the copies of the whole warp. */
PIRLS_DEVICE_FN void pirls_copy_wait() {
#if PIRLS_BULK
    unsigned long long state;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];"
                 : "=l"(state)
                 : "r"(pirls_bulk_barrier())
                 : "memory");
    for (int given = 0; !given;)
        asm volatile(
            "{ .reg .pred p; mbarrier.try_wait.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
            : "=r"(given)
            : "r"(pirls_bulk_barrier()), "l"(state)
            : "memory");
#endif
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncwarp();
}

/* A signal in shared memory, which some warps raise and others await, over and over. It is given
 * once all of its `raisers` warps have raised it. Before sm_80 it is a barrier: that with the
 * `number` from 1 to 15, among all the WARPS that use it. */
typedef unsigned long long pirls_signal;

PIRLS_DEVICE_FN void pirls_signal_init(pirls_signal *signal, int raisers) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mbarrier.init.shared.b64 [%0], %1;" ::"r"((unsigned)__cvta_generic_to_shared(signal)),
        "r"(32 * raisers)
        : "memory");
#endif
}

template <int WARPS> PIRLS_DEVICE_FN void pirls_signal_raise(pirls_signal *signal, int number) {
    __syncwarp();
#if __CUDA_ARCH__ >= 800
    /* Every lane arrives, as that releases only its own accesses. */
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(
                     (unsigned)__cvta_generic_to_shared(signal))
                 : "memory");
#else
    asm volatile("bar.arrive %0, %1;" ::"r"(number), "n"(32 * WARPS) : "memory");
#endif
}

/* `parity` is that of the number of times that it has been given before. */
template <int WARPS>
PIRLS_DEVICE_FN void pirls_signal_await(pirls_signal *signal, int number, int parity) {
#if __CUDA_ARCH__ >= 800
    for (int given = 0; !given;)
        asm volatile("{ .reg .pred p;"
#if __CUDA_ARCH__ >= 900
                     "mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
#else
                     "mbarrier.test_wait.parity.shared.b64 p, [%1], %2;"
#endif
                     "selp.b32 %0, 1, 0, p; }"
                     : "=r"(given)
                     : "r"((unsigned)__cvta_generic_to_shared(signal)), "r"(parity)
                     : "memory");
    __syncwarp();
#else
    asm volatile("bar.sync %0, %1;" ::"r"(number), "n"(32 * WARPS) : "memory");
#endif
}

#if PIRLS_TENSOR
/* pirls_mma of tile.cuh on the tensor cores. */
PIRLS_DEVICE_FN void pirls_tensor_mma(double *sums, double top, double bottom, double right) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6},"
        " {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(top), "d"(bottom), "d"(right));
#else
    for (int half = 0; half < 2; half++)
        asm volatile(
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
            : "d"(half ? bottom : top), "d"(right));
#endif
}

/* The same for DEPTH steps, in one instruction where there is one. */
template <int DEPTH>
PIRLS_DEVICE_FN void pirls_tensor_steps(double *sums, const double *top, const double *bottom,
                                        const double *right) {
    if constexpr (__CUDA_ARCH__ >= 900 && DEPTH == 2)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
                     " {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
                     : "d"(top[0]), "d"(bottom[0]), "d"(top[1]), "d"(bottom[1]), "d"(right[0]),
                       "d"(right[1]));
    else if constexpr (__CUDA_ARCH__ >= 900 && DEPTH == 4)
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
                     " {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
                     : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
                     : "d"(top[0]), "d"(bottom[0]), "d"(top[1]), "d"(bottom[1]), "d"(top[2]),
                       "d"(bottom[2]), "d"(top[3]), "d"(bottom[3]), "d"(right[0]), "d"(right[1]),
                       "d"(right[2]), "d"(right[3]));
    else
#pragma unroll
        for (int k = 0; k < DEPTH; k++) pirls_tensor_mma(sums, top[k], bottom[k], right[k]);
}
#endif

#if PIRLS_NARROW_TENSOR
/* Adds a product of 16 by 8 to `sums`. Each word is one TF32 value, or if HALVES two of BF16. */
template <bool HALVES>
PIRLS_DEVICE_FN void pirls_tensor_words(float *sums, const unsigned *top, const unsigned *bottom,
                                        const unsigned *right) {
#define PIRLS_OPERANDS                                                                             \
    " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" : "+f"(sums[0]),            \
                                                                         "+f"(sums[1]),            \
                                                                         "+f"(sums[2]),            \
                                                                         "+f"(sums[3])             \
        : "r"(top[0]), "r"(bottom[0]), "r"(top[1]), "r"(bottom[1]), "r"(right[0]), "r"(right[1])
    if constexpr (HALVES)
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" PIRLS_OPERANDS);
    else
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32" PIRLS_OPERANDS);
}
#endif
