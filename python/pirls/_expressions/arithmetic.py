"""The operators of expressions, and choices between values, as they are meant on paper.

Every number and flag is a double, and NaN is missing. A whole number that a double would round is
exact up to 64 bits. What is missing stays so, except where it cannot change the answer.
"""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.arrays import host_array
from pirls._expressions.column import Column, Form, Kind, adopt

COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_SIGNS = {np.negative, np.positive, np.absolute}
_KEEP_WHOLE = {np.add, np.subtract, np.multiply, np.floor_divide, np.remainder, np.fmod, np.square}
_KEEP_WHOLE |= {np.power, np.sign, np.floor, np.ceil, np.trunc, *_SIGNS}
_EXTREMES = {np.maximum, np.minimum, np.fmax, np.fmin}
_SEE_GAPS = {np.isnan, np.isfinite, np.fmax, np.fmin}
_CARRY_GAPS = {np.add, np.subtract, np.multiply, np.divide, np.log, np.log1p, np.exp, np.sqrt}


def _flags(values: NDArray[Any], gaps: Any) -> Column:
    return Column(np.where(gaps, np.nan, values) if np.any(gaps) else np.asarray(values), "flag")


def as_written(column: Column, number: NDArray[Any]) -> Column:
    """A narrow float that was rounded from `number` counts as it: float32's 0.1 is not over 0.1."""
    if column.narrow is None:
        return column
    with np.errstate(over="ignore"):
        rounded = number.astype(column.narrow)
    values, number, rounded = np.broadcast_arrays(column.doubles(), number, rounded)
    if not (ties := np.asarray((rounded == values) & (number != values))).any():
        return column
    distinct, places = np.unique(rounded[ties], return_inverse=True)
    ties[ties] = distinct.astype(str).astype(np.float64)[places] == number[ties]
    return replace(column, values=np.where(ties, number, values))


def _common_kind(operands: Iterable[Column]) -> Kind:
    kinds = {each.kind for each in operands if each.values.ndim or not np.isnan(each.values)}
    return "flag" if kinds == {"flag"} else "real" if "real" in kinds or not kinds else "whole"


def takes_doubles(ufunc: np.ufunc) -> bool:
    return any(each.startswith("d" * ufunc.nin + "->") for each in ufunc.types)


def apply(ufunc: np.ufunc, *operands: Column) -> Column:
    kind = _common_kind(operands)
    if ufunc in COMPARISONS:
        a, b = operands
        operands = as_written(a, b.doubles()), as_written(b, a.doubles())
    arrays = [each.doubles() for each in operands]
    if ufunc not in _EXTREMES:
        is_whole = kind != "real" and ufunc in _KEEP_WHOLE
        kind = "whole" if is_whole and not (ufunc is np.power and (arrays[1] < 0).any()) else "real"
    if kind == "real" and ufunc not in COMPARISONS:
        arrays = [each.astype(np.float64, copy=False) for each in arrays]
    values = np.asarray(ufunc(*arrays))
    if values.dtype == np.float64 and Column(values, kind).is_large():
        values = np.asarray(ufunc(*(each.astype(np.longdouble) for each in arrays)))
    gaps: Any = False
    for each in () if ufunc in _SEE_GAPS or ufunc in _CARRY_GAPS else arrays:
        gaps = gaps | np.isnan(each)
    if values.dtype == bool:
        return _flags(values, gaps)
    narrow = operands[0].narrow if ufunc in _SIGNS else None
    return Column(np.where(gaps, np.nan, values) if np.any(gaps) else values, kind, narrow=narrow)


def _truth(column: Column) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where it is true, and where it is missing."""
    gaps = np.isnan(column.values)
    return (column.values != 0) & ~gaps, gaps


def is_flag(column: Column) -> bool:
    values = column.values
    return column.kind == "flag" or bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def negation(column: Column) -> Column:
    true, gaps = _truth(column)
    return _flags(~true, gaps)


def either(left: Column, right: Column) -> Column:
    """True or missing is true, whatever the missing value is."""
    (a, a_gaps), (b, b_gaps) = _truth(left), _truth(right)
    return _flags(a | b, (a_gaps | b_gaps) & ~(a | b))


def both(left: Column, right: Column) -> Column:
    return negation(either(negation(left), negation(right)))


def only_one(left: Column, right: Column) -> Column:
    (a, a_gaps), (b, b_gaps) = _truth(left), _truth(right)
    return _flags(a ^ b, a_gaps | b_gaps)


def is_missing(column: Column) -> Column:
    gaps = column.missing() if column.kind == "other" else np.isnan(column.values)
    return Column(np.asarray(gaps), "flag")


def choice(condition: Column, yes: Column, no: Column) -> Column:
    """Missing where the condition is, or the value that it chooses."""
    true, gaps = _truth(condition)
    if "other" not in (yes.kind, no.kind):
        values = np.where(gaps, np.nan, np.where(true, yes.doubles(), no.doubles()))
        return Column(values, _common_kind([yes, no]), narrow=yes.narrow or no.narrow)
    lacking = [is_missing(each).values for each in (yes, no)]
    sides = [each for each, gap in zip((yes, no), lacking, strict=True) if not gap.all()] or [yes]
    arrays = [np.asarray(each.given("objects")) for each in (sides[0], sides[-1])]
    if any(pd.api.types.infer_dtype(each.ravel()) == "string" for each in arrays):
        arrays = [each.astype(str) for each in arrays]
    return adopt(np.where(true, *arrays)).blank(gaps | np.where(true, *lacking))


def selection(conditions: Sequence[Column], values: Sequence[Column], default: Column) -> Column:
    for condition, value in zip(conditions[::-1], values[::-1], strict=True):
        default = choice(condition, value, default)
    return default


def _differ(a: Any, b: Any) -> bool:
    a, b = (host_array(each, "").astype(np.float64) for each in (a, b))
    return a.shape == b.shape and not np.allclose(a, b, 1e-12, 0, equal_nan=True)


def on_paper(call: Callable[[Form], Any]) -> Any:
    """What a function that pirls cannot look into gives for whole numbers or flags.

    It may need their own types, to index with or to print, or be spoilt by them, as a cube that
    wraps is. Where doubles give other numbers, Python's own integers decide: they do both.
    """
    try:
        result = call("own")
    except Exception:
        with contextlib.suppress(Exception):
            return call("doubles")
        raise
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        if _differ(result, doubles := call("doubles")):
            result = doubles
            result = call("objects")
    return result
