# cython: boundscheck=False, auto_pickle=False
"""The C interface, call for call. It owns the handles and turns statuses into exceptions."""

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from pirls._core.header cimport *

import numpy as np

from pirls._errors import STATUSES, ArgumentError, StartError

VERSION = text(pirls_version())
MAX_WIDTH = PIRLS_MAX_WIDTH
SOLVERS = ("auto", "direct", "iterative")
MAX_COLUMNS, MAX_LEVELS, MAX_FACTORS = PIRLS_MAX_COLUMNS, PIRLS_MAX_LEVELS, PIRLS_MAX_FACTORS
MAX_SMOOTHS = PIRLS_MAX_SMOOTHS
MAX_WAYS = PIRLS_MAX_WAYS

# The names of the header's enumerations, in order.
BACKENDS = ("auto", "cpu", "gpu", "reference")
CURVATURES = ("auto", "fisher", "observed")
NULL_MODELS = ("auto", "intercept", "offset")
CRITERIA = ("reml", "gcv", "ml")
SANDWICHES = ("HC0", "HC1", "HC2", "HC3", "cluster")
SCALES = ("response", "link")
DIAGNOSTICS = ("deviance", "pearson", "working", "response", "weight", "leverage")


cdef str text(const char *string):
    return string.decode("utf-8", "replace") if string else ""


cdef int check(pirls_status status, const pirls_error *error) except -1 nogil:
    if status == 0:
        return 0
    with gil:
        raised = STATUSES[status](text(error.message + error.cause),
                                  row=error.row if error.row >= 0 else None,
                                  column=error.column if error.column >= 0 else None)
        raised.has_positions = True
        raise raised


cdef class Strings(list):
    """Keeps C strings alive for the length of a call."""

    cdef const char *add(self, value) except? NULL:
        if value is None:
            return NULL
        if not isinstance(value, str) or "\0" in value:
            raise ArgumentError(f"{value!r:.60} is not plain text. Fix: pass a string without NUL.")
        cdef bytes encoded = value.encode("utf-8", "surrogateescape")
        self.append(encoded)
        return <const char *>encoded


include "blas.pxi"
include "tensor.pxi"


cdef extern from "gpu/driver/finder.h":
    void pirls_nvrtc_set_finder(void *(*find)(void *) noexcept nogil)

cdef object nvrtc_finder


cdef void *find_nvrtc(void *release) noexcept with gil:
    cdef pirls_error error
    cdef Strings strings = Strings()
    if path := nvrtc_finder((<int *>release)[0]):
        check(pirls_nvrtc_set_path(strings.add(path), &error), &error)
    return NULL


def set_nvrtc_finder(function):
    """About to load NVRTC, the core gives it the driver's release of CUDA, and takes any path."""
    global nvrtc_finder
    nvrtc_finder = function
    pirls_nvrtc_set_finder(find_nvrtc)


cdef class Context:
    cdef pirls_context *handle
    cdef tuple borrowed

    def __cinit__(self, int64_t threads, devices, cache, int64_t device_memory):
        cdef const int64_t[::1] ordinals = np.array([*devices, 0], np.int64)  # never empty
        cdef pirls_error error
        cdef Strings strings = Strings()
        check(pirls_context_create(&self.handle, &error), &error)
        check(pirls_context_set_threads(self.handle, threads, &error), &error)
        check(pirls_context_set_devices(self.handle, &ordinals[0], len(devices), &error), &error)
        check(pirls_context_set_device_memory(self.handle, device_memory, &error), &error)
        check(pirls_context_set_cache(self.handle, strings.add(cache), &error), &error)

    def __dealloc__(self):
        pirls_context_destroy(self.handle)

    def probe(self, int backend):
        cdef pirls_error error
        with nogil:
            check(pirls_context_probe(self.handle, backend, &error), &error)

    def set_mirrors(self, mirrors):
        cdef pirls_error error
        storage = bytearray(len(mirrors) * sizeof(pirls_mirror *))
        cdef const pirls_mirror **each = <const pirls_mirror **><char *>storage
        for k, mirror in enumerate(mirrors):
            each[k] = (<Mirror?>mirror).handle
        check(pirls_context_set_mirrors(self.handle, each, len(mirrors), &error), &error)
        self.borrowed = storage, *mirrors


cdef class Mirror:
    """A pirls_mirror, which keeps its array's address from being used for another."""

    cdef pirls_mirror *handle
    cdef Tensor values

    def __cinit__(self, Context context not None, Tensor values not None):
        cdef pirls_error error
        self.values = values
        with nogil:
            check(pirls_mirror_create(context.handle, values.array, &self.handle, &error), &error)

    def __dealloc__(self):
        pirls_mirror_destroy(self.handle)


def needs_join(Family family not None):
    return pirls_family_needs_join(family.handle) != 0


cdef class Data:
    """A pirls_data, and the arrays that it borrows."""

    cdef pirls_data *handle
    cdef list borrowed

    def __cinit__(self, int64_t rows):
        cdef pirls_error error
        self.borrowed = []
        check(pirls_data_create(rows, &self.handle, &error), &error)

    def __dealloc__(self):
        pirls_data_destroy(self.handle)

    cdef pirls_array borrow(self, Tensor tensor) except *:
        self.borrowed.append(tensor)
        return array_of(tensor)

    @property
    def nbytes(self):
        return sum(each.nbytes for each in self.borrowed if each is not None)

    def add_intercept(self):
        cdef pirls_error error
        check(pirls_data_add_intercept(self.handle, &error), &error)

    def add_matrix(self, Tensor values not None, bint row_major, int64_t leading):
        cdef pirls_error error
        check(pirls_data_add_matrix(self.handle, self.borrow(values), values.shape[1], row_major,
                                    leading, &error), &error)

    def add_column(self, Tensor values not None):
        cdef pirls_error error
        check(pirls_data_add_column(self.handle, self.borrow(values), 1, &error), &error)

    def add_factors(self, factors, Tensor number):
        """Each factor is its codes, levels, reference level or -1, and contrasts or None."""
        cdef pirls_error error
        cdef int64_t count = len(factors)
        storage = bytearray(count * (sizeof(pirls_factor) + sizeof(pirls_array)))
        cdef pirls_factor *each = <pirls_factor *><char *>storage
        cdef pirls_array *matrices = <pirls_array *>(each + count)
        for k, (codes, levels, reference, contrasts) in enumerate(factors):
            each[k] = pirls_factor(self.borrow(codes), levels, reference, 0)
            matrices[k] = array_of(contrasts)
        cdef pirls_array values = self.borrow(number)
        with nogil:
            check(pirls_data_add_contrasts(self.handle, each, matrices, count, values, 1, &error),
                  &error)

    def add_absorbed(self, Context context not None, Tensor codes not None, int64_t levels):
        cdef pirls_error error
        cdef pirls_factor factor = pirls_factor(self.borrow(codes), levels, -1, 0)
        with nogil:
            check(pirls_data_absorb(context.handle, self.handle, &factor, &error), &error)

    def add_random(self, Tensor codes not None, int64_t levels, Tensor slope):
        cdef pirls_error error
        cdef pirls_factor factor = pirls_factor(self.borrow(codes), levels, -1, 0)
        cdef pirls_array values = self.borrow(slope)
        with nogil:
            check(pirls_data_add_random(self.handle, &factor, values, &error), &error)

    def add_absorbed_slope(self, Tensor codes not None, int64_t levels, Tensor number not None):
        cdef pirls_error error
        cdef pirls_factor factor = pirls_factor(self.borrow(codes), levels, -1, 0)
        cdef pirls_array values = self.borrow(number)
        with nogil:
            check(pirls_data_add_absorbed_slope(self.handle, &factor, values, &error), &error)

    def add_sparse(self, Tensor starts, Tensor indices, Tensor values, int64_t columns,
                   bint row_major):
        cdef pirls_error error
        cdef pirls_array s = self.borrow(starts), i = self.borrow(indices), v = self.borrow(values)
        with nogil:
            check(pirls_data_add_sparse(self.handle, s, i, v, columns, row_major, &error), &error)

    def join(self, Family family not None, list predictors, list columns):
        """Becomes the join of each predictor's design and offset. Any of them may be None."""
        cdef pirls_error error
        cdef pirls_data *joined = NULL
        storage = bytearray(len(predictors) * sizeof(pirls_predictor)
                            + len(columns) * sizeof(pirls_array))
        cdef pirls_predictor *each = <pirls_predictor *><char *>storage
        cdef pirls_array *arrays = <pirls_array *>(each + <int64_t>len(predictors))
        for k, (design, offset) in enumerate(predictors):
            each[k].offset = self.borrow(offset)
            if design is not None:
                each[k].design = (<Data?>design).handle
        for k, column in enumerate(columns):
            arrays[k] = self.borrow(column)
        self.borrowed += {design for design, _ in predictors}
        check(pirls_data_join(family.handle, pirls_data_rows(self.handle), each, arrays, &joined,
                              &error), &error)
        pirls_data_destroy(self.handle)
        self.handle = joined

    def constants(self, Context context not None):
        """For each column its value if it has only one, and otherwise 0."""
        cdef pirls_error error
        values = np.zeros(pirls_data_columns(self.handle))
        cdef double[::1] out = values
        with nogil:
            check(pirls_data_constants(context.handle, self.handle, &out[0], &error), &error)
        return values

    def upload(self, Context context not None):
        cdef pirls_error error
        with nogil:
            check(pirls_data_upload(context.handle, self.handle, &error), &error)


include "columns.pxi"
include "splines.pxi"
include "strings.pxi"
include "family.pxi"
include "solve.pxi"
include "fit.pxi"
include "path.pxi"
include "many.pxi"
include "source.pxi"
include "parts.pxi"
include "sandwich.pxi"
include "inference.pxi"
