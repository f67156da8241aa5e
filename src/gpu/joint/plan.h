/* Which kernels answer a request about a joint design, and their shapes. It needs no device. */
#ifndef PIRLS_GPU_JOINT_PLAN_H
#define PIRLS_GPU_JOINT_PLAN_H

#include "gpu/dense/plan.h"
#include "gpu/kernels/joint.h"
#include "pass/terms.h"

#define PIRLS_GPU_JOINT_SMALL                                                                      \
    ((pirls_gpu_source){.files = {"gpu/kernels/joint.h", "gpu/kernels/joint_place.cu"}})

typedef struct pirls_gpu_route {
    int etas;
    int weights; /* 0 without a Gram matrix */
    bool diagonal;
    /* A tile holds the spread, so the etas and the gradient come from one kernel. */
    bool tiled;
    /* The design's own kernels take the weights one at a time, and without tiles the slopes too.
     * Otherwise pirls_joint_products takes all the weights together. */
    bool singly;
    pirls_gpu_extras extras; /* without turns */
    int64_t intercept;       /* the base's column that serves as ones, or -1 */
    /* The inputs of a pirls_parted that are the same in all rows, or for the response that take few
     * values. The pass sets it, and 0 keeps nothing. */
    unsigned shared;
    /* For a card like an H100 and all the rows: to evaluate them, and then for the Gram matrix. */
    double row_seconds, gram_seconds;
} pirls_gpu_route;

/* Of the request, only the kind of pass counts. `single` says that the design's tiles are floats.
 */
pirls_gpu_route pirls_gpu_joint_route(const pirls_data *data, const pirls_gpu_design *design,
                                      const pirls_request *request, bool single);

/* Whether an eta has any column of the base. */
bool pirls_gpu_eta_is_stored(const pirls_joint *joint, int eta);

/* A design's `cost`, for a joint one on that base. */
pirls_cost pirls_gpu_joint_cost(const pirls_data *data, const pirls_gpu_design *design);

typedef struct pirls_gpu_joint_plan {
    pirls_gpu_plan tiles;
    int lines;        /* for the rows: the etas whose gradient a block keeps */
    int tops, rights; /* for the products: a warp's patches */
    int shares;       /* and the blocks among which a weight's are divided */
    int blocks;       /* that a multiprocessor runs at once */
} pirls_gpu_joint_plan;

/* These plan pirls_joint_pass or pirls_joint_ladder, and pirls_joint_products. The source points
 * into the plan. */
pirls_gpu_source pirls_gpu_plan_rows(const pirls_gpu_target *target, const pirls_gpu_route *route,
                                     const pirls_gpu_columns *columns, const pirls_family *family,
                                     bool ladder, pirls_gpu_joint_plan *plan);
pirls_gpu_source pirls_gpu_plan_products(const pirls_gpu_target *target,
                                         const pirls_gpu_route *route,
                                         const pirls_gpu_columns *columns,
                                         pirls_gpu_joint_plan *plan);

#endif
