/* A finished path, and the parts of pirls_path_create. */
#ifndef PIRLS_PATH_H
#define PIRLS_PATH_H

#include "path/net.h"

struct pirls_path {
    int64_t count, columns;
    double *lambdas, *coef, *deviance, *objective;
    int64_t *nonzero, *outcomes;
    int64_t *order;              /* the indices, from the largest lambda down */
    double *cv_deviance, *cv_se; /* they hold values if `validated` */
    bool validated;
    double null_deviance;
    pirls_backend backend;
    pirls_tally tally;
};

/* NULL if there is no memory. */
pirls_path *pirls_path_allocate(int64_t count, int64_t columns);

pirls_status pirls_path_check_options(const pirls_path_options *options, const pirls_data *data,
                                      pirls_error *error);

/* Fits the path's lambdas without each fold in turn. The run goes on with weights in `*memory`,
 * which the caller frees once it is closed. */
pirls_status pirls_path_validate(pirls_path *path, pirls_net *net, void **memory);

#endif
