"""Teaching a formula's transforms what they would learn from all the rows, a batch at a time.

A transform without a state stops its expression and hands over its values. Its lesson, a generator,
then asks for one summary of them in each pass over the batches, until it can fill in the state.
"""

import inspect
from collections.abc import Callable, Generator, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pirls._data.arrays import Floats, host_array
from pirls._data.tables import Table
from pirls._errors import DataError, FormulaError
from pirls._expressions.calls import Memory
from pirls._expressions.functions import TRANSFORMS
from pirls._expressions.scope import OtherRowsError, Scope
from pirls._expressions.variable import Variable

_MOST_DISTINCT = 100_000
_EDGES = 1024

# Applies a function to each batch, and gives the results in the batches' order.
MapBatches: TypeAlias = Callable[[Callable[[Table], Any]], Iterable[Any]]


class _Request(NamedTuple):
    summarize: Callable[[Floats], Any]  # of a batch's values, less the missing ones
    merge: Callable[[Any, Any], Any]


class _Moments(NamedTuple):
    rows: int
    mean: float
    squares: float  # about the mean
    low: float
    high: float


_Lesson: TypeAlias = Generator[_Request, Any, dict[str, Any]]


def _moments(x: Floats) -> _Moments:
    mean = x.mean() if len(x) else 0.0
    ends = x.min(initial=np.inf), x.max(initial=-np.inf)
    return _Moments(len(x), mean, np.square(x - mean).sum(), *ends)


def _pooled(a: _Moments, b: _Moments) -> _Moments:
    share, gap = b.rows / max(a.rows + b.rows, 1), b.mean - a.mean
    squares = a.squares + b.squares + gap * gap * a.rows * share
    ends = min(a.low, b.low), max(a.high, b.high)
    return _Moments(a.rows + b.rows, a.mean + gap * share, squares, *ends)


def _scaling(name: str, seen: _Moments, given: dict[str, Any]) -> _Lesson:
    center, ddof = given.get("center", True), given.get("ddof", 1)
    scale = given.get("scale", given.get("rescale", False))
    center = seen.mean if center is True else None if center is False else center
    squares = seen.squares + seen.rows * (seen.mean - (center or 0)) ** 2
    if isinstance(scale, bool):
        scale = np.sqrt(squares / (seen.rows - ddof)) if scale else None
    yield from ()
    return {"ddof": ddof, "center": center, "scale": scale}


def _next_polynomial(alpha: list[float], norms: list[float], x: Floats) -> Floats:
    """The sums of P^2 and x P^2, for the first orthogonal polynomial P that is not known yet."""
    before, last = np.zeros_like(x), np.ones_like(x)
    for k, shift in enumerate(alpha):
        before, last = last, (x - shift) * last - norms[k] / norms[k - 1] * before
    return np.array([np.sum(last**2), np.sum(x * last**2)])


def _polynomials(name: str, seen: _Moments, given: dict[str, Any]) -> _Lesson:
    if given["raw"]:
        return {"raw": True}
    alpha, norms = [seen.mean], [float(seen.rows)]
    for _ in range(given["degree"]):
        norm, moment = yield _Request(partial(_next_polynomial, alpha, norms), np.add)
        alpha, norms = [*alpha, moment / norm], [*norms, norm]
    return {"alpha": dict(enumerate(alpha)), "norms2": dict(enumerate(norms))}


def _around(edges: Floats, x: Floats) -> tuple[Any, ...]:
    """For each edge: how many values are at most it, the greatest of those, and the next."""
    padded = np.concatenate([[-np.inf], np.sort(x), [np.inf]])
    counts = np.searchsorted(padded[1:-1], edges, "right")
    return counts, padded[counts], padded[counts + 1]


def _around_both(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    return a[0] + b[0], np.maximum(a[1], b[1]), np.minimum(a[2], b[2])


def _quantiles(shares: Floats, ends: list[float]) -> Generator[_Request, Any, Floats]:
    """The exact quantiles of the values within `ends`. Each pass narrows them a thousandfold."""
    edges = np.array([np.nextafter(ends[0], -np.inf), ends[1]])
    (under, upto), _, _ = yield _Request(partial(_around, edges), _around_both)
    places = under + shares * (upto - under - 1)
    ranks = np.concatenate([np.floor(places), np.ceil(places)])
    low, high, each = np.full(len(ranks), ends[0]), np.full(len(ranks), ends[1]), range(len(ranks))
    while (low < high).any():
        edges = np.linspace(low, high, _EDGES, axis=1)
        counts, greatest, following = yield _Request(partial(_around, edges), _around_both)
        first = (counts > ranks[:, None]).argmax(axis=1)
        low, high = np.where(first > 0, following[each, first - 1], low), greatest[each, first]
    below, above = np.split(high, 2)
    return below + (above - below) * (places % 1)


def _from_values(name: str, values: Any, given: dict[str, Any]) -> dict[str, Any]:
    state: dict[str, Any] = {}
    TRANSFORMS[name](np.asarray(values), **given, _state=state)
    return state


def _b_splines(name: str, seen: _Moments, given: dict[str, Any]) -> _Lesson:
    ends = [seen.low, seen.high]
    _from_values(name, [*ends, *_bounds(ends, given)], given)  # which checks the arguments
    if given["df"]:
        count = given["df"] - given["degree"] - given["include_intercept"]
        within = ends if given["extrapolation"] == "extend" else _bounds(ends, given)
        knots = yield from _quantiles(np.linspace(0, 1, count + 2)[1:-1], within)
        given = given | {"df": None, "knots": knots.tolist()}
    return _from_values(name, ends, given)


def _bounds(ends: list[float], given: dict[str, Any]) -> list[float]:
    chosen = given["lower_bound"], given["upper_bound"]
    return [end if bound is None else float(bound) for end, bound in zip(ends, chosen, strict=True)]


def _few_distinct(a: Floats, b: Floats) -> Floats:
    return np.union1d(a, b)[: _MOST_DISTINCT + 1]


def _cubic_splines(name: str, seen: _Moments, given: dict[str, Any]) -> _Lesson:
    """Their knots are quantiles of the distinct values."""
    values = [seen.low, seen.high]
    if given["df"]:
        values = yield _Request(np.unique, _few_distinct)
    if len(values) > _MOST_DISTINCT or isinstance(given["constraints"], str):
        raise ValueError("it needs all the rows at once; give `knots`, and no 'center' constraint")
    return _from_values(name, values, given)


_LESSONS = {
    **dict.fromkeys(["center", "scale", "standardize"], _scaling),
    **dict.fromkeys(["cr", "cs", "cc"], _cubic_splines),
    "poly": _polynomials,
    "bs": _b_splines,
}


def _question(variable: Variable, error: OtherRowsError) -> tuple[tuple[Any, ...], Floats]:
    """The key, name and settings of the transform that stopped an expression, and its values."""
    key, transform, column, args, options = getattr(error.__cause__, "args", ()) or [None] * 5
    name = next((name for name in _LESSONS if TRANSFORMS[name] is transform), None)
    if name is None:
        raise error
    try:
        bound = inspect.signature(transform).bind(column, *args, **options)
        if not column.is_vector:
            raise TypeError(f"{name} takes one column")
    except TypeError as wrong:
        raise _unteachable(variable, wrong) from wrong
    bound.apply_defaults()
    given = {key: value for key, value in [*bound.arguments.items()][1:] if key != "_state"}
    return (key, name, given), host_array(column.given("doubles"), variable.text)


def _ask(
    outer: Mapping[str, Any], questions: list[tuple[Variable, Memory, Any]], table: Table
) -> list[Any]:
    """For each variable: its first untaught transform and the summary asked for, or None."""
    if table.rows == 0:
        return [None] * len(questions)
    scope = Scope(table, outer, False)
    answers: list[Any] = []
    for variable, memory, summarize in questions:
        try:
            scope.evaluate(variable, memory)
            answers.append(None)
        except OtherRowsError as error:
            transform, x = _question(variable, error)
            answers.append((transform, summarize(x[~np.isnan(x)])))
    return answers


def _untaught(variable: Variable, memory: Memory) -> bool:
    """Going by the text, which may count a call twice but never misses one."""
    return len(memory.transforms) < sum(name in _LESSONS for name in variable.calls())


def _unteachable(variable: Variable, error: Exception) -> FormulaError:
    return FormulaError(
        f"`{variable.text}` cannot be learned from batches of rows ({error}). "
        "Fix: change its arguments, or use s(x) for a curve."
    )


def teach(
    states: Mapping[Variable, Memory], outer: Mapping[str, Any], map_batches: MapBatches
) -> None:
    """Fill in each variable's states. All the variables share each pass."""
    opening = _Request(_moments, _pooled)
    requests = {each: opening for each in states if _untaught(each, states[each])}
    lessons: dict[Variable, _Lesson] = {}
    while requests:
        questions = [(each, states[each], asked.summarize) for each, asked in requests.items()]
        found: dict[Variable, Any] = {}
        for answers in map_batches(partial(_ask, outer, questions)):
            for (each, asked), answer in zip(requests.items(), answers, strict=True):
                if answer is not None and each in found:
                    answer = answer[0], asked.merge(found[each][1], answer[1])
                if answer is not None:
                    found[each] = answer
        requests = {}
        for each, ((key, name, given), summary) in found.items():
            if each not in lessons:
                _check_values(summary, each)
                lessons[each], summary = _LESSONS[name](name, summary, given), None
            try:
                requests[each] = lessons[each].send(summary)
            except StopIteration as done:
                states[each].transforms[key] = done.value
                del lessons[each]
                if _untaught(each, states[each]):
                    requests[each] = opening
            except (ValueError, TypeError) as error:
                raise _unteachable(each, error) from error


def _check_values(seen: _Moments, variable: Variable) -> None:
    if not np.isfinite([seen.low, seen.high]).all():
        raise DataError(
            "its values are all missing, or one is infinite. Fix: give it finite values.",
            column=variable.text,
        )
