/* The shape of a tile kernel for some columns on some card. Planning needs no device. */
#ifndef PIRLS_GPU_PLAN_H
#define PIRLS_GPU_PLAN_H

#include "gpu/design.h"
#include "gpu/driver/module.h"

/* The most columns that one block's registers can hold the triangle of, and that a cluster takes.
 */
enum { PIRLS_GPU_WIDEST_PANEL = 160, PIRLS_GPU_WIDEST_CLUSTER = 1024, PIRLS_GPU_DEFINES = 700 };

typedef struct pirls_gpu_plan {
    const char *file;
    int groups;  /* of 8 columns, in a panel */
    int crew;    /* warps that multiply the same tile */
    int slots;   /* tiles, or pairs of them, that a block has in hand or on their way */
    int cluster; /* panels that find eta together */
    bool bulk;   /* the copy engine fills the tiles, if they are of a matrix */
    int warps;
    int shared_bytes;
    char defines[PIRLS_GPU_DEFINES];
} pirls_gpu_plan;

int pirls_gpu_tile_bytes(const pirls_gpu_matrix *x, int groups);
/* Sets the warps and the defines from the rest. */
void pirls_gpu_plan_complete(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                             pirls_gpu_plan *plan);

/* Plans pirls_triangle with all the columns in one panel. False if they do not fit. */
bool pirls_gpu_plan_whole(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                          pirls_gpu_plan *triangle);

/* Plans both kernels for columns that do not, with panels of the same width. */
void pirls_gpu_plan_panels(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                           pirls_gpu_plan *triangle, pirls_gpu_plan *rectangle);

/* Plans the fused pirls_triangle with those panels as one cluster. False if it cannot be one. */
bool pirls_gpu_plan_cluster(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                            pirls_gpu_plan *triangle);

/* Plans pirls_rough_triangle. False if the columns do not fit one panel. */
bool pirls_gpu_plan_rough_whole(const pirls_gpu_target *target, const pirls_gpu_matrix *x,
                                pirls_gpu_plan *plan);

/* Plans pirls_rough_rectangle. */
void pirls_gpu_plan_rough_pairs(const pirls_gpu_target *target, const pirls_gpu_matrix *packed,
                                pirls_gpu_plan *plan);

/* `family` is NULL where the terms are given. The source points into the plan. */
pirls_gpu_source pirls_gpu_plan_source(const pirls_gpu_plan *plan, const pirls_gpu_columns *columns,
                                       const char *family);

typedef struct pirls_gpu_gradient_plan {
    int parts, cluster; /* clusters, and the blocks in each */
    int shared_bytes;
    char defines[PIRLS_GPU_DEFINES];
} pirls_gpu_gradient_plan;

/* Plans pirls_gradient, which `packs` the rows for a rough Gram matrix or not. False if too few
 * rows fit. */
bool pirls_gpu_plan_gradient(const pirls_gpu_target *target, const pirls_gpu_matrix *x, bool packs,
                             pirls_gpu_gradient_plan *plan);
pirls_gpu_source pirls_gpu_gradient_source(const pirls_gpu_gradient_plan *plan, const char *family);

static inline pirls_gpu_shape pirls_gpu_gradient_shape(const pirls_gpu_gradient_plan *plan) {
    return (pirls_gpu_shape){plan->parts * plan->cluster, 1, PIRLS_GPU_THREADS, plan->shared_bytes};
}

/* pirls_pack and pirls_events need no plan. */
static inline pirls_gpu_source pirls_gpu_pack_source(void) {
    return (pirls_gpu_source){.files = {"gpu/kernels/rough.cuh", "gpu/kernels/rough_pack.cu"}};
}

static inline pirls_gpu_source pirls_gpu_events_source(const char *family) {
    return (pirls_gpu_source){.family = family, .files = {"gpu/kernels/events.cu"}};
}

#endif
