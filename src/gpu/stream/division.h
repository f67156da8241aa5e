/* A host design that is divided by rows: among devices, and into what stays and what is streamed.
 *
 * Each device takes a shard, whose first segment is resident. Any other rows go a segment at a time
 * through two lanes, each with a slot of device memory: one computes while the other is filled. */
#ifndef PIRLS_GPU_DIVISION_H
#define PIRLS_GPU_DIVISION_H

#include <stdatomic.h>

#include "gpu/design.h"

enum {
    PIRLS_GPU_FORMS = 3,
    PIRLS_GPU_LANES = 2,                               /* of a shard */
    PIRLS_GPU_RESPONSE_BYTES = 3 * (int)sizeof(double) /* for a row: one division serves all fits */
};

/* A segment's rows, or a subsample of them, as a design. */
typedef struct pirls_gpu_form {
    int64_t stride;
    pirls_data shape; /* its rows and columns alone */
    void *resident;   /* from the design's `upload`; NULL until it is prepared */
    void *image;      /* if streamed: what `upload` made in the slot, kept on the host */
    size_t image_bytes;
} pirls_gpu_form;

typedef struct pirls_gpu_segment {
    int64_t first, rows;
    int lane, turn;
    bool streamed;
    pirls_gpu_form forms[PIRLS_GPU_FORMS]; /* all the rows, then the subsamples if streamed */
} pirls_gpu_segment;

typedef struct pirls_gpu_lane {
    const pirls_gpu_device *device;
    pthread_mutex_t lock;
    atomic_int turns;    /* its segments that have taken the lock in this call, which go in order */
    pthread_mutex_t bus; /* that of a shard's first lane is held while either is filled */
    void *slot;
    size_t slot_bytes;
    pirls_buffer moves;
    const pirls_gpu_form *loaded; /* whose design the slot holds */
} pirls_gpu_lane;

/* It stays with the data handle, for all contexts that have the same settings. */
typedef struct pirls_gpu_division {
    struct pirls_gpu_division *next;
    const pirls_data *data;
    const pirls_gpu_design *design;
    int64_t limit;
    int arrays; /* of a joint design, which come with the response */
    atomic_bool abandoned;
    pthread_mutex_t lock;        /* held for each call */
    pirls_gpu_segment *segments; /* in the order of adding, which takes the lanes in turn */
    int64_t count;
    int lanes_in_use;
    int64_t most_streamed; /* rows of one shard */
    int shards;
    pirls_gpu_lane lanes[];
} pirls_gpu_division;

/* The problem's division, with no segment prepared if it is new, or NULL if the problem goes whole
 * to the context's device. */
pirls_status pirls_gpu_divide(const pirls_problem *problem, const pirls_gpu_design *design,
                              pirls_gpu_division **division, pirls_error *error);

/* Frees its device memory, and has the next problem divided anew. Those that are open may go on. */
void pirls_gpu_division_abandon(pirls_gpu_division *division);

void pirls_gpu_form_clear(const pirls_gpu_division *division, const pirls_gpu_device *device,
                          pirls_gpu_form *form);

/* Turns the cost of a problem that is whole on one device into that under the context's settings.
 */
void pirls_gpu_divide_cost(const pirls_problem *problem, const pirls_gpu_design *design,
                           pirls_cost *cost);

#endif
