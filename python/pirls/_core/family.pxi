cdef class Family:
    """A pirls_family, made by `builtin_family`, `custom_family` or `likelihood_family`."""

    cdef pirls_family *handle

    def __dealloc__(self):
        pirls_family_destroy(self.handle)

    def describe(self):
        return {
            "name": text(pirls_family_name(self.handle)),
            "link": text(pirls_family_link(self.handle)),
            "spec_id": text(pirls_family_spec_id(self.handle)),
            "body": text(pirls_family_body(self.handle)),
            "kernel_name": text(pirls_family_kernel_name(self.handle)),
        }

    def params(self):
        return {
            text(pirls_family_param_name(self.handle, k)): pirls_family_param_value(self.handle, k)
            for k in range(pirls_family_param_count(self.handle))
        }

    def predictors(self):
        return {
            text(pirls_family_predictor_name(self.handle, k)):
            text(pirls_family_predictor_link(self.handle, k))
            for k in range(pirls_family_predictor_count(self.handle))
        }

    def columns(self):
        """For each, whether NaN has a meaning in it, and is no missing value."""
        return {
            text(pirls_family_column_name(self.handle, k)):
            pirls_family_column_takes_gaps(self.handle, k) != 0
            for k in range(pirls_family_column_count(self.handle))
        }

    def classes(self):
        return pirls_family_classes(self.handle)

    def eta_count(self):
        return pirls_family_eta_count(self.handle)

    def terms(self, Context context not None, int backend, const double[:, ::1] rows):
        """`rows` holds the etas, y, the weights and the columns. Rows are the last axis."""
        cdef pirls_error error
        cdef int64_t n = rows.shape[1], k = max(self.eta_count(), 1)
        results = np.empty(n), np.empty((k, n)), np.empty((k, k, n))
        cdef double[::1] loglik = results[0]
        cdef double[:, ::1] slopes = results[1]
        cdef double[:, :, ::1] curvatures = results[2]
        cdef const double *y = &rows[k, 0]
        with nogil:
            check(pirls_family_terms(context.handle, self.handle, backend, n, &rows[0, 0], y, y + n,
                                     y + 2 * n, &loglik[0], &slopes[0, 0], &curvatures[0, 0, 0],
                                     &error), &error)
        return results

    def mean_range(self):
        cdef double lower, upper
        pirls_family_mean_range(self.handle, &lower, &upper)
        return lower, upper

    def takes_trials(self):
        return pirls_family_takes_trials(self.handle) != 0

    def trials_term(self, const double[::1] y, const double[::1] weights, const double[::1] trials):
        cdef pirls_error error
        cdef double term
        with nogil:
            check(pirls_trials_term(self.handle, y.shape[0], &y[0], &weights[0], &trials[0], &term,
                                    &error), &error)
        return term

    def source(self, int curvature):
        return text(pirls_family_source(self.handle, curvature))

    def rows(self, Context context not None, int backend, int curvature, const double[:, ::1] rows):
        """`rows` holds eta, y and the weights. Returns the eight outputs and the flags."""
        cdef pirls_error error
        values, flags = np.empty((8, rows.shape[1])), np.empty(rows.shape[1], np.uint32)
        cdef double[:, ::1] v = values
        cdef uint32_t[::1] f = flags
        cdef pirls_rows out = pirls_rows(&v[0, 0], &v[1, 0], &v[2, 0], &v[3, 0], &v[4, 0],
                                         &v[5, 0], &v[6, 0], &v[7, 0], &f[0])
        with nogil:
            check(pirls_family_rows(context.handle, self.handle, backend, curvature, rows.shape[1],
                                    &rows[0, 0], &rows[1, 0], &rows[2, 0], &out, &error), &error)
        return (*values, flags)

    def validate(self, Context context not None, int backend, Family against,
                 const double[:, ::1] rows):
        """Returns whether all is well, the report's text, and the fields of each check."""
        cdef pirls_error error
        cdef pirls_report *report = NULL
        cdef pirls_validation validation
        cdef int64_t etas = max(self.eta_count(), 1)
        memset(&validation, 0, sizeof(validation))
        validation.size, validation.backend = sizeof(validation), backend
        if against is not None:
            validation.against = against.handle
        if rows is not None:
            validation.count = rows.shape[1]
            validation.eta, validation.y = &rows[0, 0], &rows[etas, 0]
            validation.weights = validation.y + validation.count
            validation.columns = validation.weights + validation.count
        with nogil:
            check(pirls_family_validate(context.handle, self.handle, &validation, &report, &error),
                  &error)
        try:
            checks = [fields_of(pirls_report_check(report, k))
                      for k in range(pirls_report_count(report))]
            return pirls_report_ok(report) != 0, text(pirls_report_text(report)), checks
        finally:
            pirls_report_destroy(report)


cdef tuple fields_of(const pirls_check *c):
    return (text(c.name), ("passed", "failed", "skipped")[c.verdict], text(c.field), c.row, c.eta,
            c.y, c.weight, c.value, c.expected, c.discrepancy, c.tolerance, text(c.message))


def from_counts(const double[::1] successes, const double[::1] failures,
                const double[::1] repeats=None):
    """Returns y, the weights and the trials. The arrays have one length."""
    cdef pirls_error error
    results = tuple([np.empty(successes.shape[0]) for _ in range(3)])
    cdef double[::1] y = results[0], weights = results[1], trials = results[2]
    cdef const double *each = NULL if repeats is None else &repeats[0]
    check(pirls_trials_from_counts(y.shape[0], &successes[0], &failures[0], each, &y[0],
                                   &weights[0], &trials[0], &error), &error)
    return results


def builtin_family(name, link, dict params):
    cdef pirls_error error
    cdef Family family = Family()
    cdef Strings strings = Strings()
    check(pirls_family_create(strings.add(name), strings.add(link), &family.handle, &error), &error)
    for key, value in params.items():
        check(pirls_family_set_param(family.handle, strings.add(key), value, &error), &error)
    return family


cdef const char **names_of(names, Strings strings) except NULL:
    """An array that lives as long as `strings`."""
    cdef size_t[::1] array = np.array([<size_t>strings.add(name) for name in names] + [0], np.uintp)
    strings.append(array)
    return <const char **>&array[0]


def likelihood_family(dict params, *, builtin=None, link=None, classes=0, loglik=None, body=None,
                      dict predictors=None, start=None, mean=None, columns=()):
    cdef pirls_error error
    cdef Family family = Family()
    cdef Strings strings = Strings()
    cdef double[::1] values = np.array([*params.values(), 0], np.float64)
    cdef double[::1] starts = np.array([*(start or ()), 0], np.float64)
    predictors = predictors or {}
    cdef pirls_likelihood_spec spec = pirls_likelihood_spec(
        sizeof(pirls_likelihood_spec), strings.add(builtin), strings.add(link), classes,
        strings.add(loglik), strings.add(body), len(predictors), names_of(predictors, strings),
        names_of(predictors.values(), strings), NULL, strings.add(mean),
        len(columns), names_of(columns, strings), len(params), names_of(params, strings),
        &values[0])
    if start:
        spec.predictor_starts = &starts[0]
    check(pirls_family_create_likelihood(&spec, &family.handle, &error), &error)
    return family


def custom_family(dict params, *, Family builtin=None, body=None, mean=None, deviance=None,
                  variance=None, start=None, loglik=None, estimate_dispersion=False,
                  eta_range=None, spec_id=None):
    cdef pirls_error error
    cdef Family family = Family()
    cdef Strings strings = Strings()
    cdef double[::1] values = np.array([*params.values(), 0], np.float64)
    lower, upper = (0, 0) if eta_range is None else eta_range
    cdef pirls_spec spec = pirls_spec(
        sizeof(pirls_spec), strings.add(spec_id), NULL, strings.add(body), strings.add(mean),
        strings.add(deviance), strings.add(variance), len(params), names_of(params, strings),
        &values[0], strings.add(start), strings.add(loglik), 1 if estimate_dispersion else 0,
        lower, upper)
    if builtin is not None:
        spec.builtin = builtin.handle
    check(pirls_family_create_custom(&spec, &family.handle, &error), &error)
    return family
