"""The levels of a factor. There may be millions, so many are never made Python objects."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FEW = 2048

_PLAIN = {"integer", "floating", "string"}


def _family(values: Any) -> Any:
    """pandas matches the values of two indexes of one family as a dict would."""
    if not isinstance(values, pd.Index):
        return None
    if values.dtype.kind == "M":
        return values.dtype
    return values.inferred_type if values.inferred_type in _PLAIN else None


def listed(values: Any) -> list[Any]:
    """As Python's objects. Arrow's strings come many times faster from Arrow than from pandas."""
    array = values._values if isinstance(values, pd.Index) else values
    if isinstance(array, pd.arrays.ArrowStringArray) and not array._pa_array.null_count:
        return list(array._pa_array.to_pylist())
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _among_strings(own: Any, known: Any) -> NDArray[np.intp]:
    """pandas would first make Python objects of them all."""
    from pyarrow import compute

    return np.array(compute.index_in(own._pa_array, known._pa_array).fill_null(-1), np.intp)


class Levels(Sequence[Any]):
    """`values` is a list of a few, or else a pandas index."""

    __slots__ = ("values",)

    def __init__(self, values: Any) -> None:
        if len(values) <= FEW:
            values = values if type(values) is list else listed(values)
        elif not isinstance(values, pd.Index):
            is_plain = hasattr(values, "dtype") or pd.api.types.infer_dtype(values) in _PLAIN
            values = pd.Index(values, None if is_plain else object, False, tupleize_cols=False)
        self.values: Any = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return Levels(self.values[at])
        return self.values[at] if type(self.values) is list else self.values[[at]].tolist()[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values if type(self.values) is list else self.values.tolist())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Levels) or len(self) != len(other):
            return False
        a, b = self.values, other.values
        return a is b or bool(a == b if type(a) is list else a.equals(b))

    def __add__(self, other: "Levels") -> "Levels":
        a, b = self._like(other), other._like(self)
        return Levels(a.append(b) if _family(a) and _family(a) == _family(b) else [*self, *other])

    def _like(self, other: "Levels") -> Any:
        """A few plain values become an index beside many."""
        is_fewer = type(self.values) is list and type(other.values) is not list
        is_plain = is_fewer and pd.api.types.infer_dtype(self.values) in _PLAIN
        return pd.Index(self.values) if is_plain else self.values

    def index(self, value: Any, *_: Any) -> int:
        if (at := int(Levels([value]).among(self)[0])) < 0:
            raise ValueError(f"{value!r} is not among them")
        return at

    def among(self, others: "Levels") -> NDArray[np.intp]:
        """The position of each of these among the others, or -1."""
        own, known = self._like(others), others._like(self)
        arrays = [getattr(each, "_values", None) for each in (own, known)]
        if all(isinstance(each, pd.arrays.ArrowStringArray) for each in arrays):
            return _among_strings(*arrays)
        if _family(own) and _family(own) == _family(known):
            return np.asarray(known.get_indexer(own))
        positions = {level: position for position, level in enumerate(others)}
        return np.array([positions.get(each, -1) for each in self], np.intp)

    def take(self, positions: NDArray[np.intp]) -> "Levels":
        if type(self.values) is list:
            return Levels([self.values[k] for k in positions.tolist()])
        return Levels(self.values.take(positions))

    def without(self, position: int) -> "Levels":
        return self[:position] + self[position + 1 :] if position else self[1:]

    def as_index(self) -> pd.Index:
        return pd.Index(self.values, tupleize_cols=False)

    def union(self, other: "Levels") -> "Levels":
        """These, and then the other's that are new."""
        return self + other.take(np.flatnonzero(other.among(self) < 0))
