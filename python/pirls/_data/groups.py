"""Numbers for the labels that put rows in clusters or folds."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.coding import Coded, factorize, looked_up, used
from pirls._data.levels import Levels
from pirls._data.tables import as_series, is_frame, is_series
from pirls._errors import ArgumentError, DataError


def _refusal(labels: Any, name: str) -> ArgumentError:
    return ArgumentError(
        f"`{name}` is of type {type(labels).__name__}, and not one label for each row. "
        "Fix: give one column; data.groupby(columns).ngroup() labels the combinations of several."
    )


def no_column(column: str, name: str) -> ArgumentError:
    return ArgumentError(
        f"`{name}` is {column!r}, which is no column of the data. "
        "Fix: name one, or give a label for each row."
    )


def miscounted(count: int, rows: int, name: str) -> ArgumentError:
    return ArgumentError(f"`{name}` has {count} labels for {rows} rows. Fix: give one a row.")


def as_labels(labels: Any, name: str) -> pd.Series:
    if is_frame(labels) or len(getattr(labels, "shape", ())) > 1 or not np.iterable(labels):
        raise _refusal(labels, name)
    if isinstance(labels, pd.MultiIndex):
        return pd.Series(labels.to_flat_index())
    is_plain = not (is_series(labels) or isinstance(labels, pd.Index))
    try:
        return as_series(
            np.asanyarray(labels) if is_plain and hasattr(labels, "__array__") else labels
        )
    except TypeError as error:
        raise _refusal(labels, name) from error


def coded(labels: Any, name: str) -> Coded:
    """As `factorize`, also for labels that have no order."""
    column = as_labels(labels, name)
    try:
        return factorize(column)
    except DataError:
        try:
            codes, levels = pd.factorize(column)
        except TypeError as error:  # its members are arrays or lists
            raise _refusal(labels, name) from error
    return codes, Levels(levels)


def without_gaps(codes: NDArray[Any], levels: Levels) -> Coded:
    seen = used(codes, len(levels))
    if seen.all():
        return codes, levels
    ranks = (np.cumsum(seen) - 1).astype(codes.dtype)
    return looked_up(ranks, codes), levels.take(np.flatnonzero(seen))


def crossed(ways: Sequence[Coded]) -> tuple[NDArray[Any], Collection[Hashable] | Levels]:
    """Codes for the combinations that occur, and their labels."""
    if len(ways) == 1:
        return ways[0]
    codes = ways[0][0]
    for own, levels in ways[1:]:
        keys = codes.astype(np.int64) * len(levels) + own
        _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    labels = (levels.as_index().take(own[firsts]) for own, levels in ways)
    return codes, [*zip(*labels, strict=True)]


class Numbering:
    """Gives a label the same number in every batch, counting from 0 as they come."""

    def __init__(self) -> None:
        self._known: dict[Hashable, int] = {}

    def __call__(self, levels: Collection[Hashable] | Levels) -> NDArray[np.int64]:
        known = self._known
        numbers = (known.setdefault(each, len(known)) for each in levels)
        return np.fromiter(numbers, np.int64, len(levels))
