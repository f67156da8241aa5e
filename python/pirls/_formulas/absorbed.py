"""The factors that a formula absorbs, after its `|`, and the recipe of such a model."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import Block, packed
from pirls._data.coding import code_type, factorize, looked_up
from pirls._data.levels import Levels
from pirls._data.names import Names
from pirls._data.threads import LONG, threaded
from pirls._errors import FormulaError
from pirls._expressions.values import Factor, Mask, Numbers, Values
from pirls._expressions.variable import Variable
from pirls._formulas.formula import parse
from pirls._formulas.recipe import Recipe

_TOKEN = re.compile(r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `[^`]*` | . """, re.X | re.S)


def split(text: str, separators: str) -> list[str]:
    """At those of the separators that are outside all brackets and quotes."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth == 0 and token in separators:
            parts.append("")
        else:
            parts[-1] += token
    return [each.strip() for each in parts]


def _variable(text: str) -> Variable:
    is_single = len(split(text, "*/-~")) == 1 and text[:1] not in ("", "(") and text != "."
    variables = parse(f"_ ~ 0 + {text}", ()).variables if is_single else ()
    if len(variables) != 1:
        raise FormulaError(
            f"`{text}` is no factor to absorb. Fix: after the `|`, list factors and their "
            "interactions, with any slopes in brackets, as in y ~ x | a + b[z] + c:d."
        )
    return variables[0]


def _slopes(term: str) -> tuple[str, list[Variable | None]]:
    """A term without its brackets, and what its effects multiply: None for its own effects."""
    found = re.fullmatch(r"(.*?(?:\w|`|\)))\s*\[\s*([^'\"\s].*)\]", term, re.S)
    if not found or found[1].count("(") != found[1].count(")") or found[1].count("`") % 2:
        return term, [None]
    inner = re.fullmatch(r"\[(.*)\]\s*", found[2], re.S)
    slopes = [_variable(each) for each in split(inner[1] if inner else found[2], ",")]
    return found[1], [*slopes] if inner else [None, *slopes]


def absorbed_terms(text: str) -> list[tuple[tuple[Variable, ...], Variable | None]]:
    """Their factors and any slope, in the order in which they are written. fixest's `^` is taken
    for `:`."""
    orders: dict[frozenset[Variable], tuple[Variable, ...]] = {}
    terms = []
    for term, slopes in map(_slopes, split(text, "+")):
        variables = (*dict.fromkeys(map(_variable, split(term, ":^"))),)
        terms += [(orders.setdefault(frozenset(variables), variables), each) for each in slopes]
    return [*dict.fromkeys(terms)]


@dataclass
class Effect:
    """A factor or an interaction, whose levels are the combinations that the training rows have.

    Each variable after the first multiplies the numbers so far by its count of levels and adds its
    code. `cells` has the results that occur, and their positions are the next numbers.
    """

    members: tuple[int, ...]  # among the recipe's variables
    cells: list[NDArray[np.int64]] = field(default_factory=list)
    slope: int | None = None  # the variable that its effects multiply

    def coded(self, codes: Sequence[NDArray[Any]], sizes: Sequence[int]) -> tuple[Any, int]:
        """Each row's level and their number. A code of -1, or a new cell, gets one more level."""
        numbers, count = codes[0], sizes[0]
        for k, (own, size) in enumerate(zip(codes[1:], sizes[1:], strict=True)):
            keys = np.where(own < 0, -1, numbers.astype(np.int64) * size + own)
            if k < len(self.cells):
                numbers = pd.Index(self.cells[k]).get_indexer(keys)
            else:
                numbers, cells = factorize(pd.Series(keys, copy=False))
                self.cells.append(np.asarray(cells.values, np.int64))
            count = len(self.cells[k])
        if (numbers.min() if len(numbers) < LONG else threaded(_core.extent, numbers)[0]) < 0:
            numbers, count = np.where(numbers < 0, np.int64(count), numbers), count + 1
        return numbers.astype(code_type(count), copy=False), count

    def index(self, levels: Sequence[Levels], names: Sequence[str]) -> pd.Index:
        if not self.cells:
            return levels[0].as_index().rename(names[0])
        numbers, codes = np.arange(len(self.cells[-1])), []
        for cells, own in zip(self.cells[::-1], levels[:0:-1], strict=True):
            numbers, code = np.divmod(cells[numbers], len(own))
            codes.append(code)
        indexes = [each.as_index() for each in levels]
        return pd.MultiIndex(indexes, [numbers, *codes[::-1]], names=names)


def _absorb(codes: _core.Tensor, levels: int, data: _core.Data) -> None:
    threaded(data.add_absorbed, codes, levels)


@dataclass
class AbsorbedRecipe(Recipe):
    """The variables of its effects come last: factors, whatever their type, and then slopes."""

    effects: list[Effect] = field(default_factory=list)

    def is_factor(self, position: int) -> bool:
        return any(position in each.members for each in self.effects)

    @property
    def form(self) -> Hashable:
        return (*self.terms, "|", *((each.members, each.slope) for each in self.effects))

    def _names(self, effect: Effect) -> list[str]:
        return [str(self.variables[k].text) for k in effect.members]

    def _levels(self, effect: Effect) -> list[Levels]:
        return [self.levels[k] or Levels([]) for k in effect.members]

    @property
    def effect_names(self) -> list[str]:
        return [
            ":".join(self._names(each))
            + ("" if each.slope is None else f"[[{self.variables[each.slope].text}]]")
            for each in self.effects
        ]

    def indexes(self) -> Iterator[pd.Index]:
        """The levels of each effect."""
        return (each.index(self._levels(each), self._names(each)) for each in self.effects)

    def _codes(self, position: int, values: Values) -> NDArray[Any]:
        if not isinstance(values, Factor) or (levels := self.levels[position]) is None:
            raise FormulaError(
                "it is not one column of labels, so it cannot be absorbed. Fix: put it before the "
                "`|`.",
                column=self.variables[position].text,
            )
        if levels == values.levels:
            return values.codes
        return looked_up(values.levels.among(levels).astype(code_type(len(levels))), values.codes)

    def codes(self, effect: Effect, values: Sequence[Values]) -> list[NDArray[Any]]:
        return [self._codes(k, values[k]) for k in effect.members]

    def sizes(self, effect: Effect) -> list[int]:
        return [*map(len, self._levels(effect))]

    def _number(self, position: int, values: Values) -> NDArray[Any]:
        if not isinstance(values, Numbers) or len(values.columns) != 1:
            raise FormulaError(
                "it is not one column of numbers, so it has no slope. Fix: give numbers in the "
                "brackets, or absorb an interaction of factors, as in a:b.",
                column=self.variables[position].text,
            )
        return values.arrays[0]

    def _build(
        self, values: Sequence[Values], rows: int, label_row: Callable[[int], Hashable]
    ) -> tuple[list[Block], Names, Mask]:
        count = min(self.effects[0].members)
        own = Recipe(self.variables[:count], terms=self.terms, levels=self.levels[:count])
        own.splines = self.splines
        blocks, names, numeric = own._build(values[:count], rows, label_row)
        coded = {}  # the core knows a factor's terms by their one array of codes
        for effect in self.effects:
            if effect.members not in coded:
                numbers, levels = effect.coded(self.codes(effect, values), self.sizes(effect))
                coded[effect.members] = effect.cells, packed(numbers), levels
            effect.cells, codes, levels = coded[effect.members]
            if effect.slope is None:
                blocks.append(partial(_absorb, codes, levels))
            else:
                number = packed(self._number(effect.slope, values[effect.slope]))
                blocks.append(methodcaller("add_absorbed_slope", codes, levels, number))
        return blocks, names, numeric
