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
    bool fresh;     /* the factor was made for the latest of them */
    double longest; /* the furthest that they have moved a level */
} pirls_growth;

/* Whether the model's step can be corrected. */
bool pirls_growth_applies(const pirls_growth *growth, const pirls_model *model,
                          const pirls_step *step);
/* Corrects the levels' part of the factor's solution for that of a gradient. Set `fresh` first. */
void pirls_growth_correct(pirls_growth *growth, const pirls_levels *levels, const pirls_run *run,
                          const double *gradient, double *solution);

#endif
