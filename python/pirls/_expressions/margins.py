"""Cubic B-splines on even knots in one variable, and the sparse rows of their tensor products."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import Floats
from pirls._data.threads import threaded
from pirls._errors import DataError

_SPARE = 0.001  # of the range: how far the knots reach beyond it, as mgcv's do
_RUN = 4  # neighbouring entries, which the core takes at once


class Margin(NamedTuple):
    """`size` B-splines from `start` to `end`, for training values from `low` to `high`."""

    low: float
    high: float
    start: float
    end: float
    size: int
    is_cyclic: bool = False

    @classmethod
    def learn(
        cls, x: Floats, size: int, is_cyclic: bool, period: Sequence[float] | None, name: str
    ) -> "Margin":
        low, high = float(x.min()), float(x.max())
        if not 1e-300 < high - low < np.inf:
            raise DataError(
                f"its values run from {low} to {high}. "
                "Fix: smooth a column that is finite and varies.",
                column=name,
            )
        spare = 0 if is_cyclic else _SPARE * (high - low)
        start, end = period or (low - spare, high + spare)
        return cls(low, high, start, end, size, is_cyclic)

    @property
    def intervals(self) -> int:
        return self.size - (0 if self.is_cyclic else 3)

    @property
    def roughness(self) -> Floats:
        """The penalty on second differences."""
        splines = np.arange(self.size + 2 * self.is_cyclic) % self.size
        differences = np.diff(np.eye(self.size)[splines], 2, axis=0)
        return np.asarray(differences.T @ differences)

    def grid(self, count: int) -> Floats:
        """Across the training range, or the period."""
        ends = (self.start, self.end) if self.is_cyclic else (self.low, self.high)
        return np.linspace(*ends, count)


def _described(margins: Sequence[Margin]) -> list[tuple[float, float, int, bool]]:
    return [(each.start, each.end, each.intervals, each.is_cyclic) for each in margins]


def _splines_by_cell(margins: Sequence[Margin]) -> NDArray[np.intp]:
    """The products that are not zero in each cell of the knots."""
    found = np.zeros((1, 1), np.intp)
    for each in margins:
        own = (np.arange(each.intervals)[:, None] + np.arange(4)) % each.size
        found = found[:, None, :, None] * each.size + own[:, None, :]
        found = found.reshape(len(found) * each.intervals, -1)
    return found


def _padded(columns: list[int], width: int) -> list[int]:
    """With more of the columns, so that they come in runs."""
    firsts: list[int] = []
    for column in columns:
        if not firsts or column >= firsts[-1] + _RUN:
            firsts.append(column)
    if _RUN * len(firsts) > width:
        return columns
    firsts = [min(first, width - _RUN * (len(firsts) - k)) for k, first in enumerate(firsts)]
    return [first + j for first in firsts for j in range(_RUN)]


class Bands(NamedTuple):
    """How the products in each cell add up to the entries of a row of B Z."""

    width: int
    entry_starts: NDArray[np.int32]
    columns: NDArray[np.int32]
    term_starts: NDArray[np.int32]
    sources: NDArray[np.int32]
    targets: NDArray[np.int32]
    factors: Floats

    @classmethod
    def of(cls, margins: Sequence[Margin], z: scipy.sparse.csr_array) -> "Bands":
        by_cell = _splines_by_cell(margins)
        terms = z[by_cell.ravel()].tocoo()
        cells, sources = np.divmod(terms.row, by_cell.shape[1])
        ends = np.searchsorted(cells, np.arange(len(by_cell) + 1))
        own = [terms.col[first:end] for first, end in itertools.pairwise(ends)]
        columns = [_padded(sorted({*each.tolist()}), z.shape[1]) for each in own]
        targets = np.concatenate([*map(np.searchsorted, columns, own)])
        whole = np.cumsum([0, *map(len, columns)]), np.concatenate(columns), ends, sources, targets
        a, b, c, d, e = (np.ascontiguousarray(each, np.int32) for each in whole)
        return cls(z.shape[1], a, b, c, d, e, np.ascontiguousarray(terms.data, np.float64))


def doubles(values: Any) -> Floats:
    return np.ascontiguousarray(values, np.float64)


def product_sums(margins: Sequence[Margin], xs: Sequence[Floats]) -> Floats:
    """Of each product over the rows."""
    sums = threaded(_core.spline_sums, [*map(doubles, xs)], _described(margins))
    size = math.prod(each.size for each in margins)
    return doubles(np.bincount(_splines_by_cell(margins).ravel(), sums.ravel(), size))


def product_rows(
    margins: Sequence[Margin],
    bands: Bands,
    xs: Sequence[Floats],
    codes: NDArray[Any] | None = None,
    levels: int = 1,
    numbers: Floats | None = None,
) -> scipy.sparse.csr_array:
    """With a copy of the columns for each level, and each row times its number."""
    arrays = threaded(
        _core.spline_rows,
        [*map(doubles, xs)],
        _described(margins),
        bands,
        None if codes is None else np.ascontiguousarray(codes, np.int32),
        None if numbers is None else doubles(numbers),
    )
    rows = scipy.sparse.csr_array(arrays, shape=(len(xs[0]), levels * bands.width))
    rows.has_canonical_format = True
    return rows


def summing_to_zero(means: Floats) -> scipy.sparse.csr_array:
    """A sparse basis of the coefficients whose function has a mean of zero.

    Each B-spline but the heaviest is offset by the next one on the way to that, unless it is far
    lighter.
    """
    heaviest, z = int(means.argmax()), scipy.sparse.lil_array((len(means), len(means) - 1))
    for column, own in enumerate(j for j in range(len(means)) if j != heaviest):
        z[own, column], step = 1, 1 if own < heaviest else -1
        if means[own] > 0:
            way = range(own + step, heaviest + step, step)
            other = next(j for j in way if means[j] > means[own] / 30)
            z[other, column] = -means[own] / means[other]
    return z.tocsr()


def kronecker(parts: Sequence[Any]) -> scipy.sparse.csr_array:
    sparse = map(scipy.sparse.csr_array, parts)
    return functools.reduce(functools.partial(scipy.sparse.kron, format="csr"), sparse)
