def solve_many(Context context not None, Data data not None, Family family not None,
               tuple response, int backend, *, int64_t models, bint row_major, int curvature,
               int64_t max_iterations, double tolerance, Tensor penalty, Tensor params, progress):
    """Returns the results by name."""
    cdef pirls_error error
    cdef pirls_status status
    cdef pirls_many *many = NULL
    cdef Watcher watcher = Watcher(progress)
    cdef pirls_response arrays = response_of(response[0], response[1], response[2])
    cdef pirls_many_options options
    memset(&options, 0, sizeof(options))
    options.size, options.backend, options.curvature = sizeof(options), backend, curvature
    options.layout, options.max_iterations, options.tolerance = row_major, max_iterations, tolerance
    options.penalty, options.params = array_of(penalty), array_of(params)
    options.progress, options.user = watch, <void *>watcher
    with nogil:
        status = pirls_fit_many(context.handle, data.handle, family.handle, &arrays, models,
                                &options, &many, &error)
    try:
        watcher.finish(status, &error)
        return results_of_many(many, models, pirls_data_columns(data.handle))
    finally:
        pirls_many_destroy(many)


cdef dict results_of_many(const pirls_many *many, int64_t count, int64_t columns):
    outcomes = np.empty(count, np.int64)
    cdef int64_t[::1] codes = outcomes
    cdef int64_t k, length = 0
    cdef const double *values
    limits = {}
    for k in range(count):
        codes[k] = pirls_many_outcome(many, k)
        values = pirls_many_limits(many, k, &length)
        if values:
            limits[k] = copy_of(values, length, np.float64)
    names = np.array([text(pirls_outcome_name(k)) for k in range(outcomes.max(initial=0) + 1)])
    return {
        "coef": copy_of(pirls_many_coef(many), count * columns, np.float64).reshape(count, columns),
        "se": copy_of(pirls_many_se(many), count * columns, np.float64).reshape(count, columns),
        "deviance": copy_of(pirls_many_deviance(many), count, np.float64),
        "dispersion": copy_of(pirls_many_dispersion(many), count, np.float64),
        "theta": copy_of(pirls_many_theta(many), count, np.float64),
        "df_test": copy_of(pirls_many_df_test(many), count, np.float64),
        "outcome": names[outcomes],
        "backend": text(pirls_backend_name(pirls_many_backend(many))),
        "_limits": limits,
    }


def predict_limits(Context context not None, Data data not None, Family family not None,
                   int backend, Tensor limits not None, Tensor offset, int scale,
                   double[::1] out not None):
    """Returns which of the values are undetermined."""
    cdef pirls_error error
    cdef pirls_array shift = array_of(offset)
    undetermined = np.zeros(pirls_data_rows(data.handle), np.uint8)
    cdef uint8_t[::1] marks = undetermined
    with nogil:
        check(pirls_data_predict_limits(context.handle, data.handle, family.handle, backend,
                                        limits.array, shift, scale, &out[0], &marks[0], &error),
              &error)
    return undetermined.view(bool)
