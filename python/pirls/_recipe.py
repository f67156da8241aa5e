"""What a fit learns about a table's variables, so that it can build the same design again."""

import copy
import functools
import importlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._arrays import Block
from pirls._design import Design
from pirls._errors import ArgumentError, DataError, FormulaError
from pirls._scope import Scope, Variable
from pirls._splines import Spline
from pirls._tables import Table
from pirls._terms import Term, build
from pirls._values import Factor, Mask, Numbers, Smooth, Values


def drop_missing(*groups: list[Values]) -> tuple[Sequence[list[Values]], Mask | None]:
    """The values of the complete rows, and which rows those are unless they are all complete."""
    masks = [mask for group in groups for each in group for mask in each.missing()]
    if not masks:
        return groups, None
    kept = ~functools.reduce(np.logical_or, masks)
    return [[each.take(kept) for each in group] for group in groups], kept


def one_column(values: Values, role: str) -> NDArray[Any]:
    if not isinstance(values, Numbers) or len(values.columns) != 1:
        raise FormulaError(f"the {role} must be one column of numbers. Fix: give such a column.")
    return next(iter(values.columns.values()))


def total_offset(offsets: Sequence[Values]) -> NDArray[Any] | None:
    columns = [one_column(each, "offset") for each in offsets]
    return (
        functools.reduce(functools.partial(np.add, dtype=np.float64), columns) if columns else None
    )


def _plain_level(level: Any) -> Any:
    """pandas's scalars pickle through its internals, so each becomes its class and arguments."""
    match level:
        case pd.Interval():
            return ["Interval", _plain_level(level.left), _plain_level(level.right), level.closed]
        case pd.Period():
            return ["Period", level.start_time.isoformat(), level.freqstr]
        case pd.Timestamp() | pd.Timedelta():
            return [type(level).__name__, level.isoformat()]
    return level


def _level_from(saved: Any) -> Any:
    if not isinstance(saved, list):  # which no level is
        return saved
    return getattr(pd, saved[0])(*map(_level_from, saved[1:]))


@dataclass
class Recipe:
    """It holds levels, the states of transforms and constants, but nothing with a value a row."""

    variables: list[Variable]
    offsets: list[Variable] = field(default_factory=list)  # the formula's own offset() terms
    offset_argument: Variable | None = None
    formula: str | None = None  # None for a frame that was fitted as it is
    terms: Sequence[Term] = ()
    levels: list[list[Any] | None] = field(default_factory=list)  # None for numbers
    states: dict[Any, dict[str, Any]] = field(default_factory=dict)  # by the text of a variable
    splines: dict[str, Spline] = field(default_factory=dict)
    columns: set[Hashable] = field(default_factory=set)
    constants: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_frame(cls, names: Sequence[Hashable]) -> "Recipe":
        """A frame as it is: no intercept, and a column for every level."""
        terms = [(1, ((k, False),)) for k in range(len(names))]
        return cls([Variable(name) for name in names], terms=terms, columns=set(names))

    def learn(self, values: Sequence[Values]) -> None:
        """Take levels and the ranges of smooths from the complete rows."""
        for (text, _), each in zip(self.variables, values, strict=True):
            if isinstance(each, Smooth):
                self.splines[text] = Spline.learn(each.x, each.size, text)
        self.levels = [
            (each.declared or each.used_levels()) if isinstance(each, Factor) else None
            for each in values
        ]

    def _build(
        self, values: Sequence[Values], rows: int, label_row: Callable[[int], Hashable]
    ) -> tuple[list[Block], list[str]]:
        labels = [str(variable.text) for variable in self.variables]
        coded = []
        for each, levels, label in zip(values, self.levels, labels, strict=True):
            if isinstance(each, Factor) and levels is not None:
                each = each.recode(levels, label, label_row)
            elif isinstance(each, Smooth):
                each = replace(each, spline=self.splines[label])
            coded.append(each)
        return build(self.terms, labels, coded, rows)

    def names(self, values: Sequence[Values]) -> list[str]:
        """The names of the design's columns, from any values that have a first row."""
        return self._build([each.take([0]) for each in values], 1, int)[1]

    def design(self, table: Table, values: Sequence[Values], kept: Mask | None) -> Design:
        rows = table.rows if kept is None else int(np.count_nonzero(kept))
        design = Design(rows, 0, [], index=table.index, kept=kept, source=table)
        design.blocks, design.names = self._build(values, rows, design.label)
        design.columns = len(design.names)
        return design

    def rebuild(self, table: Table, offset: Any) -> tuple[Design, NDArray[Any] | None]:
        """The design and offset of the complete rows of new data."""
        scope = Scope(table, self.constants, self.columns)

        def evaluate(variable: Variable, as_factor: bool = False) -> Values:
            state = copy.deepcopy(self.states[variable.text]) if variable.is_code else {}
            return scope.evaluate(variable, state, as_factor)

        pairs = zip(self.variables, self.levels, strict=True)
        values = [evaluate(variable, levels is not None) for variable, levels in pairs]
        offsets = [evaluate(variable) for variable in self.offsets]
        if offset is not None:
            offsets.append(Scope(table, self.constants).numbers(offset, "offset"))
        elif self.offset_argument is not None:
            offsets.append(evaluate(self.offset_argument))
        (values, offsets), kept = drop_missing(values, offsets)
        return self.design(table, values, kept), total_offset(offsets)

    def save(self) -> dict[str, Any]:
        """The recipe in plain types. A module among the constants is saved by name."""
        modules = {k: v.__name__ for k, v in self.constants.items() if isinstance(v, ModuleType)}
        return vars(self) | {
            "variables": list(map(tuple, self.variables)),
            "offsets": list(map(tuple, self.offsets)),
            "offset_argument": self.offset_argument and tuple(self.offset_argument),
            "constants": {k: v for k, v in self.constants.items() if k not in modules},
            "splines": {name: tuple(each) for name, each in self.splines.items()},
            "levels": [each and list(map(_plain_level, each)) for each in self.levels],
            "modules": modules,
        }

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Recipe":
        recipe = cls(**{key: value for key, value in saved.items() if key != "modules"})
        recipe.variables = [Variable(*each) for each in recipe.variables]
        recipe.offsets = [Variable(*each) for each in recipe.offsets]
        recipe.offset_argument = recipe.offset_argument and Variable(*recipe.offset_argument)
        recipe.splines = {name: Spline(*each) for name, each in recipe.splines.items()}
        recipe.levels = [each and list(map(_level_from, each)) for each in recipe.levels]
        modules = {name: importlib.import_module(path) for name, path in saved["modules"].items()}
        recipe.constants = recipe.constants | modules
        return recipe


def check_rows(rows: int) -> None:
    if rows == 0:
        raise ArgumentError("the data has no rows. Fix: give at least one row.")


def refuse_missing(table: Table, names: Sequence[Hashable], values: Sequence[Values]) -> None:
    """For factors. The core finds the NaNs among numbers."""
    for name, each in zip(names, values, strict=True):
        if isinstance(each, Factor) and (masks := each.missing()):
            raise DataError(
                "the value is missing. Fix: drop or fill such rows, or use pirls.glm, which "
                "drops them.",
                row=table.index[masks[0]][:1].tolist()[0],
                column=name,
            )


def learn_frame(table: Table) -> tuple[Design, Recipe]:
    check_rows(table.rows)
    recipe, scope = Recipe.of_frame(table.names), Scope(table, {})
    values = [scope.evaluate(variable, {}) for variable in recipe.variables]
    refuse_missing(table, table.names, values)
    recipe.learn(values)
    return recipe.design(table, values, None), recipe
