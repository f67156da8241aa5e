cdef class Sandwich:
    """A sandwich covariance of some columns, which any one of the methods writes to `matrix`."""

    cdef Fit fit
    cdef Family family
    cdef const int64_t[::1] columns
    cdef pirls_sandwich_options options
    cdef double *out
    cdef readonly object matrix, adjusted

    def __cinit__(self, Fit fit not None, Family family not None, int kind,
                  const int64_t[::1] columns not None, bint finite=False):
        self.fit, self.family, self.columns = fit, family, columns
        self.matrix = np.empty((columns.shape[0],) * 2)
        cdef double[:, ::1] out = self.matrix
        self.out = &out[0, 0]
        self.options.size, self.options.kind = sizeof(self.options), <pirls_sandwich>kind
        self.options.finite = finite
        self.options.columns, self.options.column_count = &columns[0], columns.shape[0]

    def from_data(self, Context context not None, Data data not None, int backend, tuple response,
                  list ways, int adjustment):
        """Each of the `ways` is a tensor of labels. It sets `adjusted` too."""
        cdef pirls_error error
        cdef pirls_adjusted adjusted
        cdef pirls_fitted fitted = fitted_of(self.fit, data, response)
        cdef int64_t count = len(ways)
        storage = bytearray(count * sizeof(pirls_array))
        cdef pirls_array *each = <pirls_array *><char *>storage
        for k, labels in enumerate(ways):
            each[k] = array_of(labels)
        with nogil:
            check(pirls_fit_sandwich_ways(context.handle, &fitted, self.family.handle, backend,
                                          &self.options, each, count, adjustment, self.out,
                                          &adjusted, &error), &error)
        self.adjusted = adjusted

    def by_terms(self, int ways, int adjustment, write):
        """As `from_data`. `write` gets a bit for each of the ways whose intersections are the
        clusters of a term, and calls one of the methods below."""
        cdef pirls_error error
        cdef pirls_adjusted adjusted
        cdef int64_t side = self.options.column_count, k
        cdef int64_t count = (1 << ways) - 1 if 0 < ways <= PIRLS_MAX_WAYS else 1
        cdef double[:, :, ::1] terms = np.empty((count, side, side))
        storage = bytearray(count * sizeof(pirls_clustering))
        cdef pirls_clustering *found = <pirls_clustering *><char *>storage
        cdef double *total = self.out
        try:
            for k in range(count if ways <= PIRLS_MAX_WAYS else 0):
                self.out, self.options.clustering = &terms[k, 0, 0], found + k
                write(k + 1)
        finally:
            self.out, self.options.clustering = total, NULL
        check(pirls_fit_sandwich_combine(self.fit.handle, self.options.kind, ways, side,
                                         &terms[0, 0, 0], found, adjustment, total, &adjusted,
                                         &error), &error)
        self.adjusted = adjusted

    def from_source(self, Context context not None, rewind, int backend):
        cdef pirls_error error
        cdef pirls_status status
        cdef Source source = Source()
        source.rewind, source.watcher = rewind, Watcher(None)
        with nogil:
            status = pirls_fit_sandwich_from_source(context.handle, self.fit.handle, next_batch,
                                                    <void *>source, self.family.handle, backend,
                                                    &self.options, self.out, &error)
        source.watcher.finish(status, &error)

    def from_parts(self, Context context not None, int64_t count, ask):
        cdef pirls_error error
        cdef pirls_status status
        cdef Exchange exchange = Exchange()
        exchange.ask, exchange.watcher = ask, Watcher(None)
        with nogil:
            status = pirls_fit_sandwich_from_parts(context.handle, self.fit.handle, count,
                                                   next_reply, <void *>exchange, self.family.handle,
                                                   &self.options, self.out, &error)
        exchange.watcher.finish(status, &error)
