/* The working set of a wide sparse design, as a design and a net of its own. Newton's method then
 * touches no other column, and where the set is narrow it keeps a Gram matrix from lambda to
 * lambda.
 */
#ifndef PIRLS_FIT_PATH_WORKING_H
#define PIRLS_FIT_PATH_WORKING_H

#include "base/compress.h"
#include "systems/net/net.h"

/* All zero is no set. */
typedef struct pirls_working {
    int32_t *places;  /* by column of the whole design: its number here, or -1 */
    int32_t *columns; /* the reverse */
    pirls_compressed matrix;
    float *ones; /* its values, if it has none */
    pirls_data *data;
    pirls_net net;
} pirls_working;

/* Whether the net's design is one for which that pays. */
bool pirls_working_suits(const pirls_net *whole);

/* Makes it the set that the whole design's net lists. Free it whatever this returns. */
pirls_status pirls_working_make(pirls_working *working, const pirls_net *whole);
void pirls_working_free(pirls_working *working);

/* Moves the run to its design, and gives its net the whole one's penalty and bounds. The caller
 * moves the run back, whatever this returns. */
pirls_status pirls_working_enter(pirls_working *working, const pirls_net *whole);

#endif
