/* A likelihood on its way from a spec to programs and source. */
#ifndef PIRLS_DRAFT_H
#define PIRLS_DRAFT_H

#include "families/definition.h"
#include "families/handle.h"
#include "jit/expression.h"

/* The value, slopes and curvatures of the widest shape. */
enum { PIRLS_MAX_TERMS = 2 * PIRLS_MAX_CLASSES };

typedef struct pirls_draft {
    const pirls_likelihood_spec *spec;
    pirls_family *family;
    pirls_writer out;
    pirls_error *error;

    pirls_id y, wp, eta[PIRLS_MAX_CLASSES], parameters[PIRLS_MAX_PREDICTORS],
        columns[PIRLS_MAX_PREDICTORS];
    pirls_id value, mean;
    pirls_id kernel; /* the value less terms that an ordinary fit need not repeat in every pass */
    pirls_id valid;  /* the condition that the family accepts y and the columns */

    int name_count;
    char names[PIRLS_MAX_CLASSES + PIRLS_MAX_PREDICTORS + PIRLS_MAX_PARAMS][32]; /* in the code */
} pirls_draft;

/* Parses the formulas, and makes the family's programs and code. */
pirls_status pirls_likelihood_write(pirls_draft *draft);

/* Sets `valid`, `kernel` and which columns take gaps, as far as a typed `value` shows them. It
 * fails if that leaves out a predictor. */
pirls_status pirls_draft_find_support(pirls_draft *draft);

/* The value, slopes and probabilities of the multinomial shape. */
void pirls_draft_softmax(pirls_draft *draft, pirls_id *terms);

/* Sets the likelihood's `code`, from a body and from statements that set `location`. `parameters`
 * defines the predictors by name; it is NULL unless the body is the user's, and so is `undo`. */
pirls_status pirls_likelihood_source(pirls_family *family, const char *parameters, const char *body,
                                     const char *undo, const char *location, pirls_error *error);

/* Gives a likelihood of one predictor and no columns the one-predictor row contract too. */
pirls_status pirls_draft_ordinary(pirls_draft *draft, pirls_interval domain);

#endif
