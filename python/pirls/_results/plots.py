"""Plots of diagnostics, smooths and paths."""

from collections.abc import Callable, Sequence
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
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("plots need matplotlib. Fix: pip install matplotlib") from error

# The positions on a path of the least held-out deviance, and of that within one standard error.
_Choices: TypeAlias = tuple[int | None, int | None]

_LABELLED = 3
_MOST_LEVELS = 30  # in one panel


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


def term_plots(panels: Sequence[Callable[[Axes], None]]) -> Figure:
    """Each of them draws one panel."""
    figure, each = _panels(len(panels))
    for axes, draw in zip(each, panels, strict=True):
        draw(axes)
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
    sizes = np.abs(coef).max(axis=0, initial=0)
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


def _text(value: Any) -> str:
    return str(value).replace("$", r"\$")


def _exposure_bars(axes: Axes, x: Any, exposure: Any, width: float = 0.7) -> None:
    """In the lower part of the panel, behind it, on an axis of their own."""
    bars = axes.twinx()
    bars.bar(x, exposure, width, color="0.88", linewidth=0)
    top = float(np.max(exposure)) or 1.0
    bars.set_ylim(0, 3 * top)
    bars.set_yticks([t for t in MaxNLocator(3).tick_values(0, top) if t <= 1.2 * top])
    bars.set_ylabel("Exposure", color="0.4", loc="bottom")
    bars.tick_params(axis="y", colors="0.4")
    axes.set_zorder(bars.get_zorder() + 1)
    axes.patch.set_visible(False)


def draw_factor(name: str, term: pd.DataFrame, exponentiate: bool, axes: Axes) -> None:
    """A base level is hollow, and one without a finite effect says so."""
    suffix, neutral = "", float(exponentiate)
    if len(term) > _MOST_LEVELS:
        suffix = f", {_MOST_LEVELS} of {len(term):,} levels"
        size = term.get("exposure", -term.se).mask(term.se == 0, np.inf)
        term = term.iloc[np.sort(np.argsort(-size.to_numpy(), kind="stable")[:_MOST_LEVELS])]
    x, is_base = np.arange(len(term)), (term.se == 0).to_numpy()
    is_finite = (
        np.isfinite(term.effect.to_numpy()) & ~(exponentiate & (term.effect == 0)).to_numpy()
    )
    axes.axhline(neutral, color="gray", linestyle=":", linewidth=1)
    axes.vlines(x[is_finite], term.lower[is_finite], term.upper[is_finite], color="C0")
    for chosen, face in (is_finite & ~is_base, "C0"), (is_finite & is_base, "white"):
        axes.plot(
            x[chosen], term.effect[chosen], "o", color="C0", markerfacecolor=face, markersize=5
        )
    for k, value in zip(x[~is_finite], term.effect[~is_finite], strict=True):
        word = "NA" if np.isnan(value) else "+inf" if value > 0 else "0" if exponentiate else "-inf"
        axes.annotate(word, (k, neutral), ha="center", va="bottom", color="C3", fontsize="small")
    labels = [*map(_text, term.index)]
    slant: dict[str, Any] = {}
    if len(labels) * (1 + max(map(len, labels))) > 42:
        slant = (
            {"rotation": 90, "fontsize": "x-small"}
            if len(labels) > 14
            else {"rotation": 40, "ha": "right"}
        )
    axes.set_xticks(x, labels, **slant)
    axes.set_xlim(-0.6, len(x) - 0.4)
    axes.set_title(name + suffix, parse_math=False)
    axes.set_ylabel("exp(effect)" if exponentiate else "Effect on the linear predictor")
    if "exposure" in term:
        _exposure_bars(axes, x, term.exposure)


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    across = min(count, 2 if count <= 4 else 3)
    down = -(-count // across)
    size = (6.5, 4.2) if count == 1 else (4.8 * across, 3.5 * down)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(down, across, k + 1) for k in range(count)]


def calibration_plot(table: pd.DataFrame) -> Figure:
    """A table of classes gets a panel for each."""
    parts = (
        [(f"Class {k}", x.droplevel(0)) for k, x in table.groupby(level=0, sort=False)]
        if table.index.nlevels > 1
        else [("Actual against expected", table)]
    )
    figure, each = _panels(len(parts))
    for axes, (title, bands) in zip(each, parts, strict=True):
        axes.plot(bands.index, bands.expected, "-s", color="C1", markersize=4, label="expected")
        errors = bands.upper - bands.actual
        axes.errorbar(bands.index, bands.actual, errors, fmt="o", markersize=5, label="actual")
        axes.set(xlabel="Band of prediction", ylabel="Response per unit of exposure")
        axes.xaxis.set_major_locator(
            MaxNLocator(min(len(bands), 10) + 1, integer=True, min_n_ticks=1)
        )
        axes.set_xlim(0.4, len(bands) + 0.6)
        axes.set_title(title, parse_math=False)
        _exposure_bars(axes, bands.index, bands.exposure)
    each[0].legend(loc="upper left")
    return figure
