"""Several fits side by side in one table."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pirls._errors import ArgumentError
from pirls._inputs.arguments import count
from pirls._results.columns import chosen_columns, large_terms, names_at
from pirls._results.covariance import ways_named, ways_of
from pirls._results.fit import Fit

# The dot of a summary would read as part of the number.
_MARKS = {"***": 0.001, "**": 0.01, "*": 0.05, "+": 0.1}
_LEGEND = ("+ p<0.1, * p<0.05", "** p<0.01, *** p<0.001")  # one row would widen the table


def _mark(p: float) -> str:
    return next((mark for mark, limit in _MARKS.items() if p < limit), "")


def _errors_named(fit: Fit, cov: Any, groups: Any) -> str:
    if groups is not None:
        return f"by {ways_named(ways_of(groups, fit._trained_on()[0]))}"
    return "model" if cov is None else cov if isinstance(cov, str) else "given"


def _number(value: float, digits: int) -> str:
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else f"{value}".replace("inf", "Inf")
    return (
        f"{value:,.0f}"
        if 10**digits <= abs(value) + 0.5 < 1e12
        else f"{value:#.{digits}g}".rstrip(".")
    )


def _shown(fit: Fit, columns: Any) -> tuple[Any, list[str]]:
    """The columns that get rows, and the terms that are only marked as present."""
    if columns is not None:
        wanted = [*columns] if np.iterable(columns) and not isinstance(columns, str) else [columns]
        found = [np.arange(0)]
        for name in wanted:
            try:
                found.append(chosen_columns([name], fit._names))
            except ArgumentError:  # only other fits have it
                continue
        return pd.unique(np.concatenate(found)), [*(fit.absorbed.levels if fit.absorbed else ())]
    spans: dict[str, Any] = {**large_terms(fit._names, fit.eliminated)}
    spans |= {name: each.place(name, fit._names)[0] for name, each in fit._about.splines.items()}
    shown = np.ones(len(fit.coef), bool)
    for span in spans.values():
        shown[span.start : span.stop] = False
    return np.flatnonzero(shown), [*spans, *(fit.absorbed.levels if fit.absorbed else ())]


def side_by_side(
    fits: Iterable[Fit] | Mapping[Any, Fit],
    *,
    cov: str | None = None,
    groups: Any = None,
    small_sample: str = "auto",
    columns: Any = None,
    exponentiate: bool = False,
    digits: int = 4,
) -> pd.DataFrame:
    """A frame of text with a column for each fit, as papers print them.

    Each coefficient has stars, which the last rows explain, and below it its standard error.
    Absorbed effects, smooths and large factors are only marked. The frame's `to_latex` and
    `to_markdown` export it.

    Args:
        fits: A list, or a dict by heading.
        cov, groups, small_sample, exponentiate: As for `Fit.coef_table`, for every fit.
        columns: The names of the columns or terms to show, in any fit that has them.
        digits: The significant digits of the coefficients and their errors.
    """
    listed = [*fits] if np.iterable(fits) else []
    named = fits if isinstance(fits, Mapping) else {f"({k})": x for k, x in enumerate(listed, 1)}
    if not named or not all(isinstance(each, Fit) for each in named.values()):
        raise ArgumentError(
            "`fits` is not a list or dict of fits. Fix: pass results of `glm` or `fit`."
        )
    digits = count(digits, "digits")
    sections: list[dict[tuple[str, int], dict[Any, str]]] = [{}, {}, {}]
    for heading, fit in named.items():
        chosen, marked = _shown(fit, columns)
        table = fit.coef_table(
            cov=cov,
            groups=groups,
            small_sample=small_sample,
            columns=chosen,
            exponentiate=exponentiate,
        )
        cells: list[dict[tuple[str, int], str]] = [{}, {(name, 0): "yes" for name in marked}]
        for name, row in zip(names_at(fit._names, chosen), table.itertuples(), strict=True):
            name = name.removeprefix("mu:") if fit._about.layout else name  # as in an ordinary fit
            cells[0][name, 0] = _number(row.coef, digits) + _mark(row.p_value)
            cells[0][name, 1] = f"({_number(row.se, digits)})"
        measures = {
            "Log-likelihood": fit.loglik,
            "AIC": fit.aic,
            "BIC": fit.bic,
            "Deviance": fit.deviance,
        }
        facts = {
            "Family": fit.family.name,
            "Link": fit.family.link,
            "Std. errors": _errors_named(fit, cov, groups),
            "Observations": f"{fit.observations:,}",
        }
        cells.append({(name, 0): text for name, text in facts.items()})
        cells[2] |= {(name, 0): f"{x:,.1f}" for name, x in measures.items() if not math.isnan(x)}
        for section, own in zip(sections, cells, strict=True):
            for key, text in own.items():
                section.setdefault(key, {})[heading] = text
    if not sections[0] and columns is not None:
        raise ArgumentError(
            f"`columns` is {columns!r:.60}, which no fit has. Fix: name columns or terms."
        )
    sections.append({(line, 0): {} for line in _LEGEND})
    rows = [each for section in sections for each in section.items()]
    return pd.DataFrame(
        [[texts.get(heading, "") for heading in named] for _, texts in rows],
        ["" if is_error else name for (name, is_error), _ in rows],
        [*named],
    )
