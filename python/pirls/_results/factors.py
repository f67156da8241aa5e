"""The factors of a model, level by level."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.arrays import Floats
from pirls._data.design import Batch
from pirls._data.levels import Levels
from pirls._data.names import JointNames, Names, is_coding_of
from pirls._data.tables import Table
from pirls._errors import ArgumentError
from pirls._expressions.calls import Memory
from pirls._expressions.scope import Scope
from pirls._expressions.values import Factor
from pirls._expressions.variable import Variable, source_of
from pirls._formulas.levels import missing_as_level
from pirls._formulas.recipe import Recipe
from pirls._formulas.terms import coding_of
from pirls._inputs.about import About
from pirls._results.heldout import on_host


class Term(NamedTuple):
    name: str  # with its predictor, if there are several
    own_name: str
    columns: range
    variables: frozenset[Variable]
    predictor: str | None
    is_reduced: bool  # its first variable has lost a column


def terms_of(about: About) -> list[Term]:
    """Those that have columns."""
    recipe, names = about.recipe, about.names
    if recipe is None or not isinstance(names, Names):
        return []
    parts: list[tuple[str | None, Recipe, Names, int, str]] = [(None, recipe, names, 0, "")]
    if isinstance(names, JointNames) and about.layout:
        recipes = getattr(recipe, "parts", {0: recipe})
        parts = [
            (key, recipes[k], names.parts[key], names.ranges[key].start, names.prefix(key))
            for key, k in about.layout.uses.items()
            if k in recipes
        ]
    return [
        Term(
            prefix + name,
            name,
            range(first + span.start, first + span.stop),
            frozenset(part.variables[k] for k, _ in members),
            key,
            bool(members and members[0][1]),
        )
        for key, part, own, first, prefix in parts
        for (name, span), (_, members) in zip(own.spans, part.terms, strict=False)
        if span
    ]


def is_outermost(term: Term, terms: Iterable[Term]) -> bool:
    """Whether no interaction of the same predictor contains it."""
    return not any(x.predictor == term.predictor and term.variables < x.variables for x in terms)


def factor_terms(about: About) -> dict[str, Term]:
    """The main effects of factors."""
    recipe = about.recipe or Recipe([])
    levels = dict(zip(recipe.variables[::-1], recipe.levels[::-1], strict=False))
    return {
        x.name: x for x in terms_of(about) if len(x.variables) == 1 and levels[min(x.variables)]
    }


def factors_called(about: About, name: str) -> list[Term]:
    """That of the name, or else each predictor's own, where "g" also stands for C(g)."""
    factors = factor_terms(about).values()
    found = [x for x in factors if x.name == name] or [x for x in factors if x.own_name == name]
    found = found or [x for x in factors if is_coding_of(x.own_name, name)]
    return found if len({x.predictor for x in found}) == len(found) else []


def factor_in(recipe: Recipe, position: int, table: Table) -> Factor:
    """The values of one of the recipe's factors in a table."""
    variable = recipe.variables[position]
    scope = Scope(table, recipe.constants, False, recipe.columns, recipe.types)
    found = scope.evaluate(variable, recipe.memories.get(variable.text, Memory()), True)
    found = missing_as_level(found) if recipe.missing_is_level else found
    assert isinstance(found, Factor)
    return found


def exposures(about: About, batch: Batch) -> tuple[Floats, Floats]:
    """Each row's weight, and what its mean is proportional to under the log link."""
    design, (_, weights, offset) = batch
    shift = on_host(offset if about.family.link == "log" else None, design.rows, 0)
    return on_host(weights, design.rows, 1), np.exp(shift)


class Coding(NamedTuple):
    levels: Levels
    matrix: NDArray[Any]  # levels by columns, or each level's column, or -1 for none
    exposure: Floats | None


def coding(about: About, term: Term, batches: Iterable[Batch]) -> Coding:
    """The batches are the training rows, or none if those are gone."""
    recipe, (variable,) = about.recipe, term.variables
    assert recipe
    levels = recipe.levels[position := recipe.variables.index(variable)]
    assert levels
    factor, exposure = None, None
    for batch in batches:
        design = batch[0]
        assert design.source is not None
        factor = factor_in(recipe, position, design.source)
        factor = factor if design.kept is None else factor.take(design.kept)
        codes = factor.recode(levels, term.name, design.label).codes
        own = np.bincount(codes, np.multiply(*exposures(about, batch)), len(levels)).astype(float)
        exposure = own if exposure is None else exposure + own
    if factor is None:
        if (source := source_of(variable)) is None:
            raise ArgumentError(
                f"without the training data, nothing tells how `{term.name}` is coded. Fix: use "
                "the original fit, or coef_table()."
            )
        factor = factor_in(recipe, position, Table(pd.DataFrame({source: [levels[0]]})))
    matrix = coding_of(term.own_name, replace(factor, levels=levels), term.is_reduced)
    return Coding(levels, matrix, exposure)
