"""The arguments that the fitting functions share, made ready for the core."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from pirls import _core
from pirls._arrays import Floats, host_array, packed, vector
from pirls._design import Design, column_names
from pirls._errors import OUTCOMES, ArgumentError, listing, warn
from pirls._labels import check_order


class Progress(NamedTuple):
    """What a `progress` callback gets before each pass over the data."""

    iterations: int
    passes: int
    objective: float  # the latest penalized deviance; NaN before the first


Watcher: TypeAlias = bool | Callable[[Progress], object]


def response_of(design: Design, y: Any, weights: Any, offset: Any) -> "_core.Response":
    if design.index is not None:
        for name, values in ("y", y), ("weights", weights), ("offset", offset):
            check_order(values, design.index, name)
    return (
        vector(y, "y", design.rows),
        None if weights is None else vector(weights, "weights", design.rows),
        None if offset is None else vector(offset, "offset", design.rows),
    )


def iteration_limit(max_iterations: int | None) -> int:
    return 0 if max_iterations is None else count(max_iterations, "max_iterations")


def count(value: Any, name: str) -> int:
    if not (isinstance(value, Real) and float(value) >= 1 and float(value).is_integer()):
        raise ArgumentError(f"`{name}` is {value!r}. Fix: give a whole number, 1 or more.")
    return int(float(value))


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.bool_):
        raise ArgumentError(f"`{name}` is {value!r}. Fix: give True or False.")
    return bool(value)


def doubles(values: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """An array with an entry for each column, or for each pair of them."""
    array = host_array(values.toarray() if scipy.sparse.issparse(values) else values, name)
    if array.shape != shape:
        raise ArgumentError(
            f"`{name}` has the shape {array.shape}, but the design has {shape[0]} columns. "
            f"Fix: give it the shape {shape}."
        )
    return array.astype(np.float64, copy=False)


def square(values: Any, name: str, design: Design) -> _core.Tensor | None:
    return None if values is None else packed(doubles(values, name, (design.columns,) * 2))


def by_column(
    values: Any, name: str, design: Design, default: float, intercept: float | None = None
) -> _core.Tensor | None:
    """A number for each column, from all of them, some by name, or one for all but the intercept.

    Those left out get `default`, or for a first column named Intercept `intercept` if given.
    """
    if values is None:
        return None
    if isinstance(values, pd.Series) and values.index.inferred_type == "string":
        values = values.to_dict()
    names = column_names(design.names, design.columns)
    spared = {}
    if names[0] == "Intercept":
        spared["Intercept"] = default if intercept is None else intercept
    if isinstance(values, Mapping):
        if unknown := [key for key in values if key not in names]:
            raise ArgumentError(
                f"`{name}` names {listing(unknown)}. Fix: use the columns' names: {listing(names)}."
            )
        values = [values.get(each, spared.get(each, default)) for each in names]
    elif np.isscalar(values):
        values = [spared.get(each, values) for each in names]
    return packed(doubles(values, name, (design.columns,)))


@contextlib.contextmanager
def _bar(models: int | None) -> Iterator[Callable[[int, int, float], object]]:
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("a progress bar needs tqdm. Fix: pip install tqdm") from error
    with tqdm(desc="pirls", total=models, unit=" models" if models else " passes") as bar:

        def show(iterations: int, passes: int, objective: float) -> None:
            if not models:
                bar.set_postfix_str(f"iteration {iterations}, objective {objective:.10g}", False)
            bar.update(iterations - bar.n if models else 1)

        yield show
        bar.update((models or bar.n) - bar.n)


_SILENT = contextlib.nullcontext()


def reporting(
    progress: Watcher, models: int | None = None
) -> contextlib.AbstractContextManager[Any]:
    """Gives the core's callback for a `progress` argument."""
    if callable(progress):
        return contextlib.nullcontext(lambda *fields: progress(Progress(*fields)))
    return _bar(models) if progress else _SILENT


_ADVICE = {
    "boundary": "The optimum is on the edge of the mean's range, or theta is infinite. Do not rely "
    "on standard errors there, or use another link or family.",
    "separation": "The optimum is at infinity. Penalize the columns that fit some rows perfectly.",
    "iteration_limit": "The coefficients are not the estimates. Raise `max_iterations`.",
    "stalled": "No step lowers the objective. Rescale the columns, or check a custom family.",
}


def warn_of(outcomes: NDArray[np.str_], kind: str, labels: Sequence[Any]) -> None:
    """One warning for each outcome but "converged" among several fits."""
    for outcome in OUTCOMES:
        if concerned := [labels[k] for k in np.flatnonzero(outcomes == outcome).tolist()]:
            message = f"{kind} with the outcome {outcome}: {listing(concerned)}. {_ADVICE[outcome]}"
            warn(message, outcome)
