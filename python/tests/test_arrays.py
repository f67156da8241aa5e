"""What `pirls.fit` takes as X, y, weights and offset."""

import contextlib
import ctypes
import gc
import sys
import tracemalloc
import types
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import assert_same_fit

import pirls


def unaligned(X):
    out = np.zeros(X.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(X.shape)
    out[:] = X
    return out


def long_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def polars_frame(X):
    return pytest.importorskip("polars").DataFrame(X)


IN_PLACE = {
    "row-major": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "padded rows": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "padded columns": lambda X: np.asfortranarray(np.vstack([X, X]))[: len(X)],
    "every other row": lambda X: X.repeat(2, axis=0)[::2],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "float32": lambda X: X.astype(np.float32),
    "int8 columns": lambda X: np.asfortranarray(X, np.int8),
    "int64 columns": lambda X: np.asfortranarray(X, np.int64),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "csr float32": lambda X: sparse.csr_array(X, dtype=np.float32),
    "csr int64 indices": long_indices,
    "pandas": pd.DataFrame,
    "pandas on rows": lambda X: pd.DataFrame(X, copy=False),
    "pandas mixed": lambda X: pd.DataFrame(X).astype({1: "int8", 2: "float32", 3: "Int32"}),
    "polars": polars_frame,
}
COPIED = {
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "int8 rows": lambda X: X.astype(np.int8),
    "int32 rows": lambda X: X.astype(np.int32),
    "uint8": lambda X: X.astype(np.uint8),
    "float16": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": unaligned,
    "objects": lambda X: X.astype(object),
    "lists": np.ndarray.tolist,
    "masked": np.ma.masked_invalid,
    "coo integers": lambda X: sparse.coo_array(X, dtype=np.int16),
    "lil": sparse.lil_matrix,
    "pandas unsigned": lambda X: pd.DataFrame(X).astype({1: "uint16", 2: "UInt8"}),
    "pandas sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "pandas reordered": lambda X: pd.DataFrame(X[:, ::-1].copy()).iloc[:, ::-1],
}


@pytest.mark.parametrize("form", IN_PLACE | COPIED)
def test_every_form_of_a_matrix_gives_one_fit(counts, form):
    X, y = counts
    given = (IN_PLACE | COPIED)[form](X)
    fit, expected = pirls.fit(given, y, "poisson"), pirls.fit(X, y, "poisson", backend="reference")
    assert_same_fit(fit, expected)
    assert_allclose(fit.predict(given), np.exp(X @ expected.coef))
    assert_allclose(fit.residuals(), expected.residuals(), atol=1e-7)


@pytest.mark.parametrize("form", IN_PLACE)
def test_the_matrix_is_not_copied(counts, form):
    X, y = np.tile(counts[0], (400, 1)), np.tile(counts[1], 400)
    given = IN_PLACE[form](X)
    tracemalloc.start()
    pirls.fit(given, y, "poisson", backend="cpu")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.size / 2


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        lambda v: pd.Series(v, dtype="Int64"),
        lambda v: pd.DataFrame({"v": v}),
        lambda v: v[:, None],
        lambda v: v.repeat(2)[::2],
        lambda v: v.astype(np.int8),
        lambda v: v.astype(np.float32),
        lambda v: v.astype(np.uint64),
        lambda v: pytest.importorskip("polars").Series(v),
        lambda v: pytest.importorskip("pyarrow").array(v),
    ],
)
def test_every_form_of_a_vector_gives_one_fit(counts, convert):
    X, y = counts
    weights, offset = 1 + X[:, 1], np.arange(len(y)) % 2.0
    assert_same_fit(
        pirls.fit(X, convert(y), "poisson", weights=convert(weights), offset=convert(offset)),
        pirls.fit(X, y, "poisson", weights=weights, offset=offset),
    )


def test_booleans_are_zeros_and_ones(counts):
    X, y = counts[0] > 0, counts[1] > 1
    assert_same_fit(pirls.fit(X, y, "binomial"), pirls.fit(X * 1.0, y * 1.0, "binomial"))


def test_one_row_or_one_column(counts):
    X, y = counts
    assert_allclose(pirls.fit(X[:, :1], y).coef, y.mean())
    assert_allclose(pirls.fit(np.broadcast_to(1.0, (len(y), 1)), y).coef, y.mean())
    fit = pirls.fit(X, y)
    assert_allclose(fit.predict(np.asfortranarray(X)[5:6]), X[5] @ fit.coef)
    assert fit.predict(X[:0]).shape == (0,)


def test_duplicate_and_unsorted_sparse_entries_are_added_on_a_copy():
    indices = np.array([1, 0, 0, 0, 1, 1, 0])
    X = sparse.csr_array((np.arange(1.0, 8), indices.copy(), [0, 3, 4, 5, 7]), shape=(4, 2))
    assert_same_fit(pirls.fit(X, [1, 2, 4, 3]), pirls.fit(X.toarray(), [1, 2, 4, 3]))
    assert_array_equal(X.indices, indices)


def test_a_frame_gives_a_column_to_every_level(frame):
    fit = pirls.fit(frame[["x", "a", "c"]], frame.y, "poisson")
    assert fit.names == ["x", "a[low]", "a[mid]", "a[high]", "c[p]", "c[q]"]
    with pytest.warns(pirls.AliasWarning):  # nothing says that these are a factor's
        assert_same_fit(fit, pirls.fit(pd.get_dummies(frame[["x", "a", "c"]]), frame.y, "poisson"))
    assert_allclose(fit.predict(frame.iloc[:2, ::-1]), fit.predict()[:2])


def test_a_frame_may_be_edited_after_its_fit(frame):
    if int(pd.__version__.split(".")[0]) < 3:
        pytest.skip("pandas copies on write from version 3")
    fit = pirls.glm("y ~ x + a", frame, "poisson")
    before = fit.residuals()
    frame.loc["r0", ["x", "a", "y"]] = [9.0, None, 0]
    assert_array_equal(fit.residuals(), before)


def test_data_serves_many_fits(counts):
    X, y = counts
    data = pirls.Data(X.copy(), backend="reference")
    gc.collect()
    assert data.shape == X.shape
    for family in ("poisson", "gaussian"):
        fit = pirls.fit(data, y, family)
        assert fit.backend == "reference"
        assert_same_fit(fit, pirls.fit(X, y, family))
        assert_allclose(fit.predict(data), fit.predict())


class Producer:
    """A host array that speaks only DLPack, and may claim to be on a CUDA device."""

    def __init__(self, array, device_type=2):
        self.array, self.device_type, self.streams = array, device_type, []

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, *, stream=None, **options):
        self.streams.append(stream)
        return self.array.__dlpack__(**options)

    def __mul__(self, other):
        return type(self)(self.array * other)

    def __getitem__(self, key):
        return type(self)(self.array[key])


class OldProducer(Producer):
    def __dlpack__(self, *, stream=None):
        return super().__dlpack__(stream=stream)


@pytest.mark.parametrize("producer", [Producer, OldProducer])
@pytest.mark.parametrize(
    "form", ["row-major", "padded columns", "float32", "int8 columns", "strided", "reversed"]
)
def test_dlpack_is_asked_for_the_legacy_default_stream(counts, producer, form):
    X, y = counts
    given = [producer(each) for each in ((IN_PLACE | COPIED)[form](X), y.repeat(2)[::2], y + 1)]
    fit = pirls.fit(given[0], given[1], "poisson", weights=given[2])
    assert_same_fit(fit, pirls.fit(X, y, "poisson", weights=y + 1))
    assert [each.streams for each in given] == [[1], [1], [1]]


class UnsignedProducer(Producer):
    """It divides strides by the size of a value as unsigned numbers, as CuPy 13 does."""

    def __dlpack__(self, *, stream=None):
        capsule = self.array.__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        strides = ctypes.POINTER(ctypes.c_int64).from_address(tensor + 32)
        for axis, stride in enumerate(self.array.strides if strides else ()):
            strides[axis] = stride % 2**64 // self.array.itemsize
        return capsule


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_negative_strides_may_be_exported_as_unsigned(counts, order, dtype):
    X, y = counts[0].astype(dtype, order=order), counts[1]
    for given in X[::-1], X[:, ::-1]:
        fit = pirls.fit(UnsignedProducer(given), UnsignedProducer(y[::-1]), "poisson")
        assert_same_fit(fit, pirls.fit(given, y[::-1], "poisson"))


def test_an_array_on_several_devices_is_gathered(counts):
    class Sharded(Producer):
        def __dlpack_device__(self):
            raise BufferError("__dlpack__ only supported for unsharded arrays.")

        def __array__(self, dtype=None, copy=None):
            return self.array

    assert_same_fit(pirls.fit(*map(Sharded, counts)), pirls.fit(*counts))


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_an_array_is_exported_and_copied_with_its_own_device_current(counts, library, monkeypatch):
    current = []

    @contextlib.contextmanager
    def device_of(array):
        current.append(array)
        yield
        current.pop()

    class Elsewhere(Producer):
        device = property(device_of) if library == "cupy" else None

        def __dlpack__(self, **options):
            if not current:
                raise BufferError("Can't export tensors on a different CUDA device index.")
            return super().__dlpack__(**options)

        def __mul__(self, other):
            assert current
            return super().__mul__(other)

    if library == "torch":
        cuda = types.SimpleNamespace(device_of=device_of)
        monkeypatch.setitem(
            sys.modules, "torch", types.SimpleNamespace(Tensor=Elsewhere, cuda=cuda)
        )
    X, y = counts
    assert_same_fit(pirls.fit(Elsewhere(X[::-1]), Elsewhere(y[::-1])), pirls.fit(X, y))
    assert not current


def test_host_dlpack_is_asked_for_no_stream(counts):
    X, y = counts
    given = Producer(X, device_type=1)
    assert_same_fit(pirls.fit(given, y), pirls.fit(X, y))
    assert given.streams == [None]


@pytest.mark.parametrize("producer", [Producer, OldProducer])
def test_a_capsule_is_held_as_long_as_the_fit(counts, producer):
    X = counts[0].copy()
    fit, alive = pirls.fit(producer(X), counts[1]), weakref.ref(X)
    del X
    assert alive() is not None
    del fit
    assert alive() is None


@pytest.mark.parametrize("dtype", [np.float16, np.uint8, np.complex128, np.int32])
def test_a_device_matrix_that_cannot_be_read_is_refused(counts, dtype):
    with pytest.raises(pirls.ArgumentError, match=r"`X`.*Fix: .*float64"):
        pirls.fit(Producer(counts[0].astype(dtype)), counts[1])
