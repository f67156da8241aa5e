"""Wald tests and intervals, from SciPy's distributions. Infinite degrees of freedom are normal."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pirls._data.arrays import Floats
from pirls._errors import ArgumentError


def tests(coef: Floats, se: Floats, df: float | Floats) -> tuple[Floats, Floats]:
    """coef / se, and its two-sided p-value."""
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = coef / se
    below = -np.abs(statistic)
    return statistic, 2 * (special.ndtr(below) if np.isinf(df).all() else special.stdtr(df, below))


def quantile(level: float, df: float | Floats) -> Any:
    """The half width of an interval, in standard errors."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ArgumentError(f"`level` is {level!r:.40}. Fix: give a probability such as 0.95.")
    tail = (1 - level) / 2
    return -(special.ndtri(tail) if np.isinf(df).all() else special.stdtrit(df, tail))


def table(coef: Floats, se: Floats, df: float | Floats, level: float, index: Any) -> pd.DataFrame:
    margin = quantile(level, df) * se
    values = coef, se, *tests(coef, se, df), coef - margin, coef + margin
    columns = ["coef", "se", "statistic", "p_value", "lower", "upper"]
    return pd.DataFrame(np.column_stack([each.ravel() for each in values]), index, columns)
