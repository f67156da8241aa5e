"""Arrays of any library, as the core reads them: in place wherever it can."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from pirls import _core
from pirls._data.tables import as_series, is_series, numbers
from pirls._errors import ArgumentError, as_given

Floats: TypeAlias = NDArray[np.float64]

# Adds some columns to the core's design.
Block: TypeAlias = Callable[[_core.Data], None]

INTERCEPT: Block = methodcaller("add_intercept")

_READABLE = frozenset(map(np.dtype, ["f8", "f4", "i8", "i4", "i2", "i1", "?"]))
_DLPACK_VERSION = (1, 0)
_LEGACY_DEFAULT_STREAM = 1


def on_device(values: Any) -> bool:
    """Whether it lies on one CUDA device. An array that is spread over several is gathered."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack_device__"):
        return False
    try:
        return not is_series(values) and values.__dlpack_device__()[0] in _core.CUDA_DEVICE_TYPES
    except BufferError:
        return False


def _its_device(values: Any) -> AbstractContextManager[Any]:
    """Makes an array's device the current one, which PyTorch and CuPy need to export or copy it."""
    torch = sys.modules.get("torch")
    if torch and isinstance(values, torch.Tensor):
        return torch.cuda.device_of(values)
    device = getattr(values, "device", None)
    return device if isinstance(device, AbstractContextManager) else nullcontext()


def _detached(values: Any) -> Any:
    """PyTorch does not export a tensor that records gradients."""
    return values.detach() if getattr(values, "requires_grad", False) is True else values


def _as_numpy(values: Any, name: str) -> NDArray[Any]:
    if is_series(values):
        return numbers(as_series(values), name)
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    values = _detached(values)
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    try:
        return np.asarray(values)
    except (RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(
            f"`{name}` is not an array of numbers ({error}). Fix: pass one."
        ) from error


def host_array(values: Any, name: str) -> NDArray[Any]:
    """An aligned NumPy array of a type that the core reads."""
    array = values if type(values) is np.ndarray else _as_numpy(values, name)
    if array.dtype in _READABLE and array.flags.aligned:
        return array
    if array.dtype.kind == "O" and array.ndim == 0:
        raise ArgumentError(
            f"`{name}` is of type {type(values).__name__}. Fix: pass an array of numbers."
        )
    if array.dtype.kind == "O":
        return numbers(as_series(array.ravel()), name).reshape(array.shape)
    if array.dtype.kind not in "fiu":
        held = "text" if array.dtype.kind in "SUT" else f"{array.dtype} values"
        cause = f"is {values!r:.40}" if isinstance(values, str) else f"holds {held}"
        other = ", or use pirls.glm for factors and columns by name" * (name in ("X", "y"))
        raise ArgumentError(f"`{name}` {cause}. Fix: give real numbers{other}.")
    return array.astype(np.int16 if array.dtype == np.uint8 else np.float64)


def host_tensor(array: NDArray[Any]) -> _core.Tensor:
    return _core.Tensor(array.__dlpack__(max_version=_DLPACK_VERSION))


def packed(array: NDArray[Any]) -> _core.Tensor:
    return host_tensor(np.ascontiguousarray(array) if array.flags.aligned else array.copy())


def _exported(values: Any) -> Any:
    """The producer makes the legacy default stream wait for the values, and the core follows it."""
    try:
        return values.__dlpack__(stream=_LEGACY_DEFAULT_STREAM, max_version=_DLPACK_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        return values.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)


def _device_tensor(values: Any, name: str) -> _core.Tensor:
    try:
        with _its_device(values):
            return _core.Tensor(_exported(values))
    except BufferError as error:
        raise ArgumentError(
            f"`{name}` cannot be read on its device: {error}. Fix: pass a dense float64 or float32 "
            "array."
        ) from error


def _compacted(values: Any, name: str) -> _core.Tensor:
    """A packed copy, made on the device by the one operation that every array library shares."""
    with _its_device(values):
        return _device_tensor(values * 1, name)


def downloaded(values: Any, name: str) -> NDArray[Any]:
    """A host copy of a vector on a device."""
    rows = int(values.shape[0]) if len(values.shape) else 1
    tensor = vector(values, name, rows)
    array = tensor.download() if rows else np.empty(0)
    return array.view(bool) if "bool" in str(values.dtype) else array


def _is_one_value_a_row(shape: tuple[int, ...], rows: int) -> bool:
    return shape == (rows,) or shape == (rows, 1)


def host_vector(values: Any, name: str, rows: int) -> NDArray[Any]:
    """One value a row. A scalar stands for every row."""
    array = host_array(values, name)
    if array.ndim == 0:
        return np.full(rows, array, np.float64)
    if not _is_one_value_a_row(array.shape, rows):
        raise _shape_error(name, array.shape, rows)
    return array if array.ndim == 1 else array[:, 0]


def vector(values: Any, name: str, rows: int) -> _core.Tensor:
    """One value a row, from the host or a device."""
    if type(values) is np.ndarray and values.shape == (rows,) and values.dtype in _READABLE:
        return packed(values)
    if not on_device(values):
        return packed(host_vector(values, name, rows))
    values = _detached(values)
    tensor = _device_tensor(values, name)
    if not _is_one_value_a_row(tensor.shape, rows):
        raise _shape_error(name, tensor.shape, rows)
    return tensor if rows == 1 or tensor.strides[0] == 1 else _compacted(values, name)


def check_vector(values: Any, name: str, rows: int) -> Any:
    """One value a row that can be sliced, a scalar or None. An array is not converted."""
    if values is None:
        return None
    if not (isinstance(values, np.ndarray) or on_device(values)):
        values = host_array(values, name)
    if values.ndim:
        check_rows_of(tuple(values.shape), name, rows)
    return values


def check_rows_of(shape: tuple[int, ...], name: str, rows: int) -> None:
    if not _is_one_value_a_row(shape, rows):
        raise _shape_error(name, shape, rows)


def is_column_major(matrix: Any, name: str) -> bool:
    """Of a NumPy or device matrix."""
    if isinstance(matrix, np.ndarray):
        return abs(matrix.strides[0]) < abs(matrix.strides[1])
    down, across = _device_tensor(_detached(matrix), name).strides
    return abs(down) < abs(across)


def _shape_error(name: str, shape: tuple[int, ...], rows: int) -> ArgumentError:
    return ArgumentError(
        f"{as_given(name)} has the shape {shape}, but the design has {rows} rows. "
        "Fix: give one value for each row."
    )


def _matrix_block(tensor: _core.Tensor) -> Block | None:
    """The block of a float matrix whose rows or columns are contiguous."""
    (rows, columns), (down, across) = tensor.shape, tensor.strides
    if (down == 1 or rows <= 1) and (across >= rows or columns <= 1):
        return methodcaller("add_matrix", tensor, False, across if columns > 1 else 0)
    if (across == 1 or columns <= 1) and (down >= columns or rows <= 1):
        return methodcaller("add_matrix", tensor, True, down if rows > 1 else 0)
    return None


def check_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ArgumentError(
            f"`X` has the shape {shape}. Fix: give a matrix of rows by columns, such as "
            "X[:, None] for one column."
        )


def _host_blocks(matrix: NDArray[Any]) -> list[Block]:
    if matrix.dtype.kind != "f":
        # The core takes integers by the column. Only bytes are worth transposing for that.
        if matrix.itemsize == 1 or matrix.strides[0] == matrix.itemsize:
            return [methodcaller("add_column", packed(column)) for column in matrix.T]
        matrix = matrix.astype(np.float64)
    block = _matrix_block(host_tensor(matrix))
    return [block] if block else _host_blocks(np.array(matrix, order="C"))


def _device_blocks(matrix: Any, tensor: _core.Tensor) -> list[Block]:
    rows, columns = tensor.shape
    if tensor.is_float:
        if block := _matrix_block(tensor) or _matrix_block(_compacted(matrix, "X")):
            return [block]
    elif rows == 1 or tensor.strides[0] == 1:
        return [methodcaller("add_column", vector(matrix[:, j], "X", rows)) for j in range(columns)]
    raise ArgumentError(
        "`X` is a device matrix that cannot be read in place. Fix: make it contiguous float64 or "
        "float32, or column-major if it holds integers."
    )


def dense_blocks(matrix: Any) -> tuple[tuple[int, ...], list[Block], int | None]:
    """The shape, blocks and device of a dense matrix."""
    if on_device(matrix):
        matrix = _detached(matrix)
        tensor = _device_tensor(matrix, "X")
        check_matrix(tensor.shape)
        return tensor.shape, _device_blocks(matrix, tensor), tensor.device
    array = host_array(matrix, "X")
    check_matrix(array.shape)
    return array.shape, _host_blocks(array), None


def sparse_block(matrix: Any) -> Block:
    """The block of a SciPy sparse matrix, which is copied unless it is canonical CSR or CSC."""
    if matrix.dtype not in (np.float64, np.float32):
        if matrix.dtype.kind not in "fiub":
            raise ArgumentError(f"`X` holds {matrix.dtype} values. Fix: pass real numbers.")
        matrix = matrix.astype(np.float64)
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    arrays = map(packed, (matrix.indptr, matrix.indices, matrix.data))
    return methodcaller("add_sparse", *arrays, matrix.shape[1], matrix.format == "csr")


def _spacing(left: NDArray[Any], right: NDArray[Any]) -> int:
    """The bytes from one float column to the next within one allocation, or else 0."""
    related = left.base is not None and left.base is right.base and left.dtype.kind == "f"
    if related and (left.dtype, left.strides) == (right.dtype, right.strides):
        return max(right.ctypes.data - left.ctypes.data, 0)
    return 0


def column_blocks(columns: Sequence[NDArray[Any]]) -> Iterator[Block]:
    """Blocks for separate columns. Those that were cut from one matrix are rejoined in place."""
    first = 0
    while first < len(columns):
        column, end = columns[first], first + 1
        step = _spacing(column, columns[end]) if end < len(columns) else 0
        while step and end < len(columns) and _spacing(columns[end - 1], columns[end]) == step:
            end += 1
        if step:
            shape, strides = (len(column), end - first), (column.strides[0], step)
            yield from _host_blocks(as_strided(column, shape, strides, writeable=False))
        else:
            yield methodcaller("add_column", packed(column))
        first = end
