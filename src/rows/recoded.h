/* A backend for designs with contrasts. It puts each request to another backend as one about their
 * indicators, so a pass costs what it does for plain factors, and all above it sees the contrasts.
 */
#ifndef PIRLS_RECODED_H
#define PIRLS_RECODED_H

#include "pass/backend.h"

/* The backend's own table, or if the design has contrasts the one that recodes for it. */
const pirls_backend_table *pirls_backend_for(const pirls_backend_table *table,
                                             const pirls_data *data);

#endif
