"""Choosing some of a fit's coefficients: those of a large factor are too many for a matrix."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.arrays import Floats
from pirls._data.labels import named_columns
from pirls._data.names import JointNames, Names
from pirls._data.tables import is_frame
from pirls._errors import ArgumentError, OutOfMemoryError, listing
from pirls._inputs.arguments import doubles, square

Columns: TypeAlias = NDArray[np.int64]

# A summary gives a term of so many columns one line.
_LARGE = 256


def chosen_columns(columns: Any, names: Sequence[str], argument: str = "columns") -> Columns:
    """From the names of columns or terms, positions, a slice or a mask. None is all."""
    if columns is None or isinstance(columns, slice):
        return np.arange(len(names))[columns or slice(None)]
    given = np.asarray(
        columns if np.iterable(columns) and not isinstance(columns, str) else [columns]
    )
    if given.ndim == 1 and given.dtype.kind in "OUT" and all(isinstance(x, str) for x in given):
        return np.concatenate([np.arange(0), *named_columns(given.tolist(), names, argument)])
    try:
        if given.ndim == 1:
            return np.arange(len(names))[given if given.size else []]
    except IndexError:
        pass
    raise ArgumentError(
        f"`{argument}` is {columns!r:.60}. Fix: give the names of columns or terms, positions "
        f"from 0 to {len(names) - 1}, or a mask of {len(names)} values."
    )


@contextlib.contextmanager
def room_for(columns: Columns) -> Iterator[None]:
    """Gives the size of a covariance for which there is no memory."""
    try:
        yield
    except MemoryError as error:
        raise OutOfMemoryError(
            f"there is no memory for the covariance of {len(columns):,} columns, which takes "
            f"{8e-9 * len(columns) ** 2:.1f} GB. Fix: name the columns that you need."
        ) from error


def names_at(names: Sequence[str], columns: Columns) -> list[str]:
    """Making them all is faster than making many one by one."""
    source = list(names) if 10 * len(columns) > len(names) else names
    return [source[j] for j in columns.tolist()]


def table_index(names: Sequence[str], columns: Columns) -> Any:
    """The names, or with several predictors an index of the predictor and the name."""
    if not (isinstance(names, JointNames) and len(names.parts) > 1):
        return names_at(names, columns)
    # Levels in their order of appearance keep the index sorted by predictor.
    (outer, predictors), (inner, own) = (
        pd.factorize(pd.Index(x)) for x in (names.predictors, names.own)
    )
    return pd.MultiIndex([predictors, own], [outer, inner], names=["predictor", "name"])[columns]


def covariances(cov: Any, names: Sequence[str] | None, count: int, columns: Columns) -> Floats:
    """Those of the chosen columns, from a covariance of them or of more."""
    shape = (len(columns),) * 2
    if len(columns) != count and np.shape(cov) == shape and not is_frame(cov):
        return doubles(cov, "cov", shape)
    given = square(cov, "cov", names, count)
    if len(missing := np.setdiff1d(columns, given.columns)):
        raise ArgumentError(
            f"`cov` leaves out {listing(names_at(names, missing) if names else missing.tolist())}. "
            "Fix: label it with all the columns of the design, or choose some by `columns`."
        )
    at = np.searchsorted(given.columns, columns)
    return given.matrix if np.array_equal(at, np.arange(count)) else given.matrix[np.ix_(at, at)]


def large_terms(names: Sequence[str], eliminated: range) -> dict[str, range]:
    """The terms that a summary shortens. An array's columns have no term to name."""
    spans = names.spans if isinstance(names, Names) else []
    terms = {term: span for term, span in spans if term and len(span) >= _LARGE}
    if eliminated and not any(eliminated[0] in span for span in terms.values()):
        terms[f"{names[eliminated[0]]} to {names[eliminated[-1]]}"] = eliminated
    return terms
