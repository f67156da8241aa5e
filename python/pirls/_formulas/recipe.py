"""What a fit learns about a table's variables, so that it can build the same design again."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pirls._data.arrays import Block
from pirls._data.design import Design
from pirls._data.levels import Levels
from pirls._data.names import Names
from pirls._data.store import Store
from pirls._data.tables import Table
from pirls._errors import ArgumentError, DataError, FormulaError
from pirls._expressions.calls import Memory
from pirls._expressions.locality import is_local, kept_whole
from pirls._expressions.scope import Scope, reads_others
from pirls._expressions.splines import Spline
from pirls._expressions.types import WHOLE, Type
from pirls._expressions.values import Factor, Mask, Numbers, Smooth, Values, gaps, without
from pirls._expressions.variable import Variable, argument, source_of
from pirls._formulas.levels import missing_as_level, place_of_missing, without_unseen
from pirls._formulas.rank import Term
from pirls._formulas.smooths import coded_smooth, learn_spline
from pirls._formulas.terms import build


def _complete(values: list[Values]) -> tuple[list[Values], Mask | None]:
    missing = gaps(*values)
    return (values, None) if missing is None else (without(missing, *values), ~missing)


def _complete_again(values: list[Values], store: Store) -> tuple[list[Values], Mask | None]:
    """Models whose gaps are in the same variables share their complete rows."""

    def find_kept() -> tuple[Mask, Mask]:
        missing = np.asarray(gaps(*gappy))
        return missing, ~missing

    def cut(each: Values) -> Values:
        if not store.keeps(each):
            return without(missing, each)[0]
        return store.get((each, gappy), lambda: store.keep(without(missing, each)[0]))

    if not (gappy := frozenset(each for each in values if each.has_gaps)):
        return values, None
    if not store.keeps(*gappy):
        return _complete(values)
    missing, kept = store.get(gappy, find_kept)
    return [*map(cut, values)], kept


def drop_missing(
    *groups: list[Values], store: Store | None = None
) -> tuple[Sequence[list[Values]], Mask | None]:
    """The values of the complete rows, and which rows those are unless they are all complete."""
    values = [each for group in groups for each in group]
    values, kept = _complete_again(values, store) if store else _complete(values)
    complete = iter(values)
    return groups if kept is None else [[next(complete) for _ in each] for each in groups], kept


def one_column(values: Values, role: str) -> NDArray[Any]:
    if not isinstance(values, Numbers) or len(values.columns) != 1:
        raise FormulaError(f"the {role} must be one column of numbers. Fix: give such a column.")
    return next(iter(values.columns.values()))


def total_offset(offsets: Sequence[Values]) -> NDArray[Any] | None:
    columns = [one_column(each, "offset") for each in offsets]
    return (
        functools.reduce(functools.partial(np.add, dtype=np.float64), columns) if columns else None
    )


@dataclass
class Recipe:
    """It holds levels, types, constants and what expressions learned, but no value by row."""

    variables: list[Variable]
    offsets: list[Variable] = field(default_factory=list)  # the formula's own offset() terms
    offset_argument: Variable | None = None
    formula: str | None = None  # None for a frame that was fitted as it is
    terms: Sequence[Term] = ()
    levels: list[Levels | None] = field(default_factory=list)  # None for numbers
    memories: dict[str, Memory] = field(default_factory=dict)  # by the text of an expression
    types: dict[Hashable, Type | None] = field(default_factory=dict)  # of the columns in those
    splines: dict[str, Spline] = field(default_factory=dict)
    columns: set[Hashable] = field(default_factory=set)
    constants: dict[str, Any] = field(default_factory=dict)
    missing_is_level: bool = False
    unseen: str = "error"  # what a new row's level becomes if the model lacks it

    @classmethod
    def of_frame(cls, names: Sequence[Hashable]) -> "Recipe":
        """A frame as it is: no intercept, and a column for every level."""
        terms = [(1, ((k, False),)) for k in range(len(names))]
        return cls([Variable(name) for name in names], terms=terms, columns=set(names))

    @property
    def form(self) -> Hashable:
        """Recipes of one form make the same design of the same values."""
        return tuple(self.terms)

    def is_factor(self, position: int) -> bool:
        """Whether a variable is a factor whatever its type."""
        return False

    def learn(self, values: Sequence[Values]) -> list[Values]:
        """Take levels and the ranges of smooths from the complete rows, and give those anew."""
        self.levels, learned = [], []
        for (text, _), each in zip(self.variables, values, strict=True):
            if isinstance(each, Factor):
                each.check_text(text)
                each = each if each.declared else each.pruned()
            elif isinstance(each, Smooth):
                self.splines[text] = learn_spline(each, text)
            self.levels.append((each.declared or each.levels) if isinstance(each, Factor) else None)
            learned.append(each)
        return learned

    def _build(
        self, values: Sequence[Values], rows: int, label_row: Callable[[int], Hashable]
    ) -> tuple[list[Block], Names, Mask]:
        labels = [str(variable.text) for variable in self.variables]
        coded = []
        for each, levels, label in zip(values, self.levels, labels, strict=True):
            if isinstance(each, Factor) and levels is not None:
                each = each.recode(levels, label, label_row)
            elif isinstance(each, Smooth):
                each = coded_smooth(each, self.splines[label], label, label_row)
            coded.append(each)
        return build(self.terms, labels, coded, rows)

    def describe(self, values: Sequence[Values]) -> tuple[Names, Mask]:
        """The design's `names` and `numeric`, from any values that have a first row."""
        return self._build([each.take([0]) for each in values], 1, int)[1:]

    def design(self, table: Table, values: Sequence[Values], kept: Mask | None) -> Design:
        rows = table.rows if kept is None else int(np.count_nonzero(kept))
        design = Design(rows, 0, [], index=table.index, kept=kept, source=table)
        design.blocks, design.names, design.numeric = self._build(values, rows, design.label)
        design.columns = len(design.names)
        if table.store:
            design.backend, design.device = table.store.backend, table.store.device
        return design

    def _of_new(self, position: int, values: Values) -> Values:
        """A variable's values in new data, before incomplete rows are dropped."""
        if not (isinstance(values, Factor) and (levels := self.levels[position])):
            return values
        is_level = self.missing_is_level and values.has_gaps
        if is_level and (self.unseen == "reference" or place_of_missing(levels) >= 0):
            values = missing_as_level(values)
        if self.unseen == "error" or self.is_factor(position):
            return values
        assert isinstance(values, Factor)
        has_all = not (self.formula and values.spans_intercept)
        return without_unseen(values, levels, self.unseen, has_all)

    def _held_types(self, table: Table) -> dict[Hashable, Type | None]:
        """Under unseen="nan", a string among the numbers that name levels is only a new level."""
        if self.unseen != "nan":
            return self.types
        read = (x for x in (*self.variables, *self.offsets, self.offset_argument) if x)
        computed = {name for x in read if source_of(x) is None for name in x.mentions()}
        return {
            name: each
            for name, each in self.types.items()
            if each != WHOLE or name in computed or name not in table or table[name].dtype != object
        }

    def rebuild(self, table: Table, offset: Any) -> tuple[Design, NDArray[Any] | None]:
        """The design and offset of the complete rows of new data."""
        if table.rows == 0:
            return Design(0, 0, []), None
        scope = Scope(table, self.constants, False, self.columns, self._held_types(table))

        def evaluate(variable: Variable, as_factor: bool = False, scope: Scope = scope) -> Values:
            memory = self.memories.get(variable.text, Memory())
            values = scope.evaluate(variable, memory, as_factor)
            if not is_local(scope, variable, memory, values):
                raise reads_others(variable)
            return kept_whole(scope, variable, memory, values)

        pairs = zip(self.variables, self.levels, strict=True)
        values = [evaluate(variable, levels is not None) for variable, levels in pairs]
        values = [self._of_new(k, each) for k, each in enumerate(values)]
        offsets = [evaluate(variable) for variable in self.offsets]
        if (given := argument(offset, table)) is not None:
            offsets.append(evaluate(given, scope=Scope(table, self.constants, False)))
        elif offset is not None:
            offsets.append(scope.numbers(offset, "offset"))
        elif self.offset_argument is not None:
            offsets.append(evaluate(self.offset_argument))
        (values, offsets), kept = drop_missing(values, offsets)
        if kept is not None and not kept.any():  # then nothing tells the columns
            return Design(0, 0, [], index=table.index, kept=kept), None
        return self.design(table, values, kept), total_offset(offsets)


def check_rows(rows: int) -> None:
    if rows == 0:
        raise ArgumentError("the data has no rows. Fix: give at least one row.")


def refuse_missing(table: Table, names: Sequence[Hashable], values: Sequence[Values]) -> None:
    """For factors. The core finds the NaNs among numbers."""
    for name, each in zip(names, values, strict=True):
        if isinstance(each, Factor) and (missing := gaps(each)) is not None:
            raise DataError(
                "the value is missing. Fix: drop or fill such rows, or use pirls.glm, which "
                "drops them.",
                row=table.index[missing][:1].tolist()[0],
                column=name,
            )


def learn_frame(table: Table) -> tuple[Design, Recipe]:
    check_rows(table.rows)
    recipe, scope = Recipe.of_frame(table.names), Scope(table, {})
    values = [scope.evaluate(variable) for variable in recipe.variables]
    refuse_missing(table, table.names, values)
    return recipe.design(table, recipe.learn(values), None), recipe
