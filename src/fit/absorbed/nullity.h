/* The rank of levels with slopes, by Gaussian elimination on generic null vectors.
 *
 * Each probe is reduced by the earlier ones. What is left of it falls into pieces that share no
 * group, each of which is a new null vector. So the many small ones, of levels with few rows, are
 * all counted at once. The groups and their own slopes follow from the other levels, and take no
 * part. */
#ifndef PIRLS_ABSORBED_NULLITY_H
#define PIRLS_ABSORBED_NULLITY_H

#include "fit/absorbed/probes.h"

/* For probes that have begun, under the weights that the slopes were made orthogonal with. The rank
 * is -1 if a solve falls short, or if there are too many null vectors that overlap. */
pirls_status pirls_nullity_rank(pirls_probes *probes, int64_t *rank);

#endif
