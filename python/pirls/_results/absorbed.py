"""Presenting the absorbed effects of a fit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pirls import _core
from pirls._errors import AliasWarning, ArgumentError, listing, warn
from pirls._formulas.absorbed import AbsorbedRecipe
from pirls._inputs.about import About


class Absorption(NamedTuple):
    """What a fit absorbed. `rank` is the degrees of freedom that the effects take."""

    levels: dict[str, int]
    rank: int
    components: int
    singletons: int
    kept_rows: int  # of positive weight, and neither separated nor singletons


def absorption(fit: _core.Fit, about: About) -> Absorption | None:
    if not isinstance(recipe := about.recipe, AbsorbedRecipe):
        return None
    levels = {name: len(fit._effects(k)) for k, name in enumerate(recipe.effect_names)}
    found = fit._absorption()
    return Absorption(levels, *(found[name] for name in Absorption._fields[1:]))


def fixed_effects(fit: _core.Fit, about: About) -> dict[str, pd.Series]:
    if not isinstance(recipe := about.recipe, AbsorbedRecipe):
        raise ArgumentError(
            "the fit has no absorbed effects. Fix: list factors after a bar, as in y ~ x | a + b, "
            "or see coef_table() for those of ordinary terms."
        )
    pairs = enumerate(zip(recipe.effect_names, recipe.indexes(), strict=True))
    return {name: pd.Series(fit._effects(k), index, name=name) for k, (name, index) in pairs}


def summary_lines(fit: _core.Fit, about: About) -> list[str]:
    if (found := absorption(fit, about)) is None:
        return []
    effects = ", ".join(f"{name} ({count})" for name, count in found.levels.items())
    separated = len(fit.flagged_rows) if fit.outcome == "separation" else 0
    factors = sum(not name.endswith("]]") for name in found.levels)
    components = f"connected components: {found.components}, " * (factors > 1)
    return [
        f"Absorbed effects, with their levels: {effects}",
        f"Their rank: {found.rank}, {components}singletons: {found.singletons}, separated rows: "
        f"{separated}",
        f"Observations: {fit.observations}, of which {found.kept_rows} are kept",
        "",
    ]


def warn_of_absorbed(fit: _core.Fit, about: About) -> None:
    if not isinstance(recipe := about.recipe, AbsorbedRecipe):
        return
    names, gaps = about.names or (), np.flatnonzero(np.isnan(fit.coef)).tolist()
    if recipe.terms[0][1] and (lost := [names[j] for j in gaps]):
        warn(
            f"The coefficients of {listing(lost)} are NaN, since the absorbed effects and earlier "
            "columns explain those columns. Fix: leave them out, or absorb less.",
            AliasWarning,
        )
