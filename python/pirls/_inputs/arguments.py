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
from pirls._data.arrays import Floats, host_array, packed, vector
from pirls._data.design import Design, column_names
from pirls._data.labels import is_default, named_columns, places
from pirls._data.names import Names
from pirls._data.tables import Table, is_frame
from pirls._errors import OUTCOMES, ArgumentError, listing, truth, warn
from pirls._inputs.inspection import intercepts_of


class Progress(NamedTuple):
    """What a `progress` callback gets before each pass over the data."""

    iterations: int
    passes: int
    objective: float  # the latest penalized deviance; NaN before the first


Watcher: TypeAlias = bool | Callable[[Progress], object]


def response_of(design: Design, y: Any, weights: Any, offset: Any) -> "_core.Response":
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


def number(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise ArgumentError(f"`{name}` is {value!r:.40}. Fix: give one number.")
    return float(value)


def whole_seed(seed: Any) -> int:
    if not isinstance(seed, int | np.integer):
        raise ArgumentError(f"`seed` is {seed!r:.40}. Fix: give a whole number.")
    return int(seed) % 2**64


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.bool_):
        raise ArgumentError(f"`{name}` is {value!r}. Fix: give True or False.")
    return bool(value)


def check_shape(given: tuple[int, ...], name: str, shape: tuple[int, ...]) -> None:
    if given != shape:
        raise ArgumentError(
            f"`{name}` has the shape {given}, but the design has {shape[0]} columns. "
            f"Fix: give it the shape {shape}."
        )


def doubles(values: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """An array with an entry for each column, or for each pair of them."""
    array = host_array(values.toarray() if scipy.sparse.issparse(values) else values, name)
    check_shape(array.shape, name, shape)
    return array.astype(np.float64, copy=False)


def _is_labelled(labels: pd.Index, names: Sequence[str]) -> bool:
    return not is_default(labels) or all(str(label) in names for label in labels)


class Square(NamedTuple):
    """A matrix on some columns of a design, which are in increasing order."""

    columns: NDArray[np.int64]
    matrix: Floats


def square(values: Any, name: str, names: Sequence[str] | None, columns: int) -> Square:
    """A matrix of columns by columns. A frame goes by its labels, and may leave some out."""
    if not is_frame(values):
        return Square(np.arange(columns), doubles(values, name, (columns, columns)))
    table, known = Table(values), column_names(names, columns)
    matrix = (
        host_array(values, name)
        if isinstance(values, pd.DataFrame)
        else np.array([host_array(table[each], name) for each in table]).T
    )
    axes = [table.index, pd.Index(table.names)]
    axes = [each for each in axes if _is_labelled(each, known)]
    # An array's columns have no names of their own, so other names can only go by position.
    is_foreign = names is None and all(each.inferred_type == "string" for each in axes)
    if not axes or (is_foreign and axes[0].equals(axes[-1]) and not axes[0].isin(known).any()):
        return square(matrix, name, names, columns)
    down, across = places(axes[0], known, name), places(axes[-1], known, name)
    if {*down} != {*across} or len({*matrix.shape}) > 1:
        raise ArgumentError(
            f"`{name}` has the rows {listing(list(table.index))} and the columns "
            f"{listing(table.names)}. Fix: label both with the same columns of the design."
        )
    ordered = matrix[np.ix_(np.argsort(down), np.argsort(across))].astype(np.float64)
    return Square(np.sort(np.array(down, np.int64)), ordered)


def column_values(
    values: Any, name: str, design: Design, default: float, intercept: float | None = None
) -> Floats:
    """A number for each column, from all of them, some by name, or one for all but the intercept.

    Those left out get `default`, or for the intercept `intercept` if that is given.
    """
    names = Names.of(column_names(design.names, design.columns)) if hasattr(values, "items") else []
    is_series = isinstance(values, pd.Series) and _is_labelled(values.index, names)
    by_name = is_series or isinstance(values, Mapping)
    if not (by_name or np.isscalar(values)):
        return doubles(values, name, (design.columns,))
    given = list(values.items()) if by_name else [(None, values)]
    numbers = doubles([value for _, value in given], name, (len(given),))
    found = np.full(design.columns, default if by_name else numbers[0], np.float64)
    if intercept is not None or not by_name:
        found[intercepts_of(design)] = default if intercept is None else intercept
    if by_name:
        spans = named_columns([label for label, _ in given], names, name)
        for k in sorted(range(len(spans)), key=lambda k: -len(spans[k])):  # a term, then its own
            found[spans[k]] = numbers[k]
    return found


def by_column(
    values: Any, name: str, design: Design, default: float, intercept: float | None = None
) -> _core.Tensor | None:
    if values is None:
        return None
    return packed(column_values(values, name, design, default, intercept))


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
    return _bar(models) if truth(progress, "progress") else _SILENT


_ADVICE = {
    "boundary": "The optimum is on the edge of the mean's range, or theta is infinite. Do not rely "
    "on standard errors there, or use another link or family.",
    "separation": "The optimum is at infinity. Penalize the columns that fit some rows perfectly.",
    "iteration_limit": "The coefficients are not the estimates. Raise `max_iterations`.",
    "stalled": "No step lowers the objective. Rescale the columns, or check a custom family.",
}


def warn_of(outcomes: NDArray[np.str_], kind: str, labels: Sequence[Any]) -> None:
    """One warning for each outcome but "converged" among several fits."""
    for outcome, category in OUTCOMES.items():
        if concerned := [labels[k] for k in np.flatnonzero(outcomes == outcome).tolist()]:
            message = f"{kind} with the outcome {outcome}: {listing(concerned)}. {_ADVICE[outcome]}"
            warn(message, category)
