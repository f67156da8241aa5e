"""Dask arrays and data frames, fitted where their partitions lie.

Each pass is one task a partition. Dask carries their sums, and computes again what is lost.
"""

import itertools
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from pirls import _core
from pirls._batches import worker
from pirls._batches.cluster import current_client, map_beside, submit_beside
from pirls._batches.streams import Stream, TableStream
from pirls._batches.survey import survey
from pirls._data.arrays import check_matrix, check_rows_of, host_array
from pirls._data.design import Batch, Call
from pirls._data.groups import Numbering
from pirls._data.labels import check_together
from pirls._errors import ArgumentError, SourceError
from pirls._expressions.variable import Variable
from pirls._family import Family
from pirls._inputs.about import About
from pirls._inputs.classes import has_classes
from pirls._inputs.plan import Plan
from pirls._inputs.predictors import Further


def is_dask(value: Any, module: str, kind: str) -> bool:
    """Whether it is a `kind` of `dask.<module>`, which is not imported to find out."""
    return isinstance(value, getattr(sys.modules.get(f"dask.{module}"), kind, ()))


def _with_column(frame: Any, column: Any, name: str) -> Any:
    """The series becomes the column "(name)". Dask's own `assign` would join rows that differ."""
    ends = [(each.divisions[0], each.divisions[-1]) for each in (frame, column)]
    if frame.known_divisions and column.known_divisions and ends[0] == ends[1]:
        if column.divisions != frame.divisions:
            column = column.repartition(divisions=frame.divisions)
    elif column.npartitions != frame.npartitions:
        raise ArgumentError(
            f"`{name}` has {column.npartitions} partitions and the data {frame.npartitions}, and "
            "their labels do not span the same range. Fix: make it a column of the data, or give "
            "it the same rows and partitions."
        )
    meta = frame._meta.assign(**{f"({name})": column._meta})
    return frame.map_partitions(worker.with_column, column, name, meta=meta, enforce_metadata=False)


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    """Vectors whose labels must agree. Dask series are checked where their partitions lie."""
    spread = [name for name, each in given.items() if is_dask(each, "dataframe", "Series")]
    local = {name: each for name, each in given.items() if isinstance(each, pd.Series)}
    if local:
        check_together(local | {name: given[name] for name in spread[:1]})
    for name in spread[1:]:
        column = _with_column(given[spread[0]].to_frame("first"), given[name], name)[f"({name})"]
        given = given | {name: column}
    return given


@contextmanager
def _asking(parts: list[Any]) -> Iterator[Callable[[bytes], Iterator[bytes]]]:
    try:
        yield lambda request: map_beside(methodcaller("serve", request), parts, "pirls-pass")
    finally:
        parts.clear()  # or an error's traceback would keep them on the cluster


def _recut(frame: Any, counts: Sequence[int]) -> list[Any]:
    """Partitions of these sizes. Dask's own depend on how many columns of a file are read."""
    import dask

    parts = frame.to_delayed()
    starts = np.cumsum([0, *dask.compute(*map(dask.delayed(len), parts))])
    if starts[-1] != sum(counts):
        raise SourceError(
            "the number of rows has changed since the fit. Fix: persist the data before the fit."
        )
    cut = []
    for first, count in zip(np.cumsum([0, *counts]).tolist(), counts, strict=False):
        low = min(int(np.searchsorted(starts, first, "right")), len(parts)) - 1
        high = max(int(np.searchsorted(starts, first + count)), low + 1)
        cut.append(dask.delayed(worker.spliced)(parts[low:high], first - starts[low], count))
    return cut


class Partitioned(Stream):
    """The cluster holds the partitions while they are fitted. Later calls compute them anew."""

    def __init__(self, partitions: list[Any], family: Family) -> None:
        self._partitions, self._family = partitions, family
        self._futures = current_client().compute(partitions)
        self._checksums: list[int] = []

    def _declare(
        self, build: worker.Build, counts: Sequence[int], columns: int, names: Any = None
    ) -> None:
        self._build, self._counts = build, counts
        super().__init__(sum(counts), columns, [], names=names)

    def solve(
        self, call: Call, family: _core.Family, response: Any, options: _core.Options
    ) -> _core.Solution:
        settle = partial(worker.Resident, self._build, self._family, _core.BACKENDS[call.backend])
        self._futures = self._futures or current_client().compute(self._partitions)
        parts, _ = submit_beside(settle, self._futures, "pirls-part", strictly=False)
        self._futures = []
        with _asking(parts) as ask:
            return _core.solve_parts(call.context, len(parts), ask, family, options)

    def sandwich(self, sandwich: _core.Sandwich, ways: Sequence[Any]) -> None:
        """Once the cluster is gone, the partitions come to this process one at a time."""
        try:
            client = current_client()
        except ArgumentError:
            return super().sandwich(sandwich, ways)
        futures = client.compute(self._with_labels(ways))
        build = partial(worker.checked, self._build)
        settle = partial(worker.Resident, build, self._family, self.backend)
        if not ways:
            parts, _ = submit_beside(settle, futures, "pirls-part", strictly=False)
        else:
            levels = map_beside(partial(worker.levels_of, self._build), futures, "pirls-survey")
            parts = client.map(settle, futures, [*map(Numbering(), levels)], pure=False)
        del futures
        with _asking(parts) as ask, Call(self, "cpu") as call:
            return sandwich.from_parts(call.context, len(parts), ask)

    def _labelled(self, ways: Sequence[Any]) -> Iterator[tuple[Batch, Sequence[Any]]]:
        for each in self._with_labels(ways):
            labelled = each.compute()
            if batch := worker.checked(self._build, labelled):
                yield batch, labelled[-1]

    def _with_labels(self, ways: Sequence[Any]) -> list[Any]:
        """The partitions, each to be computed as a `worker.Labelled`."""
        from dask import delayed

        partitions, labels = self._beside(ways)
        pieces = zip(partitions, self._counts, self._checksums, *labels, strict=True)
        return [delayed([*each[:3], [*each[3:]]]) for each in pieces]

    def _beside(self, ways: Sequence[Any]) -> tuple[Sequence[Any], list[Any]]:
        """The partitions, and for each way the labels of each."""
        return self._partitions, [*map(self._labels_of, ways)]

    def _labels_of(self, groups: Any) -> Any:
        if is_dask(groups, "array", "Array") or is_dask(groups, "dataframe", "Series"):
            return _pieces(groups, "groups", tuple(self._sizes()[0]))
        return self._cut(groups)

    def _sizes(self) -> tuple[Sequence[int], Sequence[int]]:
        return self._counts, self._counts

    def map(self, function: Callable[[Batch], Any]) -> Iterable[Any]:
        futures = self._futures or current_client().compute(self._partitions)
        ask = partial(worker.on_batch, self._build, function)
        return itertools.chain.from_iterable(map_beside(ask, futures, "pirls-survey"))

    def batches(self, response: Any) -> Iterator[Batch]:
        return (batch for batch, _ in self._labelled(()))


class DaskTable(Partitioned):
    """A model of a data frame. Its rows are labelled by the frame's index."""

    def __init__(self, frame: Any, plan: Plan) -> None:
        for role in "weights", "offset":
            if is_dask(values := getattr(plan, role), "dataframe", "Series"):
                name = f"({role})"
                frame = _with_column(frame, values, role)
                plan = replace(plan, columns=[*plan.columns, name])
                setattr(plan, role, Variable(name))
        self._plan = plan = plan.for_batches()
        super().__init__(frame[plan.columns].to_delayed(), plan.family)
        found = survey(plan, self._map_tables)
        self._family = plan.family  # which now knows its classes
        self._dropped, self._checksums = found.dropped, found.checksums
        self._frame, self._given = frame, found.rows
        self._declare(partial(worker.build_table, plan), found.kept, len(found.names), found.names)

    def _map_tables(self, function: Any) -> Iterator[Any]:
        return map_beside(partial(worker.on_table, function), self._futures, "pirls-survey")

    def _sizes(self) -> tuple[Sequence[int], Sequence[int]]:
        return self._given, self._counts

    def _beside(self, ways: Sequence[Any]) -> tuple[Sequence[Any], list[Any]]:
        """A column is computed with the fit's own, whose checksums then vouch for its order."""
        frame, columns, named = self._frame, self._plan.columns, {}
        for k, groups in enumerate(ways):
            if is_dask(groups, "dataframe", "Series"):
                name = f"groups[{k}]" if k else "groups"
                frame, named[k] = _with_column(frame, groups, name), f"({name})"
            elif isinstance(groups, str) and groups in frame.columns:
                named[k] = groups
        if not named:
            return super()._beside(ways)
        both = _recut(frame[[*dict.fromkeys([*columns, *named.values()])]], self._given)
        return [each[columns] for each in both], [
            [each[named[k]] for each in both] if k in named else self._labels_of(groups)
            for k, groups in enumerate(ways)
        ]

    def about(self) -> About:
        return self._plan.about(self.names, self._dropped)

    row_labels = TableStream.row_labels

    def labels(self, rows: Sequence[int]) -> list[Hashable]:
        client, starts = current_client(), np.cumsum([0, *self._counts])
        holders = np.searchsorted(starts, rows, "right") - 1
        found: dict[int, Hashable] = {}
        for k in np.unique(holders):
            here = np.asarray(rows)[holders == k]
            ask = partial(worker.row_labels, self._build, (here - starts[k]).tolist())
            labels = client.submit(ask, client.compute(self._partitions[k]), pure=False).result()
            found |= dict(zip(here.tolist(), labels, strict=True))
        return [found[row] for row in rows]


def name_response(frame: Any, y: Any) -> tuple[Any, Any]:
    """The frame, with `y` as the name of one of its columns if it is a Dask series."""
    return (_with_column(frame, y, "y"), "(y)") if is_dask(y, "dataframe", "Series") else (frame, y)


def _distinct(y: Any) -> Any:
    """The values that occur in a Dask array or series."""
    from dask.array import unique

    if is_dask(y, "dataframe", "Series"):
        return y.dropna().unique().compute()
    return pd.Series(unique(_sized(y)).compute()).dropna()


def _sized(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _pieces(values: Any, name: str, counts: tuple[int, ...]) -> Any:
    """One value a row, cut as the design is. None and a scalar stand in every partition."""
    import dask.array

    if is_dask(values, "dataframe", "Series"):
        values = values.to_dask_array()
    if values is None or np.ndim(values) == 0:
        return [values] * len(counts)
    if not is_dask(values, "array", "Array"):
        values = dask.array.from_array(host_array(values, name), name=False)
    values = _sized(values)
    check_rows_of(values.shape, name, sum(counts))
    return values.reshape(-1).rechunk((counts,)).to_delayed()


class DaskArray(Partitioned):
    """A matrix, of which a partition is a chunk of rows with all its columns."""

    def __init__(
        self, X: Any, y: Any, weights: Any, offset: Any, family: Family, further: Further
    ) -> None:
        from dask import delayed
        from dask.array import asarray

        check_matrix(X.shape)
        given = _checked({"y": y, "weights": weights, "offset": offset} | further.vectors)
        further = further.having([*further.designs.values(), *[*given.values()][3:]])
        is_spread = is_dask(y, "array", "Array") or is_dask(y, "dataframe", "Series")
        if is_spread and has_classes(family):  # which each partition then codes
            layout, _ = further.layout(family, X, _distinct(y), offset)
        else:
            layout, given["y"] = further.layout(family, X, given["y"], offset)
        further, offset = further.apart(layout, X, given["offset"])
        given = {"y": given["y"], "weights": given["weights"], "offset": offset} | further.vectors
        self.layout, self.has_offset = layout, offset is not None
        X = _sized(X).rechunk({1: -1})
        sized = {k: _sized(v) for k, v in further.designs.items() if is_dask(v, "array", "Array")}
        further = further._replace(designs=further.designs | sized)
        counts, outline = X.chunks[0], further.outline(layout, *X.shape)
        firsts = np.cumsum([0, *counts[:-1]]).tolist()
        vectors = [_pieces(values, name, counts) for name, values in given.items()]
        matrices = [X, *(asarray(each).rechunk((counts, -1)) for each in further.designs.values())]
        first, *others = (each.to_delayed().ravel() for each in matrices)
        pieces = zip(firsts, first, *vectors[:3], *others, *vectors[3:], strict=True)
        super().__init__(
            [delayed(list(each)) for each in pieces], layout.family if layout else family
        )
        self._checksums = [*map_beside(worker.checksum_of, self._futures, "pirls-survey")]
        classes = layout.classes if layout and is_spread else []
        build = partial(
            worker.build_arrays, layout, classes, further.having(itertools.repeat(None))
        )
        self._declare(build, counts, outline.columns, outline.names)
