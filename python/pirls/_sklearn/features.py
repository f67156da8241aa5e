"""From an estimator's `X` to a design: an array as it is, or a frame's factors or formula."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pirls._data.arrays import INTERCEPT
from pirls._data.design import Design, column_names
from pirls._data.levels import FEW, Levels
from pirls._data.names import Labels, Names, TermNames
from pirls._data.tables import Table, is_categorical, is_frame
from pirls._errors import ArgumentError, DataError, FormulaError, choose, worded
from pirls._expressions.variable import Variable, argument
from pirls._family import Family
from pirls._formulas.rank import Shape
from pirls._formulas.recipe import Recipe
from pirls._inputs.about import About
from pirls._inputs.data import as_design
from pirls._inputs.kinds import of_its_kind
from pirls._inputs.observed import Observed
from pirls._inputs.plan import Plan, Rows, planner

_RESPONSE = "(y)"  # a plan needs one, but estimators get theirs apart from the table


class Features(NamedTuple):
    design: Design
    about: About
    offset: Any
    has_intercept: bool  # as the first column
    is_sparse: bool = False
    groups: Any = None  # for a splitter


def has_factors(X: Any) -> bool:
    return is_frame(X) and any(map(is_categorical, Table(X).values()))


def matrix_design(X: Any, names: list[str] | None, intercept: bool) -> Design:
    """The names of very many columns are made only when they are read."""
    design, _ = as_design(X)
    numbered = Labels(Levels(pd.RangeIndex(design.columns)), "x")
    labels = [Labels(Levels(["Intercept"]))] * intercept
    design.names = (
        Names([TermNames("", [each]) for each in (*labels, numbered)])
        if names is None and design.columns > FEW
        else ["Intercept"] * intercept + [*column_names(names, design.columns)]
    )
    design.blocks = [INTERCEPT] * intercept + design.blocks
    design.columns += intercept
    return design


def _formula_plan(
    formula: Any, table: Table, outer: dict[str, Any], family: Family, offset: Any, intercept: bool
) -> Plan:
    if not isinstance(formula, str) or not re.match(r"\s*~?[^~]*$", re.sub("`.*?`", "", formula)):
        raise FormulaError(
            f"`formula` is {formula!r:.60}. Fix: give only terms, as in 'a + log(b)', and pass the "
            "response to fit() as `y`."
        )
    terms = formula.strip().removeprefix("~")
    whole = f"`{_RESPONSE}` ~ {'' if intercept else '0 + '}{terms}"
    with worded({repr(whole): repr(formula)}):
        return of_its_kind(planner(whole, outer, family, None, offset), whole, family)(table.names)


class _AllLevels(Plan):
    def learn(self, rows: Rows) -> Rows:
        rows = super().learn(rows)
        self.recipe.terms = [(1, tuple((k, False) for k, _ in x)) for _, x in self.recipe.terms]
        return rows


def _frame_plan(
    kind: type[Plan],
    table: Table,
    outer: dict[str, Any],
    family: Family,
    offset: Any,
    intercept: bool,
) -> Plan:
    """Every column that the offset does not read is a term."""
    shift = argument(offset, table)
    names = [name for name in table.names if not (shift and name in shift.mentions())]
    shape: Shape = (*[("1",)] * intercept, *((k,) for k in range(len(names))))
    recipe = Recipe([*map(Variable, names)], offset_argument=shift)
    response = [Variable(_RESPONSE)]
    return kind(recipe, shape, response, None, shift or offset, family, outer, table.names)


def refuse_gaps(design: Design, recipe: Recipe | None, X: Any) -> None:
    if design.kept is not None and recipe is not None:
        table, row = Table(X), int(design.kept.argmin())
        read = (name for name in table.names if name in recipe.columns)
        raise DataError(
            "a feature or the offset is missing, or NaN. Fix: impute it, or for a factor use "
            'missing="level".',
            row=table.index[[row]].tolist()[0],
            column=next((name for name in read if pd.isna(table[name].iloc[row])), None),
        )


def table_features(
    X: Any,
    formula: Any,
    family: Family,
    offset: Any,
    intercept: bool,
    all_levels: bool,
    missing: str,
) -> Features:
    """Without a formula, `all_levels` gives a factor's first level a column too."""
    if not is_frame(X):
        raise ArgumentError(
            f"`X` is of type {type(X).__name__}, but `formula` or `offset` names columns. "
            'Fix: give a data frame; in a pipeline, call set_output(transform="pandas").'
        )
    table = Table(X)
    outer = {_RESPONSE: np.zeros(table.rows)}
    if formula is None:
        kind = _AllLevels if all_levels else Plan
        plan = _frame_plan(kind, table, outer, family, offset, intercept)
    else:
        plan = _formula_plan(formula, table, outer, family, offset, intercept)
    plan.recipe.missing_is_level = bool(choose("missing", missing, ("error", "level")))
    design, _, _, total = plan.whole(table)
    refuse_gaps(design, plan.recipe, X)
    has_intercept = bool(plan.recipe.terms) and not plan.recipe.terms[0][1]
    return Features(
        design, plan.about(design.names, 0)._replace(observed=Observed()), total, has_intercept
    )
