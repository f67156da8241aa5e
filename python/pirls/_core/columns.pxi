# Loops over the rows of a table's columns, on the core's threads. A column is any vector that has
# a buffer, with any stride. A task takes a piece of every column, so a matrix is read only once.
cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from libc.stdint cimport int8_t, int16_t
from libc.string cimport memcmp, memcpy

ctypedef void (*Work)(void *argument, int task) noexcept nogil

cdef extern from "base/team.h" nogil:
    int pirls_team_threads(const pirls_context *context, double seconds)
    void pirls_team_run(pirls_context *context, double seconds, int tasks, Work work, void *argument)

cdef extern from "base/data.h" nogil:
    pirls_status pirls_data_absorb(pirls_context *, pirls_data *, const pirls_factor *, pirls_error *)

cdef extern from "scale/hash.h" nogil:
    uint64_t pirls_hash_bytes(uint64_t seed, const void *bytes, size_t length)
    uint64_t pirls_hash_words(uint64_t seed, const uint64_t *words, size_t count)

cdef extern from "Python.h" nogil:
    bint is_compact "PyUnicode_IS_COMPACT"(PyObject *value)
    bint is_str "PyUnicode_CheckExact"(PyObject *value)
    bint is_double "PyFloat_CheckExact"(PyObject *value)
    double float_of "PyFloat_AS_DOUBLE"(PyObject *value)
    int kind_of "PyUnicode_KIND"(PyObject *value)
    Py_ssize_t length_of "PyUnicode_GET_LENGTH"(PyObject *value)
    void *characters_of "PyUnicode_DATA"(PyObject *value)

cdef enum:
    PIECE = 16384  # rows
    RUN_WORDS = 1024

ctypedef fused Gappy:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused Word:
    int8_t
    int16_t
    int32_t
    int64_t


cdef struct Column:
    char *values
    Py_ssize_t rows, step, size
    bint is_real

cdef struct Job:
    Column *columns
    Py_ssize_t count, rows
    void *given
    void *out
    int found


cdef Column column_of(array) except *:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Column column = Column(<char *>view.buf, view.shape[0], view.strides[0], view.itemsize,
                                array.dtype.kind == "f")
    PyBuffer_Release(&view)
    return column


cdef bytearray describe(list arrays, Job *job):
    """The job borrows what this returns, and the arrays."""
    storage = bytearray(len(arrays) * sizeof(Column))
    job[0] = Job(<Column *><char *>storage, len(arrays), len(arrays[0]), NULL, NULL, 0)
    for k, array in enumerate(arrays):
        job.columns[k] = column_of(array)
        if job.columns[k].rows != job.rows:
            raise ValueError("the columns differ in length")
    return storage


cdef inline Py_ssize_t pieces_of(const Job *job) noexcept nogil:
    return (job.rows + PIECE - 1) // PIECE


cdef inline Column piece_of(const Job *job, Py_ssize_t k, Py_ssize_t task) noexcept nogil:
    cdef Column piece = job.columns[k]
    piece.values += task * PIECE * piece.step
    piece.rows = min(<Py_ssize_t>PIECE, job.rows - task * PIECE)
    return piece


cdef void run_job(Context context, Job *job, Work work) noexcept:
    with nogil:
        pirls_team_run(context.handle, 5e-10 * job.rows * job.count, pieces_of(job), work, job)


cdef void call_task(void *function, int task) noexcept with gil:
    (<object>function)(task)


def spread(Context context not None, function, int tasks):
    """Calls `function`, which must not raise, with each task's number, on several threads."""
    with nogil:
        pirls_team_run(context.handle, tasks, tasks, <Work>call_task, <void *>function)


def thread_count(Context context not None):
    return pirls_team_threads(context.handle, 1)


# ---- Digests ----

@cython.cdivision(True)
cdef void hash_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef uint64_t packed[RUN_WORDS]
    cdef uint64_t digest
    cdef Py_ssize_t k, i, count
    cdef Column piece
    for k in range(job.count):
        piece, digest = piece_of(job, k, task), 0
        while piece.rows > 0:
            count = min(piece.rows, 8 * RUN_WORDS // piece.size)
            for i in range(0 if piece.step == piece.size else count):
                if piece.size == 8:
                    memcpy(packed + i, piece.values + i * piece.step, 8)
                else:
                    memcpy(<char *>packed + i * piece.size, piece.values + i * piece.step,
                           piece.size)
            digest = pirls_hash_bytes(digest, piece.values if piece.step == piece.size
                                      else <char *>packed, count * piece.size)
            piece.values += count * piece.step
            piece.rows -= count
        (<uint64_t *>job.out)[k * pieces_of(job) + task] = digest


def digests(Context context not None, list columns):
    """A hash of each column's memory, whatever its stride."""
    cdef Job job
    storage = describe(columns, &job)
    cdef Py_ssize_t k, pieces = pieces_of(&job)
    parts = bytearray(8 * job.count * pieces)
    job.out = <char *>parts
    run_job(context, &job, hash_piece)
    return [pirls_hash_words(0, <uint64_t *>job.out + k * pieces, pieces) for k in range(job.count)]


def continue_digest(uint64_t before, const uint64_t[::1] words):
    """The same however the words are divided among calls."""
    return pirls_hash_words(before, &words[0], len(words))


# ---- Gaps ----

cdef inline bint is_gap(Gappy value) noexcept nogil:
    if Gappy is double or Gappy is float:
        return value != value
    else:
        return value < 0


@cython.cdivision(True)
cdef Py_ssize_t clear_rows(const Word *values, Column piece) noexcept nogil:
    """So many of the first rows have no gap. Adjacent codes show that a word at a time."""
    cdef Py_ssize_t i, each = 8 // sizeof(Word), words = piece.rows // each
    cdef uint64_t word = 0, seen = 0
    cdef Word lanes[8]
    if piece.step != piece.size:
        return 0
    for i in range(words):
        memcpy(&word, values + i * each, 8)
        seen |= word
    memcpy(lanes, &seen, 8)
    for i in range(each):
        if lanes[i] < 0:
            return 0
    return words * each


cdef bint mark_gaps(const Gappy *values, Column piece, uint8_t *gaps) noexcept nogil:
    cdef Py_ssize_t i, first = 0
    cdef bint found = False
    if Gappy is not double and Gappy is not float:
        first = clear_rows(values, piece)
    for i in range(first, piece.rows):
        if is_gap((<const Gappy *>(<const char *>values + i * piece.step))[0]):
            gaps[i] = found = True
    return found


cdef void search_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef uint8_t *gaps = <uint8_t *>job.out + <Py_ssize_t>task * PIECE
    cdef Column piece
    cdef Py_ssize_t k
    cdef bint found
    for k in range(job.count):
        piece = piece_of(job, k, task)
        if piece.is_real:
            found = (mark_gaps(<const double *>piece.values, piece, gaps) if piece.size == 8 else
                     mark_gaps(<const float *>piece.values, piece, gaps))
        else:
            found = (mark_gaps(<const int64_t *>piece.values, piece, gaps) if piece.size == 8 else
                     mark_gaps(<const int32_t *>piece.values, piece, gaps) if piece.size == 4 else
                     mark_gaps(<const int16_t *>piece.values, piece, gaps) if piece.size == 2 else
                     mark_gaps(<const int8_t *>piece.values, piece, gaps))
        if found:
            job.found = True


def gaps(Context context not None, list columns):
    """The rows with a NaN or a negative code, or None if there are none."""
    cdef Job job
    storage = describe(columns, &job)
    found = np.zeros(job.rows, bool)
    job.out = column_of(found).values
    run_job(context, &job, search_piece)
    return found if job.found else None


# ---- Leaving rows out ----

cdef void count_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef Column gaps = piece_of(job, 0, task)
    cdef Py_ssize_t i, kept = gaps.rows
    for i in range(gaps.rows):
        kept -= gaps.values[i]
    (<Py_ssize_t *>job.given)[task + 1] = kept


cdef void gather(Word *to, Column piece, const uint16_t *rows, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        to[i] = (<const Word *>(piece.values + rows[i] * piece.step))[0]


cdef void keep_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef uint16_t rows[PIECE]
    cdef Column piece = piece_of(job, 0, task)
    cdef Py_ssize_t i, k, count = 0
    cdef char *to
    for i in range(piece.rows):
        rows[count] = i
        count += 1 - piece.values[i]
    for k in range(1, job.count):
        piece = piece_of(job, k, task)
        to = (<Column *>job.out)[k - 1].values + (<Py_ssize_t *>job.given)[task] * piece.size
        if piece.size == 8:
            gather(<int64_t *>to, piece, rows, count)
        elif piece.size == 4:
            gather(<int32_t *>to, piece, rows, count)
        elif piece.size == 2:
            gather(<int16_t *>to, piece, rows, count)
        else:
            gather(<int8_t *>to, piece, rows, count)


def without(Context context not None, list columns, gaps):
    """Copies of columns of up to 64 bits, less the rows that a packed mask marks."""
    cdef Job job, copies
    storage = describe([gaps, *columns], &job)
    starts = np.zeros(pieces_of(&job) + 1, np.intp)
    job.given = column_of(starts).values
    run_job(context, &job, count_piece)
    kept = np.cumsum(starts, out=starts)[len(starts) - 1]
    results = [np.empty(kept, each.dtype) for each in columns]
    more = describe(results, &copies)
    job.out = copies.columns
    run_job(context, &job, keep_piece)
    return results


# ---- Levels ----

cdef void span_values(const Word *values, Column piece, int64_t *ends) noexcept nogil:
    cdef Py_ssize_t i
    cdef Word value, low = values[0], high = values[0]
    for i in range(piece.rows):
        value = (<const Word *>(<const char *>values + i * piece.step))[0]
        low = min(low, value)
        high = max(high, value)
    ends[0] = low
    ends[1] = high


cdef void span_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef Column piece = piece_of(job, 0, task)
    cdef int64_t *ends = <int64_t *>job.out + 2 * <Py_ssize_t>task
    if piece.size == 8:
        span_values(<const int64_t *>piece.values, piece, ends)
    elif piece.size == 4:
        span_values(<const int32_t *>piece.values, piece, ends)
    elif piece.size == 2:
        span_values(<const int16_t *>piece.values, piece, ends)
    else:
        span_values(<const int8_t *>piece.values, piece, ends)


def extent(Context context not None, column):
    """The least and the greatest of some signed whole numbers."""
    cdef Job job
    storage = describe([column], &job)
    ends = np.empty(2 * pieces_of(&job), np.int64)
    job.out = column_of(ends).values
    run_job(context, &job, span_piece)
    return int(ends.min()), int(ends.max())


cdef void mark_values(const Word *values, Column piece, uint8_t *seen, int64_t low) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t *mark
    for i in range(piece.rows):
        mark = seen + ((<const Word *>(<const char *>values + i * piece.step))[0] - low)
        if not mark[0]:  # threads then share the line that it is in
            mark[0] = True


cdef void mark_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef Column piece = piece_of(job, 0, task)
    cdef int64_t low = (<int64_t *>job.given)[0]
    if piece.size == 8:
        mark_values(<const int64_t *>piece.values, piece, <uint8_t *>job.out, low)
    elif piece.size == 4:
        mark_values(<const int32_t *>piece.values, piece, <uint8_t *>job.out, low)
    elif piece.size == 2:
        mark_values(<const int16_t *>piece.values, piece, <uint8_t *>job.out, low)
    else:
        mark_values(<const int8_t *>piece.values, piece, <uint8_t *>job.out, low)


def occurring(Context context not None, column, int64_t low, Py_ssize_t count):
    """Which of `count` whole numbers from `low` on are in a column that holds no others."""
    cdef Job job
    storage = describe([column], &job)
    seen = np.zeros(count, bool)
    job.given, job.out = &low, column_of(seen).values
    run_job(context, &job, mark_piece)
    return seen


cdef void rank_values(const Word *values, Column piece, const int32_t *ranks, int64_t low,
                      Column out) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t rank
    for i in range(piece.rows):
        rank = ranks[(<const Word *>(<const char *>values + i * piece.step))[0] - low]
        if out.size == 4:
            (<int32_t *>out.values)[i] = rank
        elif out.size == 2:
            (<int16_t *>out.values)[i] = <int16_t>rank
        else:
            (<int8_t *>out.values)[i] = <int8_t>rank


cdef void rank_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef Column piece = piece_of(job, 0, task), out = piece_of(job, 1, task)
    cdef int64_t low = (<int64_t *>job.given)[0]
    if piece.size == 8:
        rank_values(<const int64_t *>piece.values, piece, <int32_t *>job.out, low, out)
    elif piece.size == 4:
        rank_values(<const int32_t *>piece.values, piece, <int32_t *>job.out, low, out)
    elif piece.size == 2:
        rank_values(<const int16_t *>piece.values, piece, <int32_t *>job.out, low, out)
    else:
        rank_values(<const int8_t *>piece.values, piece, <int32_t *>job.out, low, out)


def ranked(Context context not None, column, int64_t low, int32_t[::1] ranks, dtype):
    """`ranks[column - low]` in a type of at most 32 bits, for a column as in `occurring`."""
    cdef Job job
    codes = np.empty(len(column), dtype)
    storage = describe([column, codes], &job)
    job.given, job.out = &low, &ranks[0]
    run_job(context, &job, rank_piece)
    return codes


# ---- Python's strings ----

cdef inline PyObject *object_at(Column column, Py_ssize_t row) noexcept nogil:
    return (<PyObject **>(column.values + row * column.step))[0]


cdef void read_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef Column piece = piece_of(job, 0, task)
    cdef PyObject *value
    cdef Py_ssize_t i
    for i in range(0 if job.found else piece.rows):
        value = object_at(piece, i)
        if not (is_str(value) or value == <PyObject *>None or value == job.given
                or (is_double(value) and is_gap(float_of(value)))):
            job.found = True
            return


def holds_only_text(Context context not None, objects, missing):
    """Whether each object is a string, None, NaN or `missing`."""
    cdef Job job
    storage = describe([objects], &job)
    job.given = <void *>missing
    run_job(context, &job, read_piece)
    return not job.found


cdef inline Py_ssize_t bytes_of(PyObject *value) noexcept nogil:
    """Of a string's characters. Any other object has -1, and equals only itself."""
    return length_of(value) * kind_of(value) if is_str(value) and is_compact(value) else -1


cdef inline uint64_t key_of(PyObject *value) noexcept nogil:
    cdef Py_ssize_t i, count = bytes_of(value)
    cdef uint64_t key = 1 if count >= 0 else <size_t>value
    if count > 16:
        key = pirls_hash_bytes(0, characters_of(value), count)
    for i in range(count if count <= 16 else 0):
        key = key * 257 + (<uint8_t *>characters_of(value))[i]
    return key * 0x9E3779B97F4A7C15ULL


cdef inline bint is_same(PyObject *a, PyObject *b) noexcept nogil:
    return a == b or (0 <= bytes_of(a) == bytes_of(b) and kind_of(a) == kind_of(b)
                      and memcmp(characters_of(a), characters_of(b), bytes_of(a)) == 0)


def number_objects(objects):
    """Numbers the different objects, and gives one of each. Unlike pandas, it needs no GIL."""
    cdef Column column = column_of(objects)
    cdef int bits = max(column.rows, 1).bit_length() + 1
    numbers, first_rows = np.empty(column.rows, np.intp), np.empty(column.rows, np.intp)
    cdef Py_ssize_t[::1] out = numbers, firsts = first_rows, table = np.zeros(1LL << bits, np.intp)
    cdef Py_ssize_t i, at, count = 0
    cdef PyObject *value
    with nogil:
        for i in range(column.rows):
            value = object_at(column, i)
            at = key_of(value) >> (64 - bits)
            while table[at] and not is_same(value, object_at(column, firsts[table[at] - 1])):
                at = (at + 1) & ((1LL << bits) - 1)
            if not table[at]:
                firsts[count] = i
                count += 1
                table[at] = count
            out[i] = table[at] - 1
    return numbers, objects[first_rows[:count]]
