cdef pirls_combinations combinations_of(const int64_t[::1] columns, Tensor matrix,
                                        Tensor covariance) except *:
    return pirls_combinations(sizeof(pirls_combinations), &columns[0], columns.shape[0],
                              array_of(matrix), array_of(covariance))


def combine(Fit fit not None, const int64_t[::1] columns not None, Tensor matrix not None,
            Tensor covariance):
    """The values of the matrix's rows, and their standard errors."""
    cdef pirls_error error
    cdef pirls_combinations asked = combinations_of(columns, matrix, covariance)
    found = np.empty((2, matrix.shape[0]))
    cdef double[:, ::1] out = found
    with nogil:
        check(pirls_fit_combine(fit.handle, &asked, &out[0, 0], &out[1, 0], &error), &error)
    return found


def wald(Fit fit not None, const int64_t[::1] columns not None, Tensor matrix, Tensor covariance,
         Tensor values):
    cdef pirls_error error
    cdef pirls_combinations asked = combinations_of(columns, matrix, covariance)
    cdef pirls_array targets = array_of(values)
    cdef double statistic = 0, df = 0
    with nogil:
        check(pirls_fit_wald(fit.handle, &asked, targets, &statistic, &df, &error), &error)
    return statistic, df


def total(Context context not None, Fit fit not None, Data data not None, Family family not None,
          tuple response, int64_t predictor, int scale):
    """A row for each output: the sum of its predictions, and then that's derivatives."""
    cdef pirls_error error
    cdef pirls_fitted rows = fitted_of(fit, data, response)
    outputs = max(pirls_family_classes(family.handle), 1) if predictor < 0 and scale == 0 else 1
    totals, gradients = np.empty(outputs), np.empty((outputs, pirls_fit_columns(fit.handle)))
    cdef double[::1] sums = totals
    cdef double[:, ::1] slopes = gradients
    with nogil:
        check(pirls_fit_total(context.handle, &rows, family.handle, predictor, scale, &sums[0],
                              &slopes[0, 0], &error), &error)
    return np.column_stack([totals, gradients])


def deviances(Context context not None, Fit fit not None, Data data not None,
              Family family not None, int backend, tuple response):
    cdef pirls_error error
    cdef pirls_fitted rows = fitted_of(fit, data, response)
    values = np.empty(pirls_data_rows(data.handle))
    cdef double[::1] out = values
    with nogil:
        check(pirls_fit_deviances(context.handle, &rows, family.handle, backend, &out[0], &error),
              &error)
    return values


def deviances_of(Context context not None, Family family not None, tuple response,
                 const double[::1] predictions not None):
    cdef pirls_error error
    cdef pirls_response arrays = response_of(response[0], response[1], None)
    values = np.empty(arrays.y.length)
    cdef double[::1] out = values
    with nogil:
        check(pirls_family_deviances(context.handle, family.handle, &arrays, &predictions[0],
                                     &out[0], &error), &error)
    return values


def dense_matrix(Data data not None):
    cdef pirls_error error
    matrix = np.empty((pirls_data_columns(data.handle), pirls_data_rows(data.handle)))
    cdef double[:, ::1] out = matrix
    with nogil:
        check(pirls_data_write(data.handle, &out[0, 0], &error), &error)
    return matrix.T


def entries(Data data not None):
    """The values that are not zero, and their rows and columns."""
    cdef pirls_error error
    cdef int64_t count = 0
    with nogil:
        check(pirls_data_entries(data.handle, &count, NULL, NULL, NULL, &error), &error)
    values, places = np.empty(count + 1), np.empty((2, count + 1), np.int64)  # never empty
    cdef double[::1] out = values
    cdef int64_t[:, ::1] at = places
    with nogil:
        check(pirls_data_entries(data.handle, &count, &at[0, 0], &at[1, 0], &out[0], &error),
              &error)
    return values[:count], places[:, :count]


cdef class Refit:
    """A pirls_refit. Without `data`, `solve(options)` makes each fit."""

    cdef pirls_refit refit
    cdef Context context
    cdef Options options
    cdef object solve
    cdef tuple borrowed

    def __cinit__(self, Context context not None, Fit fit not None, Family family not None,
                  Options options not None, Data data, tuple response, solve):
        self.context, self.options, self.solve = context, options, solve
        self.borrowed = fit, family, data, response
        self.refit.size, self.refit.fitted.fit = sizeof(pirls_refit), fit.handle
        self.refit.family, self.refit.options = family.handle, &options.options
        if data is None:
            self.refit.call, self.refit.user = fit_again, <void *>self
        else:
            self.refit.fitted = fitted_of(fit, data, response)

    cdef int again(self, const pirls_options *options, pirls_fit **fit) except -1:
        cdef Options own = Options(0)
        own.options, own.watcher = options[0], self.options.watcher
        cdef Solution solution = self.solve(own)
        fit[0], solution.handle = solution.handle, NULL
        return 0

    def drop(self, const int64_t[::1] starts not None, const int64_t[::1] columns not None):
        """A row for each set, with the members of its pirls_dropped."""
        cdef pirls_error error
        cdef pirls_status status
        found = np.empty((starts.shape[0] - 1, sizeof(pirls_dropped) // sizeof(double)))
        cdef double[:, ::1] out = found
        with nogil:
            status = pirls_fit_drop(self.context.handle, &self.refit, &starts[0], &columns[0],
                                    out.shape[0], <pirls_dropped *>&out[0, 0], &error)
        self.options.watcher.finish(status, &error)
        return found

    def profile(self, const int64_t[::1] columns not None, const double[::1] z not None):
        cdef pirls_error error
        cdef pirls_status status
        limits = np.empty(columns.shape[0])
        cdef double[::1] out = limits
        with nogil:
            status = pirls_fit_profile(self.context.handle, &self.refit, &columns[0], &z[0],
                                       out.shape[0], &out[0], NULL, &error)
        self.options.watcher.finish(status, &error)
        return limits


cdef pirls_status fit_again(const pirls_options *options, pirls_fit **fit, void *user,
                            pirls_error *error) noexcept with gil:
    """A profile goes on after a fit that finds no start."""
    try:
        return (<Refit>user).again(options, fit)
    except StartError as raised:
        message = raised.cause.encode()[:sizeof(error.message) - 1] + b"\0"
        memcpy(error.message, <const char *>message, len(message))
        error.cause, error.row, error.column = 0, -1, -1
        return PIRLS_ERROR_START
    except BaseException as raised:
        (<Refit>user).options.watcher.raised = raised
        return PIRLS_ERROR_SOURCE
