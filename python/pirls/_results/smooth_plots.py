"""Drawing smooth terms: curves with bands, surfaces, and random effects."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pirls._results import tails
from pirls._results.byrow import ByRow
from pirls._results.coverage import far_from_rows
from pirls._results.smooths import Piece, piece_values, pieces, variable_names

Panel: TypeAlias = Callable[[Axes], None]

_OVERLAID, _NAMED = 5, 20  # the most curves in a panel, and levels on an axis


def _plain(text: object) -> str:
    """So that matplotlib reads no mathematics in it."""
    return str(text).replace("$", r"\$")


def _finish(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set_title(_plain(title), fontsize="medium" if len(title) < 48 else "small", wrap=True)
    axes.set(xlabel=_plain(across), ylabel=_plain(up))


class Drawing(NamedTuple):
    fit: ByRow
    level: float
    exponentiate: bool

    def values(self, piece: Piece) -> pd.DataFrame:
        table = piece_values(self.fit, piece, None, self.level)
        return tails.exponentiated(table, "effect") if self.exponentiate else table

    def edf(self, piece: Piece) -> str:
        return f"edf {self.fit.column_edf[piece.columns].sum():.1f}"

    def labels(self, piece: Piece) -> tuple[list[str], str]:
        """Of its variables, and of its effect."""
        names, by = variable_names(self.fit._about, piece.term)
        if by and not piece.spline.by:
            return names, f"{'exp(effect)' if self.exponentiate else 'Effect'} of a unit of {by}"
        return names, "exp(effect)" if self.exponentiate else "Effect on the linear predictor"


def _curves(drawing: Drawing, own: Sequence[Piece], axes: Axes) -> None:
    for k, term in enumerate(map(drawing.values, own)):
        axes.fill_between(term.x, term.lower, term.upper, color=f"C{k}", alpha=0.22, linewidth=0)
        axes.plot(term.x, term.effect, color=f"C{k}")
    if own[1:]:
        labels = [_plain(f"{each.level}, {drawing.edf(each)}") for each in own]
        axes.legend(axes.lines, labels, fontsize="small")
    axes.axhline(float(drawing.exponentiate), color="gray", linestyle=":", linewidth=1)
    (name,), up = drawing.labels(own[0])
    _finish(axes, own[0].term if own[1:] else f"{own[0].name}, {drawing.edf(own[0])}", name, up)


def _surface(drawing: Drawing, piece: Piece, term: pd.DataFrame, limit: float, axes: Axes) -> None:
    """Colours show the effect, and dashed lines its standard error, both on the link scale."""
    names, label = drawing.labels(piece)
    side = round(len(term) ** 0.5)
    grids = term.iloc[:, 0], term.iloc[:, 1], term.effect, term.se
    across, up, effect, se = (each.to_numpy().reshape(side, side) for each in grids)
    shown = se[~np.isnan(effect)]
    levels = MaxNLocator(20, steps=[1, 2, 2.5, 5, 10], symmetric=True).tick_values(-limit, limit)
    filled = axes.contourf(across, up, effect, levels, cmap="RdBu_r", extend="both")
    ticks = FuncFormatter(lambda x, _: f"{np.exp(x):.3g}") if drawing.exponentiate else None
    axes.figure.colorbar(filled, ax=axes, label=_plain(label), format=ticks)
    if shown.size and np.isfinite(shown).all() and shown.max() > 1.01 * shown.min() > 0:
        marks = np.unique([float(f"{each:.1g}") for each in np.quantile(shown, [0.5, 0.8, 0.95])])
        lines = axes.contour(across, up, se, marks, colors="0.25", linewidths=0.7, linestyles="--")
        axes.clabel(lines, fmt="s.e. %g", fontsize="x-small")
    rest = ", ".join(f"{name} = {term.iloc[0, k]:.3g}" for k, name in enumerate(names) if k > 1)
    _finish(axes, f"{piece.name}, {drawing.edf(piece)}" + (rest and f"\nat {rest}"), *names[:2])


def _effects(drawing: Drawing, piece: Piece, axes: Axes) -> None:
    term = drawing.values(piece).sort_values("effect")
    ranks, is_few = np.arange(1, len(term) + 1), len(term) <= _NAMED
    axes.vlines(ranks, term.lower, term.upper, alpha=0.6 if is_few else 0.25)
    axes.plot(ranks, term.effect, "o", markersize=5 if is_few else 2)
    axes.axhline(float(drawing.exponentiate), color="gray", linestyle=":", linewidth=1)
    if is_few:
        labels = [_plain(str(each)[:20]) for each in term.x]
        axes.set_xticks(ranks, labels, rotation=90 * (len(term) * max(map(len, labels)) > 30))
    (name,), up = drawing.labels(piece)
    across = name if is_few else f"{name}, in order of effect"
    _finish(axes, f"{piece.name}, {drawing.edf(piece)}", across, up)


def smooth_panels(drawing: Drawing, name: str) -> list[Panel]:
    """What draws each panel of a smooth term, or of one of its functions."""
    own = [each for each in pieces(drawing.fit._about) if name in (each.name, each.term)]
    if own[0].spline.groups:
        return [partial(_effects, drawing, each) for each in own]
    if len(own[0].spline.margins) == 1:
        groups = [own] if len(own) <= _OVERLAID else [[each] for each in own]
        return [partial(_curves, drawing, each) for each in groups]
    tables = [piece_values(drawing.fit, each, None, drawing.level) for each in own]
    for piece, table in zip(own, tables, strict=True):
        table.loc[far_from_rows(drawing.fit, piece, round(len(table) ** 0.5)), ["effect", "se"]] = (
            np.nan
        )
    # The least certain parts would take up the whole scale.
    known = [each.effect[~(each.se > each.se.quantile(0.9))] for each in tables]
    limit = float(np.nanmax(np.abs(np.concatenate(known)), initial=1e-12))
    return [partial(_surface, drawing, *each, limit) for each in zip(own, tables, strict=True)]
