/* The host code of a one-predictor family that is written as expressions, with no compiler. */
#ifndef PIRLS_INTERPRETED_FAMILY_H
#define PIRLS_INTERPRETED_FAMILY_H

#include "families/code.h"
#include "families/handle.h"
#include "jit/interpreter/program.h"

/* The outputs of PIRLS_PROGRAM_BODY, for a row of unit weight. The last three are conditions. */
enum {
    ROOT_MEAN,
    ROOT_DEVIANCE,
    ROOT_GRADIENT,
    ROOT_OBSERVED,
    ROOT_FISHER,
    ROOT_KINK,
    ROOT_INVALID,
    ROOT_OUTSIDE,
    BODY_ROOTS
};

typedef struct pirls_interpreted_form {
    pirls_host_code code; /* first, so that its functions can find the rest */
    const struct pirls_interpreted *shared;
} pirls_interpreted_form;

/* One allocation, which borrows the family's programs. */
typedef struct pirls_interpreted {
    pirls_interpreted_form forms[2][2]; /* by whether observed, and whether tuned */
    const pirls_program *programs[PIRLS_PROGRAMS];
    pirls_interval domain;
    double start; /* if it has no program */
    bool has_variance;
} pirls_interpreted;

/* Sets the family's `interpreted` from its programs and traits. */
pirls_status pirls_interpreted_create(pirls_family *family, bool has_variance, pirls_error *error);

#endif
