"""P-splines: cubic B-splines on even knots, with a penalty on second differences.

The basis adds up to one, so beside an intercept it loses its middle column. That keeps it sparse,
and changes no fitted value, since the penalty is blind to constants.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from pirls._errors import DataError

# The four B-splines of an interval, by column, as polynomials in the position u within it.
_CUBICS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


class Spline(NamedTuple):
    """`size` B-splines over the training range, and their means there, which centre the term."""

    low: float
    high: float
    size: int
    means: list[float]

    @classmethod
    def learn(cls, x: NDArray[Any], size: int, name: str) -> "Spline":
        spline = cls(float(x.min()), float(x.max()), size, [])
        if not 0 < spline.high - spline.low < np.inf:
            raise DataError(
                f"its values run from {spline.low} to {spline.high}. "
                "Fix: smooth a column that is finite and varies.",
                column=name,
            )
        return spline._replace(means=(spline.sums(x) / len(x)).tolist())

    def _locate(self, x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Each value's interval, its position in that, and how far beyond the range it is."""
        intervals = self.size - 3
        at = np.subtract(x, self.low, dtype=np.float64) * (intervals / (self.high - self.low))
        inside = np.clip(at, 0, intervals)
        first = np.minimum(inside.astype(np.int32), intervals - 1)
        return first, inside - first, at - inside

    def sums(self, x: NDArray[Any]) -> NDArray[np.float64]:
        """Of each B-spline, over values within the range."""
        first, u, _ = self._locate(x)
        first, square = first.astype(np.intp), u * u
        powers = [np.bincount(first, each, self.size - 3) for each in (None, u, square, square * u)]
        by_interval = np.transpose(powers) @ _CUBICS
        return np.sum([np.pad(by_interval[:, j], (j, 3 - j)) for j in range(4)], axis=0)

    def kept(self, reduced: bool) -> list[int]:
        return [j for j in range(self.size) if not (reduced and j == self.size // 2)]

    def place(self, name: str, names: Sequence[str]) -> tuple[slice, list[int]]:
        """The term's columns in a design, and which of the B-splines they are."""
        kept = self.kept(f"{name}[{self.size // 2}]" not in names)
        first = names.index(f"{name}[0]")
        return slice(first, first + len(kept)), kept

    def basis(self, x: NDArray[Any], reduced: bool) -> scipy.sparse.csr_array:
        """Beyond the range, each B-spline goes on along its tangent."""
        intervals, rows = self.size - 3, len(x)
        first, u, beyond = self._locate(x)
        powers = np.array([np.ones(rows), u, u * u, u * u * u])
        if beyond.any():
            powers[1:] += beyond * powers[:3] * [[1], [2], [3]]
        values = powers.T @ _CUBICS
        columns = (
            (np.arange(intervals)[:, None] + np.arange(4)).astype(np.int32).take(first, axis=0)
        )
        if reduced:
            np.putmask(values, columns == self.size // 2, 0)
            columns -= columns >= self.size // 2
        starts = np.arange(0, 4 * rows + 1, 4, dtype=np.int32 if rows < 2**29 else np.int64)
        arrays = values.ravel(), columns.ravel(), starts
        basis = scipy.sparse.csr_array(arrays, shape=(rows, self.size - reduced))
        basis.eliminate_zeros()
        basis.has_canonical_format = True
        return basis

    def penalty(self, kept: list[int]) -> NDArray[np.float64]:
        differences = np.diff(np.eye(self.size), 2, axis=0)[:, kept]
        return differences.T @ differences
