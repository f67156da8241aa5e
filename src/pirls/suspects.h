/* Separation along any direction. Some rows are suspects, such as those that the step still moves,
 * and the direction is one that the other rows leave free. */
#ifndef PIRLS_SUSPECTS_H
#define PIRLS_SUSPECTS_H

#include "pirls/aside.h"

/* Follows pirls_aside_begin. Says whether it `found` rows to set aside or a bound to go to, and
 * leaves the model evaluated. */
pirls_status pirls_suspects_try(pirls_model *model, const pirls_newton *newton, pirls_separation *s,
                                bool *found);

#endif
