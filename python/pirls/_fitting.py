"""The two ways into the solver: from a matrix, and from a formula."""

import contextlib
import sys
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from pirls import _core
from pirls._arrays import host_array, packed, vector
from pirls._data import as_design
from pirls._design import Call, Design
from pirls._errors import OUTCOMES, ArgumentError, choose, listing
from pirls._family import Family, as_family
from pirls._formula import model_from
from pirls._results import About, Fit
from pirls._tables import Table


class Progress(NamedTuple):
    """What a `progress` callback gets before each pass over the data."""

    iterations: int
    passes: int
    objective: float  # the latest penalized deviance; NaN before the first


class Options(TypedDict, total=False):
    """The solver's keywords, which `fit` describes."""

    penalty: Any
    start: ArrayLike | None
    backend: str
    curvature: str
    null_model: str
    max_iterations: int | None
    tolerance: float | None
    progress: bool | Callable[[Progress], object]


def fit(
    X: Any,
    y: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    **options: Unpack[Options],
) -> Fit:
    """Fit a generalized linear model to a design as it is given: no intercept is added.

    Args:
        X: A NumPy array, a SciPy sparse matrix, a data frame, a CuPy, PyTorch or JAX array, or a
            `pirls.Data`. A frame's string or categorical column gives one column a level.
        y: The response. For the binomial family it is a proportion, with trials as `weights`.
        family: A name, or a `pirls.Family`.
        link: For a named family; None means its usual link.
        weights: Prior weights.
        offset: Added to the linear predictor.

    Keyword Args:
        penalty: A symmetric, positive semi-definite S, which adds beta' S beta to the deviance.
        start: Coefficients to start from. pirls finds its own by default.
        backend: "auto", "cpu", "gpu" or "reference".
        curvature: "auto", "fisher" or "observed".
        null_model: "intercept", "offset", or "auto": an intercept if a column is constant.
        max_iterations: 200 by default.
        tolerance: The fit ends with a step shorter than this many standard errors.
        progress: True shows a tqdm bar. A function is called with a `Progress` before each pass,
            and stops the fit by raising.

    Warns:
        FitWarning: A subclass for each outcome but "converged".
    """
    design, recipe = as_design(X)
    about = About(as_family(family, link), design.names, recipe, offset is not None)
    return solve(design, about, y, weights, offset, **options)


def glm(
    formula: str,
    data: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    context: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Fit:
    """Fit a generalized linear model to a formula. Rows with a missing value are dropped.

    Args:
        formula: In formulaic's language, such as "claims ~ log(age) + region * sex". It is code.
        data: A pandas or Polars data frame, an Arrow table, or a dict of columns.
        weights: A column name, an expression, or one value a row.
        offset: Likewise. Predictions evaluate a name or an expression on the new data.
        context: The names that the formula may use besides columns; by default, the caller's.

    The other arguments are those of `fit`.
    """
    if not isinstance(formula, str):
        raise ArgumentError(
            f"`formula` is a {type(formula).__name__}. Fix: give a string such as 'y ~ x' first, "
            "and then the data."
        )
    if context is None:
        context = ChainMap(sys._getframe(1).f_locals, sys._getframe(1).f_globals)
    chosen, table = as_family(family, link), Table(data)
    model = model_from(formula, table, context, chosen.name, weights, offset)
    design = model.design
    needs_offset = offset is not None and model.recipe.offset_argument is None
    dropped = table.rows - design.rows
    about = About(chosen, design.names, model.recipe, needs_offset, dropped, model.event)
    return solve(design, about, model.y, model.weights, model.offset, **options)


def _by_column(values: Any, name: str, shape: tuple[int, ...]) -> _core.Tensor:
    array = host_array(values.toarray() if scipy.sparse.issparse(values) else values, name)
    if array.shape != shape:
        raise ArgumentError(
            f"`{name}` has the shape {array.shape}, but the design has {shape[0]} columns. "
            f"Fix: give it the shape {shape}."
        )
    return packed(array.astype(np.float64, copy=False))


@contextlib.contextmanager
def _reporting(progress: Any) -> Iterator[Callable[[int, int, float], object]]:
    if callable(progress):
        yield lambda *fields: progress(Progress(*fields))
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("a progress bar needs tqdm. Fix: pip install tqdm") from error
    with tqdm(desc="pirls", unit=" passes") as bar:

        def show(iterations: int, passes: int, objective: float) -> None:
            bar.set_postfix_str(f"iteration {iterations}, objective {objective:.10g}", False)
            bar.update()

        yield show


_SILENT = contextlib.nullcontext()


def solve(
    design: Design,
    about: About,
    y: Any,
    weights: Any,
    offset: Any,
    *,
    penalty: Any = None,
    start: ArrayLike | None = None,
    backend: str = "auto",
    curvature: str = "auto",
    null_model: str = "auto",
    max_iterations: int | None = None,
    tolerance: float | None = None,
    progress: bool | Callable[[Progress], object] = False,
    **unknown: object,
) -> Fit:
    """Run the solver for a public function, whose caller is the one to be warned."""
    if unknown:
        known = ", ".join(["weights", "offset", *Options.__annotations__])
        raise TypeError(f"there is no keyword {listing([*unknown])}. Fix: use one of {known}.")
    rows, columns = design.rows, design.columns
    if max_iterations is not None and max_iterations < 1:
        raise ArgumentError(f"`max_iterations` is {max_iterations}. Fix: allow at least one.")
    response = (
        vector(y, "y", rows),
        None if weights is None else vector(weights, "weights", rows),
        None if offset is None else vector(offset, "offset", rows),
    )
    settings = (
        choose("curvature", curvature, _core.CURVATURES),
        choose("null_model", null_model, _core.NULL_MODELS),
        max_iterations or 0,
        tolerance or 0.0,
        None if start is None else _by_column(start, "start", (columns,)),
        None if penalty is None else _by_column(penalty, "penalty", (columns, columns)),
    )
    family = about.family._handle
    reporting = _reporting(progress) if progress else _SILENT
    with Call(design, backend, *response) as call, reporting as report:
        data = design.open()
        solution = _core.solve(
            call.context, data, family, response, call.backend, *settings, report
        )
    if backend in ("cpu", "reference"):  # then its residuals do not start CUDA either
        design = replace(design, backend=backend)
    result = Fit(solution, about, (design, response))
    if result.outcome != "converged":
        warnings.warn(_explain(result, design), OUTCOMES[result.outcome], stacklevel=3)
    return result


def _explain(result: Fit, design: Design) -> str:
    """The columns and rows concerned, and then the core's advice."""
    labels = design.names or range(design.columns)
    infinite = [labels[j] for j in np.flatnonzero(np.isinf(result.coef)).tolist()]
    parts = [f"Columns with infinite coefficients: {listing(infinite)}."] if infinite else []
    if len(flagged := result.flagged_rows):
        what = "fitted perfectly" if result.outcome == "separation" else "on the boundary"
        parts.append(f"Rows {what}: {listing(design.row_labels[flagged])}.")
    return " ".join([*parts, result.advice])
