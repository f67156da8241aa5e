/* What the CPU backend keeps with a context. An open problem's `state` points here. */
#ifndef PIRLS_CPU_STATE_H
#define PIRLS_CPU_STATE_H

#include "cpu/histogram.h"
#include "cpu/levels.h"
#include "families/host.h"

typedef struct pirls_cpu {
    pirls_buffer lineup_storage, others_storage, arranged, turn_storage[2], mark_storage,
        query_blocks;
    pirls_levels_storage levels;
    double marks[PIRLS_ORDER_RUN]; /* pirls_order_of_place */
    /* Of the open problem. */
    pirls_lineup lineup;
    const pirls_tile_kernels *kernels;
    const pirls_host_code *code;
    pirls_masking masking;
    pirls_histogram histogram; /* from its survey */
} pirls_cpu;

static inline bool pirls_cpu_has_histogram(const pirls_cpu *cpu, const pirls_request *request) {
    return cpu->histogram.length && pirls_mask_is_empty(&request->mask);
}

#endif
