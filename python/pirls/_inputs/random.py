"""The plan of a formula with random effects."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pirls import _core
from pirls._errors import ArgumentError
from pirls._expressions.variable import Variable
from pirls._family import Family
from pirls._formulas.absorbed import Effect
from pirls._formulas.random import MixedRecipe, RandomTerm, random_terms, take_random
from pirls._formulas.roles import check_roles
from pirls._inputs.plan import Plan


def has_random(formula: str) -> bool:
    return bool(take_random(formula)[1])


@dataclass
class MixedPlan(Plan):
    def for_batches(self) -> Plan:
        raise ArgumentError("random effects need all the rows in memory. Fix: load the data.")


def _plan(
    formula: str,
    columns: Iterable[Hashable],
    outer: Mapping[str, Any],
    family: Family,
    weights: Any,
    offset: Any,
) -> Plan:
    fixed, texts = take_random(formula)
    labels, terms = {str(name): name for name in columns}, random_terms(texts)
    slopes = [*dict.fromkeys(each for slope, _ in terms for each in slope)]
    grouping = [*dict.fromkeys(each for _, factor in terms for each in factor)]
    hidden = {name for each in grouping for name in each.mentions()}
    plan = Plan.of_formula(fixed, labels.values(), outer, family, weights, offset, hidden)
    check_roles(plan.response, slopes + grouping, labels, outer)
    count = len(plan.recipe.variables)
    recipe = plan.recipe = MixedRecipe(**vars(plan.recipe), fixed=count)
    recipe.formula = formula
    recipe.variables += [
        Variable(text if code else labels.get(text, text), code) for text, code in slopes + grouping
    ]
    known: dict[frozenset[Variable], int] = {}
    for slope, factor in terms:
        if (number := known.setdefault(frozenset(factor), len(known))) == len(recipe.factors):
            members = tuple(count + len(slopes) + grouping.index(each) for each in factor)
            recipe.factors.append(Effect(members))
        recipe.random.append(RandomTerm(tuple(count + slopes.index(x) for x in slope), number))
    return MixedPlan(**vars(plan))


def with_random(
    plain: partial[Plan], family: Family, formulas: Any, columns: Any
) -> Callable[..., Plan]:
    """In place of what `planner` gave."""
    if formulas or columns or _core.needs_join(family._handle):
        raise ArgumentError(
            "random effects need a family with one predictor and no columns of its own. Fix: "
            'write s(g, bs="re"), or the factors as ordinary terms.'
        )
    return partial(_plan, *plain.args, **plain.keywords)
