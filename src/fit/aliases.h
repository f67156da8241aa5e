/* What aliased columns leave undetermined. A generic v with X v = 0 stands for all such directions:
 * a new row's mean is determined if x v = 0, and a coefficient if its entry of v is. */
#ifndef PIRLS_ALIASES_H
#define PIRLS_ALIASES_H

#include "results/results.h"
#include "systems/model.h"

/* Sets fit->alias from the model's factor, without a pass. That is a start for the next. */
void pirls_aliases_guess(pirls_model *model, pirls_fit *fit);

/* Sets fit->alias, alias_cut and tied, once the fit has its coefficients. It spoils the model's
 * evaluation and its dropped columns. `bounds` may be NULL. */
pirls_status pirls_aliases_find(pirls_model *model, const pirls_bounds *bounds, pirls_fit *fit);

#endif
