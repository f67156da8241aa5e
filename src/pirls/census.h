/* Levels and cells whose responses are all 0, or all 1, where the family reaches that mean only at
 * an infinite eta. One pass counts the responses in them all. */
#ifndef PIRLS_CENSUS_H
#define PIRLS_CENSUS_H

#include "base/grouping.h"
#include "pirls/baseline.h"
#include "systems/model.h"

typedef struct pirls_census {
    const pirls_grouping *groupings;
    int64_t count;
    pirls_buffer storage;
} pirls_census;

/* Finds the model's groupings, or none if no response is 0 or 1. */
pirls_status pirls_census_list(const pirls_model *model, pirls_census *census);

/* The most that the model's step moves one of their coefficients. */
double pirls_census_pace(const pirls_census *census, const pirls_model *model);

/* Sets their entries of `v`. */
void pirls_census_fill(const pirls_census *census, int p, double value, double *v);

/* The sign of the infinite eta at which the mean is 0, and 1. Either is 0 if there is no such eta
 * or no such response. */
pirls_status pirls_census_sides(pirls_run *run, int sides[2]);

/* Each array has room for a value a column, and `direction` for one more. */
typedef struct pirls_pure_levels {
    /* It moves the rows of those cells towards their responses, by 1 or more, and leaves the other
     * rows and the penalty alone. */
    double *direction;
    double *own;    /* not zero for the columns that are such a cell */
    double longest; /* the most that one cell is moved; 0 if there is none */
} pirls_pure_levels;

/* Looks for them, and again among the rows that they leave. The run must have no mask. The model's
 * evaluation and step stay as they are. */
pirls_status pirls_census_find(const pirls_census *census, pirls_model *model,
                               const pirls_baseline *baseline, pirls_pure_levels *found);

#endif
