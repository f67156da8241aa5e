"""Matrices with a column for each of many models."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from pirls._data.arrays import host_array, on_device
from pirls._data.labels import check_order
from pirls._data.tables import Table, is_frame
from pirls._errors import ArgumentError
from pirls._expressions.scope import Scope
from pirls._expressions.variable import Variable


class Labelled(NamedTuple):
    matrix: NDArray[Any]
    labels: list[Hashable]


def as_matrix(values: Any, name: str) -> Any:
    """A device array as it is, and anything else as a NumPy array."""
    if isinstance(values, Labelled):
        return values.matrix
    if is_frame(values):
        table = Table(values)
        return np.array([host_array(table[each], str(each)) for each in table]).T
    if scipy.sparse.issparse(values):
        values = values.toarray()
    return values if on_device(values) else host_array(values, name)


def labels_of(values: Any, count: int) -> list[Hashable]:
    if isinstance(values, Labelled):
        return values.labels
    return Table(values).names if is_frame(values) else list(range(count))


def rows_of(table: Table, values: Any, name: str) -> NDArray[Any]:
    """A host matrix with the table's rows."""
    check_order(values, table.index, name)
    matrix = host_array(as_matrix(values, name), name)
    if matrix.ndim not in (1, 2) or len(matrix) != table.rows:
        raise ArgumentError(
            f"`{name}` has the shape {matrix.shape}, but the data has {table.rows} rows. "
            "Fix: give it those rows, and a column for each model."
        )
    return matrix if matrix.ndim == 2 else matrix[:, None]


def responses(scope: Scope, variables: Sequence[Variable]) -> Labelled:
    """The columns of a formula's left side."""
    labels: list[Hashable] = []
    parts = []
    for variable in variables:
        value = scope.value(variable)
        parts.append(rows_of(scope.table, value, str(variable.text)))
        is_wide = is_frame(value) or np.ndim(value) == 2
        labels += labels_of(value, parts[-1].shape[1]) if is_wide else [variable.text]
    return Labelled(parts[0] if len(parts) == 1 else np.hstack(parts), labels)
