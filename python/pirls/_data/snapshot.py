"""Telling whether a column that is looked up after a fit is as it was, without a copy of it."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.sharing import shared_columns
from pirls._data.tables import Table
from pirls._errors import ArgumentError, DataError

SAMPLE = 256
_MASKED = pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray
_SHORT = 2**15  # rows, up to which a column is hashed as fast as it is looked at
_KEYS = np.random.default_rng(0).integers(2**63, size=4096, dtype=np.uint64) * 2 + 1


def _digest(column: Any) -> Any:
    """A hash of each run of its memory, which for Python objects holds their addresses."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.array(column, copy=False).codes
    if isinstance(column, _MASKED):
        return _digest(column._data) + _digest(column._mask)
    if not isinstance(column.dtype, np.dtype):
        return pd.array(column)
    values, piece = np.asarray(column), 4 * _KEYS.nbytes // column.dtype.itemsize
    if not values.flags.contiguous and len(values) > piece:
        return b"".join(_digest(values[k : k + piece]) for k in range(0, len(values), piece))
    memory = np.ascontiguousarray(values)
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
    """Digests and samples of the columns that the caller could change under a fit."""

    def __init__(self, table: Table) -> None:
        self._frame, self._index = table._frame, table.index
        self._columns = shared_columns(self._frame)
        self._rows = np.arange(table.rows - 1, -1, -(math.ceil(table.rows / SAMPLE) or 1))
        self._samples = {name: each[self._rows] for name, each in self._columns.items()}
        is_own = isinstance(self._index, pd.RangeIndex | pd.MultiIndex)
        self._labels = None if is_own else _digest(self._index)
        self._digests = {
            name: _digest(column)
            for name, column in self._columns.items()
            if table.rows <= _SHORT or not _is_measurement(column, self._rows)
        }

    def sample(self, name: Hashable) -> Any:
        """Some values of a column as they were fitted, or None if they are not at hand."""
        return pd.Series(self._samples[name]) if name in self._samples else None

    def check_column(self, name: Hashable) -> None:
        if name not in self._columns:
            return
        if name not in self._digests:
            raise ArgumentError(
                "it looked like a measurement, so the fit kept no check that it is unchanged. "
                "Fix: pass the column itself in place of its name.",
                column=name,
            )
        if not _matches(self._columns[name], self._digests[name]):
            raise DataError(
                "it has changed since the fit. Fix: fit again, or pass the labels themselves.",
                column=name,
            )

    def check_labels(self) -> None:
        if self._labels is not None and not _matches(self._index, self._labels):
            raise DataError("the row labels have changed since the fit. Fix: fit again.")
