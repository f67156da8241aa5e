#include "gpu/plan.h"

#include <stdio.h>

enum {
    /* A patch of 16 by 8 sums takes 8 of a lane's 255 registers, and the row math needs the rest.
     */
    MOST_PATCHES = 20,
    BLOCK_WARPS = 8,   /* that may each have 255 registers */
    FIXED_BYTES = 3072 /* of shared memory: the call, the totals, and room for a loader */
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

static int tile_bytes(const pirls_gpu_matrix *x, int groups) {
    return element_bytes(x) * pitch(x, groups) * (x->row_major ? PIRLS_GPU_TILE_ROWS : 8 * groups);
}

static void write_defines(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                          pirls_gpu_plan *plan) {
    bool aligned = (uintptr_t)x->values % 16 == 0 && x->leading * element_bytes(x) % 16 == 0;
    (void)snprintf(plan->defines, sizeof plan->defines,
                   "#define PIRLS_ELEMENT %s\n#define PIRLS_BY_ROWS %d\n#define PIRLS_ALIGNED %d\n"
                   "#define PIRLS_GROUPS %d\n#define PIRLS_PITCH %d\n#define PIRLS_TEAM %d\n"
                   "#define PIRLS_TEAMS %d\n#define PIRLS_STAGES %d\n#define PIRLS_TENSOR %d\n"
                   "#define PIRLS_UNROLL %d\n",
                   x->single ? "float" : "double", x->row_major, aligned, plan->groups,
                   pitch(x, plan->groups), plan->team, plan->teams, plan->stages, target->tensor,
                   target->tensor ? 8 : 1);
}

/* A warp by itself keeps one tile, and it is the other warps that hide its wait. So a block has as
 * many as the registers allow. */
static int lone_warps(int patches) {
    return patches <= 2 ? 24 : patches <= 6 ? 16 : patches <= 12 ? 12 : BLOCK_WARPS;
}

static bool plan_triangle(const pirls_gpu_target *target, const pirls_gpu_matrix *x, int groups,
                          pirls_gpu_plan *plan) {
    int patches = (groups + 1) * (groups + 1) / 4, team = 1;
    while (ceiling(patches, team) > MOST_PATCHES) team *= 2;
    *plan = (pirls_gpu_plan){.file = "gpu/kernels/triangle.cu",
                             .groups = groups,
                             .team = team,
                             .teams = team > 1 ? BLOCK_WARPS / team : lone_warps(patches),
                             .stages = team > 1 ? 2 : 1};
    int relay = 32 * team * 8 * (ceiling(groups, team) + 4 * ceiling(patches, team));
    int by_team = PIRLS_GPU_TILE_ROWS * 8 * (team > 1 ? 2 + team : 2);
    while (plan->teams > 0) {
        plan->shared_bytes = plan->teams * plan->stages * tile_bytes(x, groups);
        if (plan->teams > 1 && plan->shared_bytes < relay) plan->shared_bytes = relay;
        int fixed = FIXED_BYTES + 64 * groups + plan->teams * by_team;
        if (plan->shared_bytes + fixed <= target->shared_bytes) {
            write_defines(target, x, plan);
            return true;
        }
        /* Last to go is a team: it is what keeps the arithmetic units busy. */
        plan->stages > 1 ? plan->stages-- : plan->teams--;
    }
    return false;
}

bool pirls_gpu_plan_whole(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                          pirls_gpu_plan *triangle) {
    return x->columns <= PIRLS_GPU_WIDEST_PANEL &&
           plan_triangle(target, x, ceiling((int)x->columns, 8), triangle);
}

static int rectangle_stages(const pirls_gpu_target *target, const pirls_gpu_matrix *x, int groups) {
    int stages = (target->shared_bytes - FIXED_BYTES) / (2 * tile_bytes(x, groups));
    return stages < 3 ? stages : 3;
}

/* Wider panels reuse more of what they load, which is worth some padding at the last. */
static int panel_groups(const pirls_gpu_target *target, const pirls_gpu_matrix *x) {
    if (rectangle_stages(target, x, 16) < 1) return 8;
    int columns = (int)x->columns;
    return ceiling(columns, 96) * 96 * 1.04 < ceiling(columns, 128) * 128 ? 12 : 16;
}

void pirls_gpu_plan_panels(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                           pirls_gpu_plan *triangle, pirls_gpu_plan *rectangle) {
    int groups = panel_groups(target, x), stages = rectangle_stages(target, x, groups);
    plan_triangle(target, x, groups, triangle);
    *rectangle = (pirls_gpu_plan){.file = "gpu/kernels/rectangle.cu",
                                  .groups = groups,
                                  .team = BLOCK_WARPS,
                                  .teams = 1,
                                  .stages = stages,
                                  .shared_bytes = stages * 2 * tile_bytes(x, groups)};
    write_defines(target, x, rectangle);
}

pirls_gpu_source pirls_gpu_plan_source(const pirls_gpu_plan *plan, const pirls_gpu_columns *columns,
                                       const char *family) {
    const char *loader = columns->loader ? columns->loader : "gpu/kernels/matrix.cuh";
    return (pirls_gpu_source){
        .family = family,
        .defines = plan->defines,
        .generated = columns->generated,
        .files = {"gpu/kernels/ptx.cuh", "gpu/kernels/tile.cuh", loader, plan->file}};
}
