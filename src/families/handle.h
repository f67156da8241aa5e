/* What a pirls_family holds. */
#ifndef PIRLS_HANDLE_H
#define PIRLS_HANDLE_H

#include "families/catalog.h"
#include "families/likelihood.h"

enum { PIRLS_NAME_SIZE = 65 }; /* of a spec_id or a parameter, with its terminator */

/* A linear predictor of a likelihood: eta = link(parameter - shift). */
typedef struct pirls_linked {
    char name[PIRLS_NAME_SIZE], link_name[32];
    int link, place; /* `place` is in a built-in's definition, as for a column */
    double exponent, shift;
    double start; /* the caller's, or NaN */
} pirls_linked;

/* What a family that is given by its log-likelihood holds besides. */
typedef struct pirls_loglik {
    pirls_likelihood_traits traits;
    const struct pirls_definition *definition; /* NULL unless it is built in */
    int predictor_count;
    /* After those of a built-in come the ones that are fixed, in the order of its parameters. */
    pirls_linked predictors[PIRLS_MAX_PREDICTORS];
    struct {
        char name[PIRLS_NAME_SIZE];
        int place;
        bool takes_gaps;
    } columns[PIRLS_MAX_PREDICTORS];
    char class_names[PIRLS_MAX_CLASSES][4];
    char *code;
    pirls_parted parted;
} pirls_loglik;

/* The expressions that a family can interpret: five for the one-predictor row contract, and the
 * rest for a likelihood. */
enum {
    PIRLS_PROGRAM_BODY,
    PIRLS_PROGRAM_IMPLIED,
    PIRLS_PROGRAM_START,
    PIRLS_PROGRAM_AT_MEAN,
    PIRLS_PROGRAM_LOGLIK,
    PIRLS_PROGRAM_TERMS,
    PIRLS_PROGRAM_VALUE,
    PIRLS_PROGRAM_LOCATION,
    PIRLS_PROGRAM_CHECKS,
    PIRLS_PROGRAM_MEAN,
    PIRLS_PROGRAM_VARIANCE,
    PIRLS_PROGRAM_PARAMETERS,
    PIRLS_PROGRAM_STARTS,
    PIRLS_PROGRAMS
};

struct pirls_family {
    pirls_pair pair; /* its distribution is NULL for a body or expressions */
    char link_name[32];
    bool custom; /* its host code is not in the library */
    pirls_family_traits traits;

    int param_count;
    char param_names[PIRLS_MAX_PARAMS][PIRLS_NAME_SIZE];
    double params[PIRLS_MAX_PARAMS];

    char spec_id[PIRLS_NAME_SIZE], kernel_name[sizeof "pirls_row_jit_" + PIRLS_NAME_SIZE];
    pirls_callback callback; /* if `traits.by_callback`, and then there is no code */
    char *body;
    char *code[2], *source[2]; /* in Fisher and in observed curvature */

    pirls_loglik *loglik;                           /* or NULL */
    struct pirls_program *programs[PIRLS_PROGRAMS]; /* NULL where there is no such expression */
    struct pirls_interpreted *interpreted;          /* if there is a PIRLS_PROGRAM_BODY */
};

/* NaN or infinite for a value that the link does not reach. */
double pirls_linked_eta(const pirls_linked *predictor, double value);

#endif
