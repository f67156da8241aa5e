"""What shows that one fit is nested in another, where their rows are not both in memory."""

import itertools
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pirls import _core
from pirls._data.checksum import words
from pirls._data.design import Design
from pirls._data.snapshot import SAMPLE
from pirls._errors import ArgumentError, listing, quote
from pirls._formulas.absorbed import AbsorbedRecipe
from pirls._formulas.joint import JointRecipe
from pirls._formulas.recipe import Recipe
from pirls._inputs.about import About

if TYPE_CHECKING:
    from pirls._results.fit import Fit

# The values that stand for a vector that is not given.
_RESPONSE = {"(y)": 0.0, "(weights)": 1.0, "(offset)": 0.0}
_CONSTANT = Recipe([], terms=[(1, ())])
_IN_MEMORY = "or fit both to data in memory, where any nesting is recognised."


def _effects(recipe: Recipe) -> set[frozenset[tuple[Hashable, bool]]]:
    """The main effects and interactions that the terms span. All of a factor's levels span 1."""
    effects = set()
    for _, members in recipe.terms:
        choices: list[list[Any]] = []
        for k, reduced in members:
            text, is_code = recipe.variables[k]
            # Contrasts that are given may have too few columns.
            is_factor = recipe.levels[k] is not None and not (is_code and "," in text)
            if is_factor or (text in recipe.splines and recipe.splines[text].centring == "middle"):
                choices.append([(text, True)] if reduced else [(text, True), None])
            else:
                choices.append([(text, reduced)])
        effects |= {frozenset(each) - {None} for each in itertools.product(*choices)}
    for effect in recipe.effects if isinstance(recipe, AbsorbedRecipe) else ():
        choices = [[(recipe.variables[k].text, True), None] for k in effect.members]
        choices += [] if effect.slope is None else [[(recipe.variables[effect.slope].text, False)]]
        effects |= {frozenset(each) - {None} for each in itertools.product(*choices)}
    return effects


def _offsets(recipe: Recipe) -> list[str]:
    texts = [each.text for each in (*recipe.offsets, recipe.offset_argument) if each]
    return sorted(re.sub(r"^offset\((.*)\)$", r"\1", str(text)).replace(" ", "") for text in texts)


def _parts(about: About, recipe: Recipe) -> dict[str, Recipe]:
    """That of each predictor."""
    if not (about.layout and isinstance(recipe, JointRecipe)):
        return {"mu": recipe}
    return {
        name: _CONSTANT if k is None else recipe.parts[k] for name, k in about.layout.uses.items()
    }


def _reads(about: About) -> tuple[list[Any], dict[str, Any]]:
    reads = about.recipe.reads if isinstance(about.recipe, JointRecipe) else {}
    return about.layout.classes if about.layout else [], reads


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_is_same(a[key], b[key]) for key in a)
    return a is b or np.array_equal(np.asarray(a, object), np.asarray(b, object))


def check_nested(smaller: About, larger: About) -> None:
    small, large = smaller.recipe, larger.recipe
    has_arrays = any(x.layout and not isinstance(x.recipe, JointRecipe) for x in (smaller, larger))
    if small is None or large is None or has_arrays:
        raise ArgumentError(
            "without its rows in memory, nothing shows what the columns of a fit to an array span. "
            f"Fix: fit formulas or frames, {_IN_MEMORY}"
        )
    sides = {each.formula.partition("~")[0].strip() for each in (small, large) if each.formula}
    if len(sides) > 1:
        raise ArgumentError(
            f"the fits have different responses, {listing(sorted(sides))}. Fix: give both the "
            f"same, {_IN_MEMORY}"
        )
    own, theirs = _parts(smaller, small), _parts(larger, large)
    if smaller.layout is None or smaller.family.name == "custom":  # whose names say nothing
        own = dict(zip(theirs, own.values(), strict=False))
    own = dict.fromkeys(theirs, _CONSTANT) | own  # the smaller is at some constant of the rest
    terms = [
        f"{name}:" * (len(theirs) > 1) + (":".join(sorted(str(text) for text, _ in each)) or "1")
        for name, part in own.items()
        for each in _effects(part) - _effects(theirs.get(name, Recipe([])))
    ]
    if terms:
        raise ArgumentError(
            f"the larger fit lacks the smaller's terms {listing(sorted(terms))}, so they are not "
            f"nested. Fix: add those to it, {_IN_MEMORY}"
        )
    for name in small.constants.keys() & large.constants.keys():
        if not _is_same(small.constants[name], large.constants[name]):
            raise ArgumentError(
                f"{quote(name)} had different values in the two formulas, so they are not nested. "
                f"Fix: give it one, {_IN_MEMORY}"
            )
    if _reads(smaller) != _reads(larger):
        raise ArgumentError(
            f"the fits have different classes or `columns`. Fix: give both the same, {_IN_MEMORY}"
        )
    pairs = [(own[name], theirs[name]) for name in [*own][1:] if name in theirs]
    # Offsets that were arrays are known only by their values.
    for a, b in pairs + [(small, large)] * (not (smaller.needs_offset or larger.needs_offset)):
        if _offsets(a) != _offsets(b):
            raise ArgumentError(
                f"the fits have different offsets, {_offsets(a) or 'none'} and "
                f"{_offsets(b) or 'none'}. Fix: give both the same, {_IN_MEMORY}"
            )


def _column_sum(values: Any, before: int = 0) -> int:
    """The same for equal values of any type."""
    if values.dtype.kind not in "fiub":
        values = pd.Series(np.asarray(values))
        if values.dtype.kind not in "fiub":
            hashes = words(values.astype(object).where(values.notna(), None))
            return _core.continue_digest(before, hashes)
    if isinstance(values, pd.Series):
        values = values.to_numpy(np.float64, na_value=np.nan)
    doubles = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0)
    return _core.continue_digest(before, doubles.view(np.uint64))


def _response(rows: int, response: "_core.Response", step: int) -> dict[Hashable, Any]:
    """Every so many values of each vector that is on the host."""
    vectors: dict[Hashable, Any] = {}
    for (name, usual), tensor in zip(_RESPONSE.items(), response, strict=True):
        if tensor is None:
            vectors[name] = np.full(-(-rows // step), usual)
        elif tensor.device is None:
            vectors[name] = tensor.every(step)
    return vectors


def sampled(design: Design, about: About, response: "_core.Response") -> dict[Hashable, int]:
    """Checksums of a sample of the values that the fit of a table in memory read."""
    if not (design.snapshot and about.recipe):
        return {}
    columns = _response(design.rows, response, -(-design.rows // SAMPLE))
    columns |= {name: design.snapshot.sample(name) for name in about.recipe.columns}
    return {name: _column_sum(values) for name, values in columns.items() if values is not None}


def _whole_sums(fit: "Fit", names: Iterable[Hashable]) -> Mapping[Hashable, int]:
    whole, response = fit._trained_on()
    sums: dict[Hashable, int] = {}
    for design, arrays in whole.batches(response):
        with fit._rows(design, arrays):
            columns = _response(design.rows, arrays, 1)
        table: Mapping[Hashable, pd.Series] = design.source or {}
        rows = slice(None) if design.kept is None else design.kept
        columns |= {name: table[name].iloc[rows] for name in names if name in table}
        sums = {name: _column_sum(values, sums.get(name, 0)) for name, values in columns.items()}
    return sums


def check_same_columns(smaller: "Fit", larger: "Fit") -> None:
    """Columns of one name must hold the same values: all, or for a pickle those that it sampled."""
    if smaller._training and larger._training and smaller._about.recipe:
        names = smaller._about.recipe.columns
        small, large = _whole_sums(smaller, names), _whole_sums(larger, names)
    else:
        small, large = smaller._sampled(), larger._sampled()
        if smaller.dropped != larger.dropped:  # then the samples of their tables are of other rows
            small = {name: small[name] for name in small if name in _RESPONSE}
    if differing := [name for name in small if small[name] != large.get(name, small[name])]:
        raise ArgumentError(
            f"the fits' data differ in {listing(differing)}, so they are not nested. "
            "Fix: fit both to the same data."
        )
