"""Elastic-net paths and their cross-validation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pirls import _core
from pirls._data.arrays import Floats, host_array, packed
from pirls._data.design import Call, Design
from pirls._data.labels import check_together
from pirls._errors import ArgumentError
from pirls._expressions.values import C
from pirls._family import Family, as_family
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
from pirls._inputs.plan import planner
from pirls._results.several import Several

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False)
class Path(Several):
    """From `fit_path` or `glm_path`. Arrays have one entry a lambda. It holds no training data."""

    lambdas: Floats
    deviance: Floats
    objective: Floats
    nonzero: NDArray[np.int64]
    outcome: NDArray[np.str_]
    null_deviance: float
    backend: str
    passes: int
    # With cross-validation: the held-out deviance per unit of weight and its standard error, the
    # index where it is least, and that of the largest lambda within one standard error of it.
    cv_deviance: Floats | None = None
    cv_se: Floats | None = None
    index_min: int | None = None
    index_1se: int | None = None

    def plot(self) -> "Figure":
        """The penalized coefficients against lambda."""
        from pirls._results.plots import path_plot

        names = [*map(":".join, zip(self.predictor, self.names, strict=True))]
        return path_plot(
            self.lambdas,
            self.coef,
            names if self.classes else self.names,
            (self.index_min, self.index_1se),
        )

    def plot_cv(self) -> "Figure":
        """The held-out deviance against lambda."""
        from pirls._results.plots import cv_plot

        if self.cv_deviance is None or self.cv_se is None:
            raise ArgumentError("the path was not cross-validated. Fix: fit it with `folds`.")
        return cv_plot(self.lambdas, self.cv_deviance, self.cv_se, (self.index_min, self.index_1se))

    def __repr__(self) -> str:
        rows, columns = self.coef.shape
        return f"<pirls.Path: {self.family.name}, {rows} lambdas, {columns} coefficients>"


def _numbered(design: Design, folds: Any) -> _core.Tensor:
    return packed(pd.factorize(design.groups(folds, "folds")[0])[0])


def fit_path(
    X: Any,
    y: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    lambdas: ArrayLike | None = None,
    lambda_count: int = 100,
    l1_ratio: float = 1.0,
    penalty_factor: Any = None,
    standardize: bool = False,
    lambda_min_ratio: float | None = None,
    lower: Any = None,
    upper: Any = None,
    folds: Any = None,
    seed: int = 0,
    backend: str = "auto",
    max_iterations: int | None = None,
    tolerance: float | None = None,
    progress: Watcher = False,
) -> Path:
    """Fit the lasso or elastic net at a sequence of lambdas. No intercept is added.

    At each it minimizes deviance / (2 sum(weights)) plus lambda times the sum over the columns of
    penalty_factor (l1_ratio |coef| + (1 - l1_ratio) coef^2 / 2). In a multinomial, every class has
    a coefficient for each column.

    Args:
        lambdas: Without them, `lambda_count` values fall geometrically from the least that zeroes
            every penalized coefficient, and end early if the fit saturates.
        penalty_factor: For each column, or some by name. By default the intercept, which is the
            first constant column, has 0, and the others 1.
        standardize: Whether the penalty scales each column by its standard deviation.
        lambda_min_ratio: The last lambda over the first: 1e-4, or 1e-2 with more columns than rows.
        folds: For cross-validation, a number of folds dealt from `seed`, or a label for each row.

    The other arguments are those of `fit`.
    """
    refuse_formula(X, y, "glm_path")
    design, recipe = as_design(X)
    design = design.beside(y=y, weights=weights, offset=offset)
    about = About(_family(family, link), design.names, recipe, offset is not None)
    if has_classes(about.family):
        y, classes = coded_classes(y, about.family, design)
        layout = Layout.of(about.family._for_fit(classes=len(classes)), classes, (), "")
        about = about._replace(family=layout.family, layout=layout)
    response = response_of(design, y, weights, offset)
    dealt = isinstance(folds, int | np.integer)
    with Call(design, backend, *response) as call, reporting(progress) as report:
        results = _core.solve_path(
            call.context,
            design.open(),
            about.family._handle,
            response,
            call.backend,
            l1_ratio=number(l1_ratio, "l1_ratio"),
            standardize=flag(standardize, "standardize"),
            lambdas=None if lambdas is None else _lambdas(lambdas),
            lambda_count=count(lambda_count, "lambda_count"),
            lambda_min_ratio=0.0
            if lambda_min_ratio is None
            else number(lambda_min_ratio, "lambda_min_ratio"),
            penalty_factor=by_column(penalty_factor, "penalty_factor", design, 1, 0),
            lower=by_column(lower, "lower", design, -np.inf),
            upper=by_column(upper, "upper", design, np.inf),
            max_iterations=iteration_limit(max_iterations),
            tolerance=0.0 if tolerance is None else number(tolerance, "tolerance"),
            folds=None if folds is None or dealt else _numbered(design, folds),
            fold_count=folds if dealt else 0,
            seed=whole_seed(seed),
            progress=report,
        )
    path = Path(about, **results)
    warn_of(path.outcome, "Lambdas", [float(f"{each:.4g}") for each in path.lambdas])
    return path


def glm_path(
    formula: str,
    data: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    context: Mapping[str, Any] | None = None,
    **options: Any,
) -> Path:
    """`fit_path` from a formula without smooths. The intercept is not penalized.

    The named arguments are those of `glm`, for data in memory, and the other keywords those of
    `fit_path`. `folds` may name a column.
    """
    chosen = _family(family, link)
    plan_for, table = planner(formula, context, chosen, weights, offset), in_memory(data)
    check_together({"weights": weights, "offset": offset}, table.index)
    plan = plan_for(table.names)
    (design, y, weights, offset), about = plan.unsmoothed(table, "a path")
    response: Any = y
    if has_classes(chosen) and plan.classes:
        response = C(pd.Categorical.from_codes(y, plan.classes.as_index()), levels=plan.classes)
    path = fit_path(design, response, chosen, weights=weights, offset=offset, **options)
    return replace(path, _about=about._replace(layout=path._about.layout))


def _family(family: str | Family, link: str | None) -> Family:
    chosen = as_family(family, link)
    return chosen if chosen.name == "multinomial" else one_predictor(chosen, None, "paths")


def _lambdas(lambdas: ArrayLike) -> _core.Tensor:
    values = host_array(lambdas, "lambdas")
    if values.ndim != 1 or values.size == 0:
        raise ArgumentError(
            f"`lambdas` is {lambdas!r:.40}. Fix: give a list of values, or their number as "
            "`lambda_count`."
        )
    return packed(values.astype(np.float64))
