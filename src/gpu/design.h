/* A design on the device. One table serves a lone matrix and another every other mix of blocks; the
 * rest of the backend is written once, on top of either.
 *
 * Pointers are to device memory. Functions queue their work and need not run it. */
#ifndef PIRLS_GPU_DESIGN_H
#define PIRLS_GPU_DESIGN_H

#include "gpu/driver/module.h"
#include "pass/joint.h"

typedef struct pirls_gpu_design pirls_gpu_design;

/* An open problem. For a joint design, `data` is the base and `whole` is that design. */
typedef struct pirls_gpu_problem {
    pirls_gpu *gpu;
    const pirls_data *data;
    const pirls_gpu_design *design;
    const void *resident; /* from the design's `upload` */
    const char *family;   /* device code in the problem's curvature, or NULL */
    pirls_gpu_array y, weights, offset;
    pirls_gpu_array arrays[PIRLS_MAX_ETAS + PIRLS_MAX_PREDICTORS]; /* see pirls_gpu_joint_array */
    /* From pirls_gpu_mask: each row's mark, or NULL, and the weights that passes then read. */
    unsigned char *marks;
    pirls_gpu_array masked;
    /* From the survey, if the rows differ only by a response of 0 or 1 and both occur; else 0. */
    int64_t ones;
    /* From pirls_gpu_tally: if every response is a whole number below this, which is small, how
     * many rows have each. Otherwise it is 0. */
    int64_t counted;
    pirls_gpu_array counts, numbers;
    /* Of a wide one: whether it has kept weights, and the host's ridge of which it has a copy. */
    bool holds_weights;
    const double *ridge;
    /* For a segment, the design of which it is a part and its first row's place there. */
    const pirls_data *whole;
    int64_t origin;
    bool continues; /* the session has just served an earlier segment in the same call */
    /* If this is not NULL, only `gpu`, `design`, `family` and `whole` are set too. */
    struct pirls_gpu_division *division;
} pirls_gpu_problem;

typedef struct pirls_gpu_pass {
    pirls_gpu_rows rows; /* the span starts at 0 and covers the design */
    const double *beta;
    bool gram;
    bool rough;     /* as in a request */
    bool sparing;   /* the call skips nearly all the rows, and only the gradient is wanted */
    double *result; /* the outbox, laid out as kernels/arguments.h says; slow to read or add to */
    const pirls_gpu_turn *turns; /* only for pirls_gpu_fused */
    int64_t turn_count;
    /* With a factor apart, `result` is of the other columns, and the factor's sums are added to
     * `levels`: the cells of a reply, or without a Gram matrix a gradient for each. */
    double *levels;
    const unsigned *lines;        /* those of `eliminated` */
    pirls_elimination eliminated; /* on the host */
} pirls_gpu_pass;

/* Columns as the tile kernels read them. Without a `loader`, `x` is a matrix. Otherwise that
 * embedded file stands in for kernels/matrix.cuh, after the optional `generated` text, and what
 * `x.values` points to is its own affair. */
typedef struct pirls_gpu_columns {
    pirls_gpu_matrix x;
    const char *generated, *loader;
    const int *ranks; /* on the host: NULL, or each column's place in the working order */
} pirls_gpu_columns;

struct pirls_gpu_design {
    bool apart; /* the widest factor is, so that a pass never has the whole Gram matrix */
    /* For a card like an H100, with `setup` the upload alone. It needs no device. */
    pirls_cost (*cost)(const pirls_data *data);

    /* Copies host blocks to the device; those in its memory have been checked and stay where they
     * are. Contexts and threads share the result, and only read it. */
    pirls_status (*upload)(pirls_gpu *gpu, const pirls_data *data, void **resident,
                           pirls_error *error);
    /* With no session entered: pirls_gpu_free is the only CUDA that it may use. */
    void (*release)(const pirls_gpu_device *device, void *resident);

    pirls_status (*pass)(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                         pirls_error *error);
    /* The same for the columns of X T. The transform is on the host, and NULL for centres alone. */
    pirls_status (*transformed)(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                const pirls_transform *transform, pirls_error *error);
    /* X beta, without the offset. */
    pirls_status (*product)(const pirls_gpu_problem *problem, pirls_gpu_span span,
                            const double *beta, double *eta, pirls_error *error);
    /* The gradient of `result` and, unless `weight` is NULL, its Gram matrix, from given terms.
     * There is no factor apart, and the span is one that any `panel` has returned. */
    pirls_status (*cross)(const pirls_gpu_problem *problem, pirls_gpu_span span,
                          const double *gradient, const double *weight, double *result,
                          pirls_error *error);
    /* Optional. The part of `whole` that starts where the `wanted` one does. */
    pirls_gpu_span (*panel)(const pirls_gpu_problem *problem, pirls_gpu_span whole,
                            pirls_gpu_span wanted);
    /* The rows as column-major doubles. */
    pirls_status (*expand)(const pirls_gpu_problem *problem, pirls_gpu_span span, double *out,
                           int64_t leading, pirls_error *error);
    /* The design as kernels/entries.cu reads it. */
    pirls_gpu_columns (*entries)(const pirls_gpu_problem *problem);
};

extern const pirls_gpu_design pirls_gpu_dense_design, pirls_gpu_table_design,
    pirls_gpu_apart_design;
/* For a problem that pass/wide.h calls wide. It has only `product`, and a `pass` with no Gram
 * matrix.
 */
extern const pirls_gpu_design pirls_gpu_wide_design;

/* Points `device` at a copy of `count` host values for the call in hand, or at NULL for none. Many
 * go to the slot, which runs what is queued. */
pirls_status pirls_gpu_send_values(const pirls_gpu_problem *problem, pirls_gpu_slot slot,
                                   const double *host, int64_t count, const double **device,
                                   pirls_error *error);

/* That `cost` for dense columns, of which `uploaded` bytes are in host memory. */
pirls_cost pirls_gpu_dense_cost(double rows, double columns, double row_bytes, double uploaded);

/* ---- Parts for a design to build its pass from. They use only PIRLS_GPU_PARTIALS. ---- */

/* From X beta, each row's factors in X'g and X'WX, and the totals of `result`, to which they are
 * added if `add`. */
pirls_status pirls_gpu_terms(const pirls_gpu_problem *problem, const pirls_gpu_rows *rows,
                             const double *eta, double *gradient, double *weight, double *result,
                             bool add, pirls_error *error);

/* Queues a tile kernel, with room for its parts, and then `gather` over its `panels`. */
pirls_status pirls_gpu_queue_parts(pirls_gpu *gpu, pirls_cu_function kernel, pirls_gpu_shape shape,
                                   pirls_gpu_tile_args arguments, pirls_gpu_gather_args gather,
                                   int panels, pirls_error *error);

/* Queues a kernel of which each of `parts` blocks, or clusters, writes totals and a gradient for
 * all the columns. */
pirls_status pirls_gpu_queue_gradient(pirls_gpu *gpu, const pirls_gpu_source *source,
                                      const char *name, pirls_gpu_shape shape,
                                      pirls_gpu_tile_args arguments, int parts, double *result,
                                      bool add, pirls_error *error);

/* How many blocks should share the rows of each of some panels, if so many run at once. */
int64_t pirls_gpu_slices(int64_t processors, int64_t panels, int64_t rows);

/* Whether the columns are few enough for pirls_gpu_fused. */
bool pirls_gpu_fuses(const pirls_gpu *gpu, const pirls_gpu_columns *columns);

/* A pass over these columns alone, which reads them once. Its span may be any, and its result may
 * be anywhere and is added to if `add`. */
pirls_status pirls_gpu_fused(const pirls_gpu_problem *problem, const pirls_gpu_columns *columns,
                             const pirls_gpu_pass *pass, bool add, pirls_error *error);

/* Whether more columns than that are few enough for pirls_gpu_clustered. */
bool pirls_gpu_clusters(const pirls_gpu *gpu, const pirls_gpu_columns *columns);

/* The same pass for those, with a Gram matrix. `weight` is room for a value a row. */
pirls_status pirls_gpu_clustered(const pirls_gpu_problem *problem, const pirls_gpu_columns *columns,
                                 const pirls_gpu_pass *pass, double *weight, bool add,
                                 pirls_error *error);

/* The gradient of `result` and, unless `weight` is NULL, its Gram matrix, for the span's rows of
 * any number of columns. Its totals are left alone. */
pirls_status pirls_gpu_cross(pirls_gpu *gpu, const pirls_gpu_columns *columns, pirls_gpu_span span,
                             const double *gradient, const double *weight, double *result, bool add,
                             pirls_error *error);

/* The rows of a chunk of so many expanded columns: a multiple of the run. */
int64_t pirls_gpu_chunk_rows(int64_t columns);

/* A design's `transformed`, from its `product` and `expand`, a chunk of rows at a time. It leaves
 * only the design's own slots alone. */
pirls_status pirls_gpu_pass_expanded(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                     const pirls_transform *transform, pirls_error *error);

/* The same for columns that are the whole design. It is fused if it can be. */
pirls_status pirls_gpu_pass_transformed(const pirls_gpu_problem *problem,
                                        const pirls_gpu_pass *pass,
                                        const pirls_gpu_columns *columns,
                                        const pirls_transform *transform, pirls_error *error);

/* A design's `pass` for such columns, from its `product` and pirls_gpu_cross. */
pirls_status pirls_gpu_pass_wide(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                 const pirls_gpu_columns *columns, pirls_error *error);

#endif
