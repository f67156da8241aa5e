"""Many models on one design, one for each column of a matrix of responses."""

import itertools
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from pirls import _core
from pirls._data.arrays import Floats, host_array, is_column_major, packed, sparse_block, vector
from pirls._data.design import Call, Design
from pirls._data.labels import check_labels_agree, check_together
from pirls._errors import ArgumentError, Error, as_given, choose
from pirls._expressions.scope import Scope
from pirls._family import Family
from pirls._formulas.layout import one_predictor
from pirls._inputs.about import About, warn_of_tied
from pirls._inputs.arguments import Watcher, iteration_limit, number, reporting, warn_of
from pirls._inputs.data import as_design, in_memory, refuse_formula
from pirls._inputs.inspection import numeric_among
from pirls._inputs.keywords import family_of, refuse_unknown, with_exposure, with_missing
from pirls._inputs.penalties import whole_penalty
from pirls._inputs.plan import planner
from pirls._inputs.responses import Labelled, as_matrix, labels_of, responses, rows_of
from pirls._results import tails
from pirls._results.several import Several


@dataclass(eq=False, repr=False)
class ManyFits(Several):
    """From `fit_many` or `glm_many`. Arrays have one entry a model. It holds no training data."""

    models: list[Hashable]  # the labels of Y's columns, or their positions
    se: Floats  # models by columns, as `coef` is
    deviance: Floats
    dispersion: Floats
    theta: Floats
    df_test: Floats
    outcome: NDArray[np.str_]
    backend: str
    params: dict[str, Floats]  # the family's, if they were given for each model

    def _family_of(self, index: int) -> Family:
        own = {name: values[index] for name, values in self.params.items()}
        return self.family.with_params(**own) if own else self.family

    @property
    def statistic(self) -> Floats:
        """coef / se: t on `df_test` degrees of freedom, which is z where those are infinite."""
        return tails.tests(self.coef, self.se, self.df_test[:, None])[0]

    @property
    def p_value(self) -> Floats:
        """Two-sided, for each coefficient being zero, and not adjusted for their number."""
        return tails.tests(self.coef, self.se, self.df_test[:, None])[1]

    def coef_table(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficients by model and name, with their tests and intervals."""
        models = pd.Index(self.models, tupleize_cols=False)
        index = pd.MultiIndex.from_product([models, self.names], names=["model", "name"])
        return tails.table(self.coef, self.se, self.df_test[:, None], level, index)

    def __repr__(self) -> str:
        count, columns = self.coef.shape
        outcomes = zip(*np.unique(self.outcome, return_counts=True), strict=True)
        ends = ", ".join(f"{number} {outcome}" for outcome, number in outcomes)
        return f"<pirls.ManyFits: {self.family.name}, {count} models, {columns} columns, {ends}>"


def fit_many(
    X: Any,
    Y: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    params: Mapping[str, ArrayLike] | None = None,
    penalty: Any = None,
    backend: str = "auto",
    curvature: str = "auto",
    max_iterations: int | None = None,
    tolerance: float | None = None,
    progress: Watcher = False,
    **parameters: float | None,
) -> ManyFits:
    """Fit one model to each column of `Y`, all on the design `X`. No intercept is added.

    Args:
        Y: Rows by models: a host or device array of any layout, a sparse matrix or a data frame.
        weights, offset, exposure: Of the same shape, or one value a row for all the models.
        params: By name, one value a model in place of the family's. A NaN theta is estimated.
        progress: As for `fit`, but `iterations` counts the models that are done.

    The other arguments are those of `fit`.

    Warns:
        FitWarning: Once for each outcome but "converged", with the models concerned.
    """
    refuse_formula(X, Y, "glm_many")
    chosen = one_predictor(family_of(family, link, parameters), None, "many responses")
    refuse_unknown(parameters, "fit_many")
    offset = with_exposure(offset, exposure, chosen)
    design, recipe = as_design(X)
    about = About(chosen, design.names, recipe, offset is not None)
    given = {"weights": weights, "offset": offset}
    check_together({"Y": Y} | given, design.index)
    matrix = as_matrix(Y, "Y")
    if matrix.ndim != 2 or matrix.shape[0] != design.rows or matrix.shape[1] == 0:
        raise ArgumentError(
            f"`Y` has the shape {tuple(matrix.shape)}, but the design has {design.rows} rows. "
            "Fix: give a matrix with those rows and a column for each model; Y.T costs no copy."
        )
    models = labels_of(Y, matrix.shape[1])
    _check_models(given, params, models)
    by_model = _params(params, about.family, len(models))
    row_major = not is_column_major(matrix, "Y")

    def flat(values: Any, name: str) -> _core.Tensor:
        if values.ndim < 2 or values.shape[1] == 1:
            return vector(values, name, design.rows)
        if tuple(values.shape) != (design.rows, len(models)):
            raise ArgumentError(
                f"{as_given(name)} has the shape {tuple(values.shape)}. Fix: give it that of "
                f"`Y`, {tuple(matrix.shape)}, or one value a row."
            )
        values = (values if row_major else values.T).reshape(-1)
        return vector(values, name, design.rows * len(models))

    response = (
        flat(matrix, "Y"),
        None if weights is None else flat(as_matrix(weights, "weights"), "weights"),
        None if offset is None else flat(as_matrix(offset, "offset"), "offset"),
    )
    call = Call(design, backend, *response, models=len(models))
    with call, reporting(progress, len(models)) as report:
        try:
            results = _core.solve_many(
                call.context,
                design.open(),
                about.family._handle,
                response,
                call.backend,
                models=len(models),
                row_major=row_major,
                curvature=choose("curvature", curvature, _core.CURVATURES),
                max_iterations=iteration_limit(max_iterations),
                tolerance=0.0 if tolerance is None else number(tolerance, "tolerance"),
                penalty=whole_penalty(penalty, design),
                params=packed(np.stack([*by_model.values()], axis=1)) if by_model else None,
                progress=report,
            )
        except Error as error:
            _name_model(error, models)
            raise
    fits = ManyFits(about, models=models, params=by_model, **results)
    warn_of(fits.outcome, "Models", models)
    warn_of_tied(list(itertools.compress(fits.names, numeric_among(design, _tied(fits)))))
    return fits


def _tied(fits: ManyFits) -> NDArray[np.bool_]:
    """The columns with a finite coefficient that some model's data do not determine."""
    aliased, tied = np.isnan(fits.coef), np.zeros(fits.coef.shape[1], bool)
    if aliased.any():
        units = Design(len(tied), len(tied), [sparse_block(scipy.sparse.eye_array(len(tied)))])
        for k in np.unique(aliased, return_index=True, axis=0)[1].tolist():
            _, marks = fits._predict_design([k], units, None, "link", "cpu")
            tied |= marks & np.isfinite(fits.coef[k])
    return tied


def glm_many(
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
) -> ManyFits:
    """`fit_many` from a formula without smooths. A row that one model lacks is dropped from all.

    Args:
        formula: Its left side is columns joined by +, or the name of a matrix or a data frame that
            has a column for each model, as in "counts ~ group + offset(log(depth))".
        weights, offset, exposure: As for `glm`, or matrices of the shape of the responses.

    The other named arguments are those of `glm`, for data in memory, and the other keywords those
    of `fit_many`.
    """
    chosen = one_predictor(family_of(family, link, options), None, "many responses")
    table, offset = in_memory(data), with_exposure(offset, exposure, chosen)
    given = {"weights": weights, "offset": offset}
    wide = {k: rows_of(table, v, k) for k, v in given.items() if len(getattr(v, "shape", ())) == 2}
    check_together(given, table.index)
    shared = (None if name in wide else values for name, values in given.items())
    plan = with_missing(planner(formula, context, chosen, *shared), missing)(table.names)
    wide["Y"], models = responses(Scope(table, plan.outer), plan.response)
    _check_models(given, options.get("params"), models)
    lacking = np.any([np.isnan(each).any(axis=1) for each in wide.values()], axis=0)
    plan.response = [np.where(lacking, np.nan, 0)]
    (design, _, weights, offset), about = plan.unsmoothed(table, "many models")
    if design.kept is not None:
        wide = {name: values[design.kept] for name, values in wide.items()}
    if "offset" in wide:
        offset = wide["offset"] if offset is None else wide["offset"] + offset[:, None]
        about = about._replace(needs_offset=True)
    Y, weights = Labelled(wide["Y"], models), wide.get("weights", weights)
    fits = fit_many(design, Y, chosen, weights=weights, offset=offset, **options)
    return replace(fits, _about=about)


def _name_model(error: Error, models: Sequence[Hashable]) -> None:
    """The core's column is a model, unless the cause speaks of the design or the penalty."""
    of_design = re.search("design|penalty|column", error.cause.partition("Fix: ")[0])
    if error.has_positions and isinstance(error.column, int) and not of_design:
        error.model, error.column = models[error.column], None


def _check_models(matrices: Mapping[str, Any], params: Any, models: list[Hashable]) -> None:
    """All that labels the models must agree, also where the responses have no labels."""
    found = {name: labels_of(values, 0) for name, values in matrices.items()}
    found = {name: own for name, own in found.items() if len(own) > 1}
    if isinstance(params, Mapping):
        found |= {k: list(v.index) for k, v in params.items() if isinstance(v, pd.Series)}
    if not found:
        return
    indexes = {k: pd.Index(v, tupleize_cols=False) for k, v in ({"": models} | found).items()}
    for (_, labels), (name, own) in itertools.combinations(indexes.items(), 2):
        check_labels_agree(own, labels, name, "the models'")


def _params(
    params: Mapping[str, ArrayLike] | None, family: Family, models: int
) -> dict[str, Floats]:
    """Each of the family's parameters for each model, or nothing if none was given."""
    if not (params is None or isinstance(params, Mapping)):
        raise ArgumentError(
            f"`params` is of type {type(params).__name__}. "
            "Fix: give a dict, such as {'theta': values}."
        )
    if not params:
        return {}
    family._check_names(params)
    columns = {}
    for name, values in (family.params | dict(params)).items():
        array = host_array(values, name)
        if array.shape not in ((), (models,)):
            raise ArgumentError(
                f"the parameter `{name}` has the shape {array.shape}, but there are {models} "
                "models. Fix: give one value for each, or one for all."
            )
        columns[name] = np.broadcast_to(array, models).astype(np.float64)
    return columns
