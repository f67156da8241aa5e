"""A design, written out as a matrix."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from pirls import _core
from pirls._data.design import Design
from pirls._errors import LimitError
from pirls._inputs.about import with_gaps

_MOST_VALUES = 2**32


def matrix_of(design: Design, sparse: bool) -> Any:
    if sparse:
        values, places = _core.entries(design.open())
        return scipy.sparse.csr_array((values, (*places,)), (design.rows, design.columns))
    if design.rows * design.columns > _MOST_VALUES:
        raise LimitError(
            f"the design would take {8e-9 * design.rows * design.columns:,.0f} GB. Fix: pass "
            "sparse=True, or fewer rows."
        )
    return _core.dense_matrix(design.open())


def _sparse_with_gaps(matrix: Any, design: Design) -> Any:
    """A row that was left out has NaN in its first column."""
    if design.kept is None:
        return matrix
    entries, gaps = matrix.tocoo(), np.flatnonzero(~design.kept)
    rows = np.append(np.flatnonzero(design.kept)[entries.row], gaps)
    values = np.append(entries.data, np.full(len(gaps), np.nan))
    places = rows, np.append(entries.col, np.zeros_like(gaps))
    return scipy.sparse.csr_array((values, places), (len(design.kept), matrix.shape[1]))


def written(
    designs: Iterable[Design], span: range, names: Sequence[str], sparse: bool, has_gaps: bool
) -> Any:
    """Those columns of the batches. If it `has_gaps`, the rows that were left out come back."""
    parts = []
    for design in designs:
        if design.rows:
            matrix = matrix_of(design, sparse)[:, span.start : span.stop]
        else:
            matrix = scipy.sparse.csr_array((0, len(span))) if sparse else np.empty((0, len(span)))
        if sparse:
            parts.append(_sparse_with_gaps(matrix, design) if has_gaps else matrix)
            continue
        index = design.index if has_gaps else design.row_labels
        matrix = with_gaps(matrix.T, design).T if has_gaps else matrix
        parts.append(pd.DataFrame(matrix, index, [*names], copy=False))
    if len(parts) == 1:
        return parts[0]
    return scipy.sparse.vstack(parts, "csr") if sparse else pd.concat(parts)
