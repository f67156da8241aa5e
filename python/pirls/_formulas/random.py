"""The random terms of a formula, such as `(1 | g)`, and the recipe of such a model."""

import functools
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.arrays import Block, packed
from pirls._data.coding import code_type, looked_up
from pirls._data.levels import Levels
from pirls._data.names import Names
from pirls._errors import DataError, FormulaError, quote
from pirls._expressions.values import Factor, Mask, Numbers, Values
from pirls._expressions.variable import Variable
from pirls._formulas.absorbed import Effect, split
from pirls._formulas.formula import parse
from pirls._formulas.recipe import Recipe

Product = tuple[Variable, ...]


def _bars(text: str) -> list[str]:
    """The parts of a random term, or none for any other text. `||` leaves an empty one."""
    is_wrapped = text.startswith("(") and text.endswith(")") and len(split(text, ":*/^")) == 1
    parts = split(text[1:-1], "|") if is_wrapped else []
    return parts if len(parts) > 1 else _bars(parts[0]) if parts else []


def take_random(formula: str) -> tuple[str, list[str]]:
    """The formula without its random terms, and those."""
    if "|" not in formula or len(sides := split(formula, "~")) != 2:
        return formula, []
    terms, *absorbed = split(sides[1], "|")
    fixed, random = [], []
    for term in split(terms, "+"):
        first, *removed = split(term, "-")
        if _bars(first):
            random.append(first)
        fixed.append(" - ".join(["" if _bars(first) else first, *removed]))
        if any(_bars(x) for each in split(fixed[-1], "-") for x in split(each, ":*/^")):
            raise FormulaError(
                f"`{term}` multiplies or removes a random term. Fix: add each on its own, as in "
                "y ~ x + (1 | g) + (0 + x | g)."
            )
    if random and absorbed:
        raise FormulaError(
            "random effects cannot be fitted with absorbed effects. Fix: make all the factors "
            "random, or write the absorbed ones as ordinary terms."
        )
    rest = " ".join(each if each.startswith(" - ") else f" + {each}" for each in fixed if each)
    return f"{sides[0]} ~ 1{rest}" if random else formula, random


def _products(text: str, term: str) -> list[Product]:
    parsed = parse(f"_ ~ {text}", ())
    numbers = {each for product in parsed.shape for each in product if isinstance(each, str)}
    if parsed.offsets or numbers - {"1"} or not parsed.shape or re.search(r"(^|\s)\.(\s|$)", text):
        raise FormulaError(
            f"`{term}` is no random term. Fix: write one as (1 | g), (1 | a/b), (0 + x | g) or "
            "(x || g)."
        )
    return [tuple(parsed.variables[k] for k in x if isinstance(k, int)) for x in parsed.shape]


def _spelled(product: Product) -> str:
    return ":".join(text if code or text.isidentifier() else f"`{text}`" for text, code in product)


def random_terms(texts: Sequence[str]) -> list[tuple[Product, Product]]:
    """The slope and the factor of each variance, in the order in which they are written."""
    terms: dict[Hashable, tuple[Product, Product]] = {}
    for text in texts:
        left, *between, right = _bars(text)
        is_plain = left and right and between in ([], [""])
        slopes = _products(left if is_plain else "0", text)
        if len(slopes) > 1 and not between:
            apart = (f"(0 + {_spelled(x)} | {right})" if x else f"(1 | {right})" for x in slopes)
            raise FormulaError(
                f"`{text}` asks for correlated random effects, and pirls fits independent ones. "
                f"Fix: write ({left} || {right}), which is {' + '.join(apart)}."
            )
        for factor in _products(f"0 + {right}", text):
            for slope in slopes if factor else _products("0", text):
                terms.setdefault((frozenset(slope), frozenset(factor)), (slope, factor))
    return [*terms.values()]


class RandomTerm(NamedTuple):
    slope: tuple[int, ...]  # the variables whose product it is; none for intercepts
    factor: int  # among the recipe's `factors`


@dataclass
class MixedRecipe(Recipe):
    """The variables of its random terms come after the `fixed` ones."""

    fixed: int = 0
    factors: list[Effect] = field(default_factory=list)
    random: list[RandomTerm] = field(default_factory=list)

    def is_factor(self, position: int) -> bool:
        return any(position in each.members for each in self.factors)

    @property
    def form(self) -> Hashable:
        return (*self.terms, "(|)", *(each.members for each in self.factors), *self.random)

    def population(self) -> Recipe:
        """That of the model without its random terms."""
        whole = Recipe(**{each.name: getattr(self, each.name) for each in fields(Recipe)})
        own, others = self.variables[: self.fixed], self.variables[self.fixed :]
        kept = [*own, *self.offsets, *filter(None, [self.offset_argument])]
        unread = {name for each in others for name in each.mentions()}
        unread -= {name for each in kept for name in each.mentions()}
        levels = self.levels[: self.fixed]
        return replace(whole, variables=own, levels=levels, columns=self.columns - unread)

    def _names(self, members: Sequence[int]) -> list[str]:
        return [str(self.variables[k].text) for k in members]

    def _levels(self, factor: Effect) -> list[Levels]:
        return [self.levels[k] or Levels([]) for k in factor.members]

    def name_of(self, term: RandomTerm) -> str:
        """Such as "g" for intercepts, and "x | g" for slopes."""
        parts = term.slope, self.factors[term.factor].members
        return " | ".join(":".join(self._names(each)) for each in parts if each)

    def index_of(self, term: RandomTerm) -> pd.Index:
        factor = self.factors[term.factor]
        return factor.index(self._levels(factor), self._names(factor.members))

    def _codes(self, position: int, values: Values) -> NDArray[Any]:
        if not isinstance(values, Factor) or (levels := self.levels[position]) is None:
            raise FormulaError(
                "it is not one column of labels, so it cannot have random effects. Fix: put a "
                "factor after the `|`.",
                column=self.variables[position].text,
            )
        if levels == values.levels:
            return values.codes
        places = values.levels.among(levels).astype(code_type(len(levels)))
        is_text = [isinstance(each[0], str) for each in (levels, values.levels) if len(each)]
        if places.max(initial=-1) < 0 and len({*is_text}) > 1:
            raise DataError(
                f"the model's levels are like {quote(levels[0])}, and these like "
                f"{quote(values.levels[0])}. Fix: give the type that was fitted.",
                column=self.variables[position].text,
            )
        return looked_up(places, values.codes)

    def _slope(self, position: int, values: Values) -> NDArray[Any]:
        if isinstance(values, Numbers) and len(values.columns) == 1:
            return values.arrays[0]
        name = self.variables[position].text
        raise FormulaError(
            "a random slope needs one column of numbers. Fix: give each column a term of its own, "
            f"or for a factor write (1 | g:{name}).",
            column=name,
        )

    def _build(
        self, values: Sequence[Values], rows: int, label_row: Callable[[int], Hashable]
    ) -> tuple[list[Block], Names, Mask]:
        blocks, names, numeric = self.population()._build(values[: self.fixed], rows, label_row)
        coded = []
        for factor in self.factors:
            codes = [self._codes(k, values[k]) for k in factor.members]
            numbers, levels = factor.coded(codes, [*map(len, self._levels(factor))])
            coded.append((packed(numbers), levels))
        for term in self.random:
            columns = [np.asarray(self._slope(k, values[k]), np.float64) for k in term.slope]
            slope = packed(functools.reduce(np.multiply, columns)) if columns else None
            blocks.append(methodcaller("add_random", *coded[term.factor], slope))
        return blocks, names, numeric
