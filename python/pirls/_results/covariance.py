"""What a covariance is asked for with, and what is known of it afterwards."""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pirls import _core
from pirls._data.arrays import Floats
from pirls._data.design import Design
from pirls._errors import ArgumentError, warn

ADJUSTMENTS = ("auto", "plain", "none", "fixest")  # as the header's pirls_adjustment


class Errors(NamedTuple):
    """A covariance or its standard errors, the df of their tests, and lines for a summary."""

    values: Floats
    df: float
    notes: tuple[str, ...] = ()


class Clustered(np.ndarray[Any, np.dtype[np.float64]]):
    """A covariance whose tests have their own degrees of freedom, while it is unchanged."""

    _made: tuple[int, float, tuple[str, ...]] | None  # a checksum, the df and the notes

    @classmethod
    def of(cls, errors: Errors) -> "Clustered":
        matrix = errors.values.view(cls)
        matrix._made = _checksum(matrix), errors.df, errors.notes
        return matrix

    def __array_finalize__(self, source: Any) -> None:
        self._made = getattr(source, "_made", None)

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        return array if array.ndim else array[()]

    def __reduce_ex__(self, protocol: Any) -> Any:
        plain = np.asarray(self)
        tests = tests_of(self)
        return (Clustered.of, (Errors(plain, *tests),)) if tests else plain.__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _checksum(matrix: Floats) -> int:
    return zlib.crc32(matrix.tobytes())


def tests_of(cov: Any) -> tuple[float, tuple[str, ...]] | None:
    """The degrees of freedom and the notes that a matrix carries."""
    if isinstance(cov, Clustered) and cov._made and cov._made[0] == _checksum(cov):
        return cov._made[1:]
    return None


def ways_of(groups: Any, design: Design) -> list[Any]:
    """The labels of each way of clustering. A list with one for each row is a single way."""
    if isinstance(groups, pd.DataFrame):
        return [column for _, column in groups.items()]
    if not isinstance(groups, list | tuple) or not 0 < len(groups) <= 4 * _core.MAX_WAYS:
        return [] if groups is None else [groups]
    rows = design.rows, design.rows if design.kept is None else len(design.kept)
    are_ways = all(isinstance(each, str) or np.iterable(each) for each in groups)
    return [*groups] if are_ways and len(groups) not in rows else [groups]


def ways_named(ways: list[Any]) -> str:
    names = [x if isinstance(x, str) else getattr(x, "name", None) or "labels" for x in ways]
    return ", ".join(map(str, names))


def model_errors(fit: _core.Fit, matrix: Floats, small_sample: str) -> Errors:
    """The model's covariance has a factor only if fixest's is asked for."""
    if small_sample != "fixest":
        return Errors(matrix, fit.df_test)
    if not (absorption := fit._absorption()):
        raise ArgumentError(
            "the model's covariance has fixest's factor only with absorbed effects. Fix: leave out "
            "`small_sample`, or ask for a sandwich."
        )
    note = f"Small-sample factor {(factor := absorption['small_sample']):.5g} as in fixest"
    return Errors(matrix * factor, fit.df_test, (note,))


def described(asked: _core.Sandwich, kind: str, ways: list[Any]) -> Errors:
    """Of a sandwich that has been written."""
    adjusted, notes = asked.adjusted, []
    if ways:
        notes.append(f"Clustered by {ways_named(ways)}")
    adjustment = ADJUSTMENTS[adjusted["adjustment"]]
    if adjustment == "fixest" and kind in ("HC1", "cluster"):
        terms = f"K = {adjusted['parameters']:.10g}"
        terms += f", G = {adjusted['clusters']:.0f}" if ways else ""
        tests = "normal tests" if math.isinf(df := adjusted["df"]) else f"t tests on {df:.10g} df"
        notes.append(
            f"Small-sample factor {adjusted['factor']:.5g} as in fixest ({terms}), {tests}"
        )
    elif ways:
        factor = "none" if adjustment == "none" else "G / (G - 1)" + " for each" * (len(ways) > 1)
        notes.append(f"Small-sample factor: {factor}")
    if adjusted["indefinite"]:
        notes.append("The covariance is indefinite, so some variances are too small or negative.")
        warn(
            f"{notes[-1]} That happens where some way of clustering has few clusters. Fix: cluster "
            "in fewer ways, or take the largest of the one-way standard errors.",
            UserWarning,
        )
    return Errors(asked.matrix, adjusted["df"], (*notes,))
