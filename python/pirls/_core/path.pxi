def solve_path(Context context not None, Data data not None, Family family not None,
               tuple response, int backend, *, double l1_ratio, bint standardize, Tensor lambdas,
               int64_t lambda_count, double lambda_min_ratio, Tensor penalty_factor, Tensor lower,
               Tensor upper, int64_t max_iterations, double tolerance, Tensor folds,
               int64_t fold_count, uint64_t seed, progress):
    """Returns the results by name."""
    cdef pirls_error error
    cdef pirls_status status
    cdef pirls_path *path = NULL
    cdef Watcher watcher = Watcher(progress)
    cdef pirls_response arrays = response_of(response[0], response[1], response[2])
    cdef pirls_path_options options
    memset(&options, 0, sizeof(options))
    options.size, options.backend = sizeof(options), backend
    options.l1_ratio, options.standardize = l1_ratio, standardize
    options.lambdas, options.lambda_count = array_of(lambdas), lambda_count
    options.lambda_min_ratio, options.penalty_factor = lambda_min_ratio, array_of(penalty_factor)
    options.lower, options.upper = array_of(lower), array_of(upper)
    options.max_iterations, options.tolerance = max_iterations, tolerance
    options.folds, options.fold_count, options.seed = array_of(folds), fold_count, seed
    options.progress, options.user = watch, <void *>watcher
    with nogil:
        status = pirls_path_create(context.handle, data.handle, family.handle, &arrays, &options,
                                   &path, &error)
    try:
        watcher.finish(status, &error)
        copies = max(pirls_family_classes(family.handle), 1)
        return results_of_path(path, copies * pirls_data_columns(data.handle))
    finally:
        pirls_path_destroy(path)


cdef dict results_of_path(const pirls_path *path, int64_t columns):
    cdef int64_t count = pirls_path_count(path), length = 0
    cdef const double *values
    limits = {}
    for k in range(count):
        values = pirls_path_limits(path, k, &length)
        if values:
            limits[k] = copy_of(values, length, np.float64)
    results = {
        "lambdas": copy_of(pirls_path_lambdas(path), count, np.float64),
        "coef": copy_of(pirls_path_coef(path), count * columns, np.float64).reshape(count, columns),
        "deviance": copy_of(pirls_path_deviance(path), count, np.float64),
        "objective": copy_of(pirls_path_objective(path), count, np.float64),
        "nonzero": copy_of(pirls_path_nonzero(path), count, np.int64),
        "outcome": np.array([text(pirls_outcome_name(pirls_path_outcome(path, k)))
                             for k in range(count)]),
        "null_deviance": pirls_path_null_deviance(path),
        "backend": text(pirls_backend_name(pirls_path_backend(path))),
        "passes": pirls_path_passes(path, 0),
        "_limits": limits,
    }
    if pirls_path_cv_deviance(path):
        results["cv_deviance"] = copy_of(pirls_path_cv_deviance(path), count, np.float64)
        results["cv_se"] = copy_of(pirls_path_cv_se(path), count, np.float64)
        results["index_min"] = pirls_path_cv_choice(path, 0)
        results["index_1se"] = pirls_path_cv_choice(path, 1)
    return results


def predict(Context context not None, Data data not None, Family family not None, int backend,
            Tensor coef not None, Tensor offset, int scale, double[::1] out not None):
    cdef pirls_error error
    cdef pirls_array shift = array_of(offset)
    with nogil:
        check(pirls_data_predict(context.handle, data.handle, family.handle, backend, coef.array,
                                 shift, scale, &out[0], &error), &error)
