cdef object copy_of(const void *values, int64_t count, dtype):
    if count == 0:
        return np.empty(0, dtype)
    return np.frombuffer(PyByteArray_FromStringAndSize(<char *>values, 8 * count), dtype)


cdef class Fit:
    """The core's results, read when asked for. `pirls.Fit` adds names and the training data."""

    cdef Solution solution
    cdef const pirls_fit *handle

    def __cinit__(self, Solution solution not None, *rest):
        self.solution, self.handle = solution, solution.handle

    cdef _each(self, int (*getter)(const pirls_fit *, int64_t) noexcept nogil):
        values = np.empty(pirls_fit_columns(self.handle), np.int64)
        cdef int64_t[::1] out = values
        cdef int64_t j
        for j in range(out.shape[0]):
            out[j] = getter(self.handle, j)
        return values

    @property
    def coef(self):
        """NaN marks an aliased column, and an infinity one that separation sends there."""
        return copy_of(pirls_fit_coef(self.handle), pirls_fit_columns(self.handle), np.float64)

    @property
    def se(self):
        """The standard errors; NaN where the coefficient is not finite."""
        return copy_of(pirls_fit_se(self.handle), pirls_fit_columns(self.handle), np.float64)

    @property
    def flagged_rows(self):
        """The positions, among the rows used, of those on the boundary or fitted perfectly."""
        cdef int64_t count = 0
        cdef const int64_t *rows = pirls_fit_flagged_rows(self.handle, &count)
        return copy_of(rows, count, np.int64)

    @property
    def smoothing(self):
        """The selected multipliers: those of a formula's smooths, then those of `penalties`."""
        cdef int64_t count = 0
        cdef const double *values = pirls_fit_smoothing(self.handle, &count)
        return copy_of(values, count, np.float64)

    @property
    def criterion(self):
        """REML or GCV at the selected multipliers; NaN without any."""
        return pirls_fit_criterion(self.handle)

    @property
    def column_edf(self):
        """Each column's part of the effective degrees of freedom."""
        return copy_of(pirls_fit_column_edf(self.handle), pirls_fit_columns(self.handle),
                       np.float64)

    def _test_smooths(self, list terms):
        """A term is its first column, their count, its kind, and any means and constant."""
        cdef pirls_error error
        cdef int64_t count = len(terms)
        storage, tests = bytearray(count * sizeof(pirls_smooth_term)), np.empty((count, 4))
        cdef pirls_smooth_term *each = <pirls_smooth_term *><char *>storage
        for k, (first, columns, kind, means, constant) in enumerate(terms):
            each[k] = pirls_smooth_term(first, columns, kind, <double *>address_of(means),
                                        <double *>address_of(constant))
        cdef pirls_smooth_test *out = <pirls_smooth_test *>address_of(tests.reshape(-1))
        with nogil:
            check(pirls_fit_test_smooths(self.handle, each, count, out, &error), &error)
        return tests

    @property
    def at_bound(self):
        """-1 or 1 for a coefficient held at its lower or upper bound, and otherwise 0."""
        return self._each(pirls_fit_at_bound)

    @property
    def eliminated(self):
        """The positions of the coefficients of a large factor that the fit eliminated, if any."""
        cdef int64_t first = 0
        cdef int64_t count = pirls_fit_eliminated(self.handle, &first)
        return range(first, first + count)

    @property
    def solver(self):
        """Direct, or iterative: then standard errors are computed on request."""
        return SOLVERS[1 + pirls_fit_is_iterative(self.handle)]

    @property
    def outcome(self):
        """One of converged, boundary, separation, iteration_limit and stalled."""
        return text(pirls_outcome_name(pirls_fit_outcome(self.handle)))

    @property
    def advice(self):
        """What the outcome means for this fit, and what to do about it."""
        return text(pirls_fit_advice(self.handle))

    @property
    def backend(self):
        """The backend that ran."""
        return text(pirls_backend_name(pirls_fit_backend(self.handle)))

    @property
    def backend_reason(self):
        """Why that backend ran."""
        return text(pirls_fit_backend_reason(self.handle))

    @property
    def cov_curvature(self):
        """The weights behind the covariance: fisher, or observed for a family without them."""
        return CURVATURES[pirls_fit_covariance_curvature(self.handle)]

    @property
    def passes(self):
        """How many times the fit read the data, or a sample of it."""
        return pirls_fit_passes(self.handle, 0)

    @property
    def pass_times(self):
        """The count and the total seconds of each kind of pass."""
        kinds = ("gram", "gradient", "ladder", "subsample", "other")
        return {kind: (pirls_fit_passes(self.handle, k), pirls_fit_pass_seconds(self.handle, k))
                for k, kind in enumerate(kinds, 1)}

    @property
    def deviance(self):
        """Without any penalty."""
        return pirls_fit_deviance(self.handle)

    @property
    def objective(self):
        """The deviance plus the penalty."""
        return pirls_fit_objective(self.handle)

    @property
    def null_deviance(self):
        """NaN if the null model has no valid means."""
        return pirls_fit_null_deviance(self.handle)

    @property
    def dispersion(self):
        """Pearson's estimate, or 1 for a family that fixes it."""
        return pirls_fit_dispersion(self.handle)

    @property
    def pearson_dispersion(self):
        """Pearson's statistic over df_residual, also where the family fixes the dispersion."""
        return pirls_fit_pearson_dispersion(self.handle)

    @property
    def loglik(self):
        """NaN for a family without a likelihood."""
        return pirls_fit_loglik(self.handle)

    @property
    def aic(self):
        """NaN for a family without a likelihood."""
        return pirls_fit_aic(self.handle)

    @property
    def bic(self):
        """As the AIC, with log(observations) in place of 2."""
        return pirls_fit_bic(self.handle)

    @property
    def df_loglik(self):
        """The parameters that the AIC counts: the edf, and an estimated theta or scale."""
        return pirls_fit_df_loglik(self.handle)

    @property
    def theta(self):
        """As given or estimated; NaN for a family without one."""
        return pirls_fit_theta(self.handle)

    @property
    def theta_se(self):
        """NaN unless theta was estimated."""
        return pirls_fit_theta_se(self.handle)

    @property
    def observations(self):
        """The rows of positive weight."""
        return pirls_fit_observations(self.handle)

    @property
    def rank(self):
        """The columns that are not aliased."""
        return pirls_fit_rank(self.handle)

    @property
    def edf(self):
        """The effective degrees of freedom: the rank, unless there is a penalty."""
        return pirls_fit_edf(self.handle)

    @property
    def df_residual(self):
        """The observations less the effective degrees of freedom."""
        return pirls_fit_df_residual(self.handle)

    @property
    def df_null(self):
        """The residual degrees of freedom of the null model."""
        return pirls_fit_df_null(self.handle)

    @property
    def df_test(self):
        """Of the t distribution of coef / se; infinite where the dispersion is fixed."""
        return pirls_fit_df_test(self.handle)

    @property
    def iterations(self):
        """The steps that the solver took."""
        return pirls_fit_iterations(self.handle)

    def _mixture(self):
        """The members of its pirls_mixture, or none."""
        cdef const pirls_mixture *found = pirls_fit_mixture(self.handle)
        if found == NULL:
            return {}
        return found[0]

    def _sd_interval(self, int64_t term, double reach):
        cdef double ends[2]
        pirls_fit_sd_interval(self.handle, term, reach, ends)
        return ends[0], ends[1]

    def _modes(self, int64_t term):
        cdef const double *modes = pirls_fit_modes(self.handle, term)
        cdef int64_t count = pirls_fit_mixture(self.handle).term[term].levels if modes else 0
        errors = copy_of(pirls_fit_modes_se(self.handle, term), count, np.float64)
        return copy_of(modes, count, np.float64), errors

    def _absorption(self):
        """The members of its pirls_absorption, or none."""
        cdef const pirls_absorption *found = pirls_fit_absorption(self.handle)
        if found == NULL:
            return {}
        return found[0]

    def _effects(self, int64_t factor):
        cdef int64_t count = 0
        cdef const double *values = pirls_fit_effects(self.handle, factor, &count)
        return copy_of(values, count, np.float64)

    def _tied(self):
        return self._each(pirls_fit_tied).astype(bool)

    def _check_rows(self, Context context not None, Data data not None, Family family not None,
                    int backend, tuple response):
        cdef pirls_error error
        cdef pirls_response arrays = response_of(response[0], response[1], response[2])
        with nogil:
            check(pirls_fit_check_rows(context.handle, self.handle, data.handle, family.handle,
                                       backend, &arrays, &error), &error)

    def _check_covariance(self, const int64_t[::1] columns not None):
        cdef pirls_error error
        if columns.shape[0]:
            check(pirls_fit_covariance_of(self.handle, 0, &columns[0], columns.shape[0], NULL,
                                          &error), &error)

    def _covariance(self, const int64_t[::1] columns not None):
        cdef pirls_error error
        covariance = np.empty((columns.shape[0],) * 2)
        cdef double[:, ::1] out = covariance
        if columns.shape[0]:
            with nogil:
                check(pirls_fit_covariance_of(self.handle, 0, &columns[0], columns.shape[0],
                                              &out[0, 0], &error), &error)
        return covariance

    def _solve_covariance(self, Context context not None, Data data not None,
                          Family family not None, int backend, tuple response,
                          const int64_t[::1] columns not None):
        cdef pirls_error error
        cdef pirls_fitted fitted = fitted_of(self, data, response)
        covariance = np.empty((columns.shape[0],) * 2)
        cdef double[:, ::1] out = covariance
        with nogil:
            check(pirls_fit_solve_covariance(context.handle, &fitted, family.handle, backend, 0,
                                             &columns[0], columns.shape[0], &out[0, 0], &error),
                  &error)
        return covariance

    def _solve_edf(self, Context context not None, Data data not None, Family family not None,
                   int backend, tuple response):
        cdef pirls_error error
        cdef pirls_fitted fitted = fitted_of(self, data, response)
        with nogil:
            check(pirls_fit_solve_edf(context.handle, self.solution.handle, fitted.data,
                                      family.handle, backend, &fitted.response, &error), &error)

    def _save(self):
        saved = bytearray(pirls_fit_save(self.handle, NULL, 0))
        pirls_fit_save(self.handle, <char *>saved, len(saved))
        return bytes(saved)

    def _predict(self, Context context not None, Data data not None, Family family not None,
                 int backend, Tensor offset, int scale, bint with_se, int64_t predictor=-1,
                 Tensor covariance=None):
        """Returns the values, with their errors if asked for, and which rows are undetermined.

        They are of a predictor, or for -1 of the mean or of each class. Rows are the last axis.
        """
        cdef pirls_error error
        cdef pirls_array shift = array_of(offset), matrix = array_of(covariance)
        classes = pirls_family_classes(family.handle) if predictor < 0 and scale == 0 else -1
        undetermined = np.zeros(pirls_data_rows(data.handle), np.uint8)
        values = np.empty((1 + with_se, *([classes] if classes > 0 else []), len(undetermined)))
        cdef double[:, ::1] out = values.reshape(1 + with_se, -1)
        cdef double *se = &out[1, 0] if with_se else NULL
        cdef uint8_t[::1] marks = undetermined
        with nogil:
            check(pirls_fit_predict_with(context.handle, self.handle, data.handle, family.handle,
                                         backend, shift, predictor, scale, matrix, &out[0, 0], se,
                                         &marks[0], &error), &error)
        return values, undetermined.view(bool)

    def _predict_random(self, Context context not None, Data trained not None, tuple response,
                        Data data not None, Family family not None, Tensor offset, int scale):
        """As `_predict`, with errors that count those of the random effects."""
        cdef pirls_error error
        cdef pirls_fitted fitted = fitted_of(self, trained, response)
        cdef pirls_array shift = array_of(offset)
        undetermined = np.zeros(pirls_data_rows(data.handle), np.uint8)
        values = np.empty((2, len(undetermined)))
        cdef double[:, ::1] out = values
        cdef uint8_t[::1] marks = undetermined
        with nogil:
            check(pirls_fit_predict_random(context.handle, &fitted, data.handle, family.handle,
                                           shift, scale, &out[0, 0], &out[1, 0], &marks[0], &error),
                  &error)
        return values, undetermined.view(bool)

    def _diagnose(self, Context context not None, Data data not None, Family family not None,
                  int backend, tuple response, int what):
        cdef pirls_error error
        cdef pirls_response arrays = response_of(response[0], response[1], response[2])
        values = np.empty(pirls_data_rows(data.handle))
        cdef double[::1] out = values
        with nogil:
            check(pirls_fit_diagnose(context.handle, self.handle, data.handle, family.handle,
                                     backend, &arrays, what, &out[0], &error), &error)
        return values

    def _quantile_residuals(self, Context context not None, Data data not None,
                            Family family not None, int backend, tuple response, uint64_t seed):
        cdef pirls_error error
        cdef pirls_response arrays = response_of(response[0], response[1], response[2])
        values = np.empty(pirls_data_rows(data.handle))
        cdef double[::1] out = values
        with nogil:
            check(pirls_fit_quantile_residuals(context.handle, self.handle, data.handle,
                                               family.handle, backend, &arrays, seed, &out[0],
                                               &error), &error)
        return values


def compare(Fit smaller not None, Fit larger not None):
    cdef pirls_error error
    cdef double statistic = 0, df = 0
    check(pirls_fit_compare(smaller.handle, larger.handle, &statistic, &df, &error), &error)
    return statistic, df


cdef pirls_fitted fitted_of(Fit fit, Data data, tuple response) except *:
    return pirls_fitted(fit.handle, data.handle, response_of(response[0], response[1], response[2]))


def compare_nested(Context context not None, tuple smaller, tuple larger, Family family not None,
                   int backend):
    """Each of the two is a fit, its data and its response."""
    cdef pirls_error error
    cdef double statistic = 0, df = 0
    cdef pirls_fitted small = fitted_of(smaller[0], smaller[1], smaller[2])
    cdef pirls_fitted large = fitted_of(larger[0], larger[1], larger[2])
    with nogil:
        check(pirls_fit_compare_nested(context.handle, &small, &large, family.handle, backend,
                                       &statistic, &df, &error), &error)
    return statistic, df
