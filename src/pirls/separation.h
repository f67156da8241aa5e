/* Optima at infinity. A fit is separated if some direction d leaves the penalty and the eta of most
 * rows unchanged, and sends the other rows to a limit where their deviance is no higher. That is
 * checked on the rows themselves, never inferred from large coefficients. The separated rows are
 * then given weight zero, and the fit goes on with the rest. If d meets a bound, the optimum is
 * finite after all: the coefficients go there, and the one that met it is pinned. */
#ifndef PIRLS_SEPARATION_H
#define PIRLS_SEPARATION_H

#include "pirls/aside.h"
#include "pirls/boundary.h"

/* After Newton's method has ended diverging, drifting or converged, it sets aside any rows that it
 * can prove separated. It leaves the model evaluated, unless that converged and none is `found`. */
typedef pirls_status (*pirls_examiner)(void *state, bool *found);

/* As pirls_boundary_descend, but never ends diverging or drifting. The examiner is NULL if no row
 * can be separated. */
pirls_status pirls_separation_watch(pirls_model *model, pirls_newton *newton,
                                    pirls_boundary *boundary, pirls_examiner examine_rows,
                                    void *state);

/* The same, with the examiner for any design whose columns are written out. */
pirls_status pirls_separation_descend(pirls_model *model, pirls_newton *newton,
                                      pirls_boundary *boundary, pirls_separation *separation);

/* The model must be factored. Gives the rows their weights back and the columns their lengths, and
 * leaves only aliased columns dropped. */
pirls_status pirls_separation_finish(pirls_model *model, pirls_separation *separation);

void pirls_separation_free(pirls_separation *separation);

#endif
