/* The exact null space of sparse equations whose coefficients are all 1, modulo a prime.
 *
 * An equation with one unknown left gives that unknown, and where there is none, an unknown is
 * declared free. The equations that this does not use constrain the free ones. Their rank is found
 * from a few more random choices of those than the rank itself, which is small for real data. */
#ifndef PIRLS_INCIDENCE_H
#define PIRLS_INCIDENCE_H

#include <stdint.h>

#include "base/mix.h"
#include "pirls.h"

#define PIRLS_PRIME 2147483647U

static inline uint32_t pirls_residue(uint64_t seed) {
    return (uint32_t)(pirls_mix(seed) % (PIRLS_PRIME - 1)) + 1;
}

/* An equation says that `width` different unknowns add up to zero. */
typedef struct pirls_incidence {
    const int32_t *terms;
    int64_t count;
    int width;
    int32_t unknowns;
} pirls_incidence;

/* Writes the rank and a generic solution. The rank is -1 if that would take over `most` steps. */
pirls_status pirls_incidence_solve(const pirls_incidence *equations, double most, int64_t *rank,
                                   uint32_t *solution, pirls_error *error);

#endif
