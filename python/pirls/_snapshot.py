"""Telling whether a column that is looked up after a fit is as it was, without a copy of it."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._errors import ArgumentError, DataError
from pirls._tables import Table

SAMPLE = 256
_SHORT = 2**15  # rows, up to which a column is hashed as fast as it is looked at
_KEYS = np.random.default_rng(0).integers(2**63, size=4096, dtype=np.uint64) * 2 + 1


def _copies_on_write(data: Any) -> bool:
    """Whether its library sees to it that a change leaves a shallow copy alone."""
    if isinstance(data, pd.DataFrame):
        return not pd.__version__.startswith("2.") or pd.options.mode.copy_on_write is True
    return not isinstance(data, Mapping)


def _borrowed(frame: Any) -> Iterator[tuple[Hashable, NDArray[Any]]]:
    """The columns of a Polars or Arrow frame that may be views of NumPy arrays."""
    if hasattr(frame, "column_names"):
        from pyarrow import types

        for name, column in zip(frame.column_names, frame.columns, strict=True):
            is_number = types.is_integer(column.type) or types.is_floating(column.type)
            if is_number and getattr(column, "num_chunks", 1) == 1 and not column.null_count:
                yield name, np.asarray(column)
        return
    for column in frame:
        is_number = column.dtype.is_integer() or column.dtype.is_float()
        if is_number and column.n_chunks() == 1 and not column.has_nulls():
            yield column.name, column.to_numpy()


def _changeable(frame: Any, data: Any) -> Any:
    """The columns whose memory the caller can reach: a pandas frame, or arrays by name."""
    if isinstance(data, Mapping) and all(type(each) is np.ndarray for each in data.values()):
        return {name: values for name, values in data.items() if values.ndim == 1}
    return frame if isinstance(frame, pd.DataFrame) else dict(_borrowed(frame))


def _digest(column: Any) -> Any:
    """A hash of each run of its memory, which for Python objects holds their addresses."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.array.codes
    if not isinstance(column.dtype, np.dtype):
        return column.array.copy()
    memory = np.ascontiguousarray(column)
    raw = np.frombuffer(memory.view(np.int64) if memory.dtype.kind in "mM" else memory, np.uint8)
    whole = len(raw) - len(raw) % _KEYS.nbytes
    runs = raw[:whole].view(np.uint64).reshape(-1, len(_KEYS)) @ _KEYS
    return runs.tobytes() + raw[whole:].tobytes()


def _matches(column: Any, digest: Any) -> bool:
    now = _digest(column)
    return bool(now == digest if isinstance(now, bytes) else now.equals(digest))


def _is_measurement(column: Any, rows: NDArray[np.intp]) -> bool:
    """Fractions that differ at the top and in those rows. Hashing such would slow most fits."""
    if not (isinstance(column.dtype, np.dtype) and column.dtype.kind == "f"):
        return False
    values = np.asarray(column)
    values = np.sort(np.concatenate([values[:SAMPLE], values[rows[rows >= SAMPLE]]]))
    return bool((values[1:] != values[:-1]).all() and (values != np.floor(values)).any())


class Snapshot:
    """A sample of a table's rows, and digests of whole columns unless a change copies them."""

    def __init__(self, table: Table, data: Any) -> None:
        self._columns, self._index = _changeable(table._frame, data), table.index
        # Backwards, since pandas does not copy what it takes whole and in order.
        self._rows = np.arange(table.rows - 1, -1, -math.ceil(table.rows / SAMPLE))
        if isinstance(self._columns, dict):
            self.sample = {name: values[self._rows] for name, values in self._columns.items()}
        else:
            self.sample = self._columns.take(self._rows)
        is_own = isinstance(self._index, pd.RangeIndex | pd.MultiIndex)
        self._labels = None if is_own else _digest(self._index)
        self._digests: dict[Hashable, Any] = {}
        if table.rows > SAMPLE and not _copies_on_write(data):
            for name, column in self._columns.items():
                is_skipped = table.rows > _SHORT and _is_measurement(column, self._rows)
                self._digests[name] = None if is_skipped else _digest(column)

    def check_column(self, name: Hashable) -> None:
        if name not in self._columns:
            return
        column = self._columns[name]
        if self._digests.get(name, column) is None:
            raise ArgumentError(
                "it looked like a measurement, so the fit kept no check that it is unchanged. "
                "Fix: pass the column itself in place of its name.",
                column=name,
            )
        if name in self._digests:
            is_same = _matches(column, self._digests[name])
        else:
            is_same = _matches(column.take(self._rows), _digest(self.sample[name]))
        if not is_same:
            raise DataError(
                "it has changed since the fit. Fix: fit again, or pass the labels themselves.",
                column=name,
            )

    def check_labels(self) -> None:
        if self._labels is not None and not _matches(self._index, self._labels):
            raise DataError("the row labels have changed since the fit. Fix: fit again.")
