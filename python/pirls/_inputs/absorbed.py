"""The plan of a formula with absorbed effects."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from pirls import _core
from pirls._data.tables import Table
from pirls._errors import ArgumentError, FormulaError
from pirls._expressions.variable import Variable
from pirls._family import Family
from pirls._formulas.absorbed import AbsorbedRecipe, Effect, absorbed_terms, split
from pirls._formulas.roles import check_roles
from pirls._inputs.plan import Plan, Rows


def absorbs(formula: str) -> bool:
    return "|" in formula and len(split(split(formula, "~")[-1], "|")) > 1


@dataclass
class AbsorbedPlan(Plan):
    """The effects stand in for the intercept, which stays only if there is no other term."""

    recipe: AbsorbedRecipe

    def learn(self, rows: Rows) -> Rows:
        rows = super().learn(rows)
        self.recipe.terms = [each for each in self.recipe.terms if each[1]] or self.recipe.terms
        return rows

    def for_batches(self) -> Plan:
        if [each.slope for each in self.recipe.effects] != [None]:
            raise ArgumentError(
                "data in batches or on Dask can absorb one term, without slopes. Fix: load the "
                "data into memory, or write the smaller terms before the bar."
            )
        return super().for_batches()

    def _combinations(self, table: Table) -> pd.DataFrame | None:
        if table.rows == 0 or (rows := self.evaluate(table)).total == 0:
            return None
        codes = self.recipe.codes(self.recipe.effects[0], rows.variables)
        return pd.DataFrame(dict(enumerate(codes))).drop_duplicates()

    def learn_more(self, map_batches: Callable[[Callable[[Table], Any]], Iterable[Any]]) -> None:
        """The combinations of an interaction. They are merged whenever their number has doubled."""
        (effect,) = self.recipe.effects
        if len(effect.members) == 1:
            return
        found: list[pd.DataFrame] = []
        for each in map_batches(self._combinations):
            found += [] if each is None else [each]
            if found and sum(map(len, found)) > 2 * len(found[0]):
                found = [pd.concat(found).drop_duplicates()]
        effect.coded([*pd.concat(found).to_numpy().T], self.recipe.sizes(effect))


def _plan(
    formula: str,
    columns: Iterable[Hashable],
    outer: Mapping[str, Any],
    family: Family,
    weights: Any,
    offset: Any,
) -> Plan:
    first, *others = split(formula, "|")
    if len(others) > 1:
        raise FormulaError(
            f"the formula {formula!r} has {len(others)} bars. Fix: write one, as in "
            "y ~ x | a + b. pirls has no instrumental variables."
        )
    labels, terms = {str(name): name for name in columns}, absorbed_terms(others[0])
    factors = [*dict.fromkeys(each for term, _ in terms for each in term)]
    numbers = [*dict.fromkeys(slope for _, slope in terms if slope)]
    absorbed = factors + numbers
    hidden = {name for each in absorbed for name in each.mentions()}
    plan = Plan.of_formula(first, labels.values(), outer, family, weights, offset, hidden)
    check_roles(plan.response, absorbed, labels, outer)
    count = len(plan.recipe.variables)
    effects = [
        Effect(
            tuple(count + factors.index(each) for each in term),
            slope=count + len(factors) + numbers.index(slope) if slope else None,
        )
        for term, slope in terms
    ]
    recipe = AbsorbedRecipe(**vars(plan.recipe), effects=effects)
    recipe.formula = formula
    recipe.variables += [Variable(x if code else labels.get(x, x), code) for x, code in absorbed]
    plan.recipe = recipe
    plan.shape = (("1",), *(term for term in plan.shape or () if term != ("1",)))
    return AbsorbedPlan(**vars(plan))


def absorbing(
    plain: partial[Plan], family: Family, formulas: Any, columns: Any
) -> Callable[..., Plan]:
    """In place of what `planner` gave."""
    if formulas or columns or _core.needs_join(family._handle):
        raise ArgumentError(
            "absorbed effects need a family with one predictor and no columns of its own. Fix: "
            "write the factors as ordinary terms."
        )
    return partial(_plan, *plain.args, **plain.keywords)
