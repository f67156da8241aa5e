"""A finished elastic-net path."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import Floats
from pirls._data.design import Call, Design
from pirls._errors import ArgumentError, choose
from pirls._inputs.arguments import flag
from pirls._inputs.predictors import Further
from pirls._results.heldout import batches_of, mean_deviance
from pirls._results.several import Several
from pirls._results.summary import Summary, heading

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHOICES = ("min", "1se")
_SHOWN = 100  # coefficients in a summary


@dataclass(eq=False, repr=False)
class Path(Several):
    """From `fit_path` or `glm_path`. Arrays have one entry a lambda. It holds no training data."""

    lambdas: Floats
    deviance: Floats
    objective: Floats
    nonzero: NDArray[np.int64]
    outcome: NDArray[np.str_]
    null_deviance: float
    backend: str
    passes: int
    # With cross-validation: the held-out deviance per unit of weight and its standard error, the
    # index where it is least, and that of the largest lambda within one standard error of it.
    cv_deviance: Floats | None = None
    cv_se: Floats | None = None
    index_min: int | None = None
    index_1se: int | None = None
    l1_ratio: float = math.nan
    alternatives: dict[float, "Path"] | None = None  # the path of each l1_ratio of a list
    _intercepts: Sequence[int] = (0,)  # among the design's columns; older pickles lack it

    def _chosen(self, index: int | str | None) -> Sequence[int]:
        if not isinstance(index, str):
            return super()._chosen(index)
        if (found := (self.index_min, self.index_1se)[choose("index", index, _CHOICES)]) is None:
            raise ArgumentError(
                f"{index!r} is chosen by cross-validation. Fix: fit the path with `folds`, or give "
                "the position of a lambda."
            )
        return [found]

    def _labels(self) -> Any:
        if not self.classes:
            return self.names
        return pd.MultiIndex.from_arrays([self.predictor, self.names], names=["predictor", "name"])

    def coef_table(
        self, index: int | str | None = None, *, exponentiate: bool = False
    ) -> pd.DataFrame:
        """The coefficients by name, in a column "coef".

        Args:
            index: The position of a lambda, "min" or "1se". Without it there is a column for each
                of those two, or if the path was not cross-validated for each lambda.
            exponentiate: Whether to give exp(coef).
        """
        if index is not None:
            chosen, headings = self._chosen(index), pd.Index(["coef"])
        elif self.cv_deviance is None:
            chosen, headings = self._chosen(None), pd.Index(self.lambdas, name="lambda")
        else:
            chosen, headings = [self._chosen(x)[0] for x in _CHOICES], pd.Index(_CHOICES)
        values = self.coef[[*chosen]].T
        values = np.exp(values) if flag(exponentiate, "exponentiate") else values
        return pd.DataFrame(values, self._labels(), headings)

    def summary(self, index: int | str | None = None) -> Summary:
        """The coefficients that are not zero, and the measures of fit, at `index`.

        By default it shows "min" and "1se", or without cross-validation five of the lambdas.
        """
        if index is None and self.cv_deviance is None:
            spread = np.linspace(0, len(self.coef) - 1, 5).round().astype(int)
            chosen = {f"[{k}]": k for k in spread.tolist()}
        else:
            asked = _CHOICES if index is None else [index]
            chosen = {x if isinstance(x, str) else f"[{x}]": self._chosen(x)[0] for x in asked}
        return PathSummary(self, chosen)

    def score(
        self,
        new: Any,
        y: Any = None,
        index: int | str | None = None,
        *,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        unseen: str = "error",
        backend: str = "auto",
    ) -> Any:
        """As `Fit.score`, at `index`, or without one an array with a value for each lambda."""
        chosen, about = self._chosen(index), self._about.taking(unseen)
        scale = "response" if self.classes else "link"

        def deviances(design: Design, response: Any) -> Floats:
            found = np.empty((len(chosen), design.rows))
            for k, out in zip(chosen, found, strict=True):
                values, _ = self._predict_design([k], design, response[2], scale, backend)
                with Call(design, "auto") as call:
                    model = call.context, self.family._handle, response
                    out[:] = _core.deviances_of(*model, values.ravel())
            return found

        offset = about.offset_of(offset, exposure)
        batches = batches_of(about, new, y, weights, offset, Further({}, {}, {}))
        scores = mean_deviance(batches, deviances, unseen == "nan")
        return scores if index is None else float(scores[0])

    def plot(self) -> "Figure":
        """The coefficients against lambda, but for the intercept and those that stay zero."""
        from pirls._results.plots import path_plot

        names = [*map(":".join, zip(self.predictor, self.names, strict=True))]
        width = self.coef.shape[1] // len(self.classes or [None])
        is_intercept = np.isin(np.arange(len(names)) % width, self._intercepts)
        return path_plot(
            self.lambdas,
            np.where(is_intercept, 0, self.coef),
            names if self.classes else self.names,
            (self.index_min, self.index_1se),
        )

    def plot_cv(self) -> "Figure":
        """The held-out deviance against lambda."""
        from pirls._results.plots import cv_plot

        if self.cv_deviance is None or self.cv_se is None:
            raise ArgumentError("the path was not cross-validated. Fix: fit it with `folds`.")
        return cv_plot(self.lambdas, self.cv_deviance, self.cv_se, (self.index_min, self.index_1se))

    def __repr__(self) -> str:
        rows, columns = self.coef.shape
        return f"<pirls.Path: {self.family.name}, {rows} lambdas, {columns} coefficients>"


class PathSummary(Summary):
    """A column for each chosen lambda. A dot is a coefficient of zero."""

    def __init__(self, path: Path, chosen: Mapping[str, int]) -> None:
        at = [*chosen.values()]
        coef = path.coef[at].T
        used = np.flatnonzero(coef.any(axis=1))
        shown = np.sort(used[np.argsort(-np.abs(coef[used]).max(axis=1), kind="stable")[:_SHOWN]])
        names = [*map(":".join, path._labels())] if path.classes else path.names
        explained = (1 - path.deviance / (path.null_deviance or math.nan)).round(12) + 0
        measures = {
            "Lambda": path.lambdas,
            "Not zero": path.nonzero,
            "Deviance explained": explained,
        }
        if path.cv_deviance is not None and path.cv_se is not None:
            measures |= {"Held-out deviance": path.cv_deviance, "  its std. error": path.cv_se}
        self._above = heading(path._about)
        if not math.isnan(path.l1_ratio):
            others = ", ".join(f"{each:g}" for each in path.alternatives or ())
            self._above.append(
                f"L1 ratio: {path.l1_ratio:g}" + f", the best of {others}" * bool(others)
            )
        self._above.append("")
        self._table = [
            ("", *chosen, ""),
            *((name, *(f" {x:.5g}" for x in each[at]), "") for name, each in measures.items()),
            ("",) * (len(at) + 2),
            *((names[j], *(f" {x:.4g}" if x else "." for x in coef[j]), "") for j in shown),
        ]
        self._below = ["---"]
        if len(shown) < len(coef):
            smaller = f", and {len(used) - len(shown)} smaller ones" * (len(used) > len(shown))
            self._below.append(f"Coefficients not shown: {len(coef) - len(used)} of zero{smaller}")
        outcomes = ", ".join(dict.fromkeys(path.outcome[at].tolist()))
        self._below.append(
            f"Outcome: {outcomes} ({len(path.lambdas)} lambdas, {path.backend} backend)"
        )
