cdef class Part:
    """A pirls_part, and all that it borrows. `data` and `response` are None without rows."""

    cdef pirls_part *handle
    cdef tuple borrowed

    def __cinit__(self, Context context not None, Data data, Family family not None,
                  tuple response, int backend, Tensor clusters=None):
        cdef pirls_error error
        cdef const pirls_data *rows = NULL
        cdef pirls_response arrays
        if data is not None:
            rows, arrays = data.handle, response_of(response[0], response[1], response[2])
        self.borrowed = context, data, family, response, clusters
        with nogil:
            check(pirls_part_create(context.handle, rows, family.handle, &arrays, backend,
                                    &self.handle, &error), &error)
        pirls_part_set_clusters(self.handle, array_of(clusters))

    def __dealloc__(self):
        pirls_part_destroy(self.handle)

    def serve(self, bytes request not None):
        """For one thread at a time."""
        cdef pirls_error error
        cdef pirls_message asked = pirls_message(<const char *>request, len(request)), reply
        with nogil:
            check(pirls_part_serve(self.handle, asked, &reply, &error), &error)
        return (<const char *>reply.bytes)[:reply.length]


cdef class Exchange:
    """Feeds the core from `ask(request)`, which iterates over the parts' replies."""

    cdef object ask, replies
    cdef bytes current
    cdef Watcher watcher

    cdef int fill(self, int64_t index, pirls_message request, pirls_message *reply) except -1:
        if index == 0:
            self.replies = iter(self.ask((<const char *>request.bytes)[:request.length]))
        self.current = next(self.replies)
        reply[0] = pirls_message(<const char *>self.current, len(self.current))
        return 0


cdef pirls_status next_reply(int64_t index, pirls_message request, pirls_message *reply,
                             void *user, pirls_error *error) noexcept with gil:
    try:
        return (<Exchange>user).fill(index, request, reply)
    except BaseException as raised:
        (<Exchange>user).watcher.raised = raised
        return PIRLS_ERROR_SOURCE


def solve_parts(Context context not None, int64_t count, ask, Family family not None,
                Options options not None):
    cdef pirls_error error
    cdef pirls_status status
    cdef Solution solution = Solution()
    cdef Exchange exchange = Exchange()
    exchange.ask, exchange.watcher = ask, options.watcher
    with nogil:
        status = pirls_fit_from_parts(context.handle, count, next_reply, <void *>exchange,
                                 family.handle, &options.options, &solution.handle, &error)
    options.watcher.finish(status, &error)
    return solution
