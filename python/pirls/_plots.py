"""Diagnostic plots."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("plots need matplotlib. Fix: pip install matplotlib") from error

if TYPE_CHECKING:
    from pirls._results import Fit, Floats

_LABELLED = 3


def _trend(axes: Axes, x: "Floats", y: "Floats") -> None:
    """The means of y over equal shares of all the rows, drawn or not."""
    shares = np.array_split(np.argsort(x), int(np.clip(len(x) ** 0.5 / 2, 1, 25)))
    if len(shares) > 1:
        axes.plot([x[s].mean() for s in shares], [y[s].mean() for s in shares], color="C3")


def _scatter(
    axes: Axes, x: "Floats", y: "Floats", rank: "Floats", labels: NDArray[Any], most: int
) -> None:
    """Draw a spread of the rows with those of highest `rank`, and label the very highest."""
    extremes = np.argsort(rank)[::-1][: max(most // 10, _LABELLED)]
    spread = np.random.default_rng(0).choice(len(x), min(len(x), most), replace=False)
    shown = np.union1d(extremes, spread)
    axes.scatter(x[shown], y[shown], s=12, alpha=0.7 if len(shown) < 500 else 0.3, linewidths=0)
    _label(axes, np.column_stack([x, y])[extremes[:_LABELLED]], labels[extremes[:_LABELLED]])


def _label(axes: Axes, points: "Floats", labels: NDArray[Any]) -> None:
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


def diagnostics(fit: "Fit", max_points: int) -> Figure:
    eta, deviance, leverage = fit.predict(scale="link"), fit.residuals(), fit.leverage()
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sqrt(fit.dispersion * (1 - leverage))
        standard, pearson = deviance / spread, fit.residuals("pearson") / spread
    # Rows of no weight, of full leverage or at infinity have no residual to speak of.
    used = np.isfinite(eta + standard + pearson) & (leverage > 0) & (leverage < 1 - 1e-10)
    eta, deviance, leverage, standard, pearson, labels = (
        each[used] for each in (eta, deviance, leverage, standard, pearson, fit.row_labels)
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
