"""Work on long columns, shared among the threads that fits use."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from pirls import _core
from pirls._runtime import Lease

LONG = 2**16  # rows, from which a column is worth a second thread

_Result = TypeVar("_Result")
_Arguments = ParamSpec("_Arguments")


def threaded(
    function: Callable[Concatenate[_core.Context, _Arguments], _Result],
    *args: _Arguments.args,
    **options: _Arguments.kwargs,
) -> _Result:
    """Call one of the binding's loops over rows."""
    with Lease() as context:
        return function(context, *args, **options)


def shares(rows: int) -> list[slice]:
    """A run of the rows for each thread that they are worth."""
    count = 1 if rows < LONG else min(2 * rows // LONG, threaded(_core.thread_count))
    return [
        slice(*ends) for ends in itertools.pairwise(rows * k // count for k in range(count + 1))
    ]


def spread(function: Callable[[Any], _Result], items: Sequence[Any]) -> list[_Result]:
    """`map`, for a function that spends its time in NumPy, pandas, pyarrow or Polars."""
    if len(items) == 1:
        return [function(items[0])]
    results: list[Any] = [None] * len(items)

    def run(task: int) -> None:
        try:
            results[task] = function(items[task])
        except BaseException as error:
            results[task] = error

    threaded(_core.spread, run, len(items))
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results
