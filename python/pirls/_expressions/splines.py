"""What a smooth term has learned from the training rows: its columns and their penalties.

B-splines add up to one. Beside an intercept a plain smooth loses its middle column, which keeps it
as sparse as can be, and changes no fitted value, since the penalty is blind to constants. One with
a factor `by` has no constant to lean on, so each of its functions is held to a mean of zero.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import scipy.sparse

from pirls._data.arrays import Floats
from pirls._data.levels import Levels
from pirls._expressions.margins import Bands, Margin, kronecker, product_rows, summing_to_zero

Centring: TypeAlias = Literal["middle", "whole", "margins", "none"]

_UNSTABLE = np.finfo(float).eps ** 0.66


def _identity(size: int) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array(scipy.sparse.identity(size))


@dataclass(eq=False)
class Spline:
    """A tensor product of `margins`, or else a ridge on `groups`; once for each level of `by`."""

    margins: Sequence[Margin]
    centring: Centring
    means: Sequence[float] = ()  # of the products in the training rows
    by: Levels | None = None
    groups: Levels | None = None
    on_values: bool = False  # a margin's penalty is added up over values, not coefficients

    @property
    def size(self) -> int:
        return len(self.groups) if self.groups else math.prod(each.size for each in self.margins)

    @property
    def copies(self) -> int:
        return len(self.by) if self.by else 1

    @functools.cached_property
    def _margin_constraints(self) -> list[scipy.sparse.csr_array]:
        if self.centring != "margins":
            return [_identity(each.size) for each in self.margins]
        means = np.reshape(self.means, [each.size for each in self.margins])
        own = (np.moveaxis(means, k, 0) for k in range(means.ndim))
        return [summing_to_zero(each.reshape(len(each), -1).sum(axis=1)) for each in own]

    def constraint(self, reduced: bool) -> scipy.sparse.csr_array:
        """The products' coefficients, from those of one copy."""
        if self.centring == "whole":
            return summing_to_zero(np.asarray(self.means))
        if self.centring == "margins":
            return kronecker(self._margin_constraints)
        return _identity(self.size)[:, self._kept(reduced)]

    def _kept(self, reduced: bool) -> list[int]:
        if self.centring == "margins":
            return [*range(math.prod(each.size - 1 for each in self.margins))]
        lacking = self._middle if reduced and self.centring == "middle" else None
        return [j for j in range(self.size - (self.centring == "whole")) if j != lacking]

    @property
    def _middle(self) -> int:
        sizes = [each.size for each in self.margins]
        return int(np.ravel_multi_index([each // 2 for each in sizes], sizes))

    def fields(self, reduced: bool) -> Levels:
        """What the names of its columns have in brackets."""
        own = self.groups or Levels(self._kept(reduced))
        return Levels([f"{level}][{each}" for level in self.by for each in own]) if self.by else own

    def copy_names(self, name: str) -> list[str]:
        return [f"{name}[{level}]" for level in self.by] if self.by else [name]

    def place(self, name: str, names: Sequence[str]) -> tuple[slice, bool]:
        """The term's columns in a design, and whether it lost its middle one."""
        reduced = self.centring == "middle" and f"{name}[{self._middle}]" not in names
        fields = self.fields(reduced)
        first = names.index(f"{name}[{fields[0]}]")
        return slice(first, first + len(fields)), reduced

    def bands(self, reduced: bool) -> Bands:
        known = vars(self).setdefault("_bands", {})
        if reduced not in known:
            known[reduced] = Bands.of(self.margins, self.constraint(reduced))
        return Bands(*known[reduced])

    def _metric(self, k: int) -> Floats:
        """The square of a function of margin k: that of its coefficients, or of as many values."""
        margin, z = self.margins[k], self._margin_constraints[k]
        if self.on_values:
            at = np.linspace(margin.low, margin.high, z.shape[1])
            values = product_rows([margin], Bands.of([margin], z), [at]).toarray()
            sizes = np.linalg.svd(values, compute_uv=False)
            if sizes[-1] >= _UNSTABLE * sizes[0]:
                return np.asarray(values.T @ values)
        return np.asarray((z.T @ z).toarray())

    @property
    def penalty_count(self) -> int:
        """Of one copy."""
        return max(len(self.margins), 1)

    def penalties(self, reduced: bool) -> list[Floats]:
        """Those of one copy."""
        if self.groups:
            return [np.eye(self.size)]
        count, found = len(self.margins), []
        metrics = [self._metric(k) for k in range(count)] if count > 1 else []
        outer = _identity(1) if self.centring == "margins" else self.constraint(reduced)
        for k, (margin, z) in enumerate(zip(self.margins, self._margin_constraints, strict=True)):
            parts = [*metrics[:k], z.T @ margin.roughness @ z, *metrics[k + 1 :]]
            whole = functools.reduce(np.kron, parts)
            whole = whole if self.centring == "margins" else outer.T @ whole @ outer
            found.append(np.ascontiguousarray(whole + whole.T) / 2)
        return found

    def leaves_nothing_free(self, reduced: bool) -> bool:
        """Whether its penalties shrink every function towards zero."""
        cyclic = [each.is_cyclic for each in self.margins]
        if self.centring == "margins":
            return any(cyclic)
        return all(cyclic) and (reduced or self.centring == "whole" or bool(self.groups))
