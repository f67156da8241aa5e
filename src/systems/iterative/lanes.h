/* Work on the iterative system's arrays of quads, whose lanes are the gradient's and then those of
 * the regressors. Each reads a block once for all its lanes. */
#ifndef PIRLS_LANES_H
#define PIRLS_LANES_H

#include "pass/panel.h"

/* Writes what the `moves` take off the products of Z, however inexact they are: with the gradient,
 * and with itself as an upper triangle. Returns the gradient's pulls times its moves. */
double pirls_lanes_explain(const pirls_panel *panel, const pirls_quad *moves,
                           const pirls_quad *residuals, double *gradient, double *upper);

/* Adds the regressors' lanes, times `slopes` and `sign`, to a value for each level of the rest. */
void pirls_lanes_add(const pirls_panel *panel, const pirls_quad *quads, const double *slopes,
                     double sign, double *out);

#endif
