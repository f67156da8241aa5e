/* Subsamples of data in which nearly every row has the same response. */
#ifndef PIRLS_RARE_H
#define PIRLS_RARE_H

#include "systems/model.h"

/* Whether the rows with another response, the events, are few enough to be read one by one, and too
 * few for a plain subsample. */
bool pirls_rare_applies(const pirls_run *run);

/* Before any fit, what a row of a tilted subsample is worth beside one with an even chance. */
double pirls_rare_worth(const pirls_run *run);

/* Turns the tilt on, for the rows at the model's stride. The events are weighed at `anchor`, which
 * must stay the same for as long as it is on. */
pirls_status pirls_rare_tilt(pirls_model *model, const double *anchor);

/* Sets the tilt's noise and skew, and the model's bend, from the `fall` in a subsample's objective
 * below the null model's. Returns whether the tilt is of use, which it is not where events can be
 * foretold. */
bool pirls_rare_assess(pirls_model *model, double fall);

#endif
