"""Average marginal effects and contrasts: differences between the core's sums of predictions."""

import ast
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse

from pirls._data.arrays import Floats
from pirls._data.design import Design
from pirls._data.tables import Table, is_categorical, numbers
from pirls._errors import ArgumentError, DataError, LimitError, listing, quote, require
from pirls._expressions.variable import Variable, called_name, source_of
from pirls._formulas.absorbed import AbsorbedRecipe
from pirls._formulas.levels import MISSING, base_level
from pirls._formulas.recipe import Recipe
from pirls._inputs.about import About
from pirls._inputs.arguments import number
from pirls._inputs.data import as_design
from pirls._inputs.predictors import Further
from pirls._results.factors import factor_in
from pirls._results.heldout import on_host
from pirls._results.jumps import jumps, may_jump

SLOPE = "dy/dx"

_STEP = 1e-5  # of the variable's spread
_MOST_EFFECTS = 1000  # each takes a pass over the rows
_MANY_LEVELS = 256

Changes: TypeAlias = Mapping[Hashable, Any]

# From a design, its offset and weights: for each output its sum, and then that's derivatives.
Total: TypeAlias = Callable[[Design, Floats, Floats], Floats]


def _filled(column: pd.Series, value: Any, is_plain_factor: bool) -> Any:
    if np.ndim(value):
        return value
    if isinstance(value, str) and value == MISSING and not is_plain_factor:
        return column.where(np.zeros(len(column), bool))
    dtype = column.dtype
    if not (isinstance(dtype, pd.CategoricalDtype) and value in dtype.categories):
        if not is_plain_factor:
            return value
        dtype = pd.CategoricalDtype([value])
    codes = np.full(len(column), dtype.categories.get_loc(value))
    return pd.Categorical.from_codes(codes, dtype=dtype)


class TableRows:
    """Some complete rows of a table, whose design can be built again from other values."""

    def __init__(
        self, about: About, predictor: str | None, design: Design, offset: Floats, weights: Floats
    ) -> None:
        recipe, table = about.recipe, design.source
        assert recipe
        assert table is not None
        self._about, self._predictor, self.weights = about, predictor, weights
        self._codes = {v.text for v, x in zip(recipe.variables, recipe.levels, strict=True) if x}
        self._codes -= {name for v in recipe.variables if v.is_code for name in v.mentions()}
        names = [x for x in table.names if x in recipe.columns or x in about.family.columns]
        frame = pd.DataFrame({name: self._column(table, name) for name in names}, copy=False)
        self.frame = frame.set_axis(table.index) if names else pd.DataFrame(index=table.index)
        self.frame = self.frame if design.kept is None else self.frame[design.kept]
        self._given: Any = 0.0  # the offset that was an array
        if about.needs_offset:
            with np.errstate(invalid="ignore"):  # a row of no weight may have no exposure
                self._given = np.nan_to_num(offset - self.design({})[1], neginf=-np.inf)

    def _column(self, table: Table, name: Hashable) -> Any:
        """Labels are coded once, and not for each design."""
        if name not in self._codes:
            return table[name].array
        codes, levels = table.codes(name)
        return pd.Categorical.from_codes(codes, levels.as_index().rename(None))

    def column(self, name: Hashable) -> pd.Series:
        return self.frame[name]

    def design(self, changes: Changes) -> tuple[Design, Floats]:
        frame = self.frame.copy(deep=False)
        for name, value in changes.items():
            frame[name] = _filled(frame[name], value, name in self._codes)
        offset = 0.0 if self._about.needs_offset else None
        ((design, shift),) = self._about.new_designs(
            frame, offset, self._predictor, Further({}, {}, {})
        )
        if design.kept is not None:
            raise DataError(
                f"other values of {listing([*changes])} leave a term undefined in this row. Fix: "
                "give values that every row can take.",
                row=frame.index[~design.kept][:1].tolist()[0],
            )
        return design, on_host(shift, design.rows, 0) + self._given


@dataclass
class MatrixRows:
    """The same for the rows of an array, whose columns are taken to be unrelated."""

    matrix: scipy.sparse.csc_array
    names: Sequence[str]
    offset: Floats
    weights: Floats

    def column(self, name: Any) -> pd.Series:
        return pd.Series(self.matrix[:, [self.names.index(name)]].toarray().ravel())

    def design(self, changes: Changes) -> tuple[Design, Floats]:
        matrix = self.matrix
        for name, value in changes.items():
            j = self.names.index(name)
            column = np.broadcast_to(np.asarray(value, float), len(self.offset))[:, None]
            parts = matrix[:, :j], scipy.sparse.csc_array(column), matrix[:, j + 1 :]
            matrix = scipy.sparse.hstack(parts, "csc")
        return as_design(matrix)[0], self.offset


Rows: TypeAlias = TableRows | MatrixRows


class Effect(NamedTuple):
    """Of a variable: the contrasts of some values with the first, or without any its slope."""

    name: Hashable
    values: Sequence[Any] = ()
    is_transformed: bool = False

    @property
    def labels(self) -> list[str]:
        return [f"{each} - {self.values[0]}" for each in self.values[1:]] or [SLOPE]


def _is_step(variable: Variable) -> bool:
    """Whether it is a condition, perhaps inside I()."""
    nodes = (node for node in variable.nodes() if not isinstance(node, ast.Name | ast.Load))
    outer = next((node for node in nodes if called_name(node) != "I"), None)
    is_bitwise = isinstance(outer, ast.BinOp) and isinstance(outer.op, ast.BitAnd | ast.BitOr)
    return is_bitwise or isinstance(outer, ast.Compare | ast.BoolOp)


def variables_of(recipe: Recipe) -> dict[Hashable, list[int]]:
    """The columns that terms read, with the positions of the variables that read each.

    Those that absorbed effects read too are left out, since the effects have no covariance.
    """
    parts = getattr(recipe, "parts", {0: recipe}).values()
    used = {part.variables[k] for part in parts for _, members in part.terms for k, _ in members}
    absorbed = {
        name
        for each in (recipe.effects if isinstance(recipe, AbsorbedRecipe) else ())
        for k in (*each.members, each.slope)
        if k is not None
        for name in recipe.variables[k].mentions()
    }
    found: dict[Hashable, list[int]] = {}
    for k, variable in enumerate(recipe.variables):
        if variable in used:
            for name in sorted(variable.mentions() & recipe.columns - absorbed, key=str):
                found.setdefault(name, []).append(k)
    return found


def _usual_values(
    recipe: Recipe, name: Hashable, readers: list[int], batches: Callable[[], Iterator[Any]]
) -> Sequence[Any]:
    """Those to contrast, the base first, or none for a number."""
    frame = next(batches()).frame
    for k in readers:
        if (levels := recipe.levels[k]) and source_of(recipe.variables[k]) == name:
            base = base_level(factor_in(recipe, k, Table(frame[:1])), levels)
            return [levels[base], *levels.without(base)]
    if frame[name].dtype.kind == "b":
        return [False, True]
    if is_categorical(frame[name]):
        seen = pd.concat([each.column(name).drop_duplicates() for each in batches()])
        return seen.dropna().drop_duplicates().sort_values().tolist()
    if any(recipe.levels[k] or _is_step(recipe.variables[k]) for k in readers):
        raise _no_slope(name)
    for variable in filter(may_jump, (recipe.variables[k] for k in readers)):
        if jumps(recipe, variable, frame, name, _ranges([name], batches())[name]):
            raise _no_slope(name)
    return ()


def _no_slope(name: Hashable) -> ArgumentError:
    return ArgumentError(
        f"the predictions jump at some values of {quote(name)}, so it has no slope. Fix: give "
        f"values to contrast, as in margins({{{name!r}: [a, b]}})."
    )


def effects_of(
    asked: Any,
    known: Mapping[Any, list[int]],
    recipe: Recipe | None,
    batches: Callable[[], Iterator[Any]],
) -> list[Effect]:
    """From a name, several, or a dict of their values. None is all but the large factors."""
    is_one = isinstance(asked, str) or not np.iterable(asked)
    names = [*known] if asked is None else [asked] if is_one else [*asked]
    is_named = all(isinstance(name, Hashable) for name in names)
    require(is_named, "variables", asked, "the names of the data's columns")
    if unknown := [name for name in names if name not in known]:
        raise ArgumentError(
            f"no term of the model reads {listing(unknown)}, or an absorbed one does. Fix: name "
            f"columns of the data from these: {listing([*known]) or 'there are none'}."
        )
    effects = []
    for name in names:
        values: Any = asked[name] if isinstance(asked, Mapping) else None
        if values is None:
            values = _usual_values(recipe, name, known[name], batches) if recipe else ()
        elif isinstance(values, str) or not np.iterable(values) or len(values := [*values]) < 2:
            raise ArgumentError(
                f"{quote(name)} has the values {values!r:.40}. Fix: list two or more, the base "
                "first."
            )
        is_code = recipe is not None and any(recipe.variables[k].is_code for k in known[name])
        if asked is not None or (len(values) < _MANY_LEVELS and len(values) != 1):
            effects.append(Effect(name, values, is_code))
    if not effects:
        raise ArgumentError("no variable has an effect to give. Fix: name one that a term reads.")
    if (count := sum(len(each.labels) for each in effects)) > _MOST_EFFECTS:
        raise LimitError(
            f"there are {count:,} effects, and each takes a pass over the rows. Fix: name "
            f"{_MOST_EFFECTS:,} at most, and for a large factor the levels, as in "
            f"{{'g': ['a', 'b']}}."
        )
    return effects


def _numbers(rows: Rows, name: Hashable) -> Floats:
    return numbers(rows.column(name), name).astype(np.float64)


def _extent(x: Floats) -> tuple[float, float, float]:
    x = x[~np.isnan(x)]  # which a term such as x.fillna(0) allows
    return (-x.min(), x.max(), x.std()) if len(x) else (-np.inf, -np.inf, 0)


def _ranges(names: Sequence[Hashable], batches: Iterator[Rows]) -> dict[Hashable, Floats]:
    """The least and greatest value of each, and its greatest standard deviation in a batch."""
    found = [[_extent(_numbers(x, name)) for name in names] for x in (batches if names else ())]
    return dict(zip(names, np.max(found, axis=0) * [-1, 1, 1], strict=True)) if names else {}


def _slope(
    rows: Rows, effect: Effect, at: Changes, limits: Floats, total: Total, times: float
) -> Floats:
    """By central differences. A transform is never taken outside the range of the values."""
    x = _numbers(rows, effect.name)
    if effect.name in at:
        x = np.full(len(x), number(at[effect.name], f"at[{effect.name!r}]"))
    low, high = np.fmin.reduce(x, initial=limits[0]), np.fmax.reduce(x, initial=limits[1])
    spread = limits[2] or high - low or abs(high) or 1.0
    step = times * _STEP * spread
    if effect.is_transformed and low > 0:  # as for a logarithm
        step = step * np.clip(x / spread, 1e-4, 1)
    below, above = x - step, x + step
    if effect.is_transformed and low < high:
        below, above = np.maximum(below, low), np.minimum(above, high)
    weights = np.where(np.isnan(x), 0, rows.weights / (above - below))
    first, second = (total(*rows.design({**at, effect.name: v}), weights) for v in (below, above))
    return second - first


def average(
    effects: Sequence[Effect], at: Changes, batches: Callable[[], Iterator[Rows]], total: Total
) -> Floats:
    """For each label of each effect and each output: its value, and then that's derivatives."""
    ranges = _ranges([each.name for each in effects if not each.values], batches())

    def sums(rows: Rows, effect: Effect) -> Floats:
        if effect.values:
            each = [
                total(*rows.design({**at, effect.name: v}), rows.weights) for v in effect.values
            ]
            return np.array(each[1:]) - each[0]
        slope = functools.partial(_slope, rows, effect, at, ranges[effect.name], total)
        return np.array([slope(1), slope(2)] if effect.is_transformed else [slope(1)])

    found: list[Any] = [0.0] * len(effects)
    weight = 0.0
    for rows in batches():
        weight += rows.weights.sum()
        with np.errstate(invalid="ignore"):
            found = [before + sums(rows, each) for before, each in zip(found, effects, strict=True)]
    if not weight > 0:
        raise DataError("no row has a weight. Fix: give complete rows of positive weight.")
    for k, effect in enumerate(effects):
        if effect.is_transformed and not effect.values:
            near, far = found[k]
            if (abs(near - far).max(axis=1) > 1e-2 * abs(far).max(axis=1) + 1e-9 * weight).any():
                raise _no_slope(effect.name)
            found[k] = [2 * near - far]  # which cancels the error of the one-sided differences
    return np.concatenate(found) / weight
