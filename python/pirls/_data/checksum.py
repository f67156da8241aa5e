"""Telling whether rows that are read again after a fit are those that it saw."""

import zlib
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from pirls._data.tables import Table


def checksum(values: Any, before: int = 0) -> int:
    """Of the host values in a table, an array or a list of them, whatever their layout."""
    if isinstance(values, Table | list):
        for each in values.values() if isinstance(values, Table) else values:
            before = checksum(each, before)
        return before
    if scipy.sparse.issparse(values):
        rows = values.tocsr()
        return checksum([rows.indptr, rows.indices, rows.data], before)
    if not isinstance(values, np.ndarray | pd.Series):
        return before
    if not isinstance(values.dtype, np.dtype) or values.dtype.kind not in "fiub":
        column = pd.Series(values.ravel()) if isinstance(values, np.ndarray) else values
        column = column.astype(str) if column.dtype == object else column
        values = pd.util.hash_pandas_object(column, index=False)
    return zlib.crc32(np.ascontiguousarray(values).data, before)
