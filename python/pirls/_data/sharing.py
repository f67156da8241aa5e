"""Finding the columns of a table whose memory the caller can write to behind a shallow copy."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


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


def shared_columns(frame: Any) -> dict[Hashable, Any]:
    """As arrays by name. All of pandas's are: a column's `.array` evades its copy on write."""
    if not isinstance(frame, pd.DataFrame):
        return dict(_borrowed(frame))
    columns: dict[Hashable, Any] = {}
    for block in frame._mgr.blocks:
        arrays = block.values if block.values.ndim == 2 else [block.values]
        columns |= {frame.columns[j]: each for j, each in zip(block.mgr_locs, arrays, strict=True)}
    return columns
