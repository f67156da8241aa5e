/* Which columns are aliased. That is a property of the design, the prior weights and the penalty:
 * going left to right, a column is dropped if its residual on the kept ones is under 1e-11 of its
 * length, as in R. */
#ifndef PIRLS_RANK_H
#define PIRLS_RANK_H

#include "systems/dense/matrix.h"

/* A squared pivot under this makes a column a suspect. */
#define PIRLS_SUSPECT_PIVOT 1e-7

/* Drops the weak columns of the present factor if one cheap pass confirms that they are aliased.
 * Sets `rank_known` if so. The evaluation and the factor stay valid, but a transform may now have a
 * source that is dropped. */
pirls_status pirls_rank_confirm(pirls_model *model);

/* Decides from the design alone, and sets `rank_known`. It leaves no transform. Evaluate again
 * after it. */
pirls_status pirls_rank_settle(pirls_model *model);

#endif
