"""The smooth terms of a fit: their tables, and their values with bands."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pirls import _core
from pirls._data.arrays import Floats, host_array
from pirls._data.levels import Levels
from pirls._data.names import JointNames, Names
from pirls._data.tables import is_frame
from pirls._errors import ArgumentError, choose, listing
from pirls._expressions.margins import product_rows
from pirls._expressions.splines import Spline
from pirls._expressions.variable import parse_code, unparsed
from pirls._formulas.joint import JointRecipe
from pirls._inputs.about import About
from pirls._results import tails
from pirls._results.byrow import ByRow

_FREE, _PENALIZED, _RANDOM = range(3)
_POINTS = 200, 40  # along a curve, and each side of a surface


class Piece(NamedTuple):
    """One function of a smooth term: the term itself, or its copy for a level of `by`."""

    name: str
    term: str
    level: Any
    spline: Spline
    columns: slice
    reduced: bool

    @property
    def means(self) -> Floats | None:
        """Of its columns, if those are still to be centred."""
        if self.spline.centring != "middle":
            return None
        return np.asarray(self.spline.constraint(self.reduced).T @ np.asarray(self.spline.means))


def pieces(about: About) -> Iterator[Piece]:
    for term, spline in about.splines.items():
        columns, reduced = spline.place(term, about.names or ())
        width = (columns.stop - columns.start) // spline.copies
        for k, name in enumerate(spline.copy_names(term)):
            own = slice(columns.start + k * width, columns.start + (k + 1) * width)
            yield Piece(name, term, spline.by[k] if spline.by else None, spline, own, reduced)


def variable_names(about: About, term: str) -> tuple[list[str], str | None]:
    """Those of a smooth's variables as the formula has them, and that of its `by`."""
    assert about.recipe
    text = next(text for text, each in about.recipe.splines.items() if each is about.splines[term])
    tree, quoted = parse_code(text)
    count = about.splines[term].penalty_count
    if not isinstance(tree, ast.Call) or not (tree.args or tree.keywords):
        return [f"x{k}" for k in range(count)], None

    options = {each.arg: unparsed(each.value, quoted) for each in tree.keywords}
    names = [unparsed(each, quoted) for each in tree.args[:count]] or [options.get("x", "x")]
    is_clear = len({*names}) == count
    return names if is_clear else [f"x{k}" for k in range(count)], options.get("by")


def smooth_table(fit: ByRow) -> pd.DataFrame:
    rows, multipliers = {}, iter(fit.smoothing.tolist())
    for each in pieces(fit._about):
        own = tuple(next(multipliers) for _ in range(each.spline.penalty_count))
        rows[each.name] = fit.column_edf[each.columns].sum(), own if own[1:] else own[0]
    return pd.DataFrame([*rows.values()], [*rows], ["edf", "smoothing"])


def _constant(about: About, column: int) -> Floats | None:
    """The coefficients that add 1 to the predictor of that column, if the terms show them."""
    names, recipe, first = Names.of(about.names or ()), about.recipe, 0
    constant = np.zeros(len(names))
    if isinstance(names, JointNames) and isinstance(recipe, JointRecipe) and about.layout:
        predictor = names.predictors[column]
        if about.layout.is_ordinal:
            constant[names.ranges[predictor].stop :] = -1
            return constant
        first, names = names.ranges[predictor].start, names.parts[predictor]
        recipe = recipe.parts[about.layout.uses[predictor] or 0]
    assert recipe
    for (_, members), (_, span) in zip(recipe.terms, names.spans, strict=False):
        splines = [recipe.splines.get(recipe.variables[k].text) for k, _ in members]
        if all(
            not reduced and (spline.centring == "middle" if spline else recipe.levels[k])
            for (k, reduced), spline in zip(members, splines, strict=True)
        ):
            constant[first + span.start : first + span.stop] = 1
            return constant
    return None


def has_estimated_dispersion(fit: _core.Fit) -> bool:
    return bool(np.isfinite(fit.df_test) or (fit._mixture() and fit.dispersion != 1))


def smooth_tests(fit: ByRow) -> pd.DataFrame:
    terms, names = [], []
    for each in pieces(fit._about):
        spline, first = each.spline, each.columns.start
        kind = _PENALIZED if spline.leaves_nothing_free(each.reduced) else _FREE
        centring = each.means, _constant(fit._about, first)
        terms.append(
            (first, each.columns.stop - first, _RANDOM if spline.groups else kind, *centring)
        )
        names.append(each.name)
    values = fit._test_smooths(terms) if terms else np.zeros((0, 4))
    table = pd.DataFrame(values, names, ["edf", "df", "statistic", "p_value"])
    scale = table.df if has_estimated_dispersion(fit) else 1
    return table.assign(statistic=table.statistic / scale)


def _points(spline: Spline, names: list[str], x: Any) -> list[Floats]:
    """By default a grid over the first two variables, with any others in mid-range."""
    count = len(spline.margins)
    if x is None:
        sides = [each.grid(_POINTS[count > 1]) for each in spline.margins[:2]]
        sides += [each.grid(3)[1:2] for each in spline.margins[2:]]
        return [each.ravel() for each in np.meshgrid(*sides, indexing="ij")]
    wrong = ArgumentError(
        f"`x` does not give {listing(names)}. Fix: pass a frame or a dict with those names, or an "
        "array with a column for each."
    )
    if is_frame(x) or isinstance(x, Mapping):
        if not {*names} <= {*(x if isinstance(x, Mapping) else x.columns)}:
            raise wrong
        at = np.broadcast_arrays(*(host_array(x[name], name).ravel() for name in names))
    elif (array := host_array(x, "x")).shape[-1:] == (count,) or count == 1:
        at = tuple(array.reshape(-1, count).T)
    else:
        raise wrong
    if not all(np.isfinite(each).all() for each in at):
        raise ArgumentError("`x` holds NaN or an infinity. Fix: give finite values.")
    return [*at]


def _basis(about: About, piece: Piece, x: Any) -> tuple[dict[str, Any], Floats]:
    """The points, and the piece's centred columns there."""
    spline = piece.spline
    if spline.groups:
        levels = spline.groups if x is None else Levels(np.ravel(np.asarray(x, object)).tolist())
        marks = levels.among(spline.groups)[:, None] == np.arange(spline.size)
        return {"x": [*levels]}, marks.astype(np.float64)
    names, _ = variable_names(about, piece.term)
    at = _points(spline, names, x)
    basis = product_rows(spline.margins, spline.bands(piece.reduced), at).toarray()
    points = dict(zip(names if names[1:] else ["x"], at, strict=True))
    return points, basis if (means := piece.means) is None else basis - means


def piece_values(fit: ByRow, piece: Piece, x: Any, level: float) -> pd.DataFrame:
    """An aliased column counts as zero, and one that runs away spoils the points that have it."""
    points, basis = _basis(fit._about, piece, x)
    columns = np.arange(piece.columns.start, piece.columns.stop)
    coef, covariance = fit.coef[columns], fit._covariance(columns)
    known = np.isfinite(coef)
    is_open, basis = basis[:, np.isinf(coef)].any(axis=1), basis[:, known]
    variances = np.sum(basis @ covariance[np.ix_(known, known)] * basis, axis=1)
    effect, se = np.where(is_open, np.nan, [basis @ coef[known], np.sqrt(variances.clip(0))])
    margin = tails.quantile(level, fit.df_test) * se
    band = {"effect": effect, "se": se, "lower": effect - margin, "upper": effect + margin}
    return pd.DataFrame({name + "_" * (name in band): at for name, at in points.items()} | band)


def smooth_names(about: About) -> list[str]:
    """Those that `smooth_term` takes."""
    return [*dict.fromkeys([*about.splines, *(each.name for each in pieces(about))])]


def smooth_term(fit: ByRow, name: str, x: Any, level: float) -> pd.DataFrame:
    choose("name", name, tuple(smooth_names(fit._about)))
    chosen = [each for each in pieces(fit._about) if name in (each.name, each.term)]
    tables = [piece_values(fit, each, x, level) for each in chosen]
    if chosen[0].name == name:
        return tables[0]
    for piece, table in zip(chosen, tables, strict=True):
        table.insert(0, "by", [piece.level] * len(table), allow_duplicates=True)
    return pd.concat(tables, ignore_index=True)
