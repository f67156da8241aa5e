"""What a pickle holds of a model, in plain types under keys that are the format."""

import importlib
import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pirls._data.levels import Levels
from pirls._data.names import JointNames, Labels, Names, TermNames
from pirls._expressions.calls import Memory
from pirls._expressions.margins import Margin
from pirls._expressions.splines import Spline
from pirls._expressions.types import Type
from pirls._expressions.variable import Variable
from pirls._formulas.absorbed import AbsorbedRecipe, Effect
from pirls._formulas.joint import JointRecipe
from pirls._formulas.layout import Layout
from pirls._formulas.random import MixedRecipe, RandomTerm
from pirls._formulas.recipe import Recipe
from pirls._inputs.about import About
from pirls._inputs.observed import Observed


def _plain_level(level: Any) -> Any:
    """pandas's scalars pickle through its internals, so each becomes its class and arguments."""
    match level:
        case pd.Interval():
            return ["Interval", _plain_level(level.left), _plain_level(level.right), level.closed]
        case pd.Period():
            return ["Period", level.start_time.isoformat(), level.freqstr]
        case pd.Timestamp() | pd.Timedelta():
            return [type(level).__name__, level.isoformat()]
    return level


def _level_from(saved: Any) -> Any:
    if not isinstance(saved, list):  # which no level is
        return saved
    return getattr(pd, saved[0])(*map(_level_from, saved[1:]))


def _plain_levels(levels: Levels | None) -> Any:
    """A list, or for many numbers an array."""
    if levels is None:
        return None
    kind = getattr(levels.values, "inferred_type", None)
    if kind in ("integer", "floating") and isinstance(levels.values.dtype, np.dtype):
        return levels.values.to_numpy()
    return [*levels] if kind == "string" else [*map(_plain_level, levels)]


def _levels_from(saved: Any) -> Levels | None:
    is_plain = not isinstance(saved, list) or list not in map(type, saved)
    return None if saved is None else Levels(saved if is_plain else [*map(_level_from, saved)])


def _plain_names(names: Sequence[str] | None) -> Any:
    """A list of them, a tuple of each term's parts, or a dict of such tuples by predictor."""
    if isinstance(names, JointNames):
        return {predictor: _plain_names(each) for predictor, each in names.parts.items()}
    if not isinstance(names, Names):
        return names
    return tuple(
        (term, [(_plain_levels(fields), *text) for fields, *text in variables], order)
        for term, variables, order in names.terms
    )


def _names_from(saved: Any) -> Any:
    def labels(fields: Any, before: str, after: str) -> Labels:
        return Labels(_levels_from(fields) or Levels([]), before, after)

    if isinstance(saved, dict):
        return JointNames({predictor: _names_from(each) for predictor, each in saved.items()})
    if not isinstance(saved, tuple):
        return saved
    return Names(
        [TermNames(term, [labels(*x) for x in each], order) for term, each, order in saved]
    )


def _plain_variable(variable: Variable) -> tuple[Any, bool]:
    return variable.text, variable.is_code


def _plain_type(own: Type) -> tuple[Any, ...]:
    return own.name, _plain_levels(own.levels), own.zone, own.unit


def _type_from(name: str, levels: list[Any] | None, zone: str | None, unit: str | None) -> Type:
    return Type(name, _levels_from(levels), zone, unit)


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It knew no types and kept no summaries, so an expression that needs one is refused."""
    memories = {}
    for text, states in saved["states"].items():
        transforms = {re.sub(r"\b_call_", "", call): state for call, state in states.items()}
        memories[text] = (transforms, dict[str, Any](), False, True)
    return saved | {"memories": memories, "types": {}}


def _plain_spline(spline: Spline) -> dict[str, Any]:
    return {
        "margins": [*map(tuple, spline.margins)],
        "centring": spline.centring,
        "means": spline.means,
        "by": _plain_levels(spline.by),
        "groups": _plain_levels(spline.groups),
        "on_values": spline.on_values,
    }


def _spline_from(saved: Any) -> Spline:
    if not isinstance(saved, dict):  # the knots then ended with the range
        low, high, size, means = saved
        return Spline([Margin(low, high, low, high, size)], "middle", means)
    margins = [Margin(*each) for each in saved["margins"]]
    by, groups = _levels_from(saved["by"]), _levels_from(saved["groups"])
    return Spline(margins, saved["centring"], saved["means"], by, groups, saved["on_values"])


def _plain_recipe(recipe: Recipe) -> dict[str, Any]:
    """A module among the constants is saved by name."""
    modules = {k: v.__name__ for k, v in recipe.constants.items() if isinstance(v, ModuleType)}
    joint = {}
    if isinstance(recipe, JointRecipe):
        joint = {
            "parts": [*map(_plain_recipe, recipe.parts.values())],
            "reads": {name: _plain_variable(each) for name, each in recipe.reads.items()},
        }
    effects: dict[str, Any] = {}
    if isinstance(recipe, AbsorbedRecipe):
        effects = {"effects": [(x.members, x.cells, x.slope) for x in recipe.effects]}
    if isinstance(recipe, MixedRecipe):
        factors = [(each.members, each.cells) for each in recipe.factors]
        effects = {"random": (recipe.fixed, factors, [*map(tuple, recipe.random)])}
    return (
        joint
        | effects
        | {
            "formula": recipe.formula,
            "variables": list(map(_plain_variable, recipe.variables)),
            "offsets": list(map(_plain_variable, recipe.offsets)),
            "offset_argument": recipe.offset_argument and _plain_variable(recipe.offset_argument),
            "terms": recipe.terms,
            "levels": list(map(_plain_levels, recipe.levels)),
            "memories": {
                text: (each.transforms, each.summaries, each.reads_others, each.in_own_types)
                for text, each in recipe.memories.items()
            },
            "types": {name: _plain_type(each) for name, each in recipe.types.items() if each},
            "splines": {name: _plain_spline(each) for name, each in recipe.splines.items()},
            "columns": recipe.columns,
            "constants": {k: v for k, v in recipe.constants.items() if k not in modules},
            "modules": modules,
            "missing_is_level": recipe.missing_is_level,
        }
    )


def _recipe_from(saved: dict[str, Any], layout: Layout | None = None) -> Recipe:
    saved = _from_format_1(saved) if "states" in saved else saved
    modules = {name: importlib.import_module(path) for name, path in saved["modules"].items()}
    recipe = Recipe(
        formula=saved["formula"],
        variables=[Variable(*each) for each in saved["variables"]],
        offsets=[Variable(*each) for each in saved["offsets"]],
        offset_argument=saved["offset_argument"] and Variable(*saved["offset_argument"]),
        terms=saved["terms"],
        levels=list(map(_levels_from, saved["levels"])),
        memories={text: Memory(*each) for text, each in saved["memories"].items()},
        types={name: _type_from(*each) for name, each in saved["types"].items()},
        splines={name: _spline_from(each) for name, each in saved["splines"].items()},
        columns=saved["columns"],
        constants=saved["constants"] | modules,
        missing_is_level=saved.get("missing_is_level", False),
    )
    if "random" in saved:
        fixed, factors, random = saved["random"]
        factors, random = [Effect(*each) for each in factors], [RandomTerm(*x) for x in random]
        return MixedRecipe(**vars(recipe), fixed=fixed, factors=factors, random=random)
    if "effects" in saved:
        return AbsorbedRecipe(**vars(recipe), effects=[Effect(*each) for each in saved["effects"]])
    if "parts" not in saved:
        return recipe
    parts = dict(enumerate(map(_recipe_from, saved["parts"])))
    reads = {name: Variable(*each) for name, each in saved["reads"].items()}
    return JointRecipe(**vars(recipe), parts=parts, reads=reads, layout=layout)


def _plain_observed(observed: Observed) -> tuple[Any, ...]:
    """Without the caller's functions, which a prediction does not need and may not pickle."""
    response, weights, events, constants = observed
    return (
        [*map(_plain_variable, response)],
        weights and _plain_variable(weights),
        _plain_levels(events),
        {name: each for name, each in constants.items() if np.isscalar(each)},
        {name: x.__name__ for name, x in constants.items() if isinstance(x, ModuleType)},
    )


def _observed_from(
    response: Any, weights: Any, events: Any, scalars: Any, modules: Any
) -> Observed:
    loaded = {name: sys.modules[path] for name, path in modules.items() if path in sys.modules}
    variables = [Variable(*each) for each in response]
    return Observed(
        variables, weights and Variable(*weights), _levels_from(events), scalars | loaded
    )


def plain_about(about: About) -> dict[str, Any]:
    layout = about.layout
    return {
        "family": about.family,
        "names": _plain_names(about.names),
        "recipe": about.recipe and _plain_recipe(about.recipe),
        "needs_offset": about.needs_offset,
        "dropped": about.dropped,
        "event": about.event,
        "observed": _plain_observed(about.observed),
        "layout": layout and ([*map(_plain_level, layout.classes)], *layout[2:]),
    }


def about_from(saved: dict[str, Any]) -> About:
    layout = None
    if saved.get("layout"):
        classes, *rest = saved["layout"]
        layout = Layout(saved["family"], [*map(_level_from, classes)], *rest)
    return About(
        family=saved["family"],
        names=_names_from(saved["names"]),
        recipe=saved["recipe"] and _recipe_from(saved["recipe"], layout),
        needs_offset=saved["needs_offset"],
        dropped=saved["dropped"],
        event=saved["event"],
        layout=layout,
        observed=_observed_from(*saved["observed"]) if "observed" in saved else Observed(),
    )
