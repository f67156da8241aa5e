/* Blocks that hold different columns of the same rows, and share their parts of eta. A cluster has
 * PIRLS_CLUSTER blocks, and more than one needs sm_90. */

#if PIRLS_CLUSTER > 1
#define PIRLS_IN_CLUSTERS(x, y) __cluster_dims__(x, y, 1)

PIRLS_DEVICE_FN void pirls_cluster_wait() {
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
}

/* Writes to that place in every block. */
PIRLS_DEVICE_FN void pirls_cluster_store(double *shared, double value) {
    for (int rank = 0; rank < PIRLS_CLUSTER; rank++)
        *(double *)__cluster_map_shared_rank(shared, rank) = value;
}

/* The shared memory in which one warp of each block adds up a value a lane, over and over, while
 * the other warps go on. There are two sets, as one block may be a round ahead of another. */
struct pirls_exchange {
    double values[2][PIRLS_CLUSTER][32];
    pirls_signal arrived[2];

    PIRLS_DEVICE_FN unsigned address(const void *own, unsigned rank) {
        unsigned mapped, local = (unsigned)__cvta_generic_to_shared(own);
        asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(local), "r"(rank));
        return mapped;
    }

    /* By one thread, before a pirls_cluster_wait. */
    __device__ __forceinline__ void open() {
        for (int set = 0; set < 2; set++) pirls_signal_init(arrived + set, 1);
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }

    /* Every block gets the same bits. */
    __device__ __forceinline__ double sum(double value, unsigned round) {
        const int lane = threadIdx.x % 32, set = round % 2;
        double *own = &values[set][__clusterRelativeBlockRank()][lane];
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(
                         (unsigned)__cvta_generic_to_shared(arrived + set)),
                     "n"(PIRLS_CLUSTER * sizeof value)
                     : "memory");
#pragma unroll
        for (int rank = 0; rank < PIRLS_CLUSTER; rank++)
            asm volatile(
                "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f64 [%0], %1, [%2];" ::
                    "r"(address(own, rank)),
                "d"(value), "r"(address(arrived + set, rank))
                : "memory");
        for (int given = 0; !given;)
            asm volatile("{ .reg .pred p;"
                         "mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2;"
                         "selp.b32 %0, 1, 0, p; }"
                         : "=r"(given)
                         : "r"((unsigned)__cvta_generic_to_shared(arrived + set)),
                           "r"(round / 2 % 2)
                         : "memory");
        __syncwarp();
        double total = values[set][0][lane];
#pragma unroll
        for (int rank = 1; rank < PIRLS_CLUSTER; rank++) total += values[set][rank][lane];
        return total;
    }
};
#else
#define PIRLS_IN_CLUSTERS(x, y)
PIRLS_DEVICE_FN void pirls_cluster_wait() { __syncthreads(); }
PIRLS_DEVICE_FN void pirls_cluster_store(double *shared, double value) { *shared = value; }
#endif
