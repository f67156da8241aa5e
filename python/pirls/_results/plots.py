"""Plots of diagnostics, smooths and paths."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from pirls._data.arrays import Floats

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("plots need matplotlib. Fix: pip install matplotlib") from error

# The positions on a path of the least held-out deviance, and of that within one standard error.
_Choices: TypeAlias = tuple[int | None, int | None]

_LABELLED = 3


def _trend(axes: Axes, x: Floats, y: Floats) -> None:
    """The means of y over equal shares of all the rows, drawn or not."""
    shares = np.array_split(np.argsort(x), int(np.clip(len(x) ** 0.5 / 2, 1, 25)))
    if len(shares) > 1:
        axes.plot([x[s].mean() for s in shares], [y[s].mean() for s in shares], color="C3")


def _scatter(
    axes: Axes, x: Floats, y: Floats, rank: Floats, labels: NDArray[Any], most: int
) -> None:
    """Draw a spread of the rows with those of highest `rank`, and label the very highest."""
    extremes = np.argsort(rank)[::-1][: max(most // 10, _LABELLED)]
    spread = np.random.default_rng(0).choice(len(x), min(len(x), most), replace=False)
    shown = np.union1d(extremes, spread)
    axes.scatter(x[shown], y[shown], s=12, alpha=0.7 if len(shown) < 500 else 0.3, linewidths=0)
    _label(axes, np.column_stack([x, y])[extremes[:_LABELLED]], labels[extremes[:_LABELLED]])


def _label(axes: Axes, points: Floats, labels: NDArray[Any]) -> None:
    """Write on the side that has room, and leave out a label that would cover an earlier one."""
    axes.autoscale_view()
    places = axes.transLimits.transform(points)
    for k, (point, place, label) in enumerate(zip(points, places, labels, strict=True)):
        if (np.abs(places[:k] - place) < (0.15, 0.04)).all(axis=1).any():
            continue
        shift, side = (4, "left") if place[0] < 0.5 else (-4, "right")
        axes.annotate(
            str(label),
            point,
            xytext=(shift, 0),
            textcoords="offset points",
            ha=side,
            va="center",
            fontsize="small",
            parse_math=False,
        )


def diagnostics(
    eta: Floats,
    deviance: Floats,
    pearson: Floats,
    leverage: Floats,
    labels: NDArray[Any],
    dispersion: float,
    max_points: int,
) -> Figure:
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sqrt(dispersion * (1 - leverage))
        standard, pearson = deviance / spread, pearson / spread
    # Rows of no weight, of full leverage or at infinity have no residual to speak of.
    used = np.isfinite(eta + standard + pearson) & (leverage > 0) & (leverage < 1 - 1e-10)
    eta, deviance, leverage, standard, pearson, labels = (
        each[used] for each in (eta, deviance, leverage, standard, pearson, labels)
    )
    size = np.abs(standard)
    quantiles = special.ndtri((np.argsort(np.argsort(standard)) + 0.5) / max(len(size), 1))
    influence = pearson**2 * leverage / (1 - leverage)

    figure, grid = pyplot.subplots(2, 2, figsize=(9, 7), layout="constrained")
    standardized = "Standardized deviance residual"
    panels = [
        ("Residuals and fit", "Linear predictor", "Deviance residual", eta, deviance, size),
        ("Normal Q-Q", "Normal quantile", standardized, quantiles, standard, size),
        (
            "Scale and location",
            "Linear predictor",
            "√|standardized residual|",
            eta,
            size**0.5,
            size,
        ),
        ("Influence", "Leverage", "Standardized Pearson residual", leverage, pearson, influence),
    ]
    for axes, (title, across, up, x, y, rank) in zip(grid.flat, panels, strict=True):
        axes.set(title=title, xlabel=across, ylabel=up)
        _scatter(axes, x, y, rank, labels, max_points)
    _trend(grid[0, 0], eta, deviance)
    _trend(grid[1, 0], eta, size**0.5)
    for axes, slope in ((grid[0, 0], 0), (grid[0, 1], 1), (grid[1, 1], 0)):
        axes.set_xlim(axes.get_xlim())
        axes.axline((0, 0), slope=slope, color="gray", linestyle=":", linewidth=1)
    return figure


def joint_plots(
    eta: Floats, residuals: Floats, labels: NDArray[Any], kind: str, max_points: int
) -> Figure:
    used = np.isfinite(eta + residuals)
    eta, residuals, labels = eta[used], residuals[used], labels[used]
    quantiles = special.ndtri((np.argsort(np.argsort(residuals)) + 0.5) / max(len(eta), 1))
    figure, grid = pyplot.subplots(1, 2, figsize=(9, 3.7), layout="constrained")
    panels = [
        ("Residuals and fit", "First linear predictor", eta, 0),
        ("Normal Q-Q", "Normal quantile", quantiles, 1 if kind == "quantile" else residuals.std()),
    ]
    for axes, (title, across, x, slope) in zip(grid, panels, strict=True):
        axes.set(title=title, xlabel=across, ylabel=f"{kind.capitalize()} residual")
        _scatter(axes, x, residuals, np.abs(residuals), labels, max_points)
        axes.set_xlim(axes.get_xlim())
        axes.axline((0, 0), slope=slope, color="gray", linestyle=":", linewidth=1)
    _trend(grid[0], eta, residuals)
    return figure


def term_plots(smooths: Sequence[tuple[str, float, pd.DataFrame]]) -> Figure:
    """Each smooth is its name, its edf and its curve."""
    across = min(len(smooths), 2 if len(smooths) <= 4 else 3)
    down = -(-len(smooths) // across)
    figure = pyplot.figure(figsize=(4.5 * across, 3.5 * down), layout="constrained")
    for k, (name, edf, term) in enumerate(smooths, 1):
        axes = figure.add_subplot(down, across, k)
        axes.fill_between(term.x, term.lower, term.upper, alpha=0.25, linewidth=0)
        axes.plot(term.x, term.effect)
        axes.axhline(0, color="gray", linestyle=":", linewidth=1)
        axes.set_title(f"{name}, edf {edf:.1f}", parse_math=False)
        axes.set_ylabel("Effect on the linear predictor")
    return figure


def _against_lambda(
    lambdas: Floats, choices: _Choices, up: str
) -> tuple[Figure, Axes, NDArray[Any]]:
    """Axes with the cross-validated choices marked, and the order of the positive lambdas."""
    figure, axes = pyplot.subplots(figsize=(7.5, 4.5), layout="constrained")
    axes.set(xscale="log", xlabel="Lambda", ylabel=up)
    styles = ("least held-out deviance", "--"), ("within one s.e.", ":")
    for index, (label, style) in zip(choices, styles, strict=True):
        if index is not None:
            axes.axvline(lambdas[index], color="gray", linestyle=style, label=label)
    order = np.argsort(lambdas)
    return figure, axes, order[lambdas[order] > 0]


def path_plot(lambdas: Floats, coef: Floats, names: Sequence[str], choices: _Choices) -> Figure:
    figure, axes, order = _against_lambda(lambdas, choices, "Coefficient")
    coef = coef[order]
    # A coefficient that is never zero is unpenalized, unless that goes for all of them.
    shrunk = (coef == 0).any(axis=0) | coef.all()
    sizes = np.abs(coef).max(axis=0, initial=0) * shrunk
    for rank, j in enumerate(np.argsort(-sizes)[: np.count_nonzero(sizes)]):
        named = {"label": names[j].replace("$", r"\$"), "zorder": 3}
        style: dict[str, Any] = named if rank < 10 else {"color": "lightgray", "linewidth": 0.8}
        axes.plot(lambdas[order], coef[:, j], **style)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper", fontsize="small")
    return figure


def cv_plot(lambdas: Floats, cv_deviance: Floats, cv_se: Floats, choices: _Choices) -> Figure:
    figure, axes, order = _against_lambda(lambdas, choices, "Held-out deviance per unit of weight")
    order = order[np.isfinite(cv_deviance + cv_se)[order]]
    points = lambdas[order], cv_deviance[order], cv_se[order]
    axes.errorbar(*points, fmt=".", color="C3", ecolor="lightgray")
    axes.legend()
    return figure
