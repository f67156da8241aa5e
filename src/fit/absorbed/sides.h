/* Which rows of a panel have a side, in the sense of limits.h. A side is -1, 0 or 1. */
#ifndef PIRLS_ABSORBED_SIDES_H
#define PIRLS_ABSORBED_SIDES_H

#include "systems/iterative/iterative.h"

typedef struct pirls_sides {
    bool any, both;
    bool scanned;       /* the panel's scans know them */
    int8_t of_count[2]; /* if so, those of a response of 0 and of 1, and no other has any */
    int8_t *of_row;     /* NULL until they are shown */
} pirls_sides;

/* They start as zeros, and `of_row` is to be freed whatever these return. Showing them shows the
 * panel's rows too, all but their w. */
pirls_status pirls_sides_find(pirls_sides *sides, const pirls_iterative *system);
pirls_status pirls_sides_show(pirls_sides *sides, const pirls_iterative *system);

/* A row's deviance at one infinity, or NaN if that is outside the domain. */
double pirls_side_limit(const pirls_iterative *system, double y, double wp, int side);

#endif
