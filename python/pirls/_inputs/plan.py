"""From a table to all that a fit needs: the design, the response, the weights and the offset."""

import sys
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import packed
from pirls._data.design import Design
from pirls._data.levels import Levels
from pirls._data.store import Store
from pirls._data.tables import Table
from pirls._errors import ArgumentError, DataError, FormulaError, as_given, listing, quote, require
from pirls._expressions.calls import Memory
from pirls._expressions.locality import is_local
from pirls._expressions.names import snapshot
from pirls._expressions.scope import Scope, reads_others
from pirls._expressions.types import Type
from pirls._expressions.values import Factor, Mask, Smooth, Values
from pirls._expressions.variable import Variable, argument
from pirls._family import Family
from pirls._formulas.formula import Doubts, parse
from pirls._formulas.levels import missing_as_level
from pirls._formulas.rank import Shape
from pirls._formulas.recipe import (
    Recipe,
    check_rows,
    drop_missing,
    one_column,
    refuse_missing,
    total_offset,
)
from pirls._formulas.roles import check_roles, hidden_responses, terms_of
from pirls._inputs.about import About
from pirls._inputs.classes import as_classes, classes_of, events_of, has_classes
from pirls._inputs.gaps import may_wait
from pirls._inputs.observed import Observed


class Model(NamedTuple):
    design: Design
    y: NDArray[Any]
    weights: NDArray[Any] | None
    offset: NDArray[Any] | None


class Rows(NamedTuple):
    """The values of a table's complete rows, and the names that predictions will read."""

    variables: list[Values]
    offsets: list[Values]
    response: list[Values]
    weights: list[Values]
    kept: Mask | None
    total: int
    columns: set[Hashable]
    constants: dict[str, Any]
    types: dict[Hashable, Type | None]
    is_unproven: bool = False  # an expression calls what might read other rows


def nothing_complete() -> DataError:
    return DataError("every row has a missing value. Fix: leave out the columns that cause it.")


@dataclass
class Plan:
    """A model of a table. The responses, `weights` and `offset` are variables, arrays or None."""

    recipe: Recipe
    shape: Shape | None  # None for a frame that is fitted as it is, which drops no rows
    response: Sequence[Any]
    weights: Any
    offset: Any
    family: Family
    outer: Mapping[str, Any]
    columns: list[Hashable]  # of the table: all that it may read
    doubts: Doubts = ()
    classes: Levels | None = None  # of a response that is a factor
    in_batches: bool = False  # then no one table holds the training rows
    is_taught: bool = False
    is_hopeful: bool = False  # the caller tries again if the core meets a NaN
    unsearched: Sequence[Values] = ()  # the variables in which it then might

    @classmethod
    def of_formula(
        cls,
        formula: str,
        columns: Iterable[Hashable],
        outer: Mapping[str, Any],
        family: Family,
        weights: Any,
        offset: Any,
        hidden: Set[Hashable] = frozenset(),
    ) -> "Plan":
        """`.` leaves out the `hidden` columns."""
        labels = {str(name): name for name in columns}  # `.` covers those that are not strings too
        parsed, names = parse(formula, tuple(labels)), list(labels.values())
        if hidden := hidden | hidden_responses(parsed.response, labels, outer):
            parsed = parse(formula, tuple(name for name in labels if name not in hidden))
        check_roles(parsed.response, parsed.variables, labels, outer)
        variables, response = (
            [Variable(text if code else labels.get(text, text), code) for text, code in side]
            for side in (parsed.variables, parsed.response)
        )
        recipe = Recipe(variables, [*parsed.offsets], argument(offset, names), formula)
        weights, offset = argument(weights, names) or weights, recipe.offset_argument or offset
        return cls(
            recipe, parsed.shape, response, weights, offset, family, outer, names, parsed.doubts
        )

    @classmethod
    def of_frame(
        cls,
        columns: Iterable[Hashable],
        y: Any,
        family: Family,
        weights: Any,
        offset: Any,
        hidden: Set[Hashable] = frozenset(),
    ) -> "Plan":
        """Every column as it is, but those `hidden` or named by `y`, `weights` and `offset`."""
        names = list(columns)
        named = [each for each in (y, weights, offset) if isinstance(each, str)]
        if not isinstance(y, str):
            raise ArgumentError(
                "`y` is an array, but the data comes in batches of rows. Fix: give the name of a "
                "column, or with a Dask data frame a Dask series."
            )
        if not {*named} <= {*names}:
            raise ArgumentError(
                f"`y`, `weights` or `offset` names no column of the data, which has "
                f"{listing(names)}. Fix: give the names of columns."
            )
        recipe = Recipe.of_frame([name for name in names if name not in {*named, *hidden}])
        recipe.offset_argument = argument(offset, names)
        weights, offset = argument(weights, names) or weights, recipe.offset_argument or offset
        return cls(recipe, None, [Variable(y)], weights, offset, family, {}, names)

    def _variables(self) -> list[Variable]:
        given = [*self.response, self.weights, self.offset]
        others = [each for each in given if isinstance(each, Variable)]
        return [*self.recipe.variables, *self.recipe.offsets, *others]

    def memories(self) -> dict[Variable, Memory]:
        """What each expression has learned."""
        memories = self.recipe.memories
        return {v: memories.setdefault(v.text, Memory()) for v in self._variables() if v.is_code}

    def for_batches(self) -> "Plan":
        """The plan with only the columns and the caller's names that it mentions, so it pickles."""
        for name, value in ("weights", self.weights), ("offset", self.offset):
            if not (value is None or isinstance(value, Variable) or np.isscalar(value)):
                raise ArgumentError(
                    f"{as_given(name)} is an array, but the data comes in batches of rows. "
                    "Fix: give the name of a column."
                )
        read = {name for each in self._variables() for name in each.mentions()}
        called = {name for each in self._variables() for name in each.calls()}
        columns = [name for name in self.columns if name in read]
        others = map(str, read - {*columns})
        outer = {name: snapshot(self.outer[name]) for name in others if name in self.outer}
        outer |= {
            name: self.outer[name] for name in called & read if callable(self.outer.get(name))
        }
        if missing := [v.text for v in self._variables() if not (v.is_code or v.text in columns)]:
            raise FormulaError(
                f"the data has no column {quote(missing[0])}; it has {listing(self.columns)}. "
                "Fix: add the column, or correct its name."
            )
        return replace(self, columns=columns, outer=outer, in_batches=True, is_hopeful=False)

    def evaluate(self, table: Table, is_checked: bool = False) -> Rows:
        """Expressions learn here from a whole table. A batch `is_checked` to need no other."""
        memories, is_training = self.memories(), not self.in_batches

        def values(
            scope: Scope, each: Any, role: str | None = None, as_factor: bool = False
        ) -> Values:
            if not isinstance(each, Variable):
                return scope.numbers(each, role or "")
            found = scope.recall(each, memories.get(each), False if role else as_factor or None)
            is_asked = is_checked or (is_training and scope is not rest)
            if each.is_code and is_asked and not is_local(scope, each, memories[each], found):
                if is_checked:
                    raise reads_others(each)
                memories[each].reads_others = True
            return found

        scope, rest = (Scope(table, self.outer, is_training) for _ in range(2))
        shifts = [*self.recipe.offsets, *([] if self.offset is None else [self.offset])]
        groups: Sequence[list[Values]] = (
            [
                values(scope, each, None, self.recipe.is_factor(k))
                for k, each in enumerate(self.recipe.variables)
            ],
            [values(scope, each, "offset") for each in shifts],
            [values(rest, each) for each in self.response],
            [] if self.weights is None else [values(rest, self.weights, "weights")],
        )
        self._before_dropping(groups[0], groups[2])
        kept = None
        if self.shape is None:
            names = [each.text for each in (*self.recipe.variables, *self.response)]
            refuse_missing(table, names, groups[0] + groups[2])
        elif not self._puts_off_gaps(table, *groups):
            groups, kept = drop_missing(*groups, store=table.store)
        total = table.rows if kept is None else int(np.count_nonzero(kept))
        variables, offsets, response, weights = groups
        read = scope.names.columns, scope.names.constants, rest.names.types | scope.names.types
        return Rows(
            variables,
            offsets,
            response,
            weights,
            kept,
            total,
            *read,
            bool(scope.unproven | rest.unproven),
        )

    def _puts_off_gaps(
        self,
        table: Table,
        variables: list[Values],
        offsets: list[Values],
        response: list[Values],
        weights: list[Values],
    ) -> bool:
        """Weights, trials and offsets can take rows out of a pass, and a store remembers gaps."""
        is_plain = type(self) is Plan and not (offsets or weights or response[1:] or table.store)
        if self.is_hopeful and is_plain and self.shape:
            self.unsearched = may_wait(self.shape, variables, response)
        return bool(self.unsearched)

    def _before_dropping(self, variables: list[Values], response: list[Values]) -> None:
        """Puts other values in place of those that were evaluated."""
        if self.recipe.missing_is_level:
            variables[:] = map(missing_as_level, variables)
        if has_classes(self.family):
            response[:] = map(as_classes, response)

    def learn(self, rows: Rows) -> Rows:
        recipe = self.recipe
        recipe.columns, recipe.constants, recipe.types = rows.columns, rows.constants, rows.types
        rows = rows._replace(variables=recipe.learn(rows.variables))
        if self.shape is not None:
            recipe.terms = terms_of(self.shape, recipe.variables, rows.variables, self.doubts)
        for variable, each in zip(self.response, rows.response, strict=True):
            if isinstance(each, Factor):
                each.check_text(variable.text)
        count = len(rows.response)
        if count != 1 and not (count == 2 and self.family._handle.takes_trials()):
            raise FormulaError(
                f"the formula has {count} responses. Fix: give one, with any arithmetic inside "
                "I(), or `successes + failures` for the binomial family."
            )
        if has_classes(self.family):
            self.classes = classes_of(rows.response[0], self.response[0].text, self.family)
            self.family = self.family._for_fit(classes=len(self.classes))
        elif count == 1 and isinstance(rows.response[0], Factor):
            self.classes = events_of(rows.response[0], self.response[0].text, self.family)
        self.is_taught = True
        return rows

    def learn_more(self, map_batches: Callable[[Callable[[Table], Any]], Iterable[Any]]) -> None:
        """After `learn` from a few rows of each batch: whatever those cannot teach."""

    def model(self, table: Table) -> Model | None:
        """The model of the complete rows, or None without any. An untaught plan learns first."""
        if table.rows == 0 or (rows := self.evaluate(table)).total == 0:
            return None
        learned = rows if self.is_taught else self.learn(rows)
        design = self.recipe.design(table, learned.variables, rows.kept)
        if table.store:
            _share(design, table.store, rows, learned, self.recipe.form)
        weights = one_column(rows.weights[0], "weights") if rows.weights else None
        first = rows.response[0]
        if len(rows.response) == 2:
            y, weights = _proportions(rows.response, weights, design)
        elif self.classes and isinstance(first, Factor):
            y = first.recode(self.classes, self.response[0].text, design.label).codes
        else:
            y = one_column(first, "response")
        return Model(design, y, weights, total_offset(rows.offsets))

    def whole(self, table: Table) -> Model:
        """The model of a table that holds all the rows."""
        check_rows(table.rows)
        if (model := self.model(table)) is None:
            raise nothing_complete()
        return model

    def unsmoothed(self, table: Table, what: str) -> tuple[Model, About]:
        """`whole` and `about`, for `what` that cannot select multipliers."""
        model = self.whole(table)
        if self.recipe.splines:
            raise FormulaError(
                f"smooth terms are not defined for {what}. Fix: use pirls.glm, or a fixed basis "
                "such as bs(x, df=5)."
            )
        return model, self.about(model.design.names, table.rows - model.design.rows)

    def about(self, names: Sequence[str] | None, dropped: int) -> About:
        needs_offset = self.offset is not None and self.recipe.offset_argument is None
        event = None
        if self.classes and not has_classes(self.family):
            event = f"{self.response[0].text} = {quote(self.classes[1])}"
        observed = Observed.of(
            self.response, self.weights, self.classes if event else None, self.outer
        )
        return About(
            self.family, names, self.recipe, needs_offset, dropped, event, observed=observed
        )


def planner(
    formula: str, context: Mapping[str, Any] | None, family: Family, weights: Any, offset: Any
) -> partial[Plan]:
    """Plans a formula for a table's columns. The default context is the caller's caller's names."""
    if not isinstance(formula, str):
        raise ArgumentError(
            f"`formula` is of type {type(formula).__name__}. Fix: give a string such as 'y ~ x' "
            "first, and then the data."
        )
    if context is None:
        context = ChainMap(sys._getframe(2).f_locals, sys._getframe(2).f_globals)
    require(hasattr(context, "__getitem__"), "context", context, "a dict of values by name")
    arguments = {"outer": context, "family": family, "weights": weights, "offset": offset}
    return partial(Plan.of_formula, formula, **arguments)


def _share(design: Design, store: Store, rows: Rows, learned: Rows, terms: Hashable) -> None:
    """Give the design of a `pirls.Data` whatever earlier models have put on the device."""
    is_known = store.keeps(*rows.variables)
    design.handle = store.next_design((terms, design.rows, *rows.variables) if is_known else None)
    others = [*rows.offsets, *rows.response, *rows.weights]
    pairs = zip([*rows.variables, *others], [*learned.variables, *others], strict=True)
    design.mirrors = store.mirrors(
        {kept: map(packed, used.arrays) for kept, used in pairs if not isinstance(used, Smooth)}
    )


def _proportions(
    counts: Sequence[Values], repeats: NDArray[Any] | None, design: Design
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The response and its weights. With `repeats` the design gets the trials."""
    given = [one_column(each, "response") for each in counts]
    given += [] if repeats is None else [repeats]
    arrays = (np.ascontiguousarray(each, np.float64) for each in np.broadcast_arrays(*given))
    try:
        y, weights, trials = _core.from_counts(*arrays)
    except DataError as error:
        design.relabel(error)
        raise
    design.trials = None if repeats is None else trials
    return y, weights
