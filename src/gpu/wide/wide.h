/* A wide design on the device: one sparse matrix, held by rows and again by columns. */
#ifndef PIRLS_GPU_WIDE_WIDE_H
#define PIRLS_GPU_WIDE_WIDE_H

#include "gpu/design.h"
#include "gpu/driver/module.h"
#include "gpu/kernels/wide.h"

typedef struct pirls_gpu_wide {
    pirls_gpu_lines rows, columns;
    void *memory[2];
} pirls_gpu_wide;

/* The problem's own scratch: arrays with a value a row, and with one a column. */
typedef struct pirls_gpu_wide_room {
    double *eta, *gradient, *latest, *kept; /* the last two are weights */
    pirls_gpu_conjugate_args vectors;
} pirls_gpu_wide_room;

pirls_gpu_source pirls_gpu_wide_source(void);
pirls_status pirls_gpu_wide_room_of(const pirls_gpu_problem *problem, pirls_gpu_wide_room *room,
                                    pirls_error *error);
/* Queues the products, and gives them their `partial`. */
pirls_status pirls_gpu_wide_multiply(const pirls_gpu_problem *problem,
                                     pirls_gpu_lines_args arguments, pirls_error *error);

#endif
