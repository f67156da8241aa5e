"""The effect of each level of a factor, against its base."""

from typing import Any

import numpy as np
import pandas as pd

from pirls import _core
from pirls._data.arrays import packed
from pirls._errors import ArgumentError, listing
from pirls._results import tails
from pirls._results.coefficients import Coefficients, Covariance
from pirls._results.factors import Term, coding, factor_terms, is_outermost, terms_of


def plotted_factors(fit: Coefficients) -> list[str]:
    """Beside an interaction, a main effect holds only at the base of the other variables."""
    terms = terms_of(fit._about)
    return [name for name, each in factor_terms(fit._about).items() if is_outermost(each, terms)]


def no_term(name: Any, known: list[str], how: str = "choose from") -> ArgumentError:
    choices = f"{how} {listing(known)}, or " * bool(known)
    return ArgumentError(
        f"{name} Fix: {choices}see coef_table() and margins() for other terms, and fixed_effects() "
        "for absorbed ones."
    )


def factor_table(
    fit: Coefficients, terms: list[Term], level: float, asked: tuple[Covariance, Any, str]
) -> pd.DataFrame:
    """The terms of several predictors follow one another."""
    tables = {each.predictor: _table(fit, each, level, asked) for each in terms}
    return pd.concat(tables, names=["predictor"]) if len(terms) > 1 else tables[terms[0].predictor]


def _table(
    fit: Coefficients, term: Term, level: float, asked: tuple[Covariance, Any, str]
) -> pd.DataFrame:
    levels, matrix, exposure = coding(
        fit._about, term, fit._training_batches() if fit._training else ()
    )
    columns = np.arange(term.columns.start, term.columns.stop)
    if matrix.ndim == 1:
        errors, df, _ = fit._errors(*asked, columns, False)
        effect, se = (np.append(each, 0)[matrix] for each in (fit.coef[columns], errors))
    else:
        covariance, df = fit._given(*asked, columns, named=True)
        effect, se = _core.combine(fit, columns, packed(matrix), covariance)
    table = tails.table(effect, se, df, level, levels.as_index().rename(term.own_name))
    table = table.rename(columns={"coef": "effect"})[["effect", "se", "lower", "upper"]]
    return table if exposure is None else table.assign(exposure=exposure)
