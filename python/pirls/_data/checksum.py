"""Telling whether values that are read again after a fit are those that it saw."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from pirls import _core
from pirls._data.tables import Table
from pirls._data.threads import threaded


def words(values: Any) -> NDArray[Any]:
    """Numbers as they are, and for anything else a hash that is the same in every process."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
        return np.asarray(values)
    column = pd.Series(values.ravel()) if isinstance(values, np.ndarray) else values
    column = column.astype(str) if column.dtype == object else column
    return np.asarray(pd.util.hash_pandas_object(column, index=False))


def _digests(values: Any) -> list[int]:
    if isinstance(values, Table | list):
        members = values.values() if isinstance(values, Table) else values
        return [digest for each in members for digest in _digests(each)]
    if scipy.sparse.issparse(values):
        rows = values.tocsr()
        return _digests([rows.indptr, rows.indices, rows.data])
    if not isinstance(values, np.ndarray | pd.Series) or not values.size:
        return []
    array = words(values)
    return threaded(_core.digests, [*array.T] if array.ndim == 2 else [array.reshape(-1)])


def checksum(values: Any) -> int:
    """Of the host values in a table, an array or a list of them, whatever their layout."""
    return _core.continue_digest(0, np.array(_digests(values), np.uint64))
