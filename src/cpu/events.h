/* The pass over events alone: see pirls_point. */
#ifndef PIRLS_CPU_EVENTS_H
#define PIRLS_CPU_EVENTS_H

#include "cpu/sweep.h"
#include "families/host.h"

typedef struct pirls_events {
    const pirls_data *data;
    const pirls_host_code *code;
    const pirls_point *point;
    const pirls_stage *stage;
} pirls_events;

/* Makes a sweep over the response alone add up the events' gradient. It refers to `events`. */
void pirls_events_prepare(const pirls_events *events, pirls_sweep *sweep);

#endif
