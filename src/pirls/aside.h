/* Proving that a direction separates some rows, and setting those aside. */
#ifndef PIRLS_ASIDE_H
#define PIRLS_ASIDE_H

#include "pirls/newton.h"

/* All zero is no separation. */
typedef struct pirls_separation {
    int64_t count;     /* of separated rows */
    double deviance;   /* theirs in the limit */
    double *direction; /* d */
    double *alias;     /* pirls_model_guess_alias on all the rows, or zeros */
    /* Set by pirls_separation_finish. */
    double gain;   /* their deviance at the model's coefficients, less that; 0 if not needed */
    double cut;    /* a row goes to infinity if |x d| is above this */
    double *sway;  /* a generic move of d, too small to change the side of any separated row */
    bool *runaway; /* the coefficients that the other rows do not determine */
    pirls_row_list rows;

    pirls_census census;
    double limit;      /* `deviance` with any term in y alone */
    pirls_buffer cuts; /* as in pirls_mask */
    int64_t cut_count;
    bool *aliased, *was_dropped;
    bool has_lengths;                     /* from before any row was far out */
    double *lengths;                      /* of the columns over all the rows */
    double *proposal, *step, *beta, *own; /* p each */
} pirls_separation;

/* What the rows say of the proposal. */
typedef struct pirls_proof {
    double cut;         /* it moves the rows with |x d| above this */
    pirls_answer moved; /* from PIRLS_QUERY_LIMITS */
    bool holds;
    double lost; /* their part of the objective, once they are set aside */
} pirls_proof;

/* Notes the model's step, coefficients and dropped columns. If it is `early`, no row is far out
 * yet, and the factor in hand has the lengths of the columns and their aliases. */
pirls_status pirls_aside_begin(pirls_model *model, pirls_separation *s, bool early);
/* Measures those lengths if they are not known. Evaluate again after it. */
pirls_status pirls_aside_measure(pirls_model *model, pirls_separation *s);

/* The mask of the rows that are separated so far, and giving the model a mask. */
pirls_mask pirls_aside_mask(const pirls_separation *s);
pirls_status pirls_aside_use(pirls_model *model, pirls_mask mask);

/* For a `v` with entries in dropped columns alone, sets the others so that X v is least. That
 * takes no pass if the model is `factored` well enough, or those columns are empty. */
pirls_status pirls_aside_cancel(pirls_model *model, bool factored, double *v);

/* Whether the rows that the proposal moves by more than the cut are no worse off in the limit. */
pirls_status pirls_aside_prove(pirls_model *model, const pirls_separation *s, pirls_proof *proof);
/* Masks them. While they are still on their way, a finite point ahead may be better than the limit.
 * So if it is `early` they must be fitted perfectly there, or else the proof no longer holds. */
pirls_status pirls_aside_set(pirls_model *model, pirls_separation *s, bool early,
                             pirls_proof *proof);

/* Evaluates again. Rows that were just set aside go far along `way`, to stand in for their limit;
 * it moves them by up to `length`, or is NULL. The noted step is taken too, unless that raises the
 * `objective`. */
pirls_status pirls_aside_resume(pirls_model *model, pirls_separation *s, const double *way,
                                double length, double objective);

#endif
