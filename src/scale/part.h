/* The end that holds rows, and answers requests on a backend of its own. */
#ifndef PIRLS_PART_H
#define PIRLS_PART_H

#include "base/data.h"
#include "scale/wire.h"

struct pirls_part {
    pirls_context *context;
    const pirls_family *family;
    pirls_backend backend;  /* auto until it first runs, and for as long as that is on a card */
    bool on_card;           /* which auto chose */
    double expected_passes; /* over the same data handle */

    /* Set by pirls_part_load. */
    const pirls_data *data, *given; /* which differ if the first is `spelled` */
    pirls_data *spelled;
    pirls_response response;
    uint64_t content;
    bool design_finite, offset_finite;

    pirls_array clusters;
    pirls_buffer request, reply;
};

/* Gives the part other rows. `data` is NULL for none. */
pirls_status pirls_part_load(pirls_part *part, const pirls_data *data,
                             const pirls_response *response, pirls_error *error);

#endif
