/* A backend that has no rows of its own, and adds up those of parts. */
#ifndef PIRLS_SCALE_BACKEND_H
#define PIRLS_SCALE_BACKEND_H

#include "pass/joint.h"
#include "scale/gather.h"

typedef struct pirls_whole {
    pirls_parts *parts;
    pirls_backend_table table;
    pirls_data *outline; /* the sizes of the design and its constant column, with no values */
    /* The outline's blocks: one as wide as a row has other entries, and any widest factor. */
    pirls_block blocks[2];
    int64_t columns;
    pirls_survey survey;
    pirls_description description;
    pirls_buffer constants, groupings;
    int64_t first[PIRLS_MAX_ETAS + 1]; /* of each predictor, if there are several */
} pirls_whole;

/* Makes a first pass, and turns a run made on `whole->outline` into one on all the parts. */
pirls_status pirls_whole_attach(pirls_whole *whole, pirls_run *run);

#endif
