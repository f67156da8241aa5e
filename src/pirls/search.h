/* The line search. */
#ifndef PIRLS_SEARCH_H
#define PIRLS_SEARCH_H

#include "systems/model.h"

typedef struct pirls_search {
    double length; /* the part of the step that was taken; 0 if none would do */
    bool blocked;  /* the whole step left the link's domain */
} pirls_search;

/* Moves `beta` along the model's step, which predicts a fall of `decrement`, and leaves the model
 * evaluated there. The whole step is tried by the pass that the next iteration needs anyway, with
 * a Gram matrix if `gram`; any other length ends with a Gram matrix. */
pirls_status pirls_search_line(pirls_model *model, double decrement, bool gram,
                               pirls_search *search);
/* The same, with a Gram matrix, where only rows that have all but lost their weight steer the step.
 * The objective cannot show their gain, so this follows the slope. There must be no transform. */
pirls_status pirls_search_flat(pirls_model *model, pirls_search *search);

#endif
