"""Many models on one design, one for each column of a matrix of responses."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from pirls import _core, _tails
from pirls._about import About
from pirls._arguments import Watcher, iteration_limit, reporting, square, warn_of
from pirls._arrays import Floats, host_array, is_column_major, on_device, packed, vector
from pirls._data import as_design
from pirls._design import Call
from pirls._errors import ArgumentError, Error, choose
from pirls._family import Family, as_family
from pirls._several import Several
from pirls._tables import Table, check_order, is_frame


@dataclass(eq=False, repr=False)
class ManyFits(Several):
    """The result of `pirls.fit_many`. Arrays have one entry a model. It holds no training data."""

    models: list[Hashable]  # the labels of Y's columns, or their positions
    se: Floats  # models by columns, as `coef` is
    deviance: Floats
    dispersion: Floats
    theta: Floats
    df_test: Floats
    outcome: NDArray[np.str_]
    backend: str

    @property
    def statistic(self) -> Floats:
        """coef / se: t on `df_test` degrees of freedom, which is z where those are infinite."""
        return _tails.tests(self.coef, self.se, self.df_test[:, None])[0]

    @property
    def p_value(self) -> Floats:
        """Two-sided, for each coefficient being zero, and not adjusted for their number."""
        return _tails.tests(self.coef, self.se, self.df_test[:, None])[1]

    def coef_table(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficients by model and name, with their tests and intervals."""
        models = pd.Index(self.models, tupleize_cols=False)
        index = pd.MultiIndex.from_product([models, self.names], names=["model", "name"])
        return _tails.table(self.coef, self.se, self.df_test[:, None], level, index)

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
    params: Mapping[str, ArrayLike] | None = None,
    penalty: Any = None,
    backend: str = "auto",
    curvature: str = "auto",
    max_iterations: int | None = None,
    tolerance: float | None = None,
    progress: Watcher = False,
) -> ManyFits:
    """Fit one model to each column of `Y`, all on the design `X`. No intercept is added.

    Args:
        Y: Rows by models: a host or device array of any layout, a sparse matrix or a data frame.
        weights, offset: Of the same shape, or one value a row for all the models.
        params: By name, one value a model in place of the family's. A NaN theta is estimated.
        progress: As for `fit`, but `iterations` counts the models that are done.

    The other arguments are those of `fit`.

    Warns:
        FitWarning: Once for each outcome but "converged", with the models concerned.
    """
    design, recipe = as_design(X)
    about = About(as_family(family, link), design.names, recipe, offset is not None)
    for name, values in ("Y", Y), ("weights", weights), ("offset", offset):
        check_order(values, design.index, name)
    matrix = _matrix(Y, "Y")
    if matrix.ndim != 2 or matrix.shape[0] != design.rows or matrix.shape[1] == 0:
        raise ArgumentError(
            f"`Y` has the shape {tuple(matrix.shape)}, but the design has {design.rows} rows. "
            "Fix: give a matrix with those rows and a column for each model; Y.T costs no copy."
        )
    models = Table(Y).names if is_frame(Y) else list(range(matrix.shape[1]))
    row_major = not is_column_major(matrix, "Y")

    def flat(values: Any, name: str) -> _core.Tensor:
        if values.ndim < 2 or values.shape[1] == 1:
            return vector(values, name, design.rows)
        if tuple(values.shape) != (design.rows, len(models)):
            raise ArgumentError(
                f"`{name}` has the shape {tuple(values.shape)}. Fix: give it that of `Y`, "
                f"{tuple(matrix.shape)}, or one value a row."
            )
        values = (values if row_major else values.T).reshape(-1)
        return vector(values, name, design.rows * len(models))

    response = (
        flat(matrix, "Y"),
        None if weights is None else flat(_matrix(weights, "weights"), "weights"),
        None if offset is None else flat(_matrix(offset, "offset"), "offset"),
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
                tolerance=tolerance or 0.0,
                penalty=square(penalty, "penalty", design),
                params=_params(params, about.family, len(models)),
                progress=report,
            )
        except Error as error:
            _name_model(error, models)
            raise
    fits = ManyFits(about, models=models, **results)
    warn_of(fits.outcome, "Models", models, 2)
    return fits


def _name_model(error: Error, models: Sequence[Hashable]) -> None:
    """The core's column is a model, unless the cause speaks of the design or the penalty."""
    of_design = re.search("design|penalty|column", error.cause.partition("Fix: ")[0])
    if error.has_positions and isinstance(error.column, int) and not of_design:
        error.model, error.column = models[error.column], None


def _matrix(values: Any, name: str) -> Any:
    """A device array as it is, and anything else as a NumPy array."""
    if is_frame(values):
        table = Table(values)
        return np.array([host_array(table[each], str(each)) for each in table]).T
    if scipy.sparse.issparse(values):
        values = values.toarray()
    return values if on_device(values) else host_array(values, name)


def _params(
    params: Mapping[str, ArrayLike] | None, family: Family, models: int
) -> _core.Tensor | None:
    if not params:
        return None
    family._check_names(params)
    columns = []
    for name, values in (family.params | dict(params)).items():
        array = host_array(values, name)
        if array.shape not in ((), (models,)):
            raise ArgumentError(
                f"the parameter `{name}` has the shape {array.shape}, but there are {models} "
                "models. Fix: give one value for each, or one for all."
            )
        columns.append(np.broadcast_to(array, models))
    return packed(np.stack(columns, axis=1, dtype=np.float64))
