/* Routines on R's own values, which need no call into the core. */
#ifndef PIRLS_R_VALUES_H
#define PIRLS_R_VALUES_H

#define R_NO_REMAP
#include <R_ext/Rdynload.h>
#include <Rinternals.h>
#include <stdbool.h>

void r_register_lazy(DllInfo *library);
SEXP r_lazy(SEXP type, SEXP length, SEXP state, SEXP path, SEXP attributes);
/* An equal of `x` in which each vector is lazy. */
SEXP r_stand_in(SEXP x, SEXP state);
/* The state of a lazy vector, or of the first in a list. R's NULL if that is an ordinary one. */
SEXP r_state_of(SEXP x);

SEXP r_copy(SEXP x);
/* Where the values of each element of a list are, as text. */
SEXP r_addresses(SEXP columns);

#endif
