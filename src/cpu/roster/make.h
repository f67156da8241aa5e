/* Making a roster from host rows. */
#ifndef PIRLS_ROSTER_MAKE_H
#define PIRLS_ROSTER_MAKE_H

#include "pass/roster.h"

/* What a roster holds of a design D: X is D times the `transform`, and its offset gains D `base`.
 */
typedef struct pirls_roster_plan {
    const pirls_data *data;  /* with its random terms */
    const double *transform; /* column-major, with `columns` columns */
    const double *base;
    int columns;
    bool subtracts;          /* the offset is taken off the response instead */
    const int64_t *left_out; /* rows that lose their weight */
    int64_t left_out_count;

    /* Outputs, over the rows of positive weight: the sums of each column's squares and fourth
     * powers, side by side, and that of the offset's squares. */
    double *moments;
    double offset_square;
} pirls_roster_plan;

/* The roster starts as zeros but for its problem, table and `plain`, and is to be freed whatever
 * this returns. */
pirls_status pirls_roster_make(pirls_roster *roster, pirls_roster_plan *plan, pirls_error *error);
void pirls_roster_free(pirls_roster *roster);

/* The last step of making one: its pairings, from its sorted codes. */
pirls_status pirls_roster_pair(pirls_roster *roster, pirls_error *error);

/* Runs a job over the roster's rows on the problem's threads. */
pirls_status pirls_roster_run(const pirls_roster *roster, pirls_job job,
                              const pirls_partial **total, pirls_error *error);

#endif
