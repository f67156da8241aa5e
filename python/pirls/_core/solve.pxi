from cpython.exc cimport PyErr_CheckSignals
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

# Taking the GIL can mean a wait for other threads, so a fit looks for Ctrl-C only this often.
cdef double SIGNAL_SECONDS = 0.02


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef class Watcher:
    """Runs signal handlers and the caller's callback between passes, and keeps what they raise."""

    cdef object callback, raised
    cdef double due

    def __cinit__(self, callback):
        self.callback = callback
        self.due = now() + SIGNAL_SECONDS if callback is None else 0

    cdef int finish(self, pirls_status status, const pirls_error *error) except -1:
        if self.raised is not None:
            raise self.raised
        return check(status, error)


cdef int watch(const pirls_progress *progress, void *user) noexcept nogil:
    if now() < (<Watcher>user).due:
        return 0
    with gil:
        return notify(<Watcher>user, progress)


cdef int notify(Watcher watcher, const pirls_progress *progress) noexcept:
    try:
        PyErr_CheckSignals()
        if watcher.callback is None:
            watcher.due = now() + SIGNAL_SECONDS
        else:
            watcher.callback(progress.iterations, progress.passes, progress.objective)
        return 0
    except BaseException as raised:
        watcher.raised = raised
        return 1


cdef class Solution:
    """A pirls_fit, made by `solve` or `load`."""

    cdef pirls_fit *handle

    def __dealloc__(self):
        pirls_fit_destroy(self.handle)

    @property
    def backend(self):
        return BACKENDS[pirls_fit_backend(self.handle)]


cdef class Options:
    """The pirls_options of one fit, and all that they borrow."""

    cdef pirls_options options
    cdef Watcher watcher
    cdef tuple borrowed

    def __cinit__(self, int backend, *, int curvature=0, int null_model=0,
                  int64_t max_iterations=0, double tolerance=0, Tensor start=None,
                  Tensor penalty=None, Tensor penalty_columns=None, Tensor diagonal_penalty=None,
                  smooths=(), int select=0, bint counts_selection=False, bint firth=False,
                  Tensor lower=None, Tensor upper=None, Tensor trials=None,
                  double trials_term=0, int method=0, progress=None):
        """Each smooth is its matrix and its first column."""
        cdef pirls_options *options = &self.options
        options.size = sizeof(pirls_options)
        options.backend, options.curvature, options.null_model = backend, curvature, null_model
        options.max_iterations, options.tolerance = max_iterations, tolerance
        options.start, options.penalty = array_of(start), array_of(penalty)
        options.penalty_columns = array_of(penalty_columns)
        options.diagonal_penalty = array_of(diagonal_penalty)
        storage = bytearray(len(smooths) * sizeof(pirls_smooth))
        cdef pirls_smooth *each = <pirls_smooth *><char *>storage
        for k, (matrix, first) in enumerate(smooths):
            each[k] = pirls_smooth(array_of(matrix), first, matrix.shape[0])
        if smooths:
            options.smooths, options.smooth_count = each, len(smooths)
        options.select, options.counts_selection = select, counts_selection
        options.firth, options.lower, options.upper = firth, array_of(lower), array_of(upper)
        options.trials, options.trials_term = array_of(trials), trials_term
        options.method = method
        self.watcher = Watcher(progress)
        options.progress, options.user = watch, <void *>self.watcher
        self.borrowed = (start, penalty, penalty_columns, diagonal_penalty, smooths, storage, lower,
                         upper, trials)


def solve(Context context not None, Data data not None, Family family not None, tuple response,
          Options options not None):
    cdef pirls_error error
    cdef pirls_status status
    cdef Solution solution = Solution()
    cdef pirls_response arrays = response_of(response[0], response[1], response[2])
    with nogil:
        status = pirls_fit_create(context.handle, data.handle, family.handle, &arrays,
                                  &options.options, &solution.handle, &error)
    options.watcher.finish(status, &error)
    return solution


def load(bytes saved not None):
    cdef pirls_error error
    cdef Solution solution = Solution()
    check(pirls_fit_load(<const char *>saved, len(saved), &solution.handle, &error), &error)
    return solution
