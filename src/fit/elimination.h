/* Whether a fit eliminates its widest factor. */
#ifndef PIRLS_FIT_ELIMINATION_H
#define PIRLS_FIT_ELIMINATION_H

#include "rows/run.h"

/* Sets the problem's `eliminates` from the sizes and the options, or fails if the design is too
 * wide for options that rule it out. */
pirls_status pirls_elimination_choose(pirls_run *run, const pirls_options *options);

/* Fails if the design is too wide for `what`, which cannot eliminate a factor. */
pirls_status pirls_elimination_forgo(const pirls_data *data, const char *what, pirls_error *error);

#endif
