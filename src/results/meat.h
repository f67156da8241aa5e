/* The meat of a sandwich, from requests about the rows.
 *
 * With the fit's covariance F F' + V, a row x with the score g moves the coefficients by
 * g (F F'x + V x). So the meat is that of the vector g F'x, which is well conditioned however the
 * design is, followed by g x in the levels that are picked. */
#ifndef PIRLS_MEAT_H
#define PIRLS_MEAT_H

#include "results/byrow.h"

/* The way to the rows, wherever they are. */
typedef struct pirls_asker {
    pirls_status (*ask)(void *state, const pirls_request *request, pirls_reply *reply);
    void *state;
    pirls_run *run; /* for its context, parameters and error */
} pirls_asker;

typedef struct pirls_meat {
    const pirls_fit *fit;
    pirls_asker asker;
    pirls_request request; /* with the point, the mask, the root and the picks */
    int64_t side;          /* the fit's other columns, and the picked levels */
    int64_t clusters;      /* an output: those that have weight */
    double *matrix;        /* side by side, and zeros at first */
} pirls_meat;

/* Each writes the upper triangle. `power` is that of 1 - leverage, which divides a squared score.
 */
pirls_status pirls_meat_by_rows(pirls_meat *meat, int power);
/* `labels` is one more than the largest, or 0 if that is not known. The meat has no factor. */
pirls_status pirls_meat_by_clusters(pirls_meat *meat, int64_t labels);

/* M = A'M A, for the upper triangle of a symmetric M and an upper triangular A. It writes all of M.
 */
void pirls_congruence(int p, const double *a, double *m);

#endif
