/* The parts of pirls_path_create. */
#ifndef PIRLS_PATH_H
#define PIRLS_PATH_H

#include "fit/path/results.h"
#include "fit/path/trace.h"

pirls_status pirls_path_check_options(const pirls_path_options *options, const pirls_data *data,
                                      pirls_error *error);

/* The path, for options that have been read and checked. */
pirls_status pirls_path_run(pirls_context *context, const pirls_data *data,
                            const pirls_family *family, const pirls_response *response,
                            const pirls_path_options *options, pirls_path **path,
                            pirls_error *error);
/* The same for a family with several predictors, with options that have only been read. */
pirls_status pirls_path_of_classes(pirls_context *context, const pirls_data *design,
                                   const pirls_family *family, const pirls_response *response,
                                   const pirls_path_options *options, pirls_path **path,
                                   pirls_error *error);

/* Fits the path's lambdas without each fold in turn. The run goes on with weights in `*memory`,
 * which the caller frees once it is closed. */
pirls_status pirls_path_validate(pirls_path *path, pirls_trace *trace, void **memory);

#endif
