# A hash table of strings in Arrow's layout, which is built once and searched on the core's threads.

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *address)

cdef enum:
    SEARCH_RUN = 64  # rows

cdef struct Texts:
    const int64_t *starts
    const char *text

cdef struct Search:
    Texts levels, rows
    int32_t *slots  # a level, or -1
    uint64_t mask


cdef Texts texts_of(starts, text) except *:
    return Texts(<const int64_t *>column_of(starts).values, column_of(text).values)


cdef inline uint64_t stirred(uint64_t digest, uint64_t word) noexcept nogil:
    digest = (digest ^ word) * <uint64_t>0x9E3779B97F4A7C15ULL
    return digest ^ digest >> 32


cdef inline uint64_t home_of(const Search *search, Py_ssize_t row) noexcept nogil:
    """The first slot to try. Labels are too short for the lanes of pirls_hash_bytes to pay."""
    cdef int64_t k, at = search.rows.starts[row], end = search.rows.starts[row + 1]
    cdef uint64_t word = 0, digest = end - at
    while end - at >= 8:
        memcpy(&word, search.rows.text + at, 8)
        digest, at = stirred(digest, word), at + 8
    for k in range(at, end):
        word = word << 8 | <uint8_t>search.rows.text[k]
    return stirred(stirred(digest, word), 0) & search.mask


cdef inline int32_t *slot_of(const Search *search, Py_ssize_t row, uint64_t at) noexcept nogil:
    """The one that holds the row's string, or else would."""
    cdef const char *text = search.rows.text + search.rows.starts[row]
    cdef int64_t length = search.rows.starts[row + 1] - search.rows.starts[row]
    cdef const int64_t *ends
    while search.slots[at] >= 0:
        ends = search.levels.starts + search.slots[at]
        if ends[1] - ends[0] == length and memcmp(search.levels.text + ends[0], text, length) == 0:
            break
        at = (at + 1) & search.mask
    return search.slots + at


cdef void find_run(const Search *search, Py_ssize_t first, Py_ssize_t count,
                   int32_t *codes) noexcept nogil:
    """A row waits for memory three times, so the rows of a run wait together."""
    cdef uint64_t homes[SEARCH_RUN]
    cdef Py_ssize_t i
    for i in range(count):
        homes[i] = home_of(search, first + i)
        prefetch(search.slots + homes[i])
    for i in range(count):
        codes[i] = max(search.slots[homes[i]], 0)
        prefetch(search.levels.starts + codes[i])
    for i in range(count):
        prefetch(search.levels.text + search.levels.starts[codes[i]])
    for i in range(count):
        codes[i] = slot_of(search, first + i, homes[i])[0]


cdef void find_piece(void *argument, int task) noexcept nogil:
    cdef Job *job = <Job *>argument
    cdef Py_ssize_t first = <Py_ssize_t>task * PIECE
    cdef Py_ssize_t end = min(first + PIECE, job.rows)
    while first < end:
        find_run(<Search *>job.given, first, min(<Py_ssize_t>SEARCH_RUN, end - first),
                 <int32_t *>job.out + first)
        first += SEARCH_RUN


cdef class StringTable:
    """`starts` are packed int64 positions in the bytes of `text`, and one more ends the last."""

    cdef Search search
    cdef tuple borrowed

    def __cinit__(self, starts, text):
        cdef int32_t k, count = len(starts) - 1
        slots = np.full(2 << len(starts).bit_length(), -1, np.int32)
        cdef Texts levels = texts_of(starts, text)
        self.search = Search(levels, levels, <int32_t *>column_of(slots).values, len(slots) - 1)
        self.borrowed = starts, text, slots
        for k in range(count):
            slot_of(&self.search, k, home_of(&self.search, k))[0] = k

    def find(self, Context context not None, starts, text):
        """The position of each of these strings among the table's, or -1."""
        cdef Search search = self.search
        search.rows = texts_of(starts, text)
        codes = np.empty(len(starts) - 1, np.int32)
        cdef Job job = Job(NULL, 1, len(codes), &search, column_of(codes).values, 0)
        with nogil:
            pirls_team_run(context.handle, 3e-8 * job.rows, pieces_of(&job), find_piece, &job)
        return codes
