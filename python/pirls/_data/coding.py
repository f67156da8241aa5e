"""Giving each row of a column the number of its level, on several threads."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls import _core
from pirls._data.levels import Levels
from pirls._data.threads import LONG, shares, spread, threaded
from pirls._errors import DataError

Coded = tuple[NDArray[Any], Levels]


def code_type(levels: int) -> type[np.signedinteger[Any]]:
    return np.int8 if levels < 2**7 else np.int16 if levels < 2**15 else np.int32


def _filled(runs: Sequence[slice], dtype: Any, values: Callable[[int], Any]) -> NDArray[Any]:
    """An array of the `values` of each run of rows."""
    out = np.empty(runs[-1].stop, dtype)
    spread(lambda k: np.copyto(out[runs[k]], values(k), "unsafe"), range(len(runs)))
    return out


def looked_up(table: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """table[codes]"""
    if len(codes) < LONG:
        return table.take(codes)
    runs = [slice(k, min(k + 2 * LONG, len(codes))) for k in range(0, len(codes), 2 * LONG)]
    return _filled(runs, table.dtype, lambda k: table.take(codes[runs[k]]))


def used(codes: NDArray[Any], levels: int) -> NDArray[np.bool_]:
    """Which levels occur. A sample usually shows them all, and saves reading every row."""
    for step in {max(len(codes) >> 14, 1): None, 1: None}:
        if (seen := threaded(_core.occurring, codes[::step], -1, levels + 1)[1:]).all():
            break
    return seen


def _ranked(values: NDArray[Any]) -> Coded | None:
    """Whole numbers that lie close together need no hashing or sorting."""
    low, high = threaded(_core.extent, values)
    if high - low > 4 * len(values):
        return None
    found = np.flatnonzero(threaded(_core.occurring, values, low, high - low + 1))
    ranks = np.zeros(high - low + 1, np.int32)
    ranks[found] = np.arange(len(found))
    return threaded(_core.ranked, values, low, ranks, code_type(len(found))), Levels(found + low)


def _values(column: pd.Series) -> Any:
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    return column.to_numpy() if is_plain else column.array


def _hashed(column: pd.Series) -> Coded:
    """Each thread numbers the values of its own rows, and then those are put in order."""
    is_text = isinstance(column.dtype, pd.StringDtype) and column.dtype.storage == "python"
    values = np.asarray(column) if is_text else _values(column)
    number = _core.number_objects if values.dtype == object else pd.factorize
    runs = shares(len(values))
    parts = spread(lambda rows: number(values[rows]), runs)
    found = [pd.Series(each, dtype=values.dtype, copy=False) for _, each in parts]
    order, levels = pd.factorize(pd.concat(found), sort=True)
    dtype = code_type(len(levels))
    tables = np.split(order.astype(dtype), np.cumsum([*map(len, found)]))
    codes = _filled(runs, dtype, lambda k: np.append(tables[k], dtype(-1)).take(parts[k][0]))
    return codes, Levels(levels)


def factorize(column: pd.Series) -> Coded:
    """The codes, with -1 for a missing value, and the levels: sorted, unless they have an order."""
    if isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "ordered"):
        column = column.array.__arrow_array__().to_pandas()  # a dictionary becomes a categorical
    if isinstance(dtype := column.dtype, pd.CategoricalDtype):
        return column.array.codes, Levels(dtype.categories)
    try:
        if len(column) >= LONG:
            is_whole = isinstance(dtype, np.dtype) and dtype.kind == "i" and dtype.isnative
            return (is_whole and _ranked(column.to_numpy())) or _hashed(column)
        codes, levels = pd.factorize(_values(column), sort=True)
    except TypeError as error:
        raise DataError(
            f"its values cannot be the levels of a factor ({error}). Fix: convert them to strings.",
            column=column.name,
        ) from error
    return codes.astype(code_type(len(levels))), Levels(levels)
