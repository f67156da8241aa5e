/* The combinations of levels that separated rows have. The direction that was found is one of many,
 * and another could send a new combination the other way. */
#ifndef PIRLS_ABSORBED_LOST_H
#define PIRLS_ABSORBED_LOST_H

#include "fit/absorbed/limits.h"
#include "results/absorbed/record.h"

/* How many the record has to list. None are needed if each such row has a level of one side, the
 * same for all. */
int64_t pirls_lost_count(const pirls_limits *limits);

/* Lists them, given the direction's `slopes` in those rows. An infinite effect that alone would
 * send one of them the wrong way becomes NaN. */
pirls_status pirls_lost_list(const pirls_limits *limits, const double *slopes,
                             pirls_fit_absorbed *record);

#endif
