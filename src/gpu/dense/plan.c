#include "gpu/dense/plan.h"

#include <stdio.h>

enum {
    /* A patch of 16 by 8 sums takes 8 of a lane's 255 registers, and the row math needs the rest.
     */
    LONE_PATCHES = 20,
    CREW = 8,
    MOST_IN_CLUSTER = 8,
    MOST_SLOTS = 7,     /* of a pipeline: each may take two of a block's 16 barriers */
    FIXED_BYTES = 3600, /* of shared memory: the call, beta, the totals and the signals */
    SLOT_BYTES = 2 * 8 * PIRLS_GPU_TILE_ROWS /* besides its tiles */
};

static int element_bytes(const pirls_gpu_matrix *x) { return x->single ? 4 : 8; }

static int ceiling(int count, int unit) { return (count + unit - 1) / unit; }

/* From one line of a tile to the next. A fragment takes 4 values from each of 8 columns. Doubles
 * are served 16 lanes at a time from 16 pairs of banks, so lines must start an odd multiple of 4
 * apart. Floats are served all at once from 32 banks, so their rows must start an odd multiple
 * of 8. */
static int pitch(const pirls_gpu_matrix *x, int groups) {
    if (!x->row_major) return PIRLS_GPU_TILE_ROWS + 4;
    return x->single ? 8 * (groups | 1) : 8 * groups + 4;
}

int pirls_gpu_tile_bytes(const pirls_gpu_matrix *x, int groups) {
    return element_bytes(x) * pitch(x, groups) * (x->row_major ? PIRLS_GPU_TILE_ROWS : 8 * groups);
}

static int slots_that_fit(const pirls_gpu_target *target, int bytes, int most) {
    int slots = (target->shared_bytes - FIXED_BYTES) / (bytes + SLOT_BYTES);
    return slots < most ? slots : most;
}

static bool is_aligned(const pirls_gpu_matrix *x) {
    return (uintptr_t)x->values % 16 == 0 && x->leading * element_bytes(x) % 16 == 0;
}

/* The copy engine is slow on lines as short as a tile's columns. It came with clusters. */
static bool copies_in_bulk(const pirls_gpu_target *target, const pirls_gpu_matrix *x) {
    return target->cluster > 1 && x->row_major && !x->single && is_aligned(x);
}

/* Writes the settings of every kernel that reads the matrix, and returns their length. */
static int define_matrix(const pirls_gpu_target *target, const pirls_gpu_matrix *x, char *defines) {
    return snprintf(defines, PIRLS_GPU_DEFINES,
                    "#define PIRLS_ELEMENT %s\n#define PIRLS_BY_ROWS %d\n#define PIRLS_ALIGNED %d\n"
                    "#define PIRLS_NARROW_TENSOR %d\n",
                    x->single ? "float" : "double", x->row_major, is_aligned(x),
                    target->architecture >= 80);
}

void pirls_gpu_plan_complete(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                             pirls_gpu_plan *plan) {
    plan->warps = plan->crew == 1 ? plan->slots : plan->crew + plan->slots;
    int used = define_matrix(target, x, plan->defines);
    (void)snprintf(
        plan->defines + used, sizeof plan->defines - used,
        "#define PIRLS_GROUPS %d\n#define PIRLS_PITCH %d\n#define PIRLS_CREW %d\n"
        "#define PIRLS_SLOTS %d\n#define PIRLS_SHARED_BYTES %d\n#define PIRLS_TENSOR %d\n"
        "#define PIRLS_DEPTH %d\n#define PIRLS_CLUSTER %d\n",
        plan->groups, pitch(x, plan->groups), plan->crew, plan->slots, plan->shared_bytes,
        target->tensor, target->tensor ? 2 : 1, plan->cluster);
}

/* As many warps as can have the registers that they need: a spill costs more than a warp gains. */
static int most_slots(int patches) {
    if (patches > LONE_PATCHES) return patches <= 9 * CREW ? MOST_SLOTS : 4;
    return patches <= 2 ? 20 : patches <= 6 ? 16 : patches <= 12 ? 12 : 8;
}

static bool plan_triangle(const pirls_gpu_target *target, const pirls_gpu_matrix *x, int groups,
                          int cluster, pirls_gpu_plan *plan) {
    int patches = (groups + 1) * (groups + 1) / 4, tile = pirls_gpu_tile_bytes(x, groups);
    int exchange = cluster > 1 ? 2 * 8 * (cluster * PIRLS_GPU_TILE_ROWS + 1) : 0;
    *plan = (pirls_gpu_plan){.file = "gpu/kernels/triangle.cu",
                             .groups = groups,
                             .crew = patches > LONE_PATCHES ? CREW : 1,
                             .cluster = cluster,
                             .slots = slots_that_fit(target, tile + exchange, most_slots(patches))};
    plan->shared_bytes = plan->slots * tile;
    plan->bulk = plan->crew > 1 && copies_in_bulk(target, x);
    pirls_gpu_plan_complete(target, x, plan);
    return plan->slots > 0;
}

bool pirls_gpu_plan_whole(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                          pirls_gpu_plan *triangle) {
    return x->columns <= PIRLS_GPU_WIDEST_PANEL &&
           plan_triangle(target, x, ceiling((int)x->columns, 8), 1, triangle);
}

static int rectangle_slots(const pirls_gpu_target *target, const pirls_gpu_matrix *x, int groups) {
    return slots_that_fit(target, 2 * pirls_gpu_tile_bytes(x, groups), 4);
}

/* Wider panels reuse more of what they load, which is worth some padding at the last. */
static int panel_groups(const pirls_gpu_target *target, const pirls_gpu_matrix *x) {
    if (rectangle_slots(target, x, 16) < 1) return 8;
    int columns = (int)x->columns;
    return ceiling(columns, 96) * 96 * 1.04 < ceiling(columns, 128) * 128 ? 12 : 16;
}

bool pirls_gpu_plan_cluster(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                            pirls_gpu_plan *triangle) {
    int groups = panel_groups(target, x), panels = ceiling((int)x->columns, 8 * groups);
    return target->tensor && panels > 1 && panels <= target->cluster &&
           plan_triangle(target, x, groups, panels, triangle) && triangle->crew > 1;
}

void pirls_gpu_plan_panels(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                           pirls_gpu_plan *triangle, pirls_gpu_plan *rectangle) {
    int groups = panel_groups(target, x), slots = rectangle_slots(target, x, groups);
    plan_triangle(target, x, groups, 1, triangle);
    *rectangle = (pirls_gpu_plan){.file = "gpu/kernels/rectangle.cu",
                                  .groups = groups,
                                  .crew = CREW,
                                  .cluster = 1,
                                  .slots = slots,
                                  .bulk = copies_in_bulk(target, x),
                                  .shared_bytes = slots * 2 * pirls_gpu_tile_bytes(x, groups)};
    pirls_gpu_plan_complete(target, x, rectangle);
}

bool pirls_gpu_plan_rough_whole(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                                pirls_gpu_plan *plan) {
    if (x->columns > PIRLS_GPU_WIDEST_PANEL) return false;
    int groups = ceiling((int)x->columns, 8), tile = pirls_gpu_tile_bytes(x, groups);
    *plan = (pirls_gpu_plan){.file = "gpu/kernels/rough_triangle.cu",
                             .groups = groups,
                             .crew = groups > 8 ? CREW : CREW / 2,
                             .cluster = 1,
                             .slots = slots_that_fit(target, tile, MOST_SLOTS)};
    plan->shared_bytes = plan->slots * tile;
    pirls_gpu_plan_complete(target, x, plan);
    return plan->slots > 0;
}

void pirls_gpu_plan_rough_pairs(const pirls_gpu_target *target, const pirls_gpu_matrix *packed,
                                pirls_gpu_plan *plan) {
    int groups = rectangle_slots(target, packed, 16) < 2 ? 8 : panel_groups(target, packed);
    *plan = (pirls_gpu_plan){.file = "gpu/kernels/rough_rectangle.cu",
                             .groups = groups,
                             .crew = groups > 8 ? CREW : CREW / 2,
                             .cluster = 1,
                             .slots = rectangle_slots(target, packed, groups)};
    plan->shared_bytes = plan->slots * 2 * pirls_gpu_tile_bytes(packed, groups);
    pirls_gpu_plan_complete(target, packed, plan);
}

bool pirls_gpu_plan_gradient(const pirls_gpu_target *target, const pirls_gpu_matrix *x, bool packs,
                             pirls_gpu_gradient_plan *plan) {
    enum { BLOCKS = 3, LINE = 128, FEWEST_ROWS = 4 };
    int most = x->row_major ? 1 : target->cluster;
    int rows = LINE / element_bytes(x), columns = 0, cluster = 1;
    for (;;) {
        columns = ceiling((int)x->columns, 32 * cluster) * 32;
        plan->shared_bytes = rows * columns * element_bytes(x);
        int shares = 2 * cluster * PIRLS_GPU_THREADS / 32 * rows * (int)sizeof(double);
        if (plan->shared_bytes + shares + FIXED_BYTES <= target->shared_bytes / BLOCKS) break;
        if (cluster < most)
            cluster++;
        else if (x->row_major && rows > FEWEST_ROWS)
            rows /= 2;
        else
            return false;
    }
    plan->cluster = cluster;
    /* Clusters do not fill the card evenly, so they come in waves, of which the last is short. */
    plan->parts = BLOCKS * target->processors * (cluster > 1 ? MOST_IN_CLUSTER : 1) / cluster;
    int used = define_matrix(target, x, plan->defines);
    (void)snprintf(plan->defines + used, sizeof plan->defines - used,
                   "#define PIRLS_COLUMNS %d\n#define PIRLS_ROWS %d\n#define PIRLS_BLOCKS "
                   "%d\n#define PIRLS_CLUSTER %d\n#define PIRLS_PACKS %d\n",
                   columns, rows, BLOCKS, cluster, packs);
    return true;
}

pirls_gpu_source pirls_gpu_gradient_source(const pirls_gpu_gradient_plan *plan,
                                           const char *family) {
    return (pirls_gpu_source){.family = family,
                              .defines = plan->defines,
                              .files = {"gpu/kernels/ptx.cuh", "gpu/kernels/cluster.cuh",
                                        "gpu/kernels/rough.cuh", "gpu/kernels/gradient.cu"}};
}

pirls_gpu_source pirls_gpu_plan_source(const pirls_gpu_plan *plan, const pirls_gpu_columns *columns,
                                       const char *family) {
    const char *loader = columns->loader ? columns->loader : "gpu/kernels/matrix.cuh";
    return (pirls_gpu_source){.family = family,
                              .defines = plan->defines,
                              .generated = columns->loader ? columns->generated
                                           : plan->bulk    ? "#define PIRLS_BULK 1\n"
                                                           : NULL,
                              .files = {"gpu/kernels/ptx.cuh", "gpu/kernels/cluster.cuh",
                                        "gpu/kernels/tile.cuh", loader, "gpu/kernels/patches.cuh",
                                        "gpu/kernels/rough.cuh", plan->file}};
}
