"""Penalties, made ready for the core with no matrix larger than the columns that they cover."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from pirls import _core
from pirls._data.arrays import Floats, packed
from pirls._data.design import Design
from pirls._data.tables import is_frame
from pirls._errors import ArgumentError, LimitError
from pirls._inputs.about import About
from pirls._inputs.arguments import Square, check_shape, column_values, square


def _check_size(columns: int, name: str) -> None:
    if columns > _core.MAX_COLUMNS:
        raise LimitError(
            f"`{name}` is a matrix on {columns:,} columns, which would take "
            f"{8e-9 * columns**2:,.1f} GB. Fix: cover {_core.MAX_COLUMNS:,} at most, and give a "
            "large factor only the diagonal of a fixed penalty."
        )


def _matrix(values: Any, name: str, design: Design) -> Square:
    if not scipy.sparse.issparse(values):
        return square(values, name, design.names, design.columns)
    check_shape(values.shape, name, (design.columns,) * 2)
    entries = scipy.sparse.csr_array(values, dtype=np.float64)
    used = np.union1d(*entries.nonzero()).astype(np.int64)
    _check_size(len(used), name)
    return Square(used, entries[used][:, used].toarray())


def _spread(part: Square, first: int, end: int, name: str) -> Floats:
    """The matrix on the columns from `first` to `end`."""
    if len(part.columns) == end - first:
        return part.matrix
    _check_size(end - first, name)
    matrix = np.zeros((end - first,) * 2)
    matrix[np.ix_(part.columns - first, part.columns - first)] = part.matrix
    return matrix


def _diagonal_and_rest(values: Any, design: Design) -> tuple[Floats | None, Square | None]:
    if values is None:
        return None, None
    if scipy.sparse.issparse(values):
        check_shape(values.shape, "penalty", (design.columns,) * 2)
        entries = scipy.sparse.coo_array(values)
        crossed = (entries.row != entries.col) & (entries.data != 0)
        used = np.union1d(entries.row[crossed], entries.col[crossed])
        diagonal = entries.diagonal().astype(np.float64)
        diagonal[used] = 0
        rest = entries - scipy.sparse.dia_array(([diagonal], [0]), entries.shape)
        return diagonal, _matrix(rest, "penalty", design) if len(used) else None
    if isinstance(values, Mapping) or not (is_frame(values) or _has_rows(values)):
        return column_values(values, "penalty", design, 0), None
    return None, _matrix(values, "penalty", design)


def _has_rows(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return len(values) > 0 and np.iterable(values[0])
    return len(getattr(values, "shape", ())) > 1


def fixed_penalty(values: Any, design: Design) -> dict[str, _core.Tensor]:
    """The options of a fit for a matrix, or for the number, vector or mapping of a diagonal."""
    diagonal, rest = _diagonal_and_rest(values, design)
    options = {} if diagonal is None else {"diagonal_penalty": packed(diagonal)}
    if rest and len(rest.columns):
        options |= {"penalty": packed(rest.matrix), "penalty_columns": packed(rest.columns)}
    return options


def whole_penalty(values: Any, design: Design) -> _core.Tensor | None:
    """The same as one matrix on all the columns."""
    if values is None:
        return None
    _check_size(design.columns, "penalty")
    diagonal, rest = _diagonal_and_rest(values, design)
    matrix = (
        _spread(rest, 0, design.columns, "penalty") if rest else np.zeros((design.columns,) * 2)
    )
    return packed(matrix if diagonal is None else matrix + np.diag(diagonal))


def smooths_of(
    design: Design, about: About, penalties: Sequence[Any]
) -> list[tuple[_core.Tensor, int]]:
    """Each penalty to select, cut down to the columns that it covers, and where they start."""
    smooths: list[tuple[_core.Tensor, int]] = []
    if about.recipe is None and type(penalties) is tuple and not penalties:
        return smooths
    for name, spline in about.splines.items():
        columns, reduced = spline.place(name, design.names or ())
        matrices = spline.penalties(reduced)
        firsts = range(columns.start, columns.stop, len(matrices[0]))
        smooths += [(packed(each), first) for first in firsts for each in matrices]
    if is_frame(penalties) or not np.iterable(penalties):
        raise ArgumentError(
            f"`penalties` is of type {type(penalties).__name__}. Fix: give a list of matrices."
        )
    for k, given in enumerate(penalties):
        listed, matrix = _matrix(given, name := f"penalties[{k}]", design)
        used = matrix.any(axis=0) | matrix.any(axis=1)
        part = Square(listed[used], matrix[np.ix_(used, used)])
        first, last = part.columns[[0, -1]].tolist() if used.any() else (0, 0)
        smooths.append((packed(_spread(part, first, last + 1, name)), first))
    return smooths
