"""The functions that make smooth terms in a formula."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pirls._data.arrays import host_vector
from pirls._errors import FormulaError, LimitError, listing
from pirls._expressions.margins import doubles
from pirls._expressions.values import C, Factor, Numbers, Smooth, SmoothKind, classify

_MOST_MARGINS, _MOST_COLUMNS = 4, 4096


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer)


def _refuse_options(maker: str, known: str, options: dict[str, Any]) -> None:
    if options:
        raise FormulaError(f"{maker}() has no option {listing([*options])}. Fix: use {known}.")


def _numbers(x: Any) -> Numbers:
    name = str(getattr(x, "name", None) or "x")
    if isinstance(x, Factor | Smooth):
        raise FormulaError("a spline needs numbers. Fix: for a factor write s(g, bs='re').")
    return Numbers({name: doubles(host_vector(x, name, len(x)))})


def _by(by: Any, rows: int) -> list[Numbers | Factor]:
    if by is None:
        return []
    values = classify(by, "by", pd.RangeIndex(rows))
    if isinstance(values, Factor):
        return [values]
    if not isinstance(values, Numbers) or len(values.columns) != 1:
        raise FormulaError("`by` is not one column. Fix: give a factor, or a column of numbers.")
    return [Numbers({"by": doubles(values.arrays[0])})]


def _for_each(value: Any, count: int, name: str) -> list[Any]:
    values = [*value] if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise FormulaError(
            f"`{name}` has {len(values)} values for {count} variables. Fix: give one for each."
        )
    return values


def _period(ends: Any, basis: str) -> tuple[float, float] | None:
    if ends is None:
        return None
    pair = np.asarray(ends)
    is_pair = pair.shape == (2,) and pair.dtype.kind in "fiu"
    if basis != "cp" or not (is_pair and 1e-300 < float(pair[1]) - float(pair[0]) < math.inf):
        raise FormulaError(
            "`period` is the two ends of a cyclic smooth. Fix: write s(hour, bs='cp', "
            "period=(0, 24)), or in te() a list with None for each variable that is not cyclic."
        )
    return float(pair[0]), float(pair[1])


def _spline(maker: str, xs: Sequence[Any], by: Any, *settings: Any, on_values: bool) -> Smooth:
    sizes, bases, periods = map(_for_each, settings, [len(xs)] * 3, ("k", "bs", "period"))
    if not all(_is_whole(k) and 4 <= k <= 1000 for k in sizes):
        raise FormulaError("`k` is not a whole number from 4 to 1000. Fix: write s(x, k=20).")
    if math.prod(sizes) > _MOST_COLUMNS:
        raise LimitError(
            f"{maker}() would have {math.prod(sizes):,} columns, past the limit of "
            f"{_MOST_COLUMNS:,}. Fix: lower `k`."
        )
    if unknown := [each for each in bases if not isinstance(each, str) or each not in ("ps", "cp")]:
        raise FormulaError(
            f"{maker}() has no basis {listing(unknown)}. Fix: use bs='ps' for a P-spline, bs='cp' "
            "for a cyclic one, or s(g, bs='re') for a random effect."
        )
    cyclic = tuple(each == "cp" for each in bases)
    kind = SmoothKind(
        tuple(map(int, sizes)),
        cyclic,
        tuple(map(_period, periods, bases)),
        maker == "ti",
        on_values,
    )
    parts = [*map(_numbers, xs)]
    return Smooth([*parts, *_by(by, len(parts[0].arrays[0]))], kind)


def s(
    x: Any,
    k: Any = 10,
    *others: Any,
    by: Any = None,
    bs: str = "ps",
    period: Any = None,
    **options: Any,
) -> Smooth:
    """A P-spline of k coefficients, a cyclic one, or a random effect for each value of x."""
    _refuse_options("s", "`k`, `by`, `bs` and `period`", options)
    if others or not (np.isscalar(k) or k is None):
        raise FormulaError(
            "s() takes one variable. Fix: write te(x, z) for a surface, or s(g, by=x, bs='re') for "
            "random slopes."
        )
    if bs != "re":
        return _spline("s", [x], by, [k], [bs], [period], on_values=False)
    _period(period, bs)
    groups = C(x)
    return Smooth([groups, *_by(by, len(groups.codes))], SmoothKind())


def _tensor(
    maker: str,
    *xs: Any,
    k: Any = 5,
    by: Any = None,
    bs: Any = "ps",
    period: Any = None,
    np: bool = True,
    **options: Any,
) -> Smooth:
    _refuse_options(maker, "`k`, `by`, `bs`, `period` and `np`", options)
    if not 1 <= len(xs) <= _MOST_MARGINS or any(map(_is_whole, xs)):
        raise FormulaError(
            f"{maker}() takes up to {_MOST_MARGINS} variables, and `k` only by name. "
            f"Fix: write {maker}(x, z, k=6)."
        )
    return _spline(maker, xs, by, k, bs, period, on_values=bool(np))


def te(*xs: Any, **options: Any) -> Smooth:
    """A tensor product of P-splines, with a penalty for each variable."""
    return _tensor("te", *xs, **options)


def ti(*xs: Any, **options: Any) -> Smooth:
    """The same without the main effects."""
    return _tensor("ti", *xs, **options)
