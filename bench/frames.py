"""Models of data frames as users hold them, for the benchmarks of whole calls."""

import functools
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import flights
import pirls
import workloads

REPEATS = 30


@dataclass
class Call:
    formula: str
    frame: pd.DataFrame
    family: str
    _converged: Any = field(default=None, repr=False)

    def fit(self, backend: str, **options: Any) -> pirls.Fit:
        with warnings.catch_warnings(action="ignore", category=pirls.SeparationWarning):
            return pirls.glm(self.formula, self.frame, self.family, backend=backend, **options)

    def error(self, fit: pirls.Fit) -> float:
        """From a fully converged fit on the CPU, whose infinite and aliased columns must match."""
        self._converged = self._converged or self.fit("cpu", tolerance=1e-10)
        coef, se = np.asarray(self._converged.coef), np.asarray(self._converged.se)
        own, finite = np.asarray(fit.coef), np.isfinite(coef)
        if not np.array_equal(own[~finite], coef[~finite], equal_nan=True):
            return np.inf
        return float(np.max(np.abs(own[finite] - coef[finite]) / np.fmax(np.abs(coef), se)[finite]))


@functools.cache
def _table(pooled: bool) -> pd.DataFrame:
    return flights.pool(_table(False)) if pooled else flights.table()


def of_flights(
    repeats: int, pooled: bool = True, strings: bool = False, aircraft: bool = False
) -> Call:
    """The frame has the aircraft whether or not the model does."""
    names = [*flights.factors("month"), "tailnum"]
    frame = _table(pooled)[["late", *flights.NUMBERS, *names]]
    frame = frame.astype(dict.fromkeys(names, "str" if strings else "category"))
    terms = [*flights.NUMBERS, *(names if aircraft else names[:-1])]
    frame = pd.concat([frame] * repeats, ignore_index=True)
    return Call("late ~ " + " + ".join(terms), frame, "binomial")


def _of_matrix(X: Any, family: str, **others: Any) -> Call:
    """X is column-major, and its first column is the intercept."""
    names = [f"x{j}" for j in range(1, X.shape[1])]
    frame = pd.DataFrame(X[:, 1:], columns=names, copy=False).assign(**others)
    return Call("y ~ " + " + ".join(names), frame, family)


def of_numbers(rows: int, columns: int) -> tuple[Call, Any]:
    """A logistic model, and its design as one array."""
    X, y = workloads.dense(rows, columns, "logistic")
    X = np.asfortranarray(X)
    return _of_matrix(X, "binomial", y=y), X


def of_levels(rows: int) -> tuple[Call, Call]:
    """A Poisson model of 16 numbers, without and with a factor of ten rows a level on average."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((17, rows)).T
    workloads.correlate(X)
    g = rng.integers(rows // 10, size=rows)
    eta = X[:, 1:] @ rng.normal(0, 0.1, 16) + rng.normal(0, 0.5, rows // 10)[g]
    without = _of_matrix(X, "poisson", y=rng.poisson(np.exp(eta)), g=pd.Categorical(g))
    return without, Call(without.formula + " + g", without.frame, "poisson")
