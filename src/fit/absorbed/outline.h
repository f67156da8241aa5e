/* The functions of structure.h for any panel. They use its backend's scans if they can, and
 * otherwise show its rows. */
#ifndef PIRLS_OUTLINE_H
#define PIRLS_OUTLINE_H

#include "pass/panel.h"

pirls_status pirls_outline_rank(pirls_panel *panel, double most, int64_t *rank, double *null,
                                pirls_error *error);

/* `work` has a value a level. */
pirls_status pirls_outline_components(pirls_panel *panel, int64_t *count, int32_t *labels,
                                      double *work, pirls_error *error);

pirls_status pirls_outline_singletons(pirls_panel *panel, int64_t *count, double *kept,
                                      pirls_error *error);

#endif
