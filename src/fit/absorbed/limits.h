/* Separation among absorbed effects, in the sense of pirls/separation.h. A row has a side if its
 * deviance is least with eta at that infinity. It is separated if some direction moves it that way,
 * and moves no row any other way. Such rows get a weight of zero in the panel. */
#ifndef PIRLS_ABSORBED_LIMITS_H
#define PIRLS_ABSORBED_LIMITS_H

#include "fit/absorbed/sides.h"
#include "pass/scans.h"
#include "pirls/judge.h"

typedef struct pirls_limits {
    pirls_iterative *system;
    pirls_sides sides;
    pirls_buffer rows;
    int64_t count;
    double *direction, *proposal; /* the first separates all those rows */
    double *slopes, *held;        /* by row, once a proposal has been tried */
} pirls_limits;

/* Finds the sides, and sets aside the levels whose rows all have the same one, again and again. It
 * starts as zeros, and is to be freed whatever this returns. */
pirls_status pirls_limits_begin(pirls_limits *limits, pirls_iterative *system);
void pirls_limits_free(pirls_limits *limits);

/* After Newton's method has ended, looks for a direction among the rows that were still on the move
 * or that it could not see, and sets aside those that the direction is proved to separate. It may
 * spoil the model's evaluation. */
pirls_status pirls_limits_examine(pirls_limits *limits, const pirls_newton *newton, bool *found);

/* Writes x v for each of those rows. */
pirls_status pirls_limits_slopes(const pirls_limits *limits, const double *v, double *out);
/* Gives them their weights back, or takes those away again. */
pirls_status pirls_limits_weigh(const pirls_limits *limits, bool restored);

#endif
