# Every array reaches the core through DLPack, from the host and from a device alike.
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t


# The layout that DLPack's ABI fixes. An unversioned capsule points straight at one.
cdef struct DLTensor:
    void *data
    int32_t device_type
    int32_t device_id
    int32_t ndim
    uint8_t code
    uint8_t bits
    uint16_t lanes
    int64_t *shape
    int64_t *strides  # in values; NULL means packed and row-major
    uint64_t byte_offset

cdef struct DLManagedTensorVersioned:
    uint32_t major
    uint32_t minor
    void *manager
    void *deleter
    uint64_t flags
    DLTensor tensor

CUDA_DEVICE_TYPES = (2, 13)  # ordinary and managed memory

# By DLPack's type code (0 signed, 2 float, 6 boolean) and bits.
cdef dict TYPES = {
    (2, 64): PIRLS_FLOAT64, (2, 32): PIRLS_FLOAT32, (0, 64): PIRLS_INT64, (0, 32): PIRLS_INT32,
    (0, 16): PIRLS_INT16, (0, 8): PIRLS_INT8, (6, 8): PIRLS_INT8,
}
cdef dict DTYPES = {
    PIRLS_FLOAT64: "f8", PIRLS_FLOAT32: "f4", PIRLS_INT64: "i8", PIRLS_INT32: "i4",
    PIRLS_INT16: "i2", PIRLS_INT8: "i1",
}


cdef DLTensor *unwrap(capsule) except NULL:
    if not PyCapsule_IsValid(capsule, "dltensor_versioned"):
        return <DLTensor *>PyCapsule_GetPointer(capsule, "dltensor")
    managed = <DLManagedTensorVersioned *>PyCapsule_GetPointer(capsule, "dltensor_versioned")
    if managed.major != 1:
        raise BufferError(f"DLPack {managed.major} is not supported")
    return &managed.tensor


cdef int64_t signed_stride(const DLTensor *tensor, int axis) noexcept:
    """Some releases of CuPy divide a negative stride in bytes as if it were unsigned.

    Multiplying it back wraps around to the true number, and leaves a sound stride as it is.
    """
    cdef int64_t size = tensor.bits // 8
    return <int64_t>(<uint64_t>tensor.strides[axis] * <uint64_t>size) // size


cdef class Tensor:
    """The memory of a DLPack capsule. It stays unconsumed, so its own destructor releases it."""

    cdef object capsule
    cdef pirls_array array
    cdef readonly tuple shape, strides
    cdef readonly object device
    cdef readonly bint is_float

    def __cinit__(self, capsule):
        cdef DLTensor *tensor = unwrap(capsule)
        kind = TYPES.get((tensor.code, tensor.bits))
        if kind is None or tensor.lanes != 1:
            raise BufferError("it is not of float64, float32, signed integers or booleans")
        cdef int64_t packed = 1, span = 1, stride
        cdef int axis
        self.shape = self.strides = ()
        for axis in reversed(range(tensor.ndim)):
            stride = signed_stride(tensor, axis) if tensor.strides else packed
            self.shape = (tensor.shape[axis], *self.shape)
            self.strides = (stride, *self.strides)
            packed *= tensor.shape[axis]
            span += (tensor.shape[axis] - 1) * stride
        self.capsule = capsule
        self.is_float = tensor.code == 2
        self.device = tensor.device_id if tensor.device_type in CUDA_DEVICE_TYPES else None
        self.array = pirls_array(<char *>tensor.data + tensor.byte_offset, span if packed else 0,
                                 kind, PIRLS_HOST if self.device is None else PIRLS_DEVICE)

    def every(self, int64_t step):
        """A copy of every so many values of a packed vector on the host."""
        dtype = np.dtype(DTYPES[self.array.type])
        memory = PyMemoryView_FromMemory(<char *>self.array.values,
                                         self.array.length * dtype.itemsize, PyBUF_READ)
        return np.frombuffer(memory, dtype)[::step].copy()

    @property
    def nbytes(self):
        return self.array.length * np.dtype(DTYPES[self.array.type]).itemsize

    def download(self):
        """A copy of a packed vector on a device."""
        cdef pirls_error error
        cdef char *host
        values = np.empty(self.array.length, DTYPES[self.array.type])
        host = column_of(values).values
        with nogil:
            check(pirls_array_download(self.array, host, &error), &error)
        return values


cdef pirls_array array_of(Tensor tensor) noexcept:
    if tensor is None:
        return pirls_array(NULL, 0, PIRLS_FLOAT64, PIRLS_HOST)
    return tensor.array


cdef pirls_response response_of(Tensor y, Tensor weights, Tensor offset) noexcept:
    return pirls_response(array_of(y), array_of(weights), array_of(offset))
