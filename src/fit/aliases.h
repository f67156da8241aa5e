/* What aliased columns leave undetermined. A generic v with X v = 0 stands for all such directions:
 * a new row's mean is determined if x v = 0, and a coefficient if its entry of v is. */
#ifndef PIRLS_ALIASES_H
#define PIRLS_ALIASES_H

#include "results/results.h"
#include "systems/model.h"

/* Sets fit->alias, alias_cut and tied, once the fit has its coefficients, and any guess of
 * pirls_model_guess_alias in fit->alias. It spoils the model's evaluation and its dropped columns.
 * `bounds` may be NULL. */
pirls_status pirls_aliases_find(pirls_model *model, const pirls_bounds *bounds, pirls_fit *fit);

#endif
