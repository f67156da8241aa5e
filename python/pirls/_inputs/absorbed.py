"""The plan of a formula with absorbed effects."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pirls import _core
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

    def learn(self, rows: Rows) -> Rows:
        rows = super().learn(rows)
        self.recipe.terms = [each for each in self.recipe.terms if each[1]] or self.recipe.terms
        return rows

    def for_batches(self) -> Plan:
        raise ArgumentError(
            "absorbed effects need all the rows in memory. Fix: load the data, or write the "
            "factors as ordinary terms, of which one may have millions of levels."
        )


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
    absorbed = [*dict.fromkeys(each for term in terms for each in term)]
    hidden = {name for each in absorbed for name in each.mentions()}
    plan = Plan.of_formula(first, labels.values(), outer, family, weights, offset, hidden)
    check_roles(plan.response, absorbed, labels, outer)
    count = len(plan.recipe.variables)
    effects = [Effect(tuple(count + absorbed.index(each) for each in term)) for term in terms]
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
