"""Telling whether a column that is looked up after a fit is as it was, without a copy of it."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls import _core
from pirls._data.tables import Table
from pirls._data.threads import threaded
from pirls._errors import ArgumentError, DataError

SAMPLE = 256
_LABELS = -1  # the position of the row labels
_MASKED = pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray
_SHORT = 2**15  # rows, up to which a column is hashed as fast as it is looked at


def _borrowed(frame: Any) -> Iterator[tuple[int, NDArray[Any]]]:
    """The columns of a Polars or Arrow frame that may be views of NumPy arrays, by position."""
    if hasattr(frame, "column_names"):
        from pyarrow import types

        for j, column in enumerate(frame.columns):
            is_number = types.is_integer(column.type) or types.is_floating(column.type)
            if is_number and getattr(column, "num_chunks", 1) == 1 and not column.null_count:
                yield j, np.asarray(column)
        return
    for j, column in enumerate(frame):
        is_number = column.dtype.is_integer() or column.dtype.is_float()
        if is_number and column.n_chunks() == 1 and not column.has_nulls():
            yield j, column.to_numpy()


def _shared(frame: Any) -> dict[int, Any]:
    """The columns that the caller can write to. pandas's `.array` evades its copy on write."""
    if not isinstance(frame, pd.DataFrame):
        return dict(_borrowed(frame))
    columns: dict[int, Any] = {}
    for block in frame._mgr.blocks:
        arrays = block.values if block.values.ndim == 2 else [block.values]
        columns.update(zip(block.mgr_locs.as_array.tolist(), arrays, strict=True))
    return columns


def _memory(column: Any) -> list[NDArray[Any]]:
    """The NumPy arrays that hold it, if any do. Those of Python objects hold their addresses."""
    if isinstance(column, np.ndarray):
        return [column]
    if isinstance(column, _MASKED):
        return [column._data, column._mask]
    return [column._ndarray] if hasattr(column, "_ndarray") else []


def _is_measurement(column: Any, step: int) -> bool:
    """Fractions that differ at the top and throughout. Hashing such would slow most fits."""
    if not (isinstance(column, np.ndarray) and column.dtype.kind == "f"):
        return False
    values = np.concatenate([column[:SAMPLE], column[SAMPLE::step]])
    values = np.sort(values[~np.isnan(values)])
    return bool((values[1:] != values[:-1]).all() and (values != np.floor(values)).any())


class Snapshot:
    """Digests and samples of the columns that the caller could change under a fit."""

    def __init__(self, table: Table) -> None:
        self._places, step = table.places, -(-table.rows // SAMPLE) or 1
        self._rows, self._columns = slice(None, None, -step), _shared(table._frame)
        if not isinstance(table.index, pd.RangeIndex | pd.MultiIndex):
            self._columns[_LABELS] = table.index._values
        self._samples, self._copies, self._owners, hashed = {}, {}, [], []
        for j, column in self._columns.items():
            if type(column) is np.ndarray:
                self._samples[j] = column[self._rows].copy()
            if not (memory := _memory(column)):  # Arrow's never changes, so a copy shares it
                self._copies[j] = column.copy()
            elif table.rows <= _SHORT or j == _LABELS or not _is_measurement(column, step):
                hashed += memory
                self._owners += [j] * len(memory)
        self._digests = threaded(_core.digests, hashed) if hashed else []

    def _is_changed(self, j: int) -> bool:
        if j in self._copies:
            return not self._copies[j].equals(self._columns[j])
        before = [digest for k, digest in zip(self._owners, self._digests, strict=True) if k == j]
        return threaded(_core.digests, _memory(self._columns[j])) != before

    def sample(self, name: Hashable) -> Any:
        """Some values of a column as they were fitted, or None if they are not at hand."""
        if (j := self._places.get(name)) not in self._columns:
            return None
        if j in self._samples:
            return pd.Series(self._samples[j])
        return None if self._is_changed(j) else pd.Series(self._columns[j][self._rows])

    def check_column(self, name: Hashable) -> None:
        if (j := self._places[name]) not in self._columns:
            return
        if j not in self._owners and j not in self._copies:
            raise ArgumentError(
                "it looked like a measurement, so the fit kept no check that it is unchanged. "
                "Fix: pass the column itself in place of its name.",
                column=name,
            )
        if self._is_changed(j):
            raise DataError(
                "it has changed since the fit. Fix: fit again, or pass the labels themselves.",
                column=name,
            )

    def check_labels(self) -> None:
        if _LABELS in self._columns and self._is_changed(_LABELS):
            raise DataError("the row labels have changed since the fit. Fix: fit again.")


def snapshot_of(table: Table) -> Snapshot:
    """A `pirls.Data` takes only one."""
    return (
        table.store.get("snapshot", lambda: Snapshot(table), True)
        if table.store
        else Snapshot(table)
    )
