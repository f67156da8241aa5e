/* A run whose requests about coefficients a roster answers. */
#ifndef PIRLS_MIXED_ROWS_H
#define PIRLS_MIXED_ROWS_H

#include "cpu/roster/make.h"
#include "results/results.h"
#include "rows/run.h"

typedef struct pirls_mixed_rows {
    pirls_run run; /* first, so that a request can find the rest */
    pirls_backend_table table;
    const pirls_backend_table *host;
    pirls_roster_plan plan;
    pirls_roster roster;
    bool open; /* the roster, on its backend */
} pirls_mixed_rows;

/* The rows start as zeros but for their run, which is open on the columns of `data`. The roster has
 * the fit's coefficients in its offset, its columns whitened by the fit's root, and no weight in
 * its separated rows. */
pirls_status pirls_mixed_rows_make(pirls_mixed_rows *rows, const pirls_data *data,
                                   const pirls_fit *fit);
/* From here on the roster answers. */
pirls_status pirls_mixed_rows_serve(pirls_mixed_rows *rows);
/* Closes the run too. */
void pirls_mixed_rows_close(pirls_mixed_rows *rows);

#endif
