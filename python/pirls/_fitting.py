"""The two ways into the solver: from a matrix, and from a formula."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from pirls import _core
from pirls._batches.dask import DaskArray, DaskTable, is_dask, name_response
from pirls._batches.streams import ArrayStream, TableStream, batch_size_of
from pirls._data.arrays import packed
from pirls._data.design import Call, Design, column_names
from pirls._data.labels import check_together
from pirls._data.parquet import Dataset, is_dataset
from pirls._data.snapshot import snapshot_of
from pirls._errors import (
    LISTED,
    OUTCOMES,
    ArgumentError,
    DataError,
    Error,
    choose,
    listing,
    truth,
    warn,
)
from pirls._expressions.values import gaps
from pirls._family import Family
from pirls._inputs.about import About, warn_of_tied
from pirls._inputs.arguments import (
    Watcher,
    by_column,
    flag,
    iteration_limit,
    number,
    reporting,
    response_of,
)
from pirls._inputs.data import as_design, in_memory, is_table, refuse_formula
from pirls._inputs.inspection import numeric_among, trials_term
from pirls._inputs.joint import with_predictors
from pirls._inputs.keywords import family_of, with_exposure, with_missing
from pirls._inputs.kinds import of_its_kind
from pirls._inputs.penalties import fixed_penalty, smooths_of
from pirls._inputs.plan import Plan, planner
from pirls._inputs.predictors import Further
from pirls._results.absorbed import warn_of_absorbed
from pirls._results.fit import Fit, Notes


class Options(TypedDict, total=False):
    """The solver's keywords, which `fit` describes."""

    penalty: Any
    penalties: Sequence[Any]
    select: str
    firth: bool
    lower: Any
    upper: Any
    start: ArrayLike | None
    solver: str
    backend: str
    curvature: str
    null_model: str
    max_iterations: int | None
    tolerance: float | None
    progress: Watcher


class Keywords(Options, total=False):
    """Those, and a built-in family's parameters."""

    theta: float | None
    power: float | None
    nu: float | None
    sigma: float | None


def fit(
    X: Any,
    y: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    designs: Mapping[str, Any] | None = None,
    columns: Mapping[str, Any] | None = None,
    batch_rows: int | None = None,
    **options: Unpack[Keywords],
) -> Fit:
    """Fit a generalized linear model to a design as it is given: no intercept is added.

    Args:
        X: A NumPy array, a SciPy sparse matrix, a data frame, a CuPy, PyTorch or JAX array, or a
            `pirls.Data`. A frame's string or categorical column gives one column a level.
            A `numpy.memmap`, a path to Parquet files or a pyarrow data set is read in batches.
            A Dask array or data frame is fitted on its cluster.
        y: The response. For the binomial family it is a proportion, with trials as `weights`.
            It may name a column of a frame or data set, as `weights` and `offset` then may.
        family: A name, or a `pirls.Family`.
        link: For a named family; None means its usual link.
        weights: Prior weights.
        offset: Added to the linear predictor, or to the first of several. A dict has one for
            each predictor that it names, as in {"mu": exposure, "zero": shift}.
        exposure: In place of `offset` under the log link: what the mean is proportional to.
        designs: A matrix for each further predictor, as in {"zero": Z}. One that is left out is
            an estimated constant, except that `X` serves every class of a multinomial.
        columns: The values that the family reads beside `y`, as in {"event": status}. They are
            names of columns if `y` is.
        batch_rows: The most rows in a batch; by default, about four million values' worth.

    Keyword Args:
        theta, power, nu, sigma: Fixed values of a built-in family's parameters.
        penalty: A symmetric, positive semi-definite S, which adds beta' S beta to the deviance.
            For a diagonal one, give its diagonal in any of the ways that `lower` takes.
        penalties: Several such matrices, whose multipliers are selected.
        select: The criterion for them and for a formula's smooths: "reml" or "gcv". With "ml", a
            Gaussian model with random effects has the likelihood in place of REML.
        firth: Whether to add Firth's penalty, which keeps the optimum finite under separation.
        lower, upper: Bounds: one for each column, a dict by the name of a column or term, or one
            for all but the intercept, which is the first constant column.
        start: Coefficients to start from. pirls finds its own by default.
        solver: "direct", "iterative" for conjugate gradients, or "auto", which takes those for
            wide sparse designs. Their standard errors are computed on request.
        backend: "auto", "cpu", "gpu" or "reference".
        curvature: "auto", "fisher" or "observed".
        null_model: "intercept", "offset", or "auto": an intercept if a column is constant.
        max_iterations: 200 by default.
        tolerance: The fit ends with a step shorter than this many standard errors.
        progress: True shows a tqdm bar. A function is called with a `Progress` before each pass,
            and stops the fit by raising.

    Warns:
        FitWarning: A subclass for each outcome but "converged".
        AliasWarning: If a numeric column's coefficient is tied to an aliased column.
    """
    chosen = family_of(family, link, options)
    further, offset = Further.of(designs, columns, with_exposure(offset, exposure, chosen))
    design: Design
    if type(X) is not np.ndarray:
        refuse_formula(X, y, "glm")
        if is_dask(X, "array", "Array"):
            design = spread = DaskArray(X, y, weights, offset, chosen, further)
            about = About.of_arrays(chosen, design, spread.has_offset, spread.layout)
            return solve(design, about, (), **options)
        if is_spread := is_dask(X, "dataframe", "DataFrame"):
            X, y = name_response(X, y)
        if is_spread or is_dataset(X) or (isinstance(y, str) and is_table(X)):
            if further.designs or further.offsets:
                raise ArgumentError(
                    "`designs` and a dict of offsets are arrays, but `y` names a column of a "
                    "table. Fix: give each predictor its terms in the `formulas` of pirls.glm."
                )
            plan = partial(Plan.of_frame, y=y, family=chosen, weights=weights, offset=offset)
            planned = with_predictors(plan, chosen, None, columns)
            return solve(*_from_table(X, planned, batch_rows), **options)
        # Firth's penalty needs all the rows at once.
        is_mapped = isinstance(X, np.memmap) and not truth(options.get("firth"), "firth")
        if is_mapped and (size := batch_size_of(X, batch_rows)):
            check_together({"y": y, "weights": weights, "offset": offset} | further.vectors)
            layout, y = further.layout(chosen, X, y, offset)
            further, offset = further.apart(layout, X, offset)
            design = ArrayStream(X, y, weights, offset, size, layout, further)
            about = About.of_arrays(chosen, design, offset is not None, layout)
            return solve(design, about, (), **options)
    design, recipe = as_design(X)
    design.watch()
    layout = None
    if chosen._is_ordinary and not any(further):
        design = design.beside(y=y, weights=weights, offset=offset)
    else:
        design = design.beside(y=y, weights=weights, offset=offset, **further.vectors)
        layout, y = further.layout(chosen, X, y, offset, design)
        further, offset = further.apart(layout, X, offset)
        design = further.join(layout, design) if layout else design
    about = About.of_arrays(chosen, design, offset is not None, layout, recipe)
    return solve(design, about, response_of(design, y, weights, offset), **options)


def glm(
    formula: str,
    data: Any,
    family: str | Family = "gaussian",
    link: str | None = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    missing: str = "drop",
    formulas: Mapping[str, str] | None = None,
    columns: Mapping[str, Any] | None = None,
    context: Mapping[str, Any] | None = None,
    batch_rows: int | None = None,
    **options: Unpack[Keywords],
) -> Fit:
    """Fit a generalized linear model to a formula. Rows with a missing value are dropped.

    Args:
        formula: In formulaic's language, such as "claims ~ log(age) + region * sex". It is code.
            Factors after a bar, as in "y ~ x | firm + year", are absorbed. Terms such as
            "(1 | school)" are random effects.
        data: A pandas or Polars data frame, an Arrow table or a dict of columns, or a
            `pirls.Data` of one; or, to be read in batches, a path to Parquet files or a pyarrow
            data set; or a Dask data frame.
        weights: A column name, an expression, or one value a row.
        offset, exposure: Likewise. Predictions evaluate a name or an expression on the new data.
        missing: With "level", a factor's missing values are a level of their own, "(missing)".
        formulas: The terms of each further predictor, as in {"zero": "~ z"}. One that is left out
            is an estimated constant, except that `formula` serves every class of a multinomial.
        columns: Where the values are that the family reads, as in {"event": "status"}. Each is
            given as `weights` is.
        context: The names that the formula may use besides columns; by default, the caller's.

    The other arguments are those of `fit`.
    """
    if isinstance(offset, Mapping):
        raise ArgumentError(
            "`offset` is a dict, but here it is the first predictor's. Fix: put offset() terms in "
            "the `formulas` of the others."
        )
    chosen = family_of(family, link, options)
    plain = planner(formula, context, chosen, weights, with_exposure(offset, exposure, chosen))
    plan = with_missing(of_its_kind(plain, formula, chosen, formulas, columns), missing)
    tried: list[Plan] = []

    def hopeful(names: Sequence[Any]) -> Plan:
        is_watched = truth(options.get("progress"), "progress")
        tried.append(replace(plan(names), is_hopeful=not is_watched))
        return tried[0]

    try:
        return solve(*_from_table(data, hopeful, batch_rows), **options)
    except Error as error:  # any refusal may be due to rows that should have been dropped
        unsearched = tried.pop().unsearched if tried else ()
        if not unsearched or (not isinstance(error, DataError) and gaps(*unsearched) is None):
            raise
    return solve(*_from_table(data, plan, batch_rows), **options)


def _from_table(
    data: Any, plan_for: Callable[[Sequence[Any]], Plan], batch_rows: int | None
) -> tuple[Design, About, Any]:
    """The design, what the fit will know of it, and the response unless the design holds that."""
    if is_dask(data, "dataframe", "DataFrame"):
        plan = plan_for(list(data.columns))
        spread = DaskTable(data, plan)
        return _with_trials(spread, plan), spread.about(), ()
    if is_dataset(data):
        dataset = Dataset(data)
        plan = plan_for(dataset.names)
        stream = TableStream(dataset, plan, batch_rows)
        return _with_trials(stream, plan), stream.about(), ()
    table = in_memory(data)
    plan = plan_for(table.names)
    check_together({"weights": plan.weights, "offset": plan.offset}, table.index)
    snapshot = snapshot_of(table)
    model = plan.whole(table)
    model.design.snapshot = snapshot
    about = plan.about(model.design.names, table.rows - model.design.rows)
    return model.design, about, response_of(*model)


def _with_trials(stream: Design, plan: Plan) -> Design:
    if len(plan.response) == 2 and plan.weights is not None:
        stream.trials_term = trials_term(stream, plan.family)
    return stream


def solve(
    design: Design,
    about: About,
    response: Any,
    separation_advice: str | None = None,
    /,
    *,
    penalty: Any = None,
    penalties: Sequence[Any] = (),
    select: str = "reml",
    firth: bool = False,
    lower: Any = None,
    upper: Any = None,
    start: ArrayLike | None = None,
    solver: str = "auto",
    backend: str = "auto",
    curvature: str = "auto",
    null_model: str = "auto",
    max_iterations: int | None = None,
    tolerance: float | None = None,
    progress: Watcher = False,
    **unknown: object,
) -> Fit:
    """Run the solver, and warn of any outcome but "converged"."""
    if unknown:
        known = ", ".join(["weights", "offset", "exposure", "columns", *Keywords.__annotations__])
        known += "; or `formulas` and `missing` in pirls.glm, and `designs` in pirls.fit"
        raise TypeError(f"there is no keyword {listing([*unknown])}. Fix: use one of {known}.")
    settings: dict[str, Any] = {
        "curvature": choose("curvature", curvature, _core.CURVATURES),
        "method": choose("solver", solver, _core.SOLVERS),
        "null_model": choose("null_model", null_model, _core.NULL_MODELS),
        "max_iterations": iteration_limit(max_iterations),
        "tolerance": 0.0 if tolerance is None else number(tolerance, "tolerance"),
        "start": by_column(start, "start", design, 0),
        **fixed_penalty(penalty, design),
        "smooths": smooths_of(design, about, penalties),
        "select": choose("select", select, _core.CRITERIA),
        "counts_selection": bool(about.splines),
        "firth": flag(firth, "firth"),
        "lower": by_column(lower, "lower", design, -np.inf),
        "upper": by_column(upper, "upper", design, np.inf),
        "trials": None if design.trials is None else packed(design.trials),
        "trials_term": design.trials_term,
    }
    with Call(design, backend, *response) as call, reporting(progress) as report:
        options = _core.Options(call.backend, **settings, progress=report)
        solution = design.solve(call, about.family._handle, response, options)
    if backend in ("cpu", "reference"):  # then its residuals do not start CUDA either
        design = replace(design) if design.handle.is_lasting else design  # a Data's is shared
        design.backend = backend
    notes = Notes(_tied(_core.Fit(solution), design))
    result = Fit(solution, about, notes, (design, response))
    result._settings = settings | {"backend": call.backend}
    if result.outcome != "converged":
        warn(_explain(result, design, separation_advice), OUTCOMES[result.outcome])
    warn_of_tied(result.tied)
    warn_of_absorbed(result, about)
    return result


def _tied(result: _core.Fit, design: Design) -> list[str]:
    if result._absorption():
        tied = result._tied() & (True if design.numeric is None else design.numeric)
    elif result.rank == design.columns:
        return []
    else:
        tied = numeric_among(design, result._tied() & ~np.isnan(result.coef))
    names = column_names(design.names, design.columns)
    return [names[j] for j in np.flatnonzero(tied).tolist()]


def _explain(result: Fit, design: Design, separation_advice: str | None) -> str:
    """The columns and rows concerned, and then the core's advice."""
    labels = design.names or range(design.columns)
    parts = []
    if len(infinite := np.flatnonzero(np.isinf(result.coef))):
        named = listing([labels[j] for j in infinite[:LISTED].tolist()], len(infinite))
        parts.append(f"Columns with infinite coefficients: {named}.")
    if len(flagged := result.flagged_rows):
        what = "fitted perfectly" if result.outcome == "separation" else "on the boundary"
        first = design.labels(flagged[:LISTED].tolist())
        parts.append(f"Rows {what}: {listing(first, len(flagged))}.")
    advice = result.outcome == "separation" and separation_advice
    return " ".join([*parts, advice or result.advice])
