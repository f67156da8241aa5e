"""Presenting the random effects of a fit."""

import math
from dataclasses import replace

import pandas as pd

from pirls import _core
from pirls._data.design import Design, Handle
from pirls._errors import ArgumentError
from pirls._formulas.random import MixedRecipe
from pirls._inputs.about import About
from pirls._results import tails


def _recipe(about: About) -> MixedRecipe:
    if not isinstance(about.recipe, MixedRecipe):
        raise ArgumentError(
            "the fit has no random effects. Fix: add a term such as (1 | g) to a formula."
        )
    return about.recipe


def population_model(about: About) -> About:
    """The model without any random terms."""
    is_mixed = isinstance(about.recipe, MixedRecipe)
    return about._replace(recipe=_recipe(about).population()) if is_mixed else about


def population_design(design: Design, about: About) -> Design:
    """The training design without any random terms."""
    count = len(about.recipe.random) if isinstance(about.recipe, MixedRecipe) else 0
    return replace(design, blocks=design.blocks[: len(design.blocks) - count], handle=Handle())


def random_sd(fit: _core.Fit, about: About) -> dict[str, float]:
    if not isinstance(recipe := about.recipe, MixedRecipe):
        return {}
    terms = fit._mixture()["term"]
    return {recipe.name_of(term): terms[k]["sd"] for k, term in enumerate(recipe.random)}


def random_table(fit: _core.Fit, about: About, level: float) -> pd.DataFrame:
    recipe, mixture = _recipe(about), fit._mixture()
    reach = tails.quantile(level, math.inf)
    rows = [
        (x["sd"], x["se_log_sd"], *fit._sd_interval(k, reach), x["observed"], x["edf"])
        for k, x in enumerate(mixture["term"][: mixture["terms"]])
    ]
    names = [*map(recipe.name_of, recipe.random)]
    if about.family.name == "gaussian":
        sigma = math.sqrt(fit.dispersion), mixture["se_log_sigma"], *fit._sd_interval(-1, reach)
        rows.append((*sigma, fit.observations, fit.df_residual))
        names.append("Residual")
    return pd.DataFrame(rows, names, ["sd", "se_log_sd", "lower", "upper", "levels", "edf"])


def random_effects(fit: _core.Fit, about: About) -> dict[str, pd.DataFrame]:
    recipe = _recipe(about)
    return {
        recipe.name_of(term): pd.DataFrame(
            dict(zip(("mode", "se"), fit._modes(k), strict=True)), recipe.index_of(term)
        )
        for k, term in enumerate(recipe.random)
    }


def random_lines(fit: _core.Fit, about: About) -> list[str]:
    """For a summary."""
    if not (mixture := fit._mixture()):
        return []
    table = random_table(fit, about, 0.95)
    shown = table[["sd", "lower", "upper", "levels"]]
    shown.columns = pd.Index(["Std. Dev.", "2.5 %", "97.5 %", "Levels"])
    lines = shown.to_string(float_format="{:.4g}".format, na_rep="NA").splitlines()
    lines += [
        f"The variance of {name} is zero. That is a normal outcome: its levels differ no more "
        "than chance explains."
        for name in table.index[table.sd == 0]
    ]
    is_exact = (about.family.name, about.family.link) == ("gaussian", "identity")
    kind = "Restricted log-likelihood" if mixture["restricted"] else "Log-likelihood"
    kind += "" if is_exact else ", by Laplace's approximation"
    return ["Random effects:", *lines, "", f"{kind}: {fit.loglik:.7g}", ""]
