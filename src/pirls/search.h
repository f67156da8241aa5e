/* The line search. */
#ifndef PIRLS_SEARCH_H
#define PIRLS_SEARCH_H

#include "systems/model.h"

typedef struct pirls_search {
    pirls_next_pass
        plan;      /* for the evaluation that it ends with; it may turn that into a Gram matrix */
    double length; /* the part of the step that was taken; 0 if none would do */
    bool blocked;  /* the whole step left the link's domain */
} pirls_search;

/* Moves `beta` along the model's step, and leaves the model evaluated there. The whole step is
 * tried by the pass that the next iteration needs anyway; any other length ends with a Gram matrix.
 */
pirls_status pirls_search_line(pirls_model *model, const pirls_step *step, pirls_search *search);
/* The same where only rows that have all but lost their weight steer the step. The objective cannot
 * show their gain, so this follows the slope. The model must not be whitened. */
pirls_status pirls_search_flat(pirls_model *model, const pirls_step *step, pirls_search *search);

#endif
