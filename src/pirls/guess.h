/* Coefficients to start from that need no fit of their own. Each function that sets them also
 * evaluates there, on the model's rows and with a Gram matrix. */
#ifndef PIRLS_GUESS_H
#define PIRLS_GUESS_H

#include "pirls/baseline.h"
#include "systems/model.h"

/* Fewer rows are not subsampled. */
enum { PIRLS_LONG_ROWS = 50000 };

/* The coefficients in hand, brought within the bounds. */
pirls_status pirls_guess_evaluate(pirls_model *model);
/* The baseline's, or zeros if it has none. */
pirls_status pirls_guess_constant(pirls_model *model, const pirls_baseline *baseline);
/* The first guess that serves. The model is not `finite` if none does. */
pirls_status pirls_guess_afresh(pirls_model *model, const pirls_baseline *baseline);
/* Coefficients well inside the link's domain. */
pirls_status pirls_guess_inside(pirls_model *model, const pirls_baseline *baseline);

/* Writes the coefficients of pirls_guess_constant. */
void pirls_guess_set_constant(const pirls_baseline *baseline, int p, double *beta);
/* Whether the evaluation in hand is fit to go on from. */
bool pirls_guess_beats(const pirls_model *model, const pirls_baseline *baseline);
/* A typical distance from eta to the nearer end of its domain. */
double pirls_guess_reach(const pirls_model *model, const pirls_baseline *baseline);
/* What a row of long data is worth: 1, or less where events are rare. */
double pirls_guess_row_worth(const pirls_run *run, const pirls_baseline *baseline);
bool pirls_guess_events_are_rare(const pirls_run *run, const pirls_baseline *baseline);

#endif
