cdef class Source:
    """Feeds the core from `rewind()`, which gives each batch's data, response and clusters."""

    cdef object rewind, batches, current
    cdef Watcher watcher

    cdef int fill(self, int64_t index, pirls_batch *batch) except -1:
        self.current = None
        if index == 0:
            self.batches = iter(self.rewind())
        PyErr_CheckSignals()
        self.current = next(self.batches, None)
        if self.current is not None:
            data, (y, weights, offset), clusters = self.current
            batch.data, batch.response = (<Data?>data).handle, response_of(y, weights, offset)
            batch.clusters = array_of(clusters)
        return 0


cdef pirls_status next_batch(int64_t index, pirls_batch *batch, void *user,
                             pirls_error *error) noexcept with gil:
    try:
        return (<Source>user).fill(index, batch)
    except BaseException as raised:
        (<Source>user).watcher.raised = raised
        return PIRLS_ERROR_SOURCE


def solve_source(Context context not None, rewind, Family family not None,
                 Options options not None):
    cdef pirls_error error
    cdef pirls_status status
    cdef Solution solution = Solution()
    cdef Source source = Source()
    source.rewind, source.watcher = rewind, options.watcher
    with nogil:
        status = pirls_fit_from_source(context.handle, next_batch, <void *>source, family.handle,
                                  &options.options, &solution.handle, &error)
    options.watcher.finish(status, &error)
    return solution
