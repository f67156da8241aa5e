/* What the CPU backend keeps with a context. An open problem's `state` points here. */
#ifndef PIRLS_CPU_BACKEND_H
#define PIRLS_CPU_BACKEND_H

#include "cpu/histogram.h"
#include "cpu/sweep.h"
#include "families/host.h"

typedef struct pirls_cpu {
    pirls_buffer lineup_storage, arranged, turn_storage[2];
    double marks[PIRLS_ORDER_RUN]; /* pirls_order_of_place */
    /* Of the open problem. */
    pirls_lineup lineup;
    const pirls_tile_kernels *kernels;
    const pirls_host_code *code;
    pirls_histogram histogram; /* from its survey */
} pirls_cpu;

#endif
