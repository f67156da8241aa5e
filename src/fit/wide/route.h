/* Which fits go to the wide system. */
#ifndef PIRLS_FIT_WIDE_ROUTE_H
#define PIRLS_FIT_WIDE_ROUTE_H

#include "rows/run.h"

/* Sets the problem's `iterates`, or fails if the design is too wide for these options. */
pirls_status pirls_wide_choose(pirls_run *run, const pirls_options *options);

/* Whether any bound is finite. */
bool pirls_wide_has_bounds(const pirls_options *options);

/* Makes the method direct for a fit with `what`, or fails if it cannot be. */
pirls_status pirls_wide_forgo(const pirls_data *data, pirls_options *options, const char *what,
                              pirls_error *error);

/* Whether a fit that was sent there unasked, and ended so, should be made again directly. */
bool pirls_wide_gives_way(const pirls_data *data, const pirls_options *options, pirls_status status,
                          const pirls_fit *fit);

#endif
