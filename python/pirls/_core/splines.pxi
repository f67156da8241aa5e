# Tensor products of cubic B-splines on even knots, row by row, on the core's threads. A row lies in
# a cell of the knots, where 4^margins products are not zero, and `Bands` turns those into entries.
from libc.math cimport floor

cdef enum:
    MOST_MARGINS = 4
    MOST_PRODUCTS = 256

cdef struct Margin:
    const double *x
    double start, scale  # x less the first, times the second, counts intervals
    int intervals
    bint is_cyclic

cdef struct Splines:
    Margin margins[MOST_MARGINS]
    int count
    Py_ssize_t rows, cells
    # A cell's entries, and the terms that add up to them.
    const int32_t *entry_starts
    const int32_t *columns
    const int32_t *term_starts
    const int32_t *sources
    const int32_t *targets
    const double *factors
    const int32_t *levels  # or NULL; each moves its row's entries by `width` columns
    const double *numbers  # or NULL
    int32_t width
    int64_t *firsts  # of each piece's entries
    int64_t *starts
    int32_t *indices
    double *values


cdef inline int interval_of(const Margin *margin, Py_ssize_t row, double *at) noexcept nogil:
    """Sets `at` to the position in it, which beyond the ends is outside 0 to 1."""
    cdef double place = (margin.x[row] - margin.start) * margin.scale
    cdef int last = margin.intervals - 1, first
    if margin.is_cyclic and not 0 <= place <= margin.intervals:
        place -= margin.intervals * floor(place / margin.intervals)
    first = <int>place if 0 <= place < last else last if place >= last else 0
    at[0] = place - first
    return first


cdef inline void cubics(double at, double *out) noexcept nogil:
    """Beyond the ends each goes on along its tangent."""
    cdef double u = min(max(at, 0.0), 1.0), v = 1 - u, beyond = at - u
    out[0] = v * v * (v * (1.0 / 6) - 0.5 * beyond)
    out[1] = 2.0 / 3 + u * (u * (0.5 * u - 1) + beyond * (1.5 * u - 2))
    out[2] = 2.0 / 3 + v * (v * (0.5 * v - 1) - beyond * (1.5 * v - 2))
    out[3] = u * u * (u * (1.0 / 6) + 0.5 * beyond)


cdef inline Py_ssize_t products_of(const Splines *job, Py_ssize_t row, double *out) noexcept nogil:
    """Returns the cell. The last margin varies fastest, in both."""
    cdef double at, earlier
    cdef double own[4]
    cdef Py_ssize_t cell = interval_of(&job.margins[0], row, &at), count = 4, k, j, i
    cubics(at, out)
    for k in range(1, job.count):
        cell = cell * job.margins[k].intervals + interval_of(&job.margins[k], row, &at)
        cubics(at, own)
        for j in range(count - 1, -1, -1):
            earlier = out[j]
            for i in range(4):
                out[4 * j + i] = earlier * own[i]
        count *= 4
    return cell


cdef void count_entries(void *argument, int task) noexcept nogil:
    cdef const Splines *job = <Splines *>argument
    cdef Py_ssize_t row, cell, k, first = <Py_ssize_t>task * PIECE
    cdef int64_t total = 0
    cdef double at
    for row in range(first, min(first + PIECE, job.rows)):
        cell = 0
        for k in range(job.count):
            cell = cell * job.margins[k].intervals + interval_of(&job.margins[k], row, &at)
        total += job.entry_starts[cell + 1] - job.entry_starts[cell]
    job.firsts[task + 1] = total


cdef void write_entries(void *argument, int task) noexcept nogil:
    cdef Splines job = (<Splines *>argument)[0]
    cdef double products[MOST_PRODUCTS]
    cdef Py_ssize_t row, cell, k, first = <Py_ssize_t>task * PIECE
    cdef int64_t at = job.firsts[task]
    cdef int32_t shift
    cdef double number
    cdef double *values
    for row in range(first, min(first + PIECE, job.rows)):
        cell, values = products_of(&job, row, products), job.values + at
        shift = job.levels[row] * job.width if job.levels else 0
        number = job.numbers[row] if job.numbers else 1
        for k in range(job.entry_starts[cell], job.entry_starts[cell + 1]):
            job.indices[at] = job.columns[k] + shift
            at += 1
        for k in range(job.term_starts[cell], job.term_starts[cell + 1]):
            values[job.targets[k]] += number * job.factors[k] * products[job.sources[k]]
        job.starts[row + 1] = at


cdef void add_products(void *argument, int task) noexcept nogil:
    """A task has `width` pieces, and its own sums."""
    cdef Splines job = (<Splines *>argument)[0]
    cdef double products[MOST_PRODUCTS]
    cdef Py_ssize_t row, k, count = 1 << 2 * job.count, share = <Py_ssize_t>job.width * PIECE
    cdef double *sums
    for row in range(task * share, min((task + 1) * share, job.rows)):
        sums = job.values + (task * job.cells + products_of(&job, row, products)) * count
        for k in range(count):
            sums[k] += products[k]


cdef void *address_of(array) except? NULL:
    return NULL if array is None else column_of(array).values


cdef Splines splines_of(list columns, list margins) except *:
    """The columns are contiguous doubles. A margin is its start, end, intervals and cyclicity."""
    cdef Splines job
    memset(&job, 0, sizeof(job))
    job.count, job.rows, job.cells = len(margins), len(columns[0]), 1
    if not 0 < job.count <= MOST_MARGINS or any(len(x) != job.rows for x in columns):
        raise ValueError("the columns do not suit the margins")
    for k, (start, end, intervals, is_cyclic) in enumerate(margins):
        job.margins[k] = Margin(<double *>address_of(columns[k]), start, intervals / (end - start),
                                intervals, is_cyclic)
        job.cells *= intervals
    return job


cdef void run_splines(Context context, Splines *job, int tasks, Work work) noexcept:
    with nogil:
        pirls_team_run(context.handle, 5e-9 * job.rows * job.count, tasks, work, job)


def spline_sums(Context context not None, list columns, list margins):
    """For each cell, the sums of its products over the rows."""
    cdef Splines job = splines_of(columns, margins)
    pieces = (job.rows + PIECE - 1) // PIECE
    job.width = pieces // max(min(2**14 // job.cells, 256), 1) + 1
    sums = np.zeros((-(-pieces // job.width), job.cells, 4**int(job.count)))
    job.values = <double *>address_of(sums.reshape(-1))
    run_splines(context, &job, len(sums), add_products)
    return sums.sum(axis=0)


def spline_rows(Context context not None, list columns, list margins, bands, levels, numbers):
    """The values, indices and starts of a CSR matrix. `levels` are 32-bit."""
    cdef Splines job = splines_of(columns, margins)
    job.entry_starts = <int32_t *>address_of(bands.entry_starts)
    job.columns = <int32_t *>address_of(bands.columns)
    job.term_starts = <int32_t *>address_of(bands.term_starts)
    job.sources = <int32_t *>address_of(bands.sources)
    job.targets = <int32_t *>address_of(bands.targets)
    job.factors = <double *>address_of(bands.factors)
    job.levels, job.numbers = <int32_t *>address_of(levels), <double *>address_of(numbers)
    job.width = bands.width
    pieces = (job.rows + PIECE - 1) // PIECE
    firsts = np.zeros(pieces + 1, np.int64)
    job.firsts = <int64_t *>address_of(firsts)
    if np.ptp(np.diff(bands.entry_starts)):
        run_splines(context, &job, pieces, count_entries)
    else:
        firsts[1:] = np.diff(np.minimum(PIECE * np.arange(pieces + 1), job.rows))
        firsts *= job.entry_starts[1]
    total = np.cumsum(firsts, out=firsts)[pieces]
    values, indices = np.zeros(total), np.empty(total, np.int32)
    starts = np.zeros(job.rows + 1, np.int64)
    job.values, job.indices = <double *>address_of(values), <int32_t *>address_of(indices)
    job.starts = <int64_t *>address_of(starts)
    run_splines(context, &job, pieces, write_entries)
    return values, indices, starts.astype(np.int32) if total < 2**31 else starts
