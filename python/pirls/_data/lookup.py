"""Coding batch after batch of Arrow's strings by levels that are already known."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls import _core
from pirls._data.coding import looked_up
from pirls._data.levels import Levels
from pirls._data.threads import threaded


def _buffers(strings: Any) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Where each string starts and the last ends, and their bytes."""
    strings = strings.cast("large_string")
    _, ends, text = strings.buffers()
    starts = np.frombuffer(ends, np.int64, len(strings) + 1, 8 * strings.offset)
    return starts, np.frombuffer(text or b"", np.uint8)


def _holds_strings(kind: Any) -> bool:
    from pyarrow import types

    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string(kind) or types.is_large_string(kind))


class Lookup:
    """pyarrow's `index_in` would hash all the levels again for each batch, and uses one thread."""

    def __init__(self, levels: Levels) -> None:
        self._levels = levels
        self._known: tuple[_core.StringTable, pd.CategoricalDtype] | None = None

    def _find(self, table: _core.StringTable, chunk: Any) -> NDArray[np.int32]:
        if not len(chunk):
            return np.empty(0, np.int32)
        if hasattr(chunk, "dictionary"):
            codes = np.append(self._find(table, chunk.dictionary), np.int32(-1))
            return looked_up(codes, chunk.indices.cast("int32").fill_null(-1).to_numpy())
        codes = threaded(table.find, *_buffers(chunk))
        if chunk.null_count:
            codes[np.asarray(chunk.is_null())] = -1
        return codes

    def coded(self, column: Any) -> pd.Categorical | None:
        """None unless it holds strings. One that is not a level counts as missing."""
        import pyarrow

        if not (len(column) and _holds_strings(column.type)):
            return None
        if self._known is None:
            index = self._levels.as_index().rename(None)
            strings = pyarrow.array(index, pyarrow.large_string())
            if isinstance(strings, pyarrow.ChunkedArray):
                strings = strings.combine_chunks()
            self._known = _core.StringTable(*_buffers(strings)), pd.CategoricalDtype(index)
        table, dtype = self._known
        codes = np.concatenate([self._find(table, chunk) for chunk in column.chunks])
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
