/* Newton's step takes the weights as fixed, and a level of few rows moves far enough for them to
 * change. The worst of many such levels then sets the number of steps.
 *
 * So each level's curvature is taken to grow as exp(rate move). A step of s then falls short of or
 * overshoots log(1 + rate s) / rate, which for Poisson and gamma fits with a log link is exact. The
 * rates start as the family's at the mean response, and follow what the steps show. */
#ifndef PIRLS_SYSTEMS_ELIMINATED_GROWTH_H
#define PIRLS_SYSTEMS_ELIMINATED_GROWTH_H

#include "systems/eliminated/levels.h"
#include "systems/model.h"

enum { PIRLS_GROWTH_VECTORS = 3 };

typedef struct pirls_growth {
    double *memory; /* so many values a level */
    bool known;     /* it holds the steps since a factor, which were all taken whole */
} pirls_growth;

/* Corrects the levels' part of a step, which comes from a `fresh` factor or from the same one as
 * the last, and returns the change in its decrement. `turned` is the step before any transform. */
double pirls_growth_correct(pirls_growth *growth, const pirls_levels *levels, pirls_model *model,
                            bool fresh, double *turned);

#endif
