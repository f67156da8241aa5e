/* How a file of families/likelihoods describes a built-in likelihood. Its formulas are in the
 * language of custom families, and are differentiated and run as a user's are. */
#ifndef PIRLS_DEFINITION_H
#define PIRLS_DEFINITION_H

#include "families/cumulative.h"
#include "families/likelihood.h"

enum { PIRLS_DEFINED_PREDICTORS = 3, PIRLS_DEFINED_COLUMNS = 2, PIRLS_DEFINED_CHECKS = 4 };

/* One row, for a distribution function. */
typedef struct pirls_observation {
    /* The parameters in the definition's order, or the etas if y is a class. */
    double values[PIRLS_MAX_CLASSES];
    double y, wp, columns[PIRLS_DEFINED_COLUMNS];
    double loglik; /* at unit weight */
    int classes;
    const struct pirls_definition *definition;
} pirls_observation;

typedef struct pirls_check_of_rows {
    const char *holds; /* a condition on y and the columns */
    const char *cause, *fix;
} pirls_check_of_rows;

/* A name may have several definitions, which differ in their columns or in a `fixed_link`. */
typedef struct pirls_definition {
    const char *name;
    pirls_shape shape;
    struct {
        const char *name, *link;
        const char *start; /* the parameter, from the `mean` and `variance` of the locations */
        int limit;         /* as in pirls_likelihood_traits */
    } predictors[PIRLS_DEFINED_PREDICTORS];
    const char *columns[PIRLS_DEFINED_COLUMNS];
    int support; /* the PIRLS_MEAN_ range of the first parameter */
    bool fixed_link, takes_gaps, mean_is_of_location;

    const char *loglik; /* it may use `wp`, and is multiplied by it */
    const char *mean, *variance;
    const char *location; /* NULL means y */
    const char *range;    /* of the response, for messages, if it can have one predictor alone */
    pirls_check_of_rows checks[PIRLS_DEFINED_CHECKS];
    pirls_tails (*tails)(const pirls_observation *row);
} pirls_definition;

/* Each is an array that ends with an empty definition. */
/* clang-format off */
#define PIRLS_LIKELIHOODS(X) \
    X(multinomial) X(ordinal) X(zero_inflated) X(hurdle) X(zero_truncated) X(beta_binomial) \
    X(tobit) X(weibull) X(lognormal) X(gaussian) X(gamma) X(beta) X(negative_binomial) \
    X(student_t) X(tweedie)
/* clang-format on */
#define PIRLS_DECLARE_DEFINITIONS(file) extern const pirls_definition pirls_##file##_definitions[];
PIRLS_LIKELIHOODS(PIRLS_DECLARE_DEFINITIONS)

/* The definitions in turn: pass NULL for the first. NULL after the last. */
const pirls_definition *pirls_definition_after(const pirls_definition *last);

/* The one for the spec's `builtin`, `link` and columns. Errors say what there is. */
pirls_status pirls_definition_find(const pirls_likelihood_spec *spec,
                                   const pirls_definition **found, pirls_error *error);

#endif
