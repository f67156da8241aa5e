/* Whether a fit eliminates its widest factor. */
#ifndef PIRLS_FIT_ELIMINATION_H
#define PIRLS_FIT_ELIMINATION_H

#include "rows/run.h"

/* Sets the problem's `eliminates` from the sizes and the options, or fails if the design is too
 * wide for options that rule it out. */
pirls_status pirls_elimination_choose(pirls_run *run, const pirls_options *options);

/* Fails if the design is too wide for `what`, which cannot eliminate a factor. */
pirls_status pirls_elimination_forgo(const pirls_data *data, const char *what, pirls_error *error);

/* Fails for want of the memory that the elimination takes. */
pirls_status pirls_elimination_lacks_memory(const pirls_data *data, int64_t doubles,
                                            pirls_error *error);

#endif
