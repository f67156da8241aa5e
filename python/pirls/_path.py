"""Elastic-net paths and their cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pirls import _core
from pirls._data.arrays import host_array, packed
from pirls._data.design import Call
from pirls._data.labels import check_together
from pirls._errors import ArgumentError
from pirls._expressions.values import C
from pirls._family import Family
from pirls._formulas.layout import Layout, one_predictor
from pirls._inputs.about import About
from pirls._inputs.arguments import (
    Watcher,
    by_column,
    count,
    flag,
    iteration_limit,
    number,
    reporting,
    response_of,
    warn_of,
    whole_seed,
)
from pirls._inputs.classes import coded_classes, has_classes
from pirls._inputs.data import as_design, in_memory, refuse_formula
from pirls._inputs.folds import fold_numbers
from pirls._inputs.inspection import intercepts_of
from pirls._inputs.keywords import family_of, refuse_unknown, with_exposure, with_missing
from pirls._inputs.plan import planner
from pirls._results.heldout import on_host
from pirls._results.path import Path


def fit_path(
    X: Any,
    y: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    lambdas: ArrayLike | None = None,
    lambda_count: int = 100,
    l1_ratio: float | Sequence[float] = 1.0,
    penalty_factor: Any = None,
    standardize: bool = False,
    lambda_min_ratio: float | None = None,
    lower: Any = None,
    upper: Any = None,
    folds: Any = None,
    groups: Any = None,
    seed: int = 0,
    backend: str = "auto",
    max_iterations: int | None = None,
    tolerance: float | None = None,
    progress: Watcher = False,
    **parameters: float | None,
) -> Path:
    """Fit the lasso or elastic net at a sequence of lambdas. No intercept is added.

    At each it minimizes deviance / (2 sum(weights)) plus lambda times the sum over the columns of
    penalty_factor (l1_ratio |coef| + (1 - l1_ratio) coef^2 / 2). In a multinomial, every class has
    a coefficient for each column.

    Args:
        lambdas: Without them, `lambda_count` values fall geometrically from the least that zeroes
            every penalized coefficient, and end early if the fit saturates.
        l1_ratio: With `folds` it may be a list. The result is then the path whose held-out deviance
            gets lowest, and its `alternatives` has them all.
        penalty_factor: For each column, or for some columns and terms by name. By default the
            intercept, which is the first constant column, has 0, and the others 1.
        standardize: Whether the penalty scales each column by its standard deviation.
        lambda_min_ratio: The last lambda over the first: 1e-4, or 1e-2 with more columns than rows.
        folds: For cross-validation, a number of folds dealt from `seed`, a label for each row, a
            scikit-learn splitter, or a list of its pairs of training and test rows.
        groups: A label for each row, for a splitter such as GroupKFold.

    The other arguments are those of `fit`.
    """
    refuse_formula(X, y, "glm_path")
    chosen = _family(family, link, parameters)
    refuse_unknown(parameters, "fit_path")
    offset = with_exposure(offset, exposure, chosen)
    design, recipe = as_design(X)
    design = design.beside(y=y, weights=weights, offset=offset)
    about = About(chosen, design.names, recipe, offset is not None)
    if has_classes(about.family):
        y, classes = coded_classes(y, about.family, design)
        layout = Layout.of(about.family._for_fit(classes=len(classes)), classes, (), "")
        about = about._replace(family=layout.family, layout=layout)
    response = response_of(design, y, weights, offset)
    numbers = fold_numbers(folds, groups, design, lambda: on_host(response[0], design.rows, 0))
    settings: dict[str, Any] = {
        "standardize": flag(standardize, "standardize"),
        "lambdas": None if lambdas is None else _lambdas(lambdas),
        "lambda_count": count(lambda_count, "lambda_count"),
        "lambda_min_ratio": 0.0
        if lambda_min_ratio is None
        else number(lambda_min_ratio, "lambda_min_ratio"),
        "penalty_factor": by_column(penalty_factor, "penalty_factor", design, 1, 0),
        "lower": by_column(lower, "lower", design, -np.inf),
        "upper": by_column(upper, "upper", design, np.inf),
        "max_iterations": iteration_limit(max_iterations),
        "tolerance": 0.0 if tolerance is None else number(tolerance, "tolerance"),
        "folds": None if numbers is None else packed(numbers),
        "fold_count": folds if numbers is None and folds is not None else 0,
        "seed": whole_seed(seed),
    }
    paths, intercepts = {}, intercepts_of(design)
    with Call(design, backend, *response) as call, reporting(progress) as report:
        model = call.context, design.open(), about.family._handle, response, call.backend
        for ratio in _ratios(l1_ratio, folds):
            results = _core.solve_path(*model, l1_ratio=ratio, progress=report, **settings)
            paths[ratio] = Path(about, **results, l1_ratio=ratio, _intercepts=intercepts)
    path = min(paths.values(), key=lambda x: 0 if x.cv_deviance is None else x.cv_deviance.min())
    warn_of(path.outcome, "Lambdas", [float(f"{each:.4g}") for each in path.lambdas])
    return replace(path, alternatives=paths) if np.ndim(l1_ratio) else path


def _ratios(l1_ratio: Any, folds: Any) -> list[float]:
    ratios = [number(each, "l1_ratio") for each in (l1_ratio if np.ndim(l1_ratio) else [l1_ratio])]
    if not ratios or (len(ratios) > 1 and folds is None):
        raise ArgumentError(
            f"`l1_ratio` has {len(ratios)} values. Fix: give one, or several with `folds` to "
            "choose among them."
        )
    return [*dict.fromkeys(ratios)]


def glm_path(
    formula: str,
    data: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    missing: str = "drop",
    context: Mapping[str, Any] | None = None,
    **options: Any,
) -> Path:
    """`fit_path` from a formula without smooths. The intercept is not penalized.

    The named arguments are those of `glm`, for data in memory, and the other keywords those of
    `fit_path`. `folds` and `groups` may name columns.
    """
    chosen = _family(family, link, options)
    offset = with_exposure(offset, exposure, chosen)
    plan_for, table = planner(formula, context, chosen, weights, offset), in_memory(data)
    check_together({"weights": weights, "offset": offset}, table.index)
    plan = with_missing(plan_for, missing)(table.names)
    (design, y, weights, offset), about = plan.unsmoothed(table, "a path")
    response: Any = y
    if has_classes(chosen) and plan.classes:
        response = C(pd.Categorical.from_codes(y, plan.classes.as_index()), levels=plan.classes)
    path = fit_path(design, response, chosen, weights=weights, offset=offset, **options)
    about = about._replace(layout=path._about.layout)
    others = path.alternatives and {
        k: replace(x, _about=about) for k, x in path.alternatives.items()
    }
    return replace(path, _about=about, alternatives=others)


def _family(family: str | Family, link: str | None, keywords: dict[str, Any]) -> Family:
    chosen = family_of(family, link, keywords)
    return chosen if chosen.name == "multinomial" else one_predictor(chosen, None, "paths")


def _lambdas(lambdas: ArrayLike) -> _core.Tensor:
    values = host_array(lambdas, "lambdas")
    if values.ndim != 1 or values.size == 0:
        raise ArgumentError(
            f"`lambdas` is {lambdas!r:.40}. Fix: give a list of values, or their number as "
            "`lambda_count`."
        )
    return packed(values.astype(np.float64))
