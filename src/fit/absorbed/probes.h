/* Generic null vectors of the levels, four at a time: what conjugate gradients leave of random
 * vectors of the rest. Their entries are near 1 where little ties the levels down, and near the
 * inverse root of their number where many levels can only move together. */
#ifndef PIRLS_ABSORBED_PROBES_H
#define PIRLS_ABSORBED_PROBES_H

#include "systems/iterative/iterative.h"

typedef struct pirls_probes {
    pirls_iterative *system;
    pirls_quad *values; /* by level of the rest; for pirls_free */
    uint64_t drawn;
    bool reached; /* the solves, their accuracy */
} pirls_probes;

/* Evaluates the model's design, and draws the first four. */
pirls_status pirls_probes_begin(pirls_probes *probes, pirls_iterative *system);
pirls_status pirls_probes_draw(pirls_probes *probes);

#endif
