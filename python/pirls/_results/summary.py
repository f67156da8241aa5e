"""The summary of a fit, laid out as R users know it."""

import html
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._core import Fit
from pirls._formulas.joint import JointRecipe
from pirls._formulas.layout import Layout, class_names
from pirls._inputs.about import About
from pirls._results.absorbed import summary_lines
from pirls._results.columns import Columns
from pirls._results.random import random_lines
from pirls._results.smooths import has_estimated_dispersion

_STARS = {"***": 0.001, "**": 0.01, "*": 0.05, ".": 0.1}
_LEGEND = "Signif. codes:  " + "  ".join(f"{mark} p < {p}" for mark, p in _STARS.items())
_NO_ROWS = "Too many to list. Choose some, as in summary(columns=[0, 1]), or read them in `coef`."
_TIED = "Tied to an aliased column, so not determined by the data: "


def _aligned(values: NDArray[np.float64]) -> list[str]:
    """One format for a column, which gives its smallest value four digits."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if sizes.size and (sizes.min() < 1e-5 or sizes.max() >= 1e9):
        style = ".3e"
    else:
        style = f".{max(3 - math.floor(math.log10(sizes.min(initial=100))), 1)}f"
    return [_cell(value, style) for value in values]


def _cell(value: float, style: str) -> str:
    return "NA" if math.isnan(value) else format(value, style).replace("inf", "Inf")


def stars(p: float) -> str:
    return next((mark for mark, limit in _STARS.items() if p < limit), "")


def _p_value(p: float) -> str:
    return "<2e-16" if p < 2e-16 else _cell(p, ".2e" if p < 1e-4 else "#.3g")


def _text_rows(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        " ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), stars]).rstrip()
        for name, *numbers, stars in rows
    ]


def _table(fit: Fit, about: About, table: pd.DataFrame, columns: Columns) -> list[tuple[str, ...]]:
    """A row for each coefficient but those of smooths."""
    letter = "z" if math.isinf(fit.df_test) else "t"
    shown = np.ones(len(fit.coef), bool)
    for name, spline in about.splines.items():
        shown[spline.place(name, about.names or ())[0]] = False
    table = table[shown[columns]]
    rows = zip(
        table.index.get_level_values(-1),
        _aligned(table.coef.to_numpy()),
        _aligned(table.se.to_numpy()),
        (_cell(value, ".3f" if abs(value) < 1e6 else ".3e") for value in table.statistic),
        map(_p_value, table.p_value),
        map(stars, table.p_value),
        strict=True,
    )
    head = "", "Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)", ""
    if table.index.nlevels == 1 or about.layout is None:
        return [head, *rows]
    lines: list[tuple[str, ...]] = [head]
    pairs = zip(table.index.get_level_values(0), rows, strict=True)
    for predictor, run in itertools.groupby(pairs, lambda pair: pair[0]):
        lines.append((_title(about.layout, predictor), *[""] * 5))
        lines += [(f"  {name}", *cells) for _, (name, *cells) in run]
    return lines


def _title(layout: Layout, predictor: str) -> str:
    if layout.family.name == "multinomial":
        return f"{predictor} against {class_names(layout.classes)[0]}:"
    link = layout.family.predictors[predictor]
    return f"{predictor}:" if link == "identity" else f"{predictor} ({link} link):"


def _large_terms(fit: Fit, terms: Mapping[str, range]) -> list[str]:
    lines = []
    for term, span in terms.items():
        coef, held = (each[span.start : span.stop] for each in (fit.coef, fit.at_bound))
        counts = {"aliased": np.isnan(coef), "infinite": np.isinf(coef), "at a bound": held}
        parts = [f"{len(coef)} coefficients"]
        parts += [f"{n} {what}" for what, each in counts.items() if (n := np.count_nonzero(each))]
        if len(finite := coef[np.isfinite(coef)]):
            parts.append("quartiles " + " ".join(_aligned(np.quantile(finite, [0.25, 0.5, 0.75]))))
        lines.append(f"{term}: {', '.join(parts)}")
    return ["Large terms, which coef_table() lists:", *lines, ""] if lines else []


def _smooths(fit: Fit, tests: pd.DataFrame) -> list[str]:
    rows = [
        ("", "edf", "Ref.df", "F" if has_estimated_dispersion(fit) else "Chi.sq", "p-value", "")
    ]
    for name, (edf, df, statistic, p) in zip(tests.index, tests.to_numpy(), strict=True):
        numbers = _cell(edf, ".2f"), _cell(df, ".2f"), _cell(statistic, ".2f"), _p_value(p)
        rows.append((name, *numbers, stars(p)))
    return ["Smooth terms:", *_text_rows(rows), ""] if len(tests) else []


def _penalties(fit: Fit, about: About, names: list[str], columns: Columns) -> list[str]:
    lines = []
    own = sum(each.copies * each.penalty_count for each in about.splines.values())
    if len(others := fit.smoothing[own:]):
        lines += ["Selected multipliers: " + ", ".join(f"{each:.4g}" for each in others), ""]
    if held := [name for name, side in zip(names, fit.at_bound[columns], strict=True) if side]:
        lines += ["Held at a bound: " + ", ".join(held), ""]
    return lines


def heading(about: About) -> list[str]:
    family = about.family
    params = [f"{name} = {value:g}" for name, value in family.params.items() if value == value]
    is_custom = family.name == "custom"
    title = f"custom ({family.spec_id})" if is_custom else f"{family.name}, {family.link} link"
    lines = [f"Formula: {about.formula}"] if about.formula else []
    if about.layout and isinstance(recipe := about.recipe, JointRecipe):
        lines += [
            f"  {name} {recipe.parts[k].formula}" for name, k in about.layout.uses.items() if k
        ]
    lines.append(f"Family: {', '.join([title, *params])}")
    if about.layout and about.layout.classes:
        between = " < " if about.layout.is_ordinal else ", "
        lines.append(f"Classes: {between.join(class_names(about.layout.classes))}")
    if about.event:
        lines.append(f"Event: {about.event}")
    return lines


def _likelihood(fit: Fit, constants: Mapping[str, tuple[float, float]]) -> list[str]:
    lines = [
        f"{name}: {_cell(value, '.5g')} (std. error {_cell(se, '.4g')})"
        for name, (value, se) in constants.items()
    ]
    freedom, null = f"{fit.df_loglik:.2f}".removesuffix(".00"), -fit.null_deviance / 2
    return [
        *lines,
        *[""] * bool(lines),
        f"Log-likelihood: {_cell(fit.loglik, '.7g')} with {freedom} parameters, on "
        f"{_count(fit.observations, 'row', 'rows')} (null model {_cell(null, '.7g')})",
    ]


def _deviances(fit: Fit) -> list[str]:
    source = "estimated as" if has_estimated_dispersion(fit) else "fixed at"
    lines = [f"(Dispersion {source} {_cell(fit.dispersion, '.6g')})", ""]
    deviances = [_cell(value, ".7g") for value in (fit.null_deviance, fit.deviance)]
    width = max(map(len, deviances))
    for label, deviance, df in zip(
        ("Null", "Residual"), deviances, (fit.df_null, fit.df_residual), strict=True
    ):
        freedom = f"{df:.2f}".removesuffix(".00")
        lines.append(f"{label:>8} deviance: {deviance:>{width}} on {freedom} degrees of freedom")
    return lines


def _measures(fit: Fit, about: About, constants: Mapping[str, tuple[float, float]]) -> list[str]:
    lines = _likelihood(fit, constants) if about.layout else _deviances(fit)
    if about.dropped:
        lines.append(f"  ({_count(about.dropped, 'row', 'rows')} dropped for missing values)")
    lines.append(f"AIC: {_cell(fit.aic, '.7g')}")
    if "theta" in about.family.params and math.isnan(about.family.params["theta"]):
        lines.append(f"Theta: {_cell(fit.theta, '.5g')} (std. error {_cell(fit.theta_se, '.4g')})")
    if fit.edf != fit.rank and not fit._mixture():
        lines.append(f"Effective degrees of freedom: {fit.edf:.2f} of {fit.rank}")
    if fit.cov_curvature == "observed":
        lines.append("Standard errors use the observed curvature.")
    work = _count(fit.iterations, "iteration", "iterations"), _count(fit.passes, "pass", "passes")
    lines += ["", f"Outcome: {fit.outcome} ({', '.join(work)}, {fit.backend} backend)"]
    if fit.outcome != "converged":
        lines.append(fit.advice)
    return lines


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


class Summary:
    """Prints as text, and shows as HTML in a notebook."""

    def __init__(
        self,
        fit: Fit,
        about: About,
        tied: list[str],
        table: pd.DataFrame,
        columns: Columns,
        large: Mapping[str, range],
        smooths: pd.DataFrame,
        cov: object,
        notes: Sequence[str],
        constants: Mapping[str, tuple[float, float]],
    ) -> None:
        aliased = int(np.isnan(fit.coef).sum())
        why = "aliased or undetermined" if about.layout else "aliased with earlier columns"
        why += " or absorbed" * bool(fit._absorption())
        note = f" ({aliased} {why})" if aliased else ""
        if cov is not None:
            note += (
                f" (standard errors from {cov if isinstance(cov, str) else 'the covariance given'})"
            )
        self._above = [*heading(about), "", f"Coefficients:{note}"]
        self._table = _table(fit, about, table, columns)
        if large and len(self._table) == 1:
            self._above.append(_NO_ROWS)
            self._table = []
        self._below = [
            *(["---", _LEGEND] if self._table else []),
            "",
            *([*notes, ""] if notes else []),
            *summary_lines(fit, about),
            *random_lines(fit, about),
            *_large_terms(fit, large),
            *([_TIED + ", ".join(tied), ""] if tied else []),
            *_smooths(fit, smooths),
            *_penalties(
                fit, about, [x if isinstance(x, str) else ":".join(x) for x in table.index], columns
            ),
            *_measures(fit, about, constants),
        ]

    def __repr__(self) -> str:
        return "\n".join([*self._above, *_text_rows(self._table), *self._below])

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            sides = ("left", *["right"] * (len(cells) - 2), "left")
            return "".join(
                f'<{tag} style="text-align:{side};padding:0.15em 0.6em">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )

        def text(lines: list[str]) -> str:
            return '<pre style="white-space:pre-wrap">' + html.escape("\n".join(lines)) + "</pre>"

        if not self._table:
            return f'<div class="tex2jax_ignore mathjax_ignore">{text([repr(self)])}</div>'
        head, *rows = self._table
        body = "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in rows)
        table = f"<table><thead><tr>{row(head, 'th')}</tr></thead><tbody>{body}</tbody></table>"
        # The classes keep MathJax from reading a `$` in a name as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"{text(self._above)}{table}{text(self._below[1:])}</div>"
        )
