/* The rank of a panel's levels, over its rows of positive weight. */
#ifndef PIRLS_ABSORBED_RANK_H
#define PIRLS_ABSORBED_RANK_H

#include "systems/iterative/iterative.h"

/* Writes a generic null vector of the levels, which without slopes is one modulo PIRLS_PRIME. The
 * rank is exact, or this fails; `rank` may be NULL. It may spoil the model's evaluation. */
pirls_status pirls_absorbed_rank(pirls_iterative *system, int64_t *rank, double *null);

#endif
