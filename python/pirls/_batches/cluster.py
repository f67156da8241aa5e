"""Running a function beside each of some values on a Dask cluster, so that they stay put."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from pirls._errors import ArgumentError

# Results are fetched this many at a time, since each may hold a Gram matrix.
_FETCHED = 64
# Seconds from one look for lost workers to the next.
_PATIENCE = 1.0


def current_client() -> Any:
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError) as error:
        raise ArgumentError(
            "Dask data is fitted on a cluster, and there is no client of one. Fix: pip install "
            "'pirls[dask]' and make a dask.distributed.Client first, or pass data.compute()."
        ) from error


def submit_beside(
    function: Callable[[Any], Any], values: list[Any], key: str, *, strictly: bool
) -> tuple[list[Any], set[str]]:
    """A future for each of the futures `values`, and the workers that they are sent to."""
    import distributed

    client = current_client()
    distributed.wait(values)
    holders, places = client.who_has(values), defaultdict(list)
    for k, value in enumerate(values):
        places[min(holders.get(value.key) or [""])].append(k)  # a failed value is nowhere
    futures: dict[int, Any] = {}
    for worker, here in places.items():
        where = {"workers": [worker], "allow_other_workers": not strictly} if worker else {}
        sent = client.map(function, [values[k] for k in here], key=key, pure=False, **where)
        futures |= dict(zip(here, sent, strict=True))
    return [futures[k] for k in range(len(values))], {*places} - {""}


def _fetch(futures: list[Any], workers: set[str]) -> list[Any] | None:
    """None if one of the workers has left, for which Dask would wait without end."""
    client = current_client()
    with ThreadPoolExecutor(1) as thread:
        results = thread.submit(client.gather, futures)
        try:
            while not wait([results], _PATIENCE).done:
                if not workers <= {*client.nthreads()}:
                    return None
            return results.result()
        finally:
            if not results.done():
                client.cancel(futures)


def map_beside(function: Callable[[Any], Any], values: list[Any], key: str) -> Iterator[Any]:
    """The results in order. Left to itself, Dask would move values to workers that fall idle."""
    while values:
        futures, workers = submit_beside(function, values, key, strictly=True)
        while values and (results := _fetch(futures[:_FETCHED], workers)) is not None:
            values, futures = values[_FETCHED:], futures[_FETCHED:]
            yield from results
        del futures
