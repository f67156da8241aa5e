"""Finding the columns of a table whose memory the caller can write to behind a shallow copy."""

import sys
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Arrays, by id, that only pandas held. It hands out read-only views of them.
_PRIVATE: "weakref.WeakValueDictionary[int, NDArray[Any]]" = weakref.WeakValueDictionary()

MASKED = pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray
_WRITABLE = (pd.Categorical, *MASKED)  # through a column's `.values`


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


def _memory(block: Any) -> tuple[NDArray[Any] | None, int]:
    """The array that owns a block's numbers or times, and the id of what refers to it."""
    holder, array = block, block.values
    if array.dtype.kind in "mM":
        holder, array = array, getattr(array, "_ndarray", None)
    if not isinstance(array, np.ndarray):
        return None, 0
    return (array.base, id(array)) if isinstance(array.base, np.ndarray) else (array, id(holder))


def _lent_blocks(frame: pd.DataFrame, original: pd.DataFrame) -> list[Any]:
    """Those of a shallow copy whose memory has more references than the two frames explain.

    Those that pandas does not guard are among them.
    """
    holders: dict[int, set[int]] = defaultdict(set)
    owners: dict[int, Any] = {0: object()}  # which shows the references that counting makes
    for owner, holder in map(_memory, (*frame._mgr.blocks, *original._mgr.blocks)):
        if owner is not None and id(owner) not in _PRIVATE:
            owners[id(owner)] = owner
            holders[id(owner)].add(holder)
        del owner
    counts = dict(zip(owners, map(sys.getrefcount, owners.values()), strict=True))
    lent = {key for key, known in holders.items() if counts[key] - counts[0] > len(known)}
    _PRIVATE.update({key: owners[key] for key in holders.keys() - lent})
    return [
        block
        for block in frame._mgr.blocks
        if isinstance(block.values, _WRITABLE) or (lent and id(_memory(block)[0]) in lent)
    ]


def glimpse(frame: Any) -> list[bytes]:
    """Some rows of a pandas frame's NumPy memory, which a column's `.array` can still write to."""
    blocks = frame._mgr.blocks if isinstance(frame, pd.DataFrame) else ()
    arrays = [each.values for each in blocks if isinstance(each.values, np.ndarray)]
    return [each[:, :: len(frame) // 64 + 1].tobytes() for each in arrays]


def shared_columns(frame: Any, data: Any) -> dict[Hashable, Any]:
    """As arrays by name. `frame` is a table's shallow copy of the caller's `data`."""
    if not isinstance(frame, pd.DataFrame):
        return dict(_borrowed(frame))
    copies_on_write = not pd.__version__.startswith("2.") or pd.options.mode.copy_on_write is True
    is_guarded = copies_on_write and not isinstance(data, Mapping)
    columns: dict[Hashable, Any] = {}
    for block in _lent_blocks(frame, data) if is_guarded else frame._mgr.blocks:
        arrays = block.values if block.values.ndim == 2 else [block.values]
        columns |= {frame.columns[j]: each for j, each in zip(block.mgr_locs, arrays, strict=True)}
    return columns
