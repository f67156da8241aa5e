/* A finished path. */
#ifndef PIRLS_PATH_RESULTS_H
#define PIRLS_PATH_RESULTS_H

#include "results/results.h"

struct pirls_path {
    int64_t count, columns;
    double *lambdas, *coef, *deviance, *objective;
    int64_t *nonzero, *outcomes;
    int64_t *order;              /* the indices, from the largest lambda down */
    double *cv_deviance, *cv_se; /* they hold values if `validated` */
    bool validated;
    double *limits; /* NULL, or room for those of each lambda, which hold if they have an alias */
    double null_deviance;
    pirls_backend backend;
    pirls_tally tally;
};

/* NULL if there is no memory. */
pirls_path *pirls_path_allocate(int64_t count, int64_t columns);

#endif
