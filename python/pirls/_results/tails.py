"""Wald tests and intervals, from SciPy's distributions. Infinite degrees of freedom are normal."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pirls._data.arrays import Floats
from pirls._errors import ArgumentError


class Comparison(NamedTuple):
    """A test of several parameters: "chi2" on `df`, or "F" on `df` and `df_residual`."""

    test: str
    statistic: float
    df: float
    df_residual: float
    p_value: float


def comparison(statistic: float, df: float, df_test: float, df_residual: float) -> Comparison:
    """From a statistic that is chi-squared, unless it rests on an estimate with `df_test`."""
    if np.isinf(df_test):
        p_value = special.chdtrc(df, max(statistic, 0))
        return Comparison("chi2", statistic, df, df_residual, float(p_value))
    p_value = special.fdtrc(df, df_test, max(statistic / df, 0))
    return Comparison("F", statistic / df, df, df_residual, float(p_value))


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


def exponentiated(table: pd.DataFrame, estimate: str) -> pd.DataFrame:
    """The estimate and its interval. Its error follows by the delta method, and tests stay."""
    with np.errstate(over="ignore", invalid="ignore"):
        changed = {name: np.exp(table[name]) for name in (estimate, "lower", "upper")}
        return table.assign(**changed, se=table.se * changed[estimate])
