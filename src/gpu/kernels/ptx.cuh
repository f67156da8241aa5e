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

/* Closes a group of this thread's copies. */
PIRLS_DEVICE_FN void pirls_copy_commit() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for all but the latest PENDING groups. */
template <int PENDING> PIRLS_DEVICE_FN void pirls_copy_wait() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

/* Barrier `number`, from 1 to 15, among some of the block's warps. */
template <int THREADS> PIRLS_DEVICE_FN void pirls_barrier(int number) {
    asm volatile("bar.sync %0, %1;" ::"r"(number), "n"(THREADS) : "memory");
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
#endif
