/* A roster on the device. */
#ifndef PIRLS_GPU_ROSTER_RESIDENT_H
#define PIRLS_GPU_ROSTER_RESIDENT_H

#include "gpu/driver/module.h"
#include "gpu/kernels/roster.h"
#include "pass/roster.h"

/* The rows in the order of some segments. Long ones are cut into pieces, which are added up first.
 */
typedef struct pirls_gpu_listing {
    int64_t segments, pieces;
    const int *order;  /* NULL if the rows are in order */
    const int *starts; /* of the pieces' rows */
    const int *joins;  /* of the segments' pieces; NULL if each has one */
} pirls_gpu_listing;

typedef struct pirls_gpu_resident_roster {
    const pirls_gpu_device *device;
    pirls_buffer allocations;
    int64_t allocation_count;
    pirls_gpu_roster_args rows; /* with all that is the same in every pass */
    double *beta;
    /* The sums. They also take a ladder's direction, and a drift's inverse, spread and root. */
    double *gradient, *products, *cross, *gram;
    pirls_gpu_listing whole;
    pirls_gpu_link *links;       /* a host copy */
    pirls_gpu_listing *listings; /* one for each of those */
} pirls_gpu_resident_roster;

/* The table's `open` and `close`. */
pirls_status pirls_gpu_roster_open(pirls_roster *roster, pirls_error *error);
void pirls_gpu_roster_close(pirls_roster *roster);

pirls_gpu_source pirls_gpu_roster_source(const char *family);

#endif
